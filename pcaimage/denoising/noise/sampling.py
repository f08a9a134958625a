"""Small blocks from all over a picture: all that the noise estimates look at."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcaimage.picture.gaps import fill_gaps
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import converted, release

SIDE = 16
_MOST_BLOCKS = 2048
_FEWEST_BLOCKS = 128
_FEWEST_FRAMES, _MOST_FRAMES = 6, 64
_MOST_SAMPLES = 2**23
_VAST = 1e307  # leaves room for a sum
_PIXELS_PER_BAND = 5  # the fewest from which the bands' covariance can be inverted


class Sample(NamedTuple):
    blocks: np.ndarray  # (N, rows, columns, C) float64, in random order, with their gaps filled
    valid: np.ndarray  # the same shape
    light: np.ndarray | None = None  # each pixel's brightness, where `blocks` hold only its noise

    def part(self, index: Any) -> "Sample":
        light = None if self.light is None else self.light[index]
        return Sample(self.blocks[index], self.valid[index], light)


def sample_blocks(
    picture: Picture, side: int = SIDE, most: int = _MOST_BLOCKS, seed: int = 0
) -> Sample:
    """Blocks of `side` pixels, or less in a smaller picture. Those with many gaps are left out.

    They lie on the grid that JPEG uses, and large ones overlap if they would otherwise be few.
    """
    pixels = picture.pixels
    height, width = (min(side, length) for length in pixels.shape[:2])
    most_pixels = max(_MOST_SAMPLES // picture.bands, _PIXELS_PER_BAND * picture.bands)
    most = max(1, min(most, most_pixels // (height * width)))
    few = pixels.shape[0] * pixels.shape[1] < min(most, _FEWEST_BLOCKS) * side**2
    step = side // 2 if few and side >= SIDE else side
    grid = (pixels.shape[0] - height) // step + 1, (pixels.shape[1] - width) // step + 1
    may_have_gaps = pixels.dtype.kind == "f" or picture.nodata is not None
    random = np.random.default_rng(seed)
    if may_have_gaps and (held := _cells_with_values(picture, grid, step)).size:
        cells = random.choice(held, min(most, held.size), replace=False)
    else:
        cells = random.choice(grid[0] * grid[1], min(most, grid[0] * grid[1]), replace=False)
    blocks = np.empty((len(cells), height, width, picture.bands), pixels.dtype)
    windows = sliding_window_view(np.atleast_3d(pixels), blocks.shape[1:])[::step, ::step, 0]
    for some in np.array_split(np.argsort(cells), -(-len(cells) // 32)):
        blocks[some] = windows[np.divmod(cells[some], grid[1])]
        release(pixels)
    column = blocks.reshape(-1, width, picture.bands)
    invalid = Picture(column, metadata=picture.metadata).invalid()
    with np.errstate(invalid="ignore"):
        column = column.astype(np.float64)
    if invalid is None:
        return Sample(column.reshape(blocks.shape), np.ones(blocks.shape, bool))
    valid = ~invalid.reshape(blocks.shape)
    shares = valid.mean(axis=(1, 2, 3))
    full = shares >= 0.9 * np.quantile(shares, 0.9)
    return Sample(fill_gaps(column, ~invalid).reshape(blocks.shape)[full], valid[full])


def sample_frames(frames: Sequence[Picture], side: int = SIDE, most: int = _MOST_BLOCKS) -> Sample:
    """Blocks from frames all through a stack."""
    if len(frames) == 1:
        return sample_blocks(frames[0], side, most)
    numbers = _spread_over(len(frames), frames[0], side, most)
    share = max(min(most, _MOST_SAMPLES // (frames[0].bands * side**2)) // len(numbers), 1)
    return _shuffled([sample_blocks(frames[at], side, share, seed)[:2] for seed, at in numbers])


def sample_differences(
    frames: Sequence[Picture], side: int = SIDE, most: int = _MOST_BLOCKS, gap: int = 1
) -> Sample:
    """Blocks of the differences between frames that are `gap` apart.

    A difference holds the frames' noise, and none of what stays still.
    """
    numbers = _spread_over(len(frames) - gap, frames[0], side, most)
    parts = []
    for seed, first in numbers:
        pair = [frames[first], frames[first + gap]]
        joined = converted(lambda *rows: np.dstack(rows), *(frame.pixels for frame in pair))
        both = sample_blocks(replace(pair[0], pixels=joined), side, most // len(numbers), seed)
        one, other = np.split(both.blocks.clip(-_VAST, _VAST) / 2, 2, axis=3)
        light = one + other
        means = (light / light[0, ..., 0].size).sum((1, 2), keepdims=True)
        valid = np.logical_and(*np.split(both.valid, 2, axis=3))
        parts.append(((one - other) * np.sqrt(2) + means, valid, light))
    return _shuffled(parts)


def _spread_over(count: int, frame: Picture, side: int, most: int) -> list[tuple[int, int]]:
    """A seed and a number for each frame to be sampled: the more, the smaller they are."""
    filling = most * side**2 // (frame.pixels.size // frame.bands)
    chosen = min(count, max(_FEWEST_FRAMES, min(_MOST_FRAMES, filling)))
    return list(enumerate(np.linspace(0, count - 1, chosen).astype(int).tolist()))


def _shuffled(parts: Sequence[tuple[np.ndarray, ...]]) -> Sample:
    sample = Sample(*map(np.concatenate, zip(*parts, strict=True)))
    return sample.part(np.random.default_rng(0).permutation(len(sample.blocks)))


def _cells_with_values(picture: Picture, grid: tuple[int, int], step: int) -> np.ndarray:
    """The grid's cells whose first pixel is valid, so that a small island of data is found."""
    held = np.ones(grid, bool)
    for row in range(grid[0]):
        invalid = picture.invalid(slice(row * step, row * step + 1), slice(0, grid[1] * step, step))
        if invalid is not None:
            held[row] = ~np.atleast_3d(invalid)[0].all(axis=1)
        release(picture.pixels)
    return np.flatnonzero(held)


def cosine_transform(blocks: np.ndarray) -> np.ndarray:
    """The orthonormal DCT of square blocks (..., n, n), flattened to (..., n * n)."""
    side = blocks.shape[-1]
    basis = _cosines(side, blocks.dtype)
    # Only contiguous operands reach BLAS.
    across = np.ascontiguousarray(blocks).reshape(-1, side) @ basis.T
    return (basis @ across.reshape(-1, side, side)).reshape(*blocks.shape[:-2], side * side)


def block_spectra(blocks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The power at each frequency of the planes `blocks @ rotation`: (N, planes, n * n)."""
    # Without its offset, a block fits single precision, which is twice as quick.
    count, side, _, bands = blocks.shape
    detail = (blocks - blocks[:, :1, :1, :1]).astype(np.float32).reshape(count, -1, bands)
    planes = rotation.T.astype(np.float32) @ detail.swapaxes(1, 2) if bands > 1 else detail
    return np.square(cosine_transform(planes.reshape(count, -1, side, side)))


@cache
def _cosines(side: int, dtype: np.dtype) -> np.ndarray:
    basis = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(dtype)


def rings(side: int, edges: tuple[float, ...]) -> np.ndarray:
    """The matrix that averages a flattened DCT over the rings between these radii."""
    radius = np.hypot(*np.mgrid[:side, :side]).reshape(-1, 1)
    inside = (radius > edges[:-1]) & (radius <= edges[1:])
    return (inside / inside.sum(axis=0)).astype(np.float32)
