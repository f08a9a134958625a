"""Runs a filter over a picture tile by tile. Filters see finite floats and nothing else."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np

from pcaimage.parallel import map_tiles
from pcaimage.picture.gaps import fill_gaps, step_off_nodata
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release

Window = tuple[slice, slice]
Filter = Callable[[np.ndarray], np.ndarray]  # (H, W, C) to the same shape


def working_type(dtype: np.dtype) -> type[np.floating]:
    """A float type that holds every value of `dtype`, and their differences."""
    return np.float32 if dtype.itemsize <= 2 else np.float64


def read_window(picture: Picture, window: Window) -> np.ndarray:
    """A window as floats, (H, W, C), with its invalid samples filled in from the valid ones."""
    with np.errstate(invalid="ignore"):  # signalling NaNs
        values = np.atleast_3d(np.array(picture.pixels[window], working_type(picture.pixels.dtype)))
    invalid = picture.invalid(*window)
    return values if invalid is None else fill_gaps(values, ~np.atleast_3d(invalid))


def split(shape: tuple[int, ...], tile: tuple[int, int]) -> list[Window]:
    """Windows of about equal size, none larger than `tile`, that cover a picture."""

    def spans(length: int, longest: int) -> list[slice]:
        count = -(-length // longest)
        edges = [length * index // count for index in range(count + 1)]
        return [slice(*pair) for pair in pairwise(edges)]

    return list(product(spans(shape[0], tile[0]), spans(shape[1], tile[1])))


def filter_tiles(
    picture: Picture, work: Filter, tile: tuple[int, int], halo: int, out: np.ndarray | None = None
) -> np.ndarray:
    """The filtered pixels, in their own type. `work` sees `halo` more pixels around each tile.

    The tiles depend on the picture's size alone, so every thread count gives the same result.
    """
    pixels = picture.pixels

    def run(window: Window) -> np.ndarray:
        rows, cols = window
        top, left = max(rows.start - halo, 0), max(cols.start - halo, 0)
        around = slice(top, rows.stop + halo), slice(left, cols.stop + halo)
        result = work(read_window(picture, around))
        inner = result[rows.start - top : rows.stop - top, cols.start - left : cols.stop - left]
        return to_pixels(inner, picture, window)

    out = new_pixels(pixels.shape, pixels.dtype) if out is None else out
    windows = split(pixels.shape, tile)
    for window, result in zip(windows, map_tiles(run, windows), strict=True):
        out[window] = result
        release(out)
        release(pixels)
    return out


def to_pixels(values: np.ndarray, picture: Picture, window: Window) -> np.ndarray:
    """Filtered values in the picture's type, with its invalid samples as they were and no more."""
    original = np.asarray(picture.pixels[window])
    values, dtype = values.reshape(original.shape), original.dtype
    if dtype.kind == "f":
        pixels = np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if picture.metadata.bits and dtype.kind == "u":
            high = min(high, 2**picture.metadata.bits - 1)
        # The largest 64-bit integers round up as floats, and would then wrap round.
        top = np.nextafter(float(high), 0) if dtype.itemsize == 8 else high
        pixels = np.clip(np.rint(values), low, top).astype(dtype)
    step_off_nodata(pixels, picture.nodata)
    if (invalid := picture.invalid(*window)) is not None:
        np.copyto(pixels, original, where=invalid)
    return pixels
