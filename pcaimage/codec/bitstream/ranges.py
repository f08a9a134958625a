"""The lowest and highest value of each band, between which every decoded value stays."""

import math
from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.wire import require

FEW_BANDS = 4  # whose ranges cost too little to round


class Ranges(NamedTuple):
    lows: np.ndarray  # of the page's dtype
    highs: np.ndarray

    @classmethod
    def of(cls, header: Header) -> "Ranges | None":
        if not header.ranges:
            return None
        lows, highs = ends = packing.unpack(
            header.ranges, (2, header.channels), np.dtype(header.dtype)
        )
        require(np.isfinite(ends).all() and (lows <= highs).all(), "a band's range is not sound")
        return cls(lows, highs)

    def to_bytes(self) -> bytes:
        return packing.pack(np.stack(self), (0, 1))

    def limit(self, values: np.ndarray) -> np.ndarray:
        """For values of shape (H, W, C)."""
        limited = np.minimum(np.maximum(values, self.lows), self.highs)
        if limited.dtype.kind == "f":
            limited += 0  # processors differ on which of 0.0 and -0.0 is the larger
        return limited

    def narrowed(self, most: float) -> "Ranges":
        """With each end moved inwards by at most `most`, to a round number that takes few bytes."""
        dtype = self.lows.dtype
        if len(self.lows) <= FEW_BANDS or not (0 if dtype.kind == "f" else 2) < most < math.inf:
            return self
        exponent = math.frexp(most)[1] - 1
        if dtype.kind == "f":
            with np.errstate(over="ignore", invalid="ignore"):
                grid = np.float64(2.0**exponent)
                lows = (np.ceil(self.lows / grid) * grid).astype(dtype)
                highs = (np.floor(self.highs / grid) * grid).astype(dtype)
        else:
            spare = dtype.type(2 ** min(exponent, 8 * dtype.itemsize - 2) - 1)
            lows, highs = (self.lows + spare) & ~spare, self.highs & ~spare
        fits = (self.lows <= lows) & (lows <= highs) & (highs <= self.highs)
        return Ranges(np.where(fits, lows, self.lows), np.where(fits, highs, self.highs))
