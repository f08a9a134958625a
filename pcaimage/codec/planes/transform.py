"""Rebuilds a block from its class's prediction and principal components."""

import numpy as np

from pcaimage.codec.planes.context import mark_cells
from pcaimage.codec.planes.fixed import clamp, multiply
from pcaimage.codec.planes.model import BASIS_BITS, CONTEXT_BITS, DCT_BITS, PREDICTION_BITS, Model
from pcaimage.codec.planes.shapes import (
    AREA,
    BASIS_START,
    CELL,
    FIRST_DIRECT,
    HEIGHT,
    PADDED_CONTEXT,
    PREDICTION_START,
    TERMS,
    WIDTH,
)
from pcaimage.codec.planes.state import SAMPLE_LIMIT, SCORE_LIMIT, Block, Coder
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import (
    LANES,
    NATIVE_LANES,
    Vector,
    convert,
    load,
    shuffler,
    store,
    vector_makers,
)

PREDICTED_BITS = CONTEXT_BITS + PREDICTION_BITS
_load_cell, _ = vector_makers(CELL)

# Trellis-coded quantisation, on Ungerboeck's 16-state code. In an even state a level stands for
# twice as many steps, in an odd state for one fewer; its parity picks the next state.
STATES = 16
NEXT_STATE = np.array(
    [
        [(state >> 1) ^ (0b1001 * (state & 1)) ^ (0b0010 * parity) for parity in (0, 1)]
        for state in range(STATES)
    ]
)


# The inverse DCT is specified in integers. Its sums over even and over odd waves stay below
# 2 ** 53 of their last bit, so float64 gives the same, and multiplies and adds in one instruction.
_load_part, _splat_part = vector_makers(NATIVE_LANES)
_reversed = shuffler([*range(LANES)][::-1])
NUDGE = 2.0 ** -(DCT_BITS + 1)
ROUNDING = 1.5 * 2**52  # a float64 this large has no fraction


@routine(inline=True)
def _rounded(values: Vector, limit: float) -> Vector:
    return clamp(values, limit) + NUDGE + ROUNDING - ROUNDING  # halves go up


@routine(inline=True)
def prediction_start(block: Block) -> int:
    shape = u64(block.shape)
    return PREDICTION_START[shape] + block.label * TERMS[shape] * PADDED_CONTEXT[shape]


@routine(inline=True)
def predict_terms(coder: Coder, model: Model, block: Block) -> None:
    """Set `sums` to the class's prediction, in units of `scale >> PREDICTED_BITS`."""
    terms, length = TERMS[block.shape], PADDED_CONTEXT[block.shape]
    multiply(
        model.prediction[:], prediction_start(block), coder.context[:], length, coder.sums, terms
    )


@routine(inline=True)
def basis_start(block: Block) -> int:
    return BASIS_START[block.shape] + block.label * TERMS[block.shape] * TERMS[block.shape]


@routine(inline=True)
def _sum_components(coder: Coder, model: Model, block: Block) -> None:
    """Set `terms` to the prediction plus the kept components."""
    terms, start = TERMS[block.shape], basis_start(block)
    kept = state = 0
    for component in range(block.count - 1, -1, -1):
        level = i64(block.levels[u64(component)])
        steps = 2 * level - (state & 1) * ((level > 0) - (level < 0))
        coder.kept[0, u64(kept)] = start + component * terms
        coder.kept[1, u64(kept)] = min(max(steps * coder.step, -SCORE_LIMIT), SCORE_LIMIT)
        kept += level != 0
        state = NEXT_STATE[u64(state), level & 1]
    predict_terms(coder, model, block)
    for at in range(0, terms, LANES):
        predicted = convert(load(coder.sums, at), np.int64) * coder.scale
        sums = (predicted >> (PREDICTED_BITS - BASIS_BITS)) + (1 << (BASIS_BITS - 1))
        for number in range(kept):
            weights = convert(load(model.basis, coder.kept[0, number] + at), np.int64)
            sums += weights * coder.kept[1, number]
        store(coder.terms, at, convert(clamp(sums >> BASIS_BITS, SCORE_LIMIT), np.int32))


@routine(inline=True)
def _invert_rows(coder: Coder, model: Model, shape: int) -> int:
    """Set `spectrum` to a row for each vertical frequency in `terms`; return how many there are."""
    across, spectrum, rows = coder.waves[WIDTH[shape] // AREA], coder.spectrum, 0
    for at in range(0, HEIGHT[shape] * AREA, NATIVE_LANES):
        store(spectrum, at, _splat_part(0.0))
    for term in range(TERMS[shape]):
        place = model.terms[shape, term]
        at, rows = (place & -AREA) + (place & 1) * LANES, max(rows, (place >> 5) + 1)
        store(
            spectrum, at, load(spectrum, at) + load(across, (place & 31) * AREA) * coder.terms[term]
        )
    for at in range(0, rows * AREA, AREA):  # even waves are symmetric, odd ones antisymmetric
        even, odd = load(spectrum, at), load(spectrum, at + LANES)
        right = _rounded(even - odd, float(SCORE_LIMIT))
        store(spectrum, at, _rounded(even + odd, float(SCORE_LIMIT)))
        store(spectrum, at + LANES, _reversed(right, right))
    return rows


@routine(inline=True)
def _add_samples(base: np.ndarray, at: int, samples: Vector) -> None:
    store(base, at, _load_part(base, at) + convert(_rounded(samples, 2.0**30), np.int32))


@routine(inline=True)
def _add_inverse_dct(coder: Coder, model: Model, block: Block) -> None:
    """Add to `base` the samples that `terms` stand for: along rows first, then down columns."""
    width, height = WIDTH[block.shape], HEIGHT[block.shape]
    down, rows = coder.waves[height // AREA], _invert_rows(coder, model, block.shape)
    for column in range(0, width, NATIVE_LANES):
        for row in range(0, height // 2, 2):
            even = odd = next_even = next_odd = _splat_part(0.0)
            for at in range(0, rows * AREA, 2 * AREA):
                values = _load_part(coder.spectrum, at + column)
                even += values * down[u64(at + row)]
                next_even += values * down[u64(at + row + 1)]
                values = _load_part(coder.spectrum, at + AREA + column)
                odd += values * down[u64(at + AREA + row)]
                next_odd += values * down[u64(at + AREA + row + 1)]
            top, bottom = row * width + column, (height - 1 - row) * width + column
            _add_samples(coder.base, top, even + odd)
            _add_samples(coder.base, top + width, next_even + next_odd)
            _add_samples(coder.base, bottom - width, next_even - next_odd)
            _add_samples(coder.base, bottom, even - odd)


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
    corner, stride = block.y * coder.stride + block.x, coder.stride
    if width < LANES:
        for column in range(0, width, CELL):
            for row in range(height):
                narrow = clamp(_load_cell(coder.base, row * width + column), SAMPLE_LIMIT)
                store(coder.plane, corner + row * stride + column, narrow)
    else:
        for column in range(0, width, LANES):
            for row in range(height):
                samples = clamp(load(coder.base, row * width + column), SAMPLE_LIMIT)
                store(coder.plane, corner + row * stride + column, samples)
    mark_cells(coder, block)
