"""What a page says of itself before its tiles. Free of NumPy; `docs/format.md` has the bytes."""

import struct
from dataclasses import dataclass

from pcaimage import limits
from pcaimage.checks import LARGEST_PATCH, METHODS
from pcaimage.codec.bitstream import records, wire
from pcaimage.codec.bitstream.tiling import Tiling
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.picture.metadata import Metadata

DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
    *(f"float{bits}" for bits in (16, 32, 64)),
)
_BANDS_OF_COLOUR = {"grey": 1, "rgb": 3, "cmyk": 4}
_SHARE = struct.Struct("<f")


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]  # (H, W) or (H, W, C)
    dtype: str
    has_alpha: bool
    metadata: Metadata
    lossless: bool = False  # then the fields below do not apply, and `parameters` is a palette
    method: str = "bands"
    patch: int = 1
    k: int = 0
    variance_kept: float = 1.0
    parameters: Buffer = b""  # the scale and basis, which `parameters.py` reads

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1]

    @property
    def channels(self) -> int:
        return self.shape[2] if len(self.shape) == 3 else 1

    @property
    def version(self) -> int:
        """The oldest format that can hold this page."""
        return 2 if self.metadata.stack else 1

    @property
    def tiling(self) -> Tiling:
        if self.dtype == "bool":  # whole, as Group 4 is, so that it is never the larger
            return Tiling(self.height, self.width, self.height, self.width)
        return Tiling.of(self.height, self.width, self.channels, self.method, self.patch)


def header_bytes(header: Header) -> bytes:
    channels = header.shape[2] if len(header.shape) == 3 else 0
    kind = 4 * DTYPES.index(header.dtype) + 2 * header.lossless + header.has_alpha
    layout = METHODS.index(header.method) + len(METHODS) * (header.patch - 1)
    return (
        wire.numbers(header.height, header.width, channels, kind, layout, header.k)
        + _SHARE.pack(header.variance_kept)
        + wire.sized(records.to_bytes(header.metadata))
        + wire.sized(header.parameters)
    )


def parse_header(fields: Reader) -> Header:
    height, width, channels = fields.number(1), fields.number(1), fields.number()
    limits.check_page(height, width, max(channels, 1))
    dtype, flags = divmod(fields.number(0, 4 * len(DTYPES) - 1), 4)
    require(dtype <= 1 if flags & 2 else dtype >= 1, "its samples do not suit their coding")
    patch, method = divmod(fields.number(0, len(METHODS) * LARGEST_PATCH - 1), len(METHODS))
    k, (variance_kept,) = fields.number(), _SHARE.unpack(fields.take(_SHARE.size))
    require(0 <= variance_kept <= 1, "the share of variance is out of range")
    header = Header(
        shape=(height, width, channels) if channels else (height, width),
        dtype=DTYPES[dtype],
        has_alpha=bool(flags & 1),
        lossless=bool(flags & 2),
        metadata=records.from_bytes(fields.sized()),
        method=METHODS[method],
        patch=patch + 1,
        k=k,
        variance_kept=variance_kept,
        parameters=fields.sized(),
    )
    bands = _BANDS_OF_COLOUR.get(header.metadata.colour or "", header.channels)
    require(bands == header.channels, "its colour model does not fit its channels")
    return header
