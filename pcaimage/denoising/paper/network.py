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
PASSAGE_REACH = 4  # such cells, over which the stroke network pools its votes
_MARGIN = 2 * _GRID  # of context around a tile
_TILE = 56 * _GRID
_CACHED_CELLS = 5000  # that a layer works on at once


def as_input(values: np.ndarray) -> np.ndarray:
    return np.rint(values * UNIT).astype(np.int8)


class Network:
    def __init__(self, name: str) -> None:
        self._weights = load_weights(f"page_{name}")

    def __call__(self, planes: np.ndarray, clues: np.ndarray | None = None) -> np.ndarray:
        """The log odds, (outputs, H, W), for (inputs, H, W), all as signed bytes.

        `clues` are further inputs, with one value for each 4 x 4 pixels.
        """
        _, height, width = planes.shape
        odds = np.empty((len(self._weights["exit.bias"]) // 4, height, width), np.int8)
        down, across = (_GRID * -(-side // (_GRID * -(-side // _TILE))) for side in (height, width))

        def fill(corner: tuple[int, int]) -> None:
            top, left = corner
            above, before = min(top, _MARGIN), min(left, _MARGIN)
            box = (top - above, top + down + _MARGIN), (left - before, left + across + _MARGIN)
            result = self._whole(
                _tile(planes, box, 1), None if clues is None else _tile(clues, box, 4)
            )
            target = odds[:, top : top + down, left : left + across]
            target[...] = result[:, above:, before:][:, : target.shape[1], : target.shape[2]]

        corners = [(y, x) for y in range(0, height, down) for x in range(0, width, across)]
        for _ in parallel.map_tiles(fill, corners):
            pass
        return odds

    def _whole(self, planes: np.ndarray, clues: np.ndarray | None) -> np.ndarray:
        fine = self._with_context(self._layer("entry", _folded(planes)), 0, clues)
        odds = self._layer("exit", self._layer("mix", fine), rectified=False)
        odds = np.rint(odds * ODDS, out=odds).clip(-127, 127, out=odds).astype(np.int8)
        result = np.empty((len(odds) // 4, *planes.shape[1:]), np.int8)
        for phase in range(4):
            result[:, phase // 2 :: 2, phase % 2 :: 2] = odds[phase::4]
        return result

    def _with_context(
        self, features: np.ndarray, level: int, clues: np.ndarray | None = None
    ) -> np.ndarray:
        coarse = self._layer(f"down.{level}", _folded(features), rectified=clues is None)
        if clues is not None:
            coarse += self._layer("clues", clues, rectified=False)
            np.maximum(coarse, 0, out=coarse)
        coarse = self._layer(f"before.{level}", coarse)
        if level + 1 < _LEVELS:
            coarse = self._with_context(coarse, level + 1)
        elif "votes.weight" in self._weights:
            passage = _passage_means(self._layer("votes", coarse))
            coarse += self._layer("verdict", self._layer("passage", passage), rectified=False)
            np.maximum(coarse, 0, out=coarse)
        context = self._layer(f"up.{level}", self._layer(f"after.{level}", coarse), rectified=False)
        wide = np.stack([context, context], axis=-1).reshape(*context.shape[:2], -1)
        features[:, ::2] += wide
        features[:, 1::2] += wide
        return np.maximum(features, 0, out=features)

    def _layer(self, name: str, features: np.ndarray, rectified: bool = True) -> np.ndarray:
        kernels, bias = (self._weights[f"{name}.{part}"] for part in ("weight", "bias"))
        if kernels.shape[-1] == 3:
            return _convolved(kernels, bias, features)
        result = kernels.reshape(len(kernels), -1) @ features.reshape(len(features), -1)
        result += bias[:, None]
        if rectified:
            np.maximum(result, 0, out=result)
        return result.reshape(len(kernels), *features.shape[1:])


def _tile(planes: np.ndarray, box: tuple[tuple[int, int], ...], cell: int) -> np.ndarray:
    tile = planes[:, *(slice(start // cell, stop // cell) for start, stop in box)]
    short = [(0, 0), *((0, -side % (_GRID // cell)) for side in tile.shape[1:])]
    return np.pad(tile, short, mode="symmetric") / np.float32(UNIT)


def _passage_means(features: np.ndarray) -> np.ndarray:
    def averaging(side: int) -> np.ndarray:
        is_near = np.abs(np.subtract.outer(np.arange(side), np.arange(side))) <= PASSAGE_REACH
        return (is_near / is_near.sum(axis=1, keepdims=True)).astype(np.float32)

    return averaging(features.shape[1]) @ features @ averaging(features.shape[2]).T


def _folded(planes: np.ndarray) -> np.ndarray:
    """Each 2 x 2 block as four channels."""
    phases = [planes[:, y::2, x::2] for y in (0, 1) for x in (0, 1)]
    return np.stack(phases, axis=1).reshape(-1, *phases[0].shape[1:])


def _convolved(kernels: np.ndarray, bias: np.ndarray, features: np.ndarray) -> np.ndarray:
    """A rectified 3 x 3 layer. One product gives the sums for each of the kernels' three rows."""
    channels, height, width = features.shape
    matrix = kernels.transpose(2, 0, 3, 1).reshape(-1, 3 * channels)
    step = min(max(2, _CACHED_CELLS // width), height + 1)
    result = np.empty((len(kernels), height + 1, width), np.float32)  # from the row above the first
    shifted = np.zeros((3, channels, step, width), np.float32)
    sums = np.zeros((3, len(kernels), step + 2, width), np.float32)
    fresh = sums.reshape(len(matrix), -1)[:, 2 * width :]
    for top in range(0, height + 1, step):
        rows = features[:, top : top + step]
        at = slice(rows.shape[1])
        shifted[0, :, at, 1:], shifted[2, :, at, :-1] = rows[..., :-1], rows[..., 1:]
        shifted[1, :, at], shifted[:, :, at.stop :] = rows, 0
        sums[:2, :, :2] = sums[:2, :, step:]
        np.matmul(matrix, shifted.reshape(3 * channels, -1), out=fresh)
        total = sums[2, :, 2:]
        total += sums[1, :, 1:-1]
        total += sums[0, :, :step]
        total += bias[:, None, None]
        np.maximum(total[:, : height + 1 - top], 0, out=result[:, top : top + step])
    return result[:, 1:]
