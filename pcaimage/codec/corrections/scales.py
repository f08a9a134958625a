"""The ways in which a tile's values become words, the small integers that are predicted.

A value is first a *number* of 64 bits. Its word is the number's distance from the lowest one,
without any low bits too random to predict: those are its *tail*.
"""

from dataclasses import dataclass

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.corrections.kernels.state import WORD_BITS

FIXED = 0  # the number counts 2^exponent
ORDINAL = 1  # it is a float's place among all floats
FLOATING = 2  # it counts 2^exponent, and the tail is the rest of the float's mantissa
TABLE = 3  # it is a place in a table of values
MOST_ENTRIES = 2**16
MOST_SHIFT = 62
LARGEST_NUMBER = 2.0**62
NO_TAILS = np.zeros(0, np.uint8), np.zeros(0, np.int64)


@dataclass(frozen=True)
class Scale:
    dtype: np.dtype
    kind: int = FIXED
    exponent: int = 0
    zeros: int = 0  # low bits of a float that are always 0
    origin: int = 0
    shift: int = 0  # the bits of the tail
    top: int = 0  # the highest word
    table: np.ndarray | None = None

    def numbers(self, values: np.ndarray) -> np.ndarray:
        if self.table is not None:
            if self.dtype.kind == "u" and self.dtype.itemsize <= 2:  # looking up beats searching
                return self.table.searchsorted(np.arange(int(values.max()) + 1))[values]
            return self.table.searchsorted(values)
        if self.dtype.kind != "f":
            return (values >> self.exponent).astype(np.int64)
        if self.kind == ORDINAL:
            bits = values.view(f"i{values.itemsize}")
            sizes = (bits & np.iinfo(bits.dtype).max).astype(np.int64) >> self.zeros
            return np.where(bits < 0, -sizes, sizes)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.ldexp(values, -self.exponent, dtype=np.float64)
            whole = np.rint(scaled, out=scaled) if self.kind == FIXED else np.trunc(scaled)
            return np.fmax(np.fmin(whole, LARGEST_NUMBER), -LARGEST_NUMBER).astype(np.int64)

    def words(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers beyond either end take that end's word."""
        words = (numbers - self.origin) >> self.shift
        return words.clip(0, self.top).astype(np.int32)

    @property
    def has_tails(self) -> bool:
        return self.kind == FLOATING or self.shift > 0

    def widths(self, words: np.ndarray) -> np.ndarray:
        """The bits of each word's tail."""
        if self.kind != FLOATING:
            return np.full(words.shape, self.shift, np.uint8)
        lengths = np.frexp(words + np.int64(self.origin))[1]
        spare = np.finfo(self.dtype).nmant + 1 - self.zeros - lengths
        return np.where(lengths, np.maximum(spare, 0), 0).astype(np.uint8)

    def tails(self, values: np.ndarray, numbers: np.ndarray, words: np.ndarray) -> np.ndarray:
        if self.kind == FLOATING:
            rest = values.view(f"i{values.itemsize}").astype(np.int64) >> self.zeros
        else:
            rest = numbers - self.origin
        return rest & ((1 << self.widths(words).astype(np.int64)) - 1)

    def values(self, words: np.ndarray, tails: np.ndarray | int = 0) -> np.ndarray:
        if self.table is not None:
            return self.table[words]
        if self.dtype.kind != "f" and self.dtype.itemsize <= 2 and not self.shift:
            return (
                words.astype(self.dtype) + np.int64(self.origin).astype(self.dtype)
            ) << self.exponent
        numbers = (words.astype(np.int64) << self.shift) + self.origin
        if self.shift:
            numbers += tails
        if self.dtype.kind != "f":
            return (numbers << self.exponent).astype(self.dtype)
        bits = np.dtype(f"i{self.dtype.itemsize}")
        if self.kind == ORDINAL:
            sizes = (np.abs(numbers) << self.zeros).astype(bits)
            return np.where(numbers < 0, sizes | np.iinfo(bits).min, sizes).view(self.dtype)
        with np.errstate(over="ignore"):
            values = np.ldexp(numbers, self.exponent, dtype=np.float64).astype(self.dtype)
        if self.kind == FLOATING:
            return (values.view(bits) | np.left_shift(tails, self.zeros).astype(bits)).view(
                self.dtype
            )
        return values

    def to_bytes(self) -> bytes:
        head = wire.numbers(self.kind, self.top)
        if self.table is not None:
            return head + wire.sized(packing.pack(self.table, (1,)))
        origin = self.origin.to_bytes(8, "little", signed=True).rstrip(b"\0")
        fields = wire.numbers(wire.signed(self.exponent), self.zeros, self.shift)
        return head + fields + wire.sized(origin)

    @classmethod
    def read(cls, reader: Reader, dtype: np.dtype) -> "Scale":
        kind, top = reader.number(0, TABLE), reader.number(0, 2**WORD_BITS - 1)
        if kind == TABLE:
            require(top < MOST_ENTRIES, "a table of values is too long")
            table = packing.unpack(reader.sized(), (top + 1,), dtype)
            require((table[1:] > table[:-1]).all(), "a table of values is not in order")
            return cls(dtype, kind, top=top, table=table)
        width = 8 * dtype.itemsize
        exponent, zeros = reader.signed(1100), reader.number(0, width - 1)
        shift, origin = reader.number(0, 0 if kind == FLOATING else MOST_SHIFT), reader.sized()
        fits = dtype.kind == "f" or (kind == FIXED and 0 <= exponent < width)
        require(fits and len(origin) <= 8, "the scale of its samples is out of range")
        lowest = int.from_bytes(bytes(origin).ljust(8, b"\0"), "little", signed=True)
        return cls(dtype, kind, exponent, zeros, lowest, shift, top)
