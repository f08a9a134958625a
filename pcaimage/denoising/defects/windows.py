"""How the defects' finders see a picture: a sample of blocks, ranked neighbours, and tiles."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from pcaimage.denoising.tiles import Window, read_window, split, to_pixels
from pcaimage.parallel import map_tiles
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release

MOST_COLOURS = 4  # a picture with more bands is a cube

_TILE = 512
_TILE_SAMPLES = 2**21
_SAMPLE_GRID = 6
_SAMPLE_SIDE = 56
_FARTHEST = 1e6  # ranges from the middle; squares of more would overflow float32


class Tile(NamedTuple):
    values: np.ndarray  # (H, W, C) floats, with the gaps filled in
    window: Window  # where `values` lie in the picture
    own: Window  # the part of `values` that is not halo


class Tones(NamedTuple):
    """Where the bulk of each band's values lies. Outliers have no say in it."""

    middle: np.ndarray
    spread: np.ndarray  # never 0

    def levelled(self, values: np.ndarray) -> np.ndarray:
        """The values as float32 of about unit size, whatever their scale and offset were."""
        with np.errstate(over="ignore"):
            scaled = (values - self.middle.astype(values.dtype)) / self.spread.astype(values.dtype)
        return scaled.clip(-_FARTHEST, _FARTHEST).astype(np.float32, copy=False)

    def shared(self) -> "Tones":
        """With one spread for all bands, which keeps their proportions."""
        return self._replace(spread=np.full_like(self.spread, self.spread.max()))


def tones_of(values: np.ndarray) -> Tones:
    """From finite values whose last axis is the bands."""
    table = values.reshape(-1, values.shape[-1])
    shares = [0, 0.01, 0.5, 0.99, 1]
    least, low, middle, high, most = np.quantile(table, shares, axis=0, method="lower") / 2
    half = np.where(high > low, high - low, most - least).astype(float)  # halves cannot overflow
    spread = 2 * half.clip(max=np.finfo(float).max / 2)
    return Tones(2 * middle.astype(float), np.where(half > 0, spread, spread.max() or 1.0))


def sample_windows(picture: Picture) -> list[Window]:
    """Blocks of one size, spread evenly over the picture. They cover a small one."""
    grid = _SAMPLE_GRID if picture.bands <= 16 else _SAMPLE_GRID // 2

    def spans(length: int) -> list[slice]:
        count = min(grid, max(length // 16, 1))
        side = min(_SAMPLE_SIDE, length // count)
        starts = [(2 * index + 1) * length // (2 * count) - side // 2 for index in range(count)]
        return [slice(start, start + side) for start in starts]

    return list(product(spans(picture.pixels.shape[0]), spans(picture.pixels.shape[1])))


def sample_values(picture: Picture) -> np.ndarray:
    """The valid part of the sample, as (pixels, C) floats."""
    parts = []
    for window in sample_windows(picture):
        values, invalid = read_window(picture, window), picture.invalid(*window)
        held = slice(None) if invalid is None else ~np.atleast_3d(invalid).all(axis=2).ravel()
        parts.append(values.reshape(-1, picture.bands)[held])
    release(picture.pixels)
    table = np.concatenate(parts)
    return table if len(table) else np.zeros((1, picture.bands))


def neighbours(planes: np.ndarray) -> list[np.ndarray]:
    """The eight neighbours of every sample of (..., H, W) that is not on the border."""
    height, width = planes.shape[-2:]
    steps = [step for step in product(range(3), repeat=2) if step != (1, 1)]
    return [planes[..., y : height - 2 + y, x : width - 2 + x] for y, x in steps]


def ranked(planes: Iterable[np.ndarray]) -> list[np.ndarray]:
    """A few arrays sorted element by element, many times faster than `np.sort` along an axis."""
    ranks = list(planes)
    for turn in range(len(ranks)):
        for at in range(turn % 2, len(ranks) - 1, 2):
            pair = ranks[at : at + 2]
            ranks[at : at + 2] = np.minimum(*pair), np.maximum(*pair)
    return ranks


def tile_windows(picture: Picture, halo: int = 0) -> list[Window]:
    side = max(min(_TILE, int((_TILE_SAMPLES / picture.bands) ** 0.5)), 4 * halo, 32)
    return split(picture.pixels.shape, (side, side))


def rewritten(
    picture: Picture, work: Callable[[Tile], tuple[np.ndarray, int]], halo: int
) -> tuple[Picture, int]:
    """The picture after `work`, and the sum of the counts that `work` gave beside its values.

    Samples that `work` leaves alone keep their bits, even where a float cannot hold them.
    """
    pixels = picture.pixels

    def run(window: Window) -> tuple[np.ndarray, int]:
        rows, cols = (slice(max(span.start - halo, 0), span.stop + halo) for span in window)
        top, left = rows.start, cols.start
        own = (
            slice(window[0].start - top, window[0].stop - top),
            slice(window[1].start - left, window[1].stop - left),
        )
        values = read_window(picture, (rows, cols))
        changed, count = work(Tile(values, (rows, cols), own))
        result = to_pixels(changed[own], picture, window)
        np.copyto(result, pixels[window], where=(changed == values)[own].reshape(result.shape))
        return result, count

    out, total = new_pixels(pixels.shape, pixels.dtype), 0
    windows = tile_windows(picture, halo)
    for window, (result, count) in zip(windows, map_tiles(run, windows), strict=True):
        out[window] = result
        total += count
        release(out)
        release(pixels)
    return replace(picture, pixels=out), total
