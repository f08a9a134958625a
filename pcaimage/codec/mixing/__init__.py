"""The one integer matrix product that takes samples to scores, and scores back to samples."""

from typing import Any

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.simd import LANES, convert, load, maximum, minimum, shuffler, splat, store

COLUMNS = 256  # of the input, worked on together so that they stay in cache
_PLACES, _CHANNELS = np.divmod(np.arange(3 * LANES).reshape(3, LANES), 3)
# Three vectors of bytes, one for each channel, become three of pixels.
_pair_0, _pair_1, _pair_2 = map(shuffler, (_PLACES + LANES * (_CHANNELS == 1)).tolist())
_join_0, _join_1, _join_2 = map(
    shuffler, np.where(_CHANNELS == 2, _PLACES + LANES, range(LANES)).tolist()
)


@routine(inline=True)
def _bounded(sums: Any, shift: int, bounds: tuple[int, int]) -> Any:
    return minimum(maximum(sums >> shift, bounds[0]), bounds[1])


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
                    store(
                        outputs, row * length + at, convert(_bounded(sums, shift, bounds), np.int32)
                    )


@routine(inline=True)
def _channel(row: Any, offset: int, scores: Any, shift: int, bounds: tuple[int, int]) -> Any:
    sums = scores[0] * row[0] + scores[1] * row[1] + scores[2] * row[2]
    return convert(_bounded(sums + (offset + (1 << (shift - 1))), shift, bounds), np.int8)


@kernel(compact=True)
def _mix_colours(
    weights: Any,
    offsets: Any,
    planes: np.ndarray,
    pixels: np.ndarray,
    shift: int,
    bounds: tuple[int, int],
) -> None:
    _, height, width = planes.shape
    for y in range(height):
        first, second, third, line = planes[0, y], planes[1, y], planes[2, y], pixels[y]
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            a, b, c = load(first, x), load(second, x), load(third, x)
            scores = convert(a, np.int64), convert(b, np.int64), convert(c, np.int64)
            red = _channel(weights[0], offsets[0], scores, shift, bounds)
            green = _channel(weights[1], offsets[1], scores, shift, bounds)
            blue = _channel(weights[2], offsets[2], scores, shift, bounds)
            store(line, 3 * x, _join_0(_pair_0(red, green), blue))
            store(line, 3 * x + LANES, _join_1(_pair_1(red, green), blue))
            store(line, 3 * x + 2 * LANES, _join_2(_pair_2(red, green), blue))


def mix_colours(
    weights: np.ndarray,
    offsets: np.ndarray,
    planes: np.ndarray,
    shift: int,
    bounds: tuple[int, int],
) -> np.ndarray:
    """`mix` in one pass, from three int32 planes with unbroken rows to (H, W, 3) of uint8."""
    _, height, width = planes.shape
    if width < LANES:
        mixed = mix(weights, offsets, planes.reshape(3, -1), shift, bounds)
        return mixed.T.astype(np.uint8).reshape(height, width, 3)
    pixels, rows = (
        np.empty((height, width, 3), np.uint8),
        tuple(map(tuple, weights.astype(np.int32))),
    )
    _mix_colours(rows, tuple(offsets), planes, pixels.view(np.int8), shift, bounds)
    return pixels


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
