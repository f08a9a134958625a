"""What the post filter's network sees: 16 numbers for each quad of 2x2 samples."""

from typing import Any

import numpy as np

from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    convert,
    load,
    maximum,
    minimum,
    shuffler,
    store,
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
FIRST = MARGIN - 2 * LAYERS  # the first sample that has features
_swap_neighbours = shuffler((LANE_NUMBERS ^ 1).tolist())
_zip_low, _zip_high = (
    shuffler([half + n // 4 * 2 + n % 2 + (n & 2) * LANES // 2 for n in range(LANES)])
    for half in (0, LANES // 2)
)


@routine(inline=True)
def _shuffle_pairs(v: Any) -> Any:
    return (
        _zip_low(v[0], v[4]), _zip_high(v[0], v[4]), _zip_low(v[1], v[5]), _zip_high(v[1], v[5]),
        _zip_low(v[2], v[6]), _zip_high(v[2], v[6]), _zip_low(v[3], v[7]), _zip_high(v[3], v[7]),
    )  # fmt: skip


@routine(inline=True)
def transposed_pairs(vectors: Any) -> Any:
    """Eight vectors as 8 x 8 pairs of lanes, transposed: lines to quads, or quads to lines."""
    return _shuffle_pairs(_shuffle_pairs(_shuffle_pairs(vectors)))


@routine(inline=True)
def _edge(position: int, side: int) -> int:
    """1 for the quad that starts a block, -1 for the one that ends it."""
    inside = position & (side - 1)
    return (inside == 0) - (inside == side - 2)


@routine(inline=True)
def _read_notes(notes: np.ndarray, y: int, scales: np.ndarray, noted: np.ndarray) -> None:
    """Lay out a row of cells by sample, for both of its rows of quads."""
    steps, first, second = (-1, -1), 0, 0
    for cell in range(FIRST // 4, len(notes) - FIRST // 4):
        note, x = notes[u64(cell)], 4 * cell
        if steps != (note[STEPS], note[STEPS + 1]):
            steps, one = (i64(note[STEPS]), i64(note[STEPS + 1])), 1 << (VALUE_BITS + 28)
            first, second = one // (9 * steps[0]), one // (9 * steps[1])
        across, down = note[EDGE_WEIGHTS] << VALUE_BITS, note[EDGE_WEIGHTS + 1] << VALUE_BITS
        upper = _edge(y - MARGIN, note[SIDES + 1]) * down
        lower = _edge(y + 2 - MARGIN, note[SIDES + 1]) * down
        for quad in (x, x + 2):
            left, right = u64(quad), u64(quad + 1)
            scales[0, left] = scales[0, right] = first
            scales[1, left] = scales[1, right] = second
            noted[0, left] = noted[1, left] = _edge(quad - MARGIN, note[SIDES]) * across
            noted[0, right], noted[1, right] = upper, lower
            noted[2, left], noted[2, right] = note[ACTIVITIES], note[ACTIVITIES + 1]


@routine(inline=True)
def _in_steps(detail: Vector, scales: Vector) -> Vector:
    scaled = minimum(
        maximum(convert(detail, np.int64) * scales, -VALUE_LIMIT << 28), VALUE_LIMIT << 28
    )
    return convert(scaled >> 28, np.int16)


@routine(inline=True)
def _details(rows: np.ndarray, sums: np.ndarray, scales: np.ndarray, x: int) -> Any:
    nine, factors = load(sums, x - 2) + load(sums, x) + load(sums, x + 2), load(scales, x)
    upper, lower = load(rows[2], x) * 9 - nine, load(rows[3], x) * 9 - nine
    return _in_steps(upper, factors), _in_steps(lower, factors)


@routine(inline=True)
def _store_four(line: np.ndarray, at: int, quads: Any) -> None:
    store(line, at, quads[0])
    store(line, at + INPUTS, quads[1])
    store(line, at + 2 * INPUTS, quads[2])
    store(line, at + 3 * INPUTS, quads[3])


@routine(inline=True)
def read_features(
    planes: np.ndarray, notes: np.ndarray, row: int, work: Any, line: np.ndarray
) -> None:
    """Each sample less the mean of the 6x6 around its quad, in steps; then the quad's notes.

    Rows of quads are read in order, with the same `work`.
    """
    (sums, scales, noted), width, y = work, planes.shape[2], FIRST + 2 * row
    if row % 2 == 0:
        _read_notes(notes[y >> 2], y, scales, noted)
    for plane in range(PLANES):
        rows = planes[plane, y - 2 :]
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            six = load(rows[0], x) + load(rows[1], x) + load(rows[2], x)
            six += load(rows[3], x) + load(rows[4], x) + load(rows[5], x)
            store(sums[plane], x, (six + _swap_neighbours(six, six)) >> 2)
    for start in range(FIRST, width - FIRST, LANES):
        x = min(start, width - FIRST - LANES)
        quads = transposed_pairs(
            _details(planes[0, y - 2 :], sums[0], scales[0], x)
            + _details(planes[1, y - 2 :], sums[1], scales[1], x)
            + _details(planes[2, y - 2 :], sums[2], scales[1], x)
            + (load(noted[row % 2], x), load(noted[2], x))
        )
        at = (x - FIRST) // 2 * INPUTS
        _store_four(line, at, quads[:4])
        _store_four(line, at + 4 * INPUTS, quads[4:])


def work_for(planes: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.empty((3, planes.shape[2]), kind) for kind in (np.int32, np.int64, np.int16))
