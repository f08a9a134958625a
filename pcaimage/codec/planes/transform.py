"""Rebuilds a block from its class's prediction and principal components."""

import numpy as np

from pcaimage.codec.planes.context import mark_cells
from pcaimage.codec.planes.fixed import clamp, multiply
from pcaimage.codec.planes.model import BASIS_BITS, CONTEXT_BITS, DCT_BITS, PREDICTION_BITS, Model
from pcaimage.codec.planes.shapes import (
    AREA,
    BASIS_START,
    FIRST_DIRECT,
    HEIGHT,
    PADDED_CONTEXT,
    PREDICTION_START,
    TERMS,
    WIDTH,
)
from pcaimage.codec.planes.state import SAMPLE_LIMIT, SCORE_LIMIT, Block, Coder
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    convert,
    load,
    splat,
    store,
    where_less,
)

PREDICTED_BITS = CONTEXT_BITS + PREDICTION_BITS

# Trellis-coded quantisation, on Ungerboeck's 16-state code. In an even state a level stands for
# twice as many steps, in an odd state for one fewer; its parity picks the next state.
STATES = 16
NEXT_STATE = np.array(
    [
        [(state >> 1) ^ (0b1001 * (state & 1)) ^ (0b0010 * parity) for parity in (0, 1)]
        for state in range(STATES)
    ]
)


@routine(inline=True)
def round_shift(vector: Vector, bits: int) -> Vector:
    return (vector + (1 << (bits - 1))) >> bits


@routine(inline=True)
def predict_terms(coder: Coder, model: Model, block: Block) -> None:
    """Set `sums` to the class's prediction, in units of `scale >> PREDICTED_BITS`."""
    terms, length = TERMS[block.shape], PADDED_CONTEXT[block.shape]
    start = PREDICTION_START[block.shape] + block.label * terms * length
    multiply(model.prediction, start, coder.context, length, coder.sums, terms)


@routine(inline=True)
def basis_start(block: Block) -> int:
    return BASIS_START[block.shape] + block.label * TERMS[block.shape] ** 2


@routine(inline=True)
def _sum_components(coder: Coder, model: Model, block: Block) -> None:
    """Set `terms` to the prediction plus the kept components."""
    terms, start = TERMS[block.shape], basis_start(block)
    kept = state = 0
    for component in range(block.count - 1, -1, -1):
        level = i64(block.levels[component])
        steps = 2 * level - (state & 1) * ((level > 0) - (level < 0))
        coder.kept[0, kept] = start + component * terms
        coder.kept[1, kept] = min(max(steps * coder.step, -SCORE_LIMIT), SCORE_LIMIT)
        kept += level != 0
        state = NEXT_STATE[state, level & 1]
    predict_terms(coder, model, block)
    for at in range(0, terms, LANES):
        predicted = convert(load(coder.sums, at), np.int64) * coder.scale
        sums = predicted >> (PREDICTED_BITS - BASIS_BITS)
        for number in range(kept):
            weights = convert(load(model.basis, coder.kept[0, number] + at), np.int64)
            sums += weights * coder.kept[1, number]
        store(coder.terms, at, convert(clamp(round_shift(sums, BASIS_BITS), SCORE_LIMIT), np.int32))


@routine(inline=True)
def _add_inverse_dct(coder: Coder, model: Model, block: Block) -> None:
    """Add to `base` the samples that `terms` stand for: along rows first, then down columns."""
    shape = block.shape
    width, height = WIDTH[shape], HEIGHT[shape]
    across, down = model.dct[width // AREA], model.dct[height // AREA]
    for column in range(0, width, LANES):
        for frequency in range(height):
            store(coder.spectrum, frequency * LANES, splat(i64(0)))
        for term in range(TERMS[shape]):
            at, horizontal = (model.terms[shape, term] >> 5) * LANES, model.terms[shape, term] & 31
            wave = convert(load(across, horizontal * AREA + column), np.int64)
            store(coder.spectrum, at, load(coder.spectrum, at) + wave * coder.terms[term])
        for at in range(0, height * LANES, LANES):
            rounded = clamp(round_shift(load(coder.spectrum, at), DCT_BITS), SCORE_LIMIT)
            store(coder.spectrum, at, rounded)
        for row in range(height // 2):  # even waves are symmetric, odd ones antisymmetric
            even = odd = splat(i64(0))
            for frequency in range(0, height, 2):
                even += load(coder.spectrum, frequency * LANES) * down[frequency, row]
                odd += load(coder.spectrum, (frequency + 1) * LANES) * down[frequency + 1, row]
            for at, sums in ((row, even + odd), (height - 1 - row, even - odd)):
                samples = convert(clamp(round_shift(sums, DCT_BITS), 1 << 30), np.int32)
                store(
                    coder.base, at * width + column, load(coder.base, at * width + column) + samples
                )


@routine()
def rebuild(coder: Coder, model: Model, block: Block) -> None:
    """Write the block into the plane and its cells, using up `base`."""
    width, height = WIDTH[block.shape], HEIGHT[block.shape]
    _sum_components(coder, model, block)
    if block.shape < FIRST_DIRECT:
        _add_inverse_dct(coder, model, block)
    else:
        for at in range(0, width * height, LANES):
            store(coder.base, at, load(coder.base, at) + clamp(load(coder.terms, at), 1 << 30))
    lanes = load(LANE_NUMBERS, 0)
    for row in range(height):
        for column in range(0, width, LANES):
            at = (block.y + row) * coder.stride + block.x + column
            samples = clamp(load(coder.base, row * width + column), SAMPLE_LIMIT)
            store(coder.plane, at, where_less(lanes, width, samples, load(coder.plane, at)))
    mark_cells(coder, block)
