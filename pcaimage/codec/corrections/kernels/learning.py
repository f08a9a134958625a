"""The two small models that learn while a band is coded.

One refines the stored predictor's guess, by normalised least mean squares. The other gives the
likely size of the error, as a product of powers of the sizes around it.
"""

import numpy as np

from pcaimage.codec.corrections.kernels.state import (
    FRACTION_BITS,
    LEAST_OCTAVE,
    LOG_BITS,
    MIXERS,
    WORD_BITS,
    Band,
)
from pcaimage.codec.corrections.kernels.vectors import (
    at,
    clamped,
    logarithms,
    within,
)
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import LANES, Vector, bit_length, lane, lanes_of, load, store, total

LARGEST_WEIGHT = 1 << 21  # 2, with 20 fractional bits
LARGEST_INPUT = 2047  # a typical error is scaled to about 20
LARGEST_MISS = 32  # so that one outlier teaches little
LEAST_ENERGY = 4000
LOG_OF_FIVE = 594
MOST_SCALE = (20 << LOG_BITS) - 1
LEAST_DOUBT = 2  # in 16ths of a step
MOST_SURPRISE = 16 << LOG_BITS
SETTLED = 256  # samples, after which the running means move slowly
IN_USE = np.array([0] + [-1] * 13 + [0, 0], np.int32)
CONSTANT = np.array([2 << LOG_BITS] + [0] * 15, np.int32)


@routine(inline=True)
def unit_for(typical: int, step: int) -> int:
    """The shift that brings the inputs to one size, whatever the data's."""
    return within(bit_length((typical + 16) * step) - 7, 0, WORD_BITS)


@routine(inline=True)
def mixer_for(typical: int) -> int:
    """Where the weights begin that serve this size of error."""
    return min(bit_length(typical), MIXERS - 1) * LANES


@routine(inline=True)
def inputs_at(
    band: Band, planes: np.ndarray, place: int, down: int, gaps: tuple[int, ...], unit: int
) -> Vector:
    """How far four neighbours point from the guess, and what it missed nearby."""
    own, before = place + band.misses, place + band.misses_1
    west, north, corner, east = gaps
    inputs = lanes_of(
        (
            west,
            north,
            corner,
            east,
            at(planes, own - 1),
            at(planes, own - down),
            at(planes, own - down - 1),
            at(planes, own - down + 1),
            at(planes, own - 2),
            at(planes, own - 2 * down),
            at(planes, before),
            at(planes, before - 1),
            at(planes, before - down),
            at(planes, before + 1),
            at(planes, before + down),
            1 << unit,
        )
    )
    return clamped((clamped(inputs, 1 << WORD_BITS) << FRACTION_BITS) >> unit, LARGEST_INPUT)


@routine(inline=True)
def refinement(band: Band, mixer: int, inputs: Vector, unit: int) -> int:
    return ((i64(total(inputs * (load(band.mixing, mixer) >> 7))) << unit) + 4096) >> 13


@routine(inline=True)
def learn_mixing(band: Band, mixer: int, inputs: Vector, miss: int) -> None:
    rate = (1 << 25) >> bit_length(total(inputs * inputs) + LEAST_ENERGY)
    change = (inputs * (within(miss, -LARGEST_MISS, LARGEST_MISS) * rate) + 512) >> 10
    store(band.mixing, mixer, clamped(load(band.mixing, mixer) + change, LARGEST_WEIGHT))


@routine(inline=True)
def scale_from(band: Band, sizes: Vector) -> tuple[int, Vector]:
    """The scale, and the clues that gave it. The first size is about five errors' worth."""
    logs, centres = logarithms(sizes), load(band.centres, 0)
    anchor = lane(logs, 0)
    clues = ((logs - anchor) & load(IN_USE, 0)) - (centres >> 10)
    store(band.centres, 0, centres + ((clues << 10) >> (12 if band.coded >= SETTLED else 4)))
    band.coded += 1
    clues += load(CONSTANT, 0)
    scale = anchor - LOG_OF_FIVE + (total(clues * (load(band.scaling, 0) >> 8)) >> 12)
    return within(scale, LEAST_OCTAVE << LOG_BITS, MOST_SCALE), clues


@routine(inline=True)
def learn_scaling(band: Band, clues: Vector, scale: int, size: int) -> None:
    """A step up the likelihood: Laplace's for large errors, and Poisson's where most are 0."""
    expected = (256 + (scale & 255)) << ((scale >> LOG_BITS) - LEAST_OCTAVE)  # in 4096ths
    ratio = i64(u64((size + LEAST_DOUBT) << 20) // u64(expected + (LEAST_DOUBT << 12)))
    change = (clues * (min(ratio, MOST_SURPRISE) - 256) + 16) >> 5
    store(band.scaling, 0, clamped(load(band.scaling, 0) + change, LARGEST_WEIGHT))
