"""Small blocks from all over a picture: all that the noise estimates look at."""

from typing import NamedTuple

import numpy as np

from pcaimage.picture.gaps import fill_gaps
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

SIDE = 16
_MOST_BLOCKS = 2048
_FEWEST_BLOCKS = 128
_MOST_SAMPLES = 2**23
_PIXELS_PER_BAND = 5  # the fewest from which the bands' covariance can be inverted


class Sample(NamedTuple):
    blocks: np.ndarray  # (N, rows, columns, C) float64, in random order, with their gaps filled
    valid: np.ndarray  # the same shape


def sample_blocks(picture: Picture, side: int = SIDE, most: int = _MOST_BLOCKS) -> Sample:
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
    random = np.random.default_rng(0)
    if may_have_gaps and (held := _cells_with_values(picture, grid, step)).size:
        cells = random.choice(held, min(most, held.size), replace=False)
    else:
        cells = random.choice(grid[0] * grid[1], min(most, grid[0] * grid[1]), replace=False)
    blocks = np.empty((len(cells), height, width, picture.bands), pixels.dtype)
    for done, index in enumerate(np.argsort(cells)):
        y, x = (step * place for place in divmod(int(cells[index]), grid[1]))
        blocks[index] = np.atleast_3d(pixels[y : y + height, x : x + width])
        if done % 32 == 0:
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
    basis = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    basis = (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(blocks.dtype)
    return (basis @ blocks @ basis.T).reshape(*blocks.shape[:-2], side * side)


def rings(side: int, edges: tuple[float, ...]) -> np.ndarray:
    """The matrix that averages a flattened DCT over the rings between these radii."""
    radius = np.hypot(*np.mgrid[:side, :side]).reshape(-1, 1)
    inside = (radius > edges[:-1]) & (radius <= edges[1:])
    return (inside / inside.sum(axis=0)).astype(np.float32)
