"""A small U-Net as matrix products. `training/paper` defines it and makes its weights.

It runs on BLAS and not on a kernel, because loading numba would take longer than the work does.
"""

import numpy as np

from pcaimage import parallel
from pcaimage.denoising.models import load_weights

UNIT = 60  # an input of 1, in the signed bytes that hold the planes
ODDS = 16  # log odds of 1, in those that hold the result
_LEVELS = 3
_GRID = 2 ** (_LEVELS + 1)  # pixels along the side of a cell at the coarsest level
_MARGIN = 2 * _GRID  # of context around a tile
_TILE = 40 * _GRID
_CACHED_CELLS = 1024  # whose neighbourhoods are unrolled at once


def as_input(values: np.ndarray) -> np.ndarray:
    return np.rint(values * UNIT).astype(np.int8)


class Network:
    def __init__(self, name: str) -> None:
        self._weights = load_weights(f"page_{name}")

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        """The log odds, (outputs, H, W), for (inputs, H, W), both as signed bytes."""
        _, height, width = planes.shape
        odds = np.empty((len(self._weights["exit.bias"]) // 4, height, width), np.int8)
        down, across = (_GRID * -(-side // (_GRID * -(-side // _TILE))) for side in (height, width))

        def fill(corner: tuple[int, int]) -> None:
            top, left = corner
            above, before = min(top, _MARGIN), min(left, _MARGIN)
            tile = planes[:, top - above : top + down + _MARGIN]
            tile = tile[:, :, left - before : left + across + _MARGIN]
            short = [(0, 0), *((0, -side % _GRID) for side in tile.shape[1:])]
            result = self._whole(np.pad(tile, short, mode="symmetric") / np.float32(UNIT))
            target = odds[:, top : top + down, left : left + across]
            target[...] = result[:, above:, before:][:, : target.shape[1], : target.shape[2]]

        corners = [(y, x) for y in range(0, height, down) for x in range(0, width, across)]
        for _ in parallel.map_tiles(fill, corners):
            pass
        return odds

    def _whole(self, planes: np.ndarray) -> np.ndarray:
        fine = self._with_context(self._layer("entry", _folded(planes)), 0)
        odds = self._layer("exit", self._layer("mix", fine), rectified=False)
        odds = np.rint(odds * ODDS, out=odds).clip(-127, 127, out=odds).astype(np.int8)
        result = np.empty((len(odds) // 4, *planes.shape[1:]), np.int8)
        for phase in range(4):
            result[:, phase // 2 :: 2, phase % 2 :: 2] = odds[phase::4]
        return result

    def _with_context(self, features: np.ndarray, level: int) -> np.ndarray:
        coarse = self._layer(f"before.{level}", self._layer(f"down.{level}", _folded(features)))
        if level + 1 < _LEVELS:
            coarse = self._with_context(coarse, level + 1)
        context = self._layer(f"up.{level}", self._layer(f"after.{level}", coarse), rectified=False)
        wide = np.stack([context, context], axis=-1).reshape(*context.shape[:2], -1)
        features[:, ::2] += wide
        features[:, 1::2] += wide
        return np.maximum(features, 0, out=features)

    def _layer(self, name: str, features: np.ndarray, rectified: bool = True) -> np.ndarray:
        kernels = self._weights[f"{name}.weight"]
        matrix = kernels.reshape(len(kernels), -1)
        if kernels.shape[-1] == 3:
            result = _convolved(matrix, features)
        else:
            result = matrix @ features.reshape(len(features), -1)
        result += self._weights[f"{name}.bias"][:, None]
        if rectified:
            np.maximum(result, 0, out=result)
        return result.reshape(len(kernels), *features.shape[1:])


def _folded(planes: np.ndarray) -> np.ndarray:
    """Each 2 x 2 block as four channels."""
    phases = [planes[:, y::2, x::2] for y in (0, 1) for x in (0, 1)]
    return np.stack(phases, axis=1).reshape(-1, *phases[0].shape[1:])


def _convolved(matrix: np.ndarray, features: np.ndarray) -> np.ndarray:
    channels, height, width = features.shape
    padded = np.zeros((channels, height + 2, width + 2), np.float32)
    padded[:, 1:-1, 1:-1] = features
    taps = np.lib.stride_tricks.sliding_window_view(padded, (height, width), axis=(1, 2))
    result = np.empty((len(matrix), height * width), np.float32)
    step = max(1, _CACHED_CELLS // width)
    for top in range(0, height, step):
        unrolled = taps[:, :, :, top : top + step].reshape(9 * channels, -1)
        np.matmul(matrix, unrolled, out=result[:, top * width : (top + step) * width])
    return result
