"""The one integer matrix product that takes samples to scores, and scores back to samples."""

import numpy as np

from pcaimage.compiled.jit import kernel
from pcaimage.compiled.simd import LANES, convert, load, maximum, minimum, splat, store

COLUMNS = 256  # of the input, worked on together so that they stay in cache


@kernel()
def _mix(
    weights: np.ndarray,
    offsets: np.ndarray,
    inputs: np.ndarray,
    outputs: np.ndarray,
    shift: int,
    bounds: tuple[int, int],
) -> None:
    length = inputs.shape[1]
    for start in range(0, length, COLUMNS):
        for row in range(len(outputs)):
            for column in range(start, min(start + COLUMNS, length), 2 * LANES):
                first = second = splat(offsets[row] + (1 << (shift - 1)))
                for inner in range(len(inputs)):
                    at, weight = inner * length + column, weights[row, inner]
                    first += convert(load(inputs, at), np.int64) * weight
                    second += convert(load(inputs, at + LANES), np.int64) * weight
                for at, sums in ((column, first), (column + LANES, second)):
                    bounded = minimum(maximum(sums >> shift, bounds[0]), bounds[1])
                    store(outputs, row * length + at, convert(bounded, np.int32))


def mix(
    weights: np.ndarray, offsets: np.ndarray, rows: np.ndarray, shift: int, bounds: tuple[int, int]
) -> np.ndarray:
    """`clip(round((weights @ rows + offsets) / 2 ** shift), *bounds)` as int32, summed in int64."""
    length = rows.shape[1]
    if length % (2 * LANES):
        rows = np.pad(rows, ((0, 0), (0, -length % (2 * LANES))))
    weights, rows = (np.require(matrix, np.int32, ["C", "W"]) for matrix in (weights, rows))
    outputs = np.empty((len(weights), rows.shape[1]), np.int32)
    _mix(weights, np.array(offsets, np.int64), rows, outputs, shift, bounds)
    return outputs[:, :length]
