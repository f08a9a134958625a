"""Where a page's values lie, and which few lie so far off that they are stored by themselves."""

from dataclasses import dataclass, replace

import numpy as np

from pcaimage.codec.bitstream.ranges import Ranges
from pcaimage.codec.sampling import distinct, scattered
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release, strips

SAMPLE_SIDE = 160
# In spreads of the middle values. Beyond the first, a value is no part of the scene's stretch;
# beyond the second, it would take the precision that the others need.
SCENE_REACH, PRECISION_REACH = 8, 2**12
STRETCH_REACH = 16  # in stretches: the plane coder would smear a value that lies further off


@dataclass(frozen=True)
class Extent:
    ranges: Ranges  # of the values that are coded
    has_strays: bool = False
    hides: bool = False  # whether colour under alpha 0 is dropped
    stretches: np.ndarray | None = None  # each band's span from its 1st to its 99th percentile
    unit: float = 1.0  # of the data, between two stored values
    bad_bands: tuple[int, ...] = ()

    @classmethod
    def of(cls, picture: Picture, hides: bool, stretched: bool = False) -> "Extent":
        nothing = np.zeros(picture.bands, picture.pixels.dtype)
        extent = cls(
            Ranges(nothing, nothing),
            hides=hides and picture.alpha is not None,
            unit=picture.metadata.unit,
            bad_bands=picture.metadata.bad_bands,
        )
        fence = None
        if stretched:
            columns = np.array([_stretch(band) for band in extent._sample(picture).T]).T
            fence, extent = columns[:2], replace(extent, stretches=columns[2])
        elif picture.pixels.dtype.kind == "f" or picture.pixels.itemsize > 2:
            sample = extent._sample(picture).ravel()
            fence = _fence(sample[scattered(min(len(sample), 2048), len(sample))], PRECISION_REACH)
        return extent._spanning(picture, fence)

    def masked(self, picture: Picture, rows: slice, columns: slice) -> np.ndarray | None:
        """The gaps and strays of a window, as (H, W, C); None if there are none."""
        marks = picture.invalid(rows, columns)
        marks = None if marks is None else np.atleast_3d(marks)
        if self.has_strays:
            window = np.atleast_3d(picture.pixels[rows, columns])
            strays = (window < self.ranges.lows) | (window > self.ranges.highs)
            if (hidden := self.hidden(picture, rows, columns)) is not None:
                strays &= ~hidden
            marks = _either(marks, strays if strays.any() else None)
        return marks

    def hidden(self, picture: Picture, rows: slice, columns: slice) -> np.ndarray | None:
        if not self.hides or picture.alpha is None:
            return None
        clear = np.atleast_3d(picture.alpha[rows, columns] == 0)
        return clear.repeat(picture.bands // clear.shape[2], axis=2) if clear.any() else None

    def unused(self, picture: Picture, rows: slice, columns: slice) -> np.ndarray | None:
        """The values that take no part in the PCA or in its error."""
        return _either(self.masked(picture, rows, columns), self.hidden(picture, rows, columns))

    def of_frame(self, number: int, channels: int) -> "Extent":
        own = slice(number * channels, (number + 1) * channels)
        return replace(self, ranges=Ranges(*(ends[own] for ends in self.ranges)), stretches=None)

    def peak(self, data_range: float | None) -> float:
        """As `metrics.peak_of`, but of the values that are coded."""
        lows, highs = self.ranges
        if data_range is not None or lows.itemsize == 1:
            return data_range / self.unit if data_range else 255.0
        if 0 < len({*self.bad_bands}) < len(lows):
            lows, highs = (np.delete(ends, self.bad_bands) for ends in self.ranges)
        return float(highs.max().item() - lows.min().item()) or abs(float(highs.max())) or 1.0

    def _sample(self, picture: Picture) -> np.ndarray:
        """(samples, bands) of float64, with NaN for what is unused."""
        height, width = picture.pixels.shape[:2]
        every = max(
            int(np.sqrt(height * width * max(picture.bands / 4, 1) ** 0.5) / SAMPLE_SIDE), 1
        )
        window = slice(None, None, every), slice(None, None, every)
        with np.errstate(invalid="ignore"):
            sample = np.atleast_3d(picture.pixels[window]).astype(np.float64)
        if (unused := self.unused(picture, *window)) is not None:
            sample[unused] = np.nan
        release(picture.pixels)
        return sample.reshape(-1, picture.bands)

    def _spanning(self, picture: Picture, fence: np.ndarray | None) -> "Extent":
        pixels, has_strays = np.atleast_3d(picture.pixels), False
        held = np.finfo(pixels.dtype) if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype)
        lows, highs = (np.full(picture.bands, end, pixels.dtype) for end in (held.max, held.min))
        for rows in strips(pixels):
            strip, unused = pixels[rows], self.unused(picture, rows, slice(None))
            ends = _ends(strip, unused, held)
            if fence is not None and ((ends[0] < fence[0]) | (ends[1] > fence[1])).any():
                unused, has_strays = _either(unused, (strip < fence[0]) | (strip > fence[1])), True
                ends = _ends(strip, unused, held)
            lows, highs = np.minimum(lows, ends[0]), np.maximum(highs, ends[1])
        is_empty = lows > highs
        lows[is_empty] = highs[is_empty] = 0 if is_empty.all() else lows.min()
        return replace(self, ranges=Ranges(lows, highs), has_strays=has_strays)


def _ends(
    strip: np.ndarray, unused: np.ndarray | None, held: np.finfo | np.iinfo
) -> tuple[np.ndarray, np.ndarray]:
    low, high = (
        strip if unused is None else np.where(unused, end, strip) for end in (held.max, held.min)
    )
    return low.min(axis=0).min(axis=0), high.max(axis=0).max(axis=0)


def _either(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first | second


def _fence(sample: np.ndarray, reach: float) -> np.ndarray:
    """The limits of what lies within `reach` spreads of the middle values.

    The middle is found twice, and the narrower taken. A fill value may be most of the samples but
    is one distinct value, and a sun may be most of the distinct values but is few samples.
    """
    ordered = np.sort(sample[~np.isnan(sample)])
    middles = [
        (float(values[-(-(len(values) - 1) // 10)]), float(values[(len(values) - 1) * 9 // 10]))
        for values in (ordered, distinct(ordered))
        if len(values)
    ]
    low, high = min(
        (ends for ends in middles if ends[0] < ends[1]),
        key=lambda ends: ends[1] - ends[0],
        default=(-np.inf, np.inf),
    )
    return np.array([low - reach * (high - low), high + reach * (high - low)])


def _stretch(sample: np.ndarray) -> tuple[float, float, float]:
    """A band's fence, and its stretch; 0 if the sample shows none."""
    fence = _fence(sample, SCENE_REACH)
    scene = np.sort(sample[(fence[0] <= sample) & (sample <= fence[1])])
    if not len(scene):
        return -np.inf, np.inf, 0
    low, high = float(scene[len(scene) // 100]), float(scene[-1 - len(scene) // 100])
    if low == high:  # a few marks on a blank
        low, high = float(scene[0]), float(scene[-1])
    return low - STRETCH_REACH * (high - low), high + STRETCH_REACH * (high - low), high - low
