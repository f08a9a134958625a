"""Small steps that the kernels of the corrections coder share."""

import numpy as np

from pcaimage.codec.corrections.kernels.state import LOG_BITS
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import Vector, convert, maximum, minimum, reinterpret

EXACT_IN_FLOAT = 2**24 - 1


@routine(inline=True)
def at(array: np.ndarray, index: int) -> int:
    return i64(array[u64(index)])


@routine(inline=True)
def within(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


@routine(inline=True)
def clamped(vector: Vector, limit: int) -> Vector:
    return minimum(maximum(vector, -limit), limit)


@routine(inline=True)
def logarithms(vector: Vector) -> Vector:
    """Base 2, straight between powers of two: the bits of a float that is the value."""
    floats = convert(minimum(maximum(vector, 1), EXACT_IN_FLOAT), np.float32)
    return (reinterpret(floats, np.int32) >> (23 - LOG_BITS)) - (127 << LOG_BITS)
