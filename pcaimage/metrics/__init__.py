"""How close one picture is to another: PSNR and SSIM, tile by tile in bounded memory.

`original` and `changed` are arrays of one shape, (H, W) or (H, W, C). `invalid` marks the samples
to leave out: a bool array, (H, W) or (H, W, C), or a function such as `Picture.invalid` that gives
one for a window. The original's NaNs and infinities are always left out.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pcaimage.errors import PictureError
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release, strips

Window = tuple[slice, slice]
Invalid = np.ndarray | Callable[[slice, slice], np.ndarray | None] | None

_TILE_SAMPLES = 2**18
_ROW_SAMPLES = 2**10  # one row of SSIM's sums then stays in the first-level cache


class Fidelity(NamedTuple):
    psnr: float
    worst_band: int  # counted from 0
    worst_band_psnr: float


def peak_of(picture: Picture, data_range: float | None = None) -> float:
    """The peak behind PSNR and SSIM: 255 for 8-bit data, otherwise the range of the valid values.

    A picture of one value has no range, and takes that value's size, or 1 if it is 0. Bad bands
    do not count. `data_range` is in the data's own units, and the peak in those of its samples.
    """
    if data_range is not None:
        return data_range / picture.metadata.unit
    if picture.pixels.dtype.itemsize == 1:
        return 1.0 if picture.pixels.dtype == bool else 255.0
    good = sorted({*range(picture.bands)} - {*picture.metadata.bad_bands})
    low, high = map(float, valid_extremes(picture, good if 0 < len(good) < picture.bands else None))
    return high - low or abs(high) or 1.0


def value_range(picture: Picture) -> tuple[float, float]:
    """`valid_extremes` as Python floats."""
    low, high = valid_extremes(picture)
    return float(low), float(high)


def valid_extremes(
    picture: Picture, bands: list[int] | None = None
) -> tuple[np.generic, np.generic]:
    """The lowest and highest valid sample, exactly; zeros if there is none."""
    found = []
    for rows in strips(picture.pixels):
        values, invalid = picture.pixels[rows], picture.invalid(rows)
        if bands:
            values, invalid = values[..., bands], None if invalid is None else invalid[..., bands]
        values = values if invalid is None else values[~invalid]
        found += [values.min(), values.max()] if values.size else []
    found = found or [picture.pixels.dtype.type(0)]
    return min(found), max(found)


def psnr(original: np.ndarray, changed: np.ndarray, peak: float, invalid: Invalid = None) -> float:
    """The peak signal-to-noise ratio in dB; infinite where the valid samples are equal."""
    return fidelity(original, changed, peak, invalid).psnr


def fidelity(
    original: np.ndarray, changed: np.ndarray, peak: float, invalid: Invalid = None
) -> Fidelity:
    """The PSNR of the whole picture and of its worst band, against one peak."""
    errors, counts = squared_errors(original, changed, peak, invalid)
    by_band = errors / np.maximum(counts, 1)
    worst = int(by_band.argmax())
    return Fidelity(
        _decibels(errors.sum() / max(counts.sum(), 1)), worst, _decibels(by_band[worst])
    )


def squared_errors(
    original: np.ndarray, changed: np.ndarray, peak: float, invalid: Invalid = None
) -> np.ndarray:
    """(2, bands): the sums of squared errors as shares of the peak's square, and their counts."""
    from pcaimage.metrics.kernels import add_squared_errors

    pair = _Pair(original, changed, peak, invalid)
    sums = np.zeros((2, pair.channels))
    for tile in pair.tiles(overlap=0):
        columns = np.zeros((2, tile.original[0].size))
        add_squared_errors(_flat(tile.original), _flat(tile.changed), *columns)
        sums += columns.reshape(2, -1, pair.channels).sum(axis=1) * [[tile.peak**-2], [1]]
    return sums


