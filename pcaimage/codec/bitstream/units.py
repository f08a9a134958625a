"""Turns samples of any dtype into the int32 units that the codec works in, and back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.ranges import Ranges
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.errors import PictureError
from pcaimage.metrics.errors import distances

RANGE_BITS = 23  # a page's values span at most this many bits of units
UNIT_LIMIT = 2**30
WIDEST_SPAN = 1e300  # leaves room for errors and their sums in float64
STRETCH_UNITS = 2**13
GRADES = 32
LARGEST_OFFSET = 2.0**64 - 2**11  # the largest float64 that 64 bits hold


@dataclass(frozen=True)
class Units:
    """A sample is `origin + units * 2 ** exponent`."""

    origin: Any  # a scalar of the page's dtype
    exponent: int
    ranges: Ranges | None = None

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
        samples = self._unlimited(units)
        return self.ranges.limit(samples) if self.ranges else samples

    def to_bytes(self) -> bytes:
        if self.are_samples:
            return b""
        origin = np.array(self.origin, self.origin.dtype.newbyteorder("<"))
        return origin.tobytes() + wire.numbers(wire.signed(self.exponent))

    @classmethod
    def read(cls, reader: Reader, dtype: np.dtype, ranges: Ranges | None) -> "Units":
        if (plain := cls(dtype.type(0), 0, ranges)).are_samples:
            return plain
        origin = np.frombuffer(reader.take(dtype.itemsize), dtype.newbyteorder("<"))[0]
        exponent = reader.signed(1100)
        whole = dtype.kind == "f" or 0 <= exponent <= 8 * dtype.itemsize - RANGE_BITS
        require(whole and np.isfinite(origin), "the scale of its samples is out of range")
        return cls(origin, exponent, ranges)

    def _unlimited(self, units: np.ndarray) -> np.ndarray:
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


@dataclass(frozen=True)
class Stretch:
    """Each band has its own unit: a sample is its band's lowest value and so many units more."""

    ranges: Ranges
    grades: np.ndarray  # 32nds of an octave

    @classmethod
    def spanning(cls, ranges: Ranges, stretches: np.ndarray) -> "Stretch":
        """Each of the `stretches` becomes about STRETCH_UNITS."""
        Units.spanning(ranges.lows.min(), ranges.highs.max())  # it refuses what float64 cannot do
        fractions, octaves = np.frexp(np.maximum(stretches / STRETCH_UNITS, 1 / WIDEST_SPAN))
        return cls(ranges, (GRADES * (octaves - 2) + np.rint(2 * GRADES * fractions)).astype("i4"))

    def bounds(self, bits: int | None) -> tuple[int, int]:
        return 0, UNIT_LIMIT

    def from_samples(self, samples: np.ndarray) -> np.ndarray:
        return np.rint(distances(samples, self.ranges.lows) / self._units).astype(np.int32)

    def to_samples(self, units: np.ndarray) -> np.ndarray:
        lows, highs = self.ranges
        with np.errstate(over="ignore"):
            above = units * self._units
            if lows.dtype.kind == "f":
                return self.ranges.limit(lows + above)
        whole = np.minimum(np.rint(above), LARGEST_OFFSET).astype(np.uint64)
        return np.minimum(whole, distances(highs, lows)).astype(lows.dtype) + lows

    def to_bytes(self) -> bytes:
        return wire.sized(packing.pack(self.grades, (0, 1)))

    @classmethod
    def read(cls, reader: Reader, ranges: Ranges | None) -> "Stretch":
        require(ranges, "its bands have no ranges")
        assert ranges is not None
        grades = packing.unpack(reader.sized(), ranges.lows.shape, np.dtype(np.int32))
        require((abs(grades // GRADES) <= 1000).all(), "the scale of its samples is out of range")
        return cls(ranges, grades)

    @property
    def _units(self) -> np.ndarray:
        return np.ldexp(1 + self.grades % GRADES / GRADES, self.grades // GRADES)
