"""What a page's tiles need in order to decode, beyond the container's header."""

import math
from dataclasses import dataclass

import numpy as np

from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.basis import Basis
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.ranges import Ranges
from pcaimage.codec.bitstream.units import Stretch, Units
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.postfilter import FULL_STRENGTH
from pcaimage.errors import LimitError
from pcaimage.pca.layouts import Layout

LARGEST_STEP = 2**26
LONGEST_SAMPLE = 2**17
MOST_BASIS_NUMBERS = 2**26
FOLD = 32


def check_basis_size(layout: Layout, shape: tuple[int, ...], k: int) -> None:
    length = layout.sample_length(shape)
    if length > LONGEST_SAMPLE or k * length > MOST_BASIS_NUMBERS:
        raise LimitError(
            f"{k:,} components of {length:,} values are over the limits of {LONGEST_SAMPLE:,} "
            f"values each and {MOST_BASIS_NUMBERS:,} in all: use a smaller k or another method"
        )


def plane_shape(layout: Layout, size: tuple[int, int]) -> tuple[int, int]:
    """The shape of a tile's score planes. `rows` gives one column, which is folded to code well."""
    down, across = layout.grid(size)
    return (-(-down // FOLD), min(down, FOLD)) if layout.method == "rows" else (down, across)


@dataclass(frozen=True)
class Parameters:
    units: Units | Stretch
    steps: tuple[int, int]  # of the first plane and of the others, in the scores' fixed point
    filter_strength: int  # 0 for no post filter
    basis: Basis

    def to_bytes(self, channels: int) -> bytes:
        data = wire.numbers(*self.steps, self.filter_strength) + self.units.to_bytes()
        return data + self.basis.to_bytes(channels)

    @classmethod
    def of(cls, header: Header) -> "Parameters":
        header = header.joined
        reader, dtype = Reader(header.parameters), np.dtype(header.dtype)
        steps = reader.number(1, LARGEST_STEP), reader.number(1, LARGEST_STEP)
        is_filtered = header.method == "bands" and not header.corrected
        strength, ranges = reader.number(0, FULL_STRENGTH * is_filtered), Ranges.of(header)
        units = (
            Stretch.read(reader, ranges) if header.stretched else Units.read(reader, dtype, ranges)
        )
        layout = Layout(header.method, header.patch)
        length = layout.sample_length(header.shape)
        most = (
            length
            if header.method == "bands"
            else min(length, math.prod(layout.grid(header.shape)))
        )
        require(header.k <= most, "it has more components than the page can have")
        check_basis_size(layout, header.shape, header.k)
        return cls(units, steps, strength, Basis.read(reader, header.k, length))
