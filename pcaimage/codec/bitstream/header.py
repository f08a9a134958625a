"""What a page says of itself before its tiles. Free of NumPy; `docs/format.md` has the bytes."""

import struct
from dataclasses import dataclass, replace

from pcaimage import limits
from pcaimage.checks import LARGEST_PATCH, METHODS
from pcaimage.codec.bitstream import records, wire
from pcaimage.codec.bitstream.promises import LOSSLESS, Promise, promise_bytes, read_promise
from pcaimage.codec.bitstream.tiling import Tiling
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.picture.metadata import Metadata

DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
    *(f"float{bits}" for bits in (16, 32, 64)),
)
CODINGS = ("pca", "predicted", "member")  # and "palette", which format 1 marks in its own way
MOST_GROUP_BANDS, MOST_GROUP_VALUES = 1024, 2**26
_EXTENDED = 64
_BANDS_OF_COLOUR = {"grey": 1, "rgb": 3, "cmyk": 4}
_SHARE = struct.Struct("<f")


@dataclass(frozen=True)
class Header:
    """What a page is, and how it is coded."""

    shape: tuple[int, ...]  # (H, W) or (H, W, C)
    dtype: str
    has_alpha: bool
    metadata: Metadata
    # "pca" has planes, "predicted" only corrections, and a "member" lies in an earlier page.
    coding: str = "pca"
    method: str = "bands"
    patch: int = 1
    k: int = 0
    variance_kept: float = 1.0
    parameters: Buffer = b""  # a palette, or the scale and basis that `parameters.py` reads
    lossless: bool = False
    corrected: bool = False  # whether the planes have corrections
    stretched: bool = False  # whether each band has its own unit
    promise: Promise | None = None
    ranges: Buffer = b""  # which `ranges.py` reads
    frames: int = 1  # the pages that this one's tiles hold
    place: int = 0  # a member's distance from the page that holds it
    depth: int = 1  # not stored: the frames that a `joined` header's channels are made of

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
        return 2 if self._extension() else records.version_for(self.metadata)

    @property
    def joined(self) -> "Header":
        """The page's group as one picture, with the channels of each frame in turn."""
        if self.frames == 1:
            return self
        shape = self.height, self.width, self.channels * self.frames
        return replace(self, shape=shape, frames=1, depth=self.frames)

    @property
    def tiling(self) -> Tiling:
        if self.place:
            return Tiling(0, 0, 1, 1)
        if self.dtype == "bool":  # whole, as Group 4 is, so that it is never the larger
            return Tiling(self.height, self.width, self.height, self.width)
        shape = self.height, self.width, self.channels * self.frames
        return Tiling.of(*shape, self.method, self.patch, self.corrected)

    def _extension(self) -> bytes:
        """The fields of format 2; none if the page has no need of them."""
        if self.coding == "palette":
            return b""
        flags = self.lossless + 2 * self.corrected + 4 * self.stretched
        form = 8 * CODINGS.index(self.coding) + flags
        fields = wire.numbers(form, self.place or self.frames - 1) + promise_bytes(self.promise)
        fields += wire.sized(self.ranges)
        return fields if any(fields) else b""


def header_bytes(header: Header) -> bytes:
    channels = header.shape[2] if len(header.shape) == 3 else 0
    kind = 4 * DTYPES.index(header.dtype) + 2 * (header.coding == "palette") + header.has_alpha
    kind += _EXTENDED * bool(extension := header._extension())
    layout = METHODS.index(header.method) + len(METHODS) * (header.patch - 1)
    return (
        wire.numbers(header.height, header.width, channels, kind, layout, header.k)
        + _SHARE.pack(header.variance_kept)
        + wire.sized(records.to_bytes(header.metadata))
        + wire.sized(header.parameters)
        + extension
    )


def parse_header(fields: Reader) -> Header:
    height, width, channels = fields.number(1), fields.number(1), fields.number()
    limits.check_page(height, width, max(channels, 1))
    is_extended, kind = divmod(fields.number(0, 2 * _EXTENDED - 1), _EXTENDED)
    dtype, flags = divmod(kind, 4)
    suits = dtype <= 1 and not is_extended if flags & 2 else 1 <= dtype < len(DTYPES)
    require(suits, "its samples do not suit their coding")
    patch, method = divmod(fields.number(0, len(METHODS) * LARGEST_PATCH - 1), len(METHODS))
    k, (variance_kept,) = fields.number(), _SHARE.unpack(fields.take(_SHARE.size))
    require(0 <= variance_kept <= 1, "the share of variance is out of range")
    header = Header(
        shape=(height, width, channels) if channels else (height, width),
        dtype=DTYPES[dtype],
        has_alpha=bool(flags & 1),
        coding="palette" if flags & 2 else "pca",
        lossless=bool(flags & 2),
        promise=LOSSLESS if flags & 2 else None,
        metadata=records.from_bytes(fields.sized()),
        method=METHODS[method],
        patch=patch + 1,
        k=k,
        variance_kept=variance_kept,
        parameters=fields.sized(),
    )
    bands = _BANDS_OF_COLOUR.get(header.metadata.colour or "", header.channels)
    require(bands == header.channels, "its colour model does not fit its channels")
    require(
        records.fits_bands(header.metadata, header.channels, header.has_alpha),
        "its metadata does not fit its channels",
    )
    return _extended(header, fields) if is_extended else header


def _extended(header: Header, fields: Reader) -> Header:
    coding, flags = divmod(fields.number(0, 8 * len(CODINGS) - 1), 8)
    others, is_member = fields.number(0, MOST_GROUP_BANDS - 1), CODINGS[coding] == "member"
    header = replace(
        header,
        coding=CODINGS[coding],
        lossless=bool(flags & 1),
        corrected=bool(flags & 2),
        stretched=bool(flags & 4),
        frames=1 if is_member else 1 + others,
        place=others if is_member else 0,
        promise=read_promise(fields),
        ranges=fields.sized(),
    )
    bands = header.channels * header.frames
    is_small = (
        bands <= MOST_GROUP_BANDS and bands * header.height * header.width <= MOST_GROUP_VALUES
    )
    require(header.frames == 1 or is_small, "its group of pages is too large")
    is_plain = flags < 2 and (header.method, header.patch, header.k) == ("bands", 1, 0)
    require((not coding or is_plain) and (others or not is_member), "its coding is not sound")
    return header
