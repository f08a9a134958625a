"""What the post filter's network sees: 16 numbers for each quad of 2x2 samples."""

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.scalars import i64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    convert,
    load,
    maximum,
    minimum,
    shuffler,
    splat,
    store,
    where_less,
)

PLANES = 3
INPUTS = 16  # four samples of each plane, then four notes
LAYERS = 4
MARGIN = 12  # samples: a quad for each layer and one for the local mean, rounded up to 4
VALUE_BITS = 8
VALUE_LIMIT = 8191
# What is noted of each 4x4 cell. An edge's weight is 2 in a tile's outermost cells, else 1: blocks
# on either side of a tile's border know nothing of each other, and so need more smoothing.
NOTES = 8
STEPS, SIDES, ACTIVITIES, EDGE_WEIGHTS = 0, 2, 4, 6  # two values each
_swap_neighbours, _swap_pairs = (shuffler((LANE_NUMBERS ^ bit).tolist()) for bit in (1, 2))


@routine(inline=True)
def _edge(position: int, side: int) -> int:
    """1 for the quad that starts a block, -1 for the one that ends it."""
    inside = position & (side - 1)
    return (inside == 0) - (inside == side - 2)


@kernel()
def read_features(
    planes: np.ndarray, notes: np.ndarray, quads: np.ndarray, features: np.ndarray
) -> None:
    """Each sample less the mean of the 6x6 around its quad, in steps; then the quad's notes."""
    first, lanes = MARGIN - 2 * LAYERS, load(LANE_NUMBERS, 0)
    across = quads.shape[1] - 2
    steps, scales = (-1, -1), splat(i64(0))
    for row in range(-2, len(features)):
        newest, y = quads[(row + 2) % 3], first + 2 * row
        for plane in range(PLANES):
            upper, lower = planes[plane, y + 2, first - 2 :], planes[plane, y + 3, first - 2 :]
            for column in range(across + 2):
                quad = newest[column, 4 * plane :]
                quad[0], quad[1] = upper[2 * column], upper[2 * column + 1]
                quad[2], quad[3] = lower[2 * column], lower[2 * column + 1]
        if row < 0:
            continue
        sums = quads[3]
        for at in range(0, (across + 2) * INPUTS, INPUTS):
            three = load(quads[0], at) + load(quads[1], at) + load(quads[2], at)
            three += _swap_neighbours(three, three)
            store(sums, at, (three + _swap_pairs(three, three)) >> 2)
        for column in range(across):
            x, at = first + 2 * column, column * INPUTS
            note = notes[y >> 2, x >> 2]
            if steps != (note[STEPS], note[STEPS + 1]):
                steps = i64(note[STEPS]), i64(note[STEPS + 1])
                one = 1 << (VALUE_BITS + 28)
                scales = where_less(lanes, 4, splat(one // (9 * steps[0])), one // (9 * steps[1]))
            nine = load(sums, at) + load(sums, at + INPUTS) + load(sums, at + 2 * INPUTS)
            detail = convert(load(quads[(row + 1) % 3], at + INPUTS) * 9 - nine, np.int64)
            scaled = minimum(maximum((detail * scales) >> 28, -VALUE_LIMIT), VALUE_LIMIT)
            quad = features[row, column]
            store(quad, 0, convert(scaled, np.int16))
            quad[12] = _edge(x - MARGIN, note[SIDES]) * note[EDGE_WEIGHTS] << VALUE_BITS
            quad[13] = _edge(y - MARGIN, note[SIDES + 1]) * note[EDGE_WEIGHTS + 1] << VALUE_BITS
            quad[14], quad[15] = note[ACTIVITIES], note[ACTIVITIES + 1]
