"""The samples that predict a sample, and the planes in which they lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcaimage.codec.corrections.kernels.sampling import NORTH
from pcaimage.codec.corrections.kernels.state import PAD
from pcaimage.compiled.simd import LANES

# As (down, across). The first three lie in the sample's own row.
_OWN = (
    *((0, -1), (0, -2), (0, -3), (-1, 0), (-1, -1), (-1, 1), (-2, 0), (-1, -2), (-1, 2)),
    *((-2, -1), (-2, 1), (-2, -2), (-2, 2), (-3, 0), (-1, -3), (-1, 3)),
)
_CROSS = ((0, 0), (0, -1), (-1, 0), (0, 1), (1, 0))
_SQUARE = (*_CROSS, (-1, -1), (-1, 1), (1, -1), (1, 1))
_EARLIER = ((*_SQUARE, (0, -2), (-2, 0)), _SQUARE[:7], _CROSS[:3], *[_CROSS[:1]] * 9)
SAME_PLACE = len(_OWN)  # the tap that those of earlier bands are measured from

# Planes that all bands share. The bands' own follow them, and then those of the base.
ZEROS, MEAN, FINE_MEAN, USUAL, HITS, OUTCOMES = range(6)
SIZES, MISSES, SHARED = 6, 9, 11  # three planes, and two, that bands take in turn
LEAST_FOR_MEAN = 8  # bands


@dataclass(frozen=True)
class Grid:
    """A tile's planes, each with a border, laid end to end in one array."""

    height: int
    width: int
    bands: int
    period: int  # the bands of one frame
    has_base: bool

    @property
    def stride(self) -> int:
        return self.width + 2 * PAD

    @property
    def plane_size(self) -> int:
        return (self.height + 2 * PAD) * self.stride

    def new_planes(self) -> np.ndarray:
        count = SHARED + self.bands * (1 + self.has_base)
        return np.zeros(count * self.plane_size + 2 * LANES, np.int32)

    def padded(self, planes: np.ndarray) -> np.ndarray:
        return planes[: -2 * LANES].reshape(-1, self.height + 2 * PAD, self.stride)

    def own(self, planes: np.ndarray) -> np.ndarray:
        """The bands' planes without their borders, as (bands, height, width)."""
        return self.padded(planes)[SHARED : SHARED + self.bands, PAD:-PAD, PAD:-PAD]

    @cached_property
    def offsets(self) -> np.ndarray:
        """(bands, taps): where each tap lies, for a sample at the start of the first plane."""
        bands = np.arange(self.bands)
        planes, places = [SHARED + bands] * len(_OWN), [*_OWN]
        for back, taps in enumerate(_EARLIER[: self.bands - 1], 1):
            earlier = np.where(bands, SHARED + np.maximum(bands - back, 0), ZEROS)
            planes, places = planes + [earlier] * len(taps), [*places, *taps]
        if self.has_mean:
            planes, places = planes + [np.full(self.bands, MEAN)] * 5, [*places, *_CROSS]
        if self.has_base:
            planes, places = planes + [SHARED + self.bands + bands] * 9, [*places, *_SQUARE]
        return np.array(planes).T * self.plane_size + np.array(places) @ (self.stride, 1)

    @property
    def has_mean(self) -> bool:
        return self.bands >= LEAST_FOR_MEAN and not self.has_base

    def add_to_mean(self, planes: np.ndarray, band: int) -> None:
        """The running mean of the bands so far: the still part of a scene, with less noise."""
        if self.has_mean:
            mean, fine, own = (self.padded(planes)[n] for n in (MEAN, FINE_MEAN, SHARED + band))
            fine += (8 * own - fine) >> min((band + 1).bit_length() - 1, 4)
            np.right_shift(fine + 4, 3, out=mean)

    def planes_of(self, band: int) -> list[int]:
        """The numbers of the planes in `PLANE_NAMES`."""
        own = SHARED + band
        return [
            own,
            own - 1 if band else ZEROS,
            own - self.period if band >= self.period else ZEROS,
            own + self.bands if self.has_base else ZEROS,
            *(SIZES + (band - back) % 3 for back in range(3)),
            USUAL,
            *(MISSES + (band - back) % 2 for back in range(2)),
            HITS,
            OUTCOMES,
        ]

    @cached_property
    def anchors(self) -> np.ndarray:
        """For each tap, the one that it is measured from; -1 if it stands alone.

        Differences between like samples are small, so their weights need few bits.
        """
        count = self.offsets.shape[1]
        anchors = np.where(np.arange(count) < SAME_PLACE, NORTH, SAME_PLACE)
        if self.has_base:
            anchors[-9:] = count - 9
        return np.where(anchors == np.arange(count), -1, anchors)

    def sets(self, run: int) -> np.ndarray:
        """Which set of weights each band takes, when `run` frames share them.

        The first frame has its own, since nothing comes before it.
        """
        frames, channels = np.divmod(np.arange(self.bands), self.period)
        return (frames + run - 1) // run * self.period + channels
