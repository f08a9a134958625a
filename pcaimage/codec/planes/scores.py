"""The encoder's forward path: source samples to terms, and terms to a class's scores."""

import numpy as np

from pcaimage.codec.planes.fixed import multiply
from pcaimage.codec.planes.model import BASIS_BITS, Model
from pcaimage.codec.planes.search import Search
from pcaimage.codec.planes.shapes import AREA, FIRST_DIRECT, HEIGHT, TERMS, WIDTH
from pcaimage.codec.planes.state import Block, Coder
from pcaimage.codec.planes.transform import PREDICTED_BITS, basis_start, predict_terms
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import f32, u64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    convert,
    highest,
    load,
    maximum,
    reinterpret,
    splat,
    store,
    total,
    where_less,
)

ROUNDING = 1.5 * 2**23  # adding this leaves a float32 rounded, with the integer in its low bits
# A rounded basis is orthonormal to 1 in 5000 or so. Past this energy, in squared steps, its
# transpose is too poor an inverse and the scores are refined.
REFINING_ENERGY = 2.0**18
# A spike, such as a star, is a sample whose square is above this and this many times the mean.
SPIKE_ENERGY, SPIKE_RATIO = 12.0, 20.0


@routine(inline=True)
def to_int16(values: Vector) -> Vector:
    return convert(reinterpret(values + ROUNDING, np.int32), np.int16)


@routine(inline=True)
def _multiply_floats(
    left: np.ndarray, right: np.ndarray, product: np.ndarray, rows: int, inner: int, columns: int
) -> None:
    """`product = left @ right` for matrices whose rows are all AREA apart."""
    for column in range(0, columns, LANES):
        for row in range(0, rows, 4):
            a = b = c = d = splat(f32(0))
            for n in range(inner):
                values, at = load(right, n * AREA + column), u64(row * AREA + n)
                a += values * left[at]
                b += values * left[at + u64(AREA)]
                c += values * left[at + u64(2 * AREA)]
                d += values * left[at + u64(3 * AREA)]
            for offset, sums in enumerate((a, b, c, d)):
                store(product, (row + offset) * AREA + column, sums)


@routine()
def read_terms(coder: Coder, model: Model, search: Search, block: Block) -> float:
    """Set `terms` to the source less `base`, in steps; return the energy that they leave out."""
    shape = block.shape
    width, height = WIDTH[shape], HEIGHT[shape]
    corner, per_step = block.y * coder.stride + block.x, f32(1 / coder.step)
    direct = shape >= FIRST_DIRECT
    samples, pitch = (search.terms[:], width) if direct else (search.samples[0], AREA)
    energy = peak = splat(f32(0))
    for row in range(height):
        for column in range(0, width, LANES):
            source = load(search.source, corner + row * coder.stride + column)
            difference = (
                convert(source - load(coder.base, row * width + column), np.float32) * per_step
            )
            store(samples, row * pitch + column, difference)
            squares = where_less(load(LANE_NUMBERS, 0), width, difference * difference, 0)
            energy, peak = energy + squares, maximum(peak, squares)
    search.spiky = highest(peak) > max(SPIKE_ENERGY, SPIKE_RATIO * total(energy) / (width * height))
    if direct:
        return f32(0)

    halfway = search.samples[1]
    _multiply_floats(search.dct[height // AREA, 0], samples, halfway, height, height, width)
    _multiply_floats(halfway, search.dct[width // AREA, 1], samples, height, width, width)
    for term in range(TERMS[shape]):
        at = u64(model.terms[shape, term])
        search.terms[term], samples[at] = samples[at], 0
    rest = splat(f32(0))
    for row in range(height):
        for column in range(0, width, LANES):
            values = load(samples, row * AREA + column)
            rest += values * values
    return total(rest)


@routine()
def read_residual(coder: Coder, model: Model, search: Search, block: Block) -> float:
    """Set `residual` to what the block's class fails to predict of `terms`; return its energy."""
    predict_terms(coder, model, block)
    unit = f32(coder.scale / coder.step / (1 << PREDICTED_BITS))
    energy = splat(f32(0))
    for at in range(0, TERMS[block.shape], LANES):
        missed = load(search.terms, at) - convert(load(coder.sums, at), np.float32) * unit
        store(search.residual, at, missed)
        energy += missed * missed
    return total(energy)


@routine()
def project(
    coder: Coder,
    model: Model,
    search: Search,
    projections: np.ndarray,
    block: Block,
    energy: float,
    scores: np.ndarray,
) -> None:
    """Set `scores` to `residual` in the basis of the block's class."""
    terms, start = TERMS[block.shape], basis_start(block)
    for at in range(0, terms, LANES):
        store(scores, at, splat(f32(0)))
    refining = energy > REFINING_ENERGY
    while True:
        unit = np.sqrt(energy) * f32(1 / 32000) + f32(1e-9)  # fills int16
        for at in range(0, terms, LANES):
            store(search.narrow, at, to_int16(load(search.residual, at) * (f32(1) / unit)))
        multiply(projections, start, search.narrow[:], terms, coder.sums, terms)
        for at in range(0, terms, LANES):
            found = convert(load(coder.sums, at), np.float32) * (unit * f32(1 / (1 << BASIS_BITS)))
            store(scores, at, load(scores, at) + found)
        if not refining:
            return
        refining, energy = False, f32(0)
        for at in range(0, terms, LANES):
            missed = load(search.residual, at)
            for component in range(terms):
                weights = convert(load(model.basis, start + component * terms + at), np.float32)
                missed -= weights * (scores[component] * f32(1 / (1 << BASIS_BITS)))
            store(search.residual, at, missed)
            energy += total(missed * missed)