def ssim(original: np.ndarray, changed: np.ndarray, peak: float, invalid: Invalid = None) -> float:
    """The mean structural similarity of all 7x7 windows in all channels, as in scikit-image.

    Windows that touch an invalid sample are left out. If that is all of them, the valid samples
    are compared as one row. A side shorter than the window is mirrored to fill it.
    """
    from pcaimage.metrics.kernels import WINDOW

    pair = _Pair(original, changed, peak, invalid)
    total, count = np.sum([_similarity(tile) for tile in pair.tiles(WINDOW - 1)], axis=0)
    if not count:
        total, count = np.sum([_similarity(tile.packed()) for tile in pair.tiles(0)], axis=0)
    return float(total / count) if count else 1.0


class _Tile(NamedTuple):
    """The same window of both pictures: bytes as they are, or float64 less `offset`."""

    original: np.ndarray
    changed: np.ndarray
    peak: float
    offset: float

    def packed(self) -> "_Tile":
        valid = ~np.isnan(self.original)
        if not valid.any():
            return self
        return self._replace(
            original=self.original[valid][None, :, None], changed=self.changed[valid][None, :, None]
        )


class _Pair:
    def __init__(
        self, original: np.ndarray, changed: np.ndarray, peak: float, invalid: Invalid
    ) -> None:
        if original.shape != changed.shape:
            raise PictureError(f"cannot compare shapes {original.shape} and {changed.shape}")
        self.original, self.changed = np.atleast_3d(original, changed)
        self.peak, self.invalid = float(peak), invalid
        self.channels = self.original.shape[2]

    def tiles(self, overlap: int) -> Iterator[_Tile]:
        height, width, channels = self.original.shape
        across = min(width, max(_ROW_SAMPLES // channels, 64))
        down = max(_TILE_SAMPLES // (across * channels), 32)
        for top in range(0, max(height - overlap, 1), down):
            for left in range(0, max(width - overlap, 1), across):
                bottom, right = top + down + overlap, left + across + overlap
                yield self._tile((slice(top, min(bottom, height)), slice(left, min(right, width))))
            release(self.original)
            release(self.changed)

    def _tile(self, window: Window) -> _Tile:
        original, changed = self.original[window], self.changed[window]
        if callable(self.invalid):
            invalid = self.invalid(*window)
        else:
            invalid = None if self.invalid is None else self.invalid[window]
        if original.dtype == changed.dtype == np.uint8 and (invalid is None or not invalid.any()):
            return _Tile(original.copy(), changed.copy(), self.peak, 0.0)
        with np.errstate(invalid="ignore", over="ignore"):
            a, b = original.astype(np.float64, order="C"), changed.astype(np.float64, order="C")
            if original.dtype.kind == "f":
                a[np.isinf(a)] = np.nan
            if invalid is not None:
                np.copyto(a, np.nan, where=np.atleast_3d(invalid))
            if original.dtype.kind != "f" and original.itemsize <= 2:  # sums of these are exact
                return _Tile(a, b, self.peak, 0.0)
            # Near 0 and in units of the peak, no variance cancels and no square overflows.
            offset = float(np.nan_to_num(np.fmin.reduce(a, axis=None)))
            for values in (a, b):
                values -= offset
                values *= 1 / self.peak
        return _Tile(a, b, 1.0, offset / self.peak)


def _similarity(tile: _Tile) -> np.ndarray:
    """The sum of a tile's SSIM values, and their number."""
    from pcaimage.metrics.kernels import WINDOW, add_similarities

    a, b = tile.original, tile.changed
    if min(a.shape[:2]) < WINDOW:
        padding = [(0, max(WINDOW - side, 0)) for side in a.shape[:2]] + [(0, 0)]
        a, b = (np.pad(pixels, padding, mode="symmetric") for pixels in (a, b))
    _, width, channels = a.shape
    moments = np.empty((4, width * channels))
    sums = np.zeros((2, (width - WINDOW + 1) * channels))
    add_similarities(_flat(a), _flat(b), channels, tile.peak, tile.offset, moments, *sums)
    return sums.sum(axis=1)


def _flat(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(len(pixels), -1)


def _decibels(relative_error: float) -> float:
    return -10 * math.log10(relative_error) if relative_error else math.inf
