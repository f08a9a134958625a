"""What a page carries besides its pixels. Free of NumPy, so that `info` starts quickly."""

from dataclasses import dataclass
from typing import Literal

Colour = Literal["grey", "rgb", "cmyk", "bands"]


@dataclass(frozen=True)
class Metadata:
    colour: Colour | None = None  # None for a bare array
    bits: int | None = None  # set where fewer bits are used than the dtype has
    icc_profile: bytes | None = None
    dpi: tuple[float, float] | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    nodata: float | None = None
