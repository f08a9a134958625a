"""Integer arithmetic that the other modules share."""

import numpy as np

from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i32, i64
from pcaimage.compiled.simd import (
    LANES,
    Vector,
    bit_length,
    maximum,
    minimum,
    pair_products,
    shuffler,
    splat,
    store,
)

_later_1, _later_2, _later_4, _later_8 = (
    shuffler([*range(LANES - lanes, 2 * LANES - lanes)]) for lanes in (1, 2, 4, 8)
)


@routine(inline=True)
def floor_log2(value: int) -> int:
    return bit_length(i64(value)) - 1


@routine(inline=True)
def quarter_octaves(value: int) -> int:
    """About 4 * log2(value) for a positive value, linear within each octave."""
    octave = floor_log2(value)
    return 4 * octave + (((value << 2) >> octave) & 3)


@routine(inline=True)
def clamp(vector: Vector, limit: float) -> Vector:
    return minimum(maximum(vector, -limit), limit)


@routine(inline=True)
def running_sums(values: Vector) -> Vector:
    zero = splat(i32(0))
    values += _later_1(zero, values)
    values += _later_2(zero, values)
    values += _later_4(zero, values)
    return values + _later_8(zero, values)


@routine()
def multiply(
    weights: np.ndarray, at: int, inputs: np.ndarray, columns: int, sums: np.ndarray, rows: int
) -> None:
    """`sums = matrix @ inputs` in wrapping int32, for an interleaved matrix at `weights[at:]`."""
    for row in range(0, rows, LANES):
        a = b = c = d = splat(i32(0))  # four chains hide the multiplier's latency
        for column in range(0, columns, 8):
            a += pair_products(weights, at, inputs, column)
            b += pair_products(weights, at + 32, inputs, column + 2)
            c += pair_products(weights, at + 64, inputs, column + 4)
            d += pair_products(weights, at + 96, inputs, column + 6)
            at += 128
        store(sums, row, a + b + (c + d))
