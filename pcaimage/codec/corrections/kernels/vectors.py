"""Instructions that the corrections coder needs beyond those of `compiled.simd`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pcaimage.codec.corrections.kernels.state import LOG_BITS
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import Vector, VectorType, convert, maximum, minimum, reinterpret

EXACT_IN_FLOAT = 2**24 - 1


@intrinsic
def lanes_of(_: Any, values: Any) -> Any:
    """A vector of int32 from a tuple of up to 16 integers, filled up with zeros."""
    result = VectorType(types.int32)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = ir.Constant(context.get_value_type(result), None)
        for place, kind in enumerate(values):
            value = context.cast(
                builder, builder.extract_value(arguments[0], place), kind, types.int32
            )
            vector = builder.insert_element(vector, value, ir.IntType(32)(place))
        return vector

    return result(values), emit


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """Of an integer that is not negative."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], ir.IntType(1)(0))
        return builder.sub(zeros.type(64), zeros)

    return types.int64(types.int64), emit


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
