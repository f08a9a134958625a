"""Turns samples of any dtype into the int32 units that the codec works in, and back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcaimage.errors import PictureError

RANGE_BITS = 23  # a page's values span at most this many bits of units
UNIT_LIMIT = 2**30
WIDEST_SPAN = 1e300  # leaves room for errors and their sums in float64


@dataclass(frozen=True)
class Units:
    """A sample is `origin + units * 2 ** exponent`."""

    origin: Any  # a scalar of the page's dtype
    exponent: int

    @classmethod
    def spanning(cls, low: np.generic, high: np.generic) -> "Units":
        is_float = low.dtype.kind == "f"
        span: Any = float(high) - float(low) if is_float else int(high) - int(low)
        if span > WIDEST_SPAN:
            raise PictureError(f"values from {low} to {high} are too far apart: mark gaps with NaN")
        # Errors are measured in float64, which must be able to tell the values apart.
        if 0 < span < (1 / WIDEST_SPAN if is_float else abs(int(high)) // 2**53 << RANGE_BITS):
            raise PictureError(f"values from {low} to {high} are too close: shift or scale them")
        if is_float:
            return cls(low, math.frexp(span)[1] - RANGE_BITS if span else 0)
        if low.dtype.itemsize <= 2:
            return cls(low.dtype.type(0), 0)
        return cls(low, max(span.bit_length() - RANGE_BITS, 0))

    @property
    def are_samples(self) -> bool:
        """Whether samples are integers that are their own units."""
        return self.origin.dtype.kind != "f" and self.origin.dtype.itemsize <= 2

    def bounds(self, bits: int | None) -> tuple[int, int]:
        """The lowest and highest units that the dtype can hold, using only `bits` if unsigned."""
        if self.origin.dtype.kind == "f":
            return -UNIT_LIMIT, UNIT_LIMIT
        held = np.iinfo(self.origin.dtype.name)
        top = min(held.max, 2**bits - 1) if bits and held.kind == "u" else held.max
        low, high = int(self.origin) - held.min, top - int(self.origin)
        return -min(low >> self.exponent, UNIT_LIMIT), min(
            max(high, 0) >> self.exponent, UNIT_LIMIT
        )

    def from_samples(self, samples: np.ndarray) -> np.ndarray:
        """Valid samples as units, in their own dtype where that can hold them."""
        if self.are_samples:
            return samples
        if self.origin.dtype.kind == "f":
            scaled = np.ldexp(samples, -self.exponent, dtype=np.float64)
            return np.rint(scaled - self._scaled_origin).astype(np.int32)
        above = (samples - self.origin).view(f"u{samples.itemsize}")  # wraps to the right value
        return np.rint(np.ldexp(above, -self.exponent, dtype=np.float64)).astype(np.int32)

    def to_samples(self, units: np.ndarray) -> np.ndarray:
        """Units within `bounds` as values that the dtype holds, maybe still in a wider one."""
        dtype = self.origin.dtype
        if self.are_samples:
            return units
        if dtype.kind != "f":
            return (units.astype(dtype) << self.exponent) + self.origin
        with np.errstate(over="ignore", invalid="ignore"):
            samples = np.ldexp(units + self._scaled_origin, self.exponent)
        return samples.clip(np.finfo(dtype).min, np.finfo(dtype).max)

    @property
    def _scaled_origin(self) -> np.float64:
        with np.errstate(over="ignore"):
            return np.ldexp(np.float64(self.origin), -self.exponent)
