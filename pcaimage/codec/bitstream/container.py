"""The outer layer of a `.pcai` file: pages, their headers, and checksummed chunks.

It needs no NumPy, so that `info` answers at once. `docs/format.md` specifies the bytes.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from pcaimage import limits
from pcaimage.checks import LARGEST_PATCH, METHODS
from pcaimage.codec.bitstream import records, wire
from pcaimage.codec.bitstream.tiling import Tiling
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.errors import DamagedFileError, SettingError
from pcaimage.picture.metadata import Metadata

MAGIC = b"PCAI"
VERSION = 2  # the newest; a file states the oldest that holds all it has
DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
    *(f"float{bits}" for bits in (16, 32, 64)),
)
_BANDS_OF_COLOUR = {"grey": 1, "rgb": 3, "cmyk": 4}
_OFFSET = struct.Struct("<Q")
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


@dataclass(frozen=True)
class Page:
    header: Header
    _body: Buffer
    _ends: list[int]

    @property
    def tile_count(self) -> int:
        return len(self._ends) - 1

    def tile(self, number: int) -> Buffer:
        """A tile's bytes, once they have passed their checksum."""
        chunk = Reader(self._body[self._ends[number] : self._ends[number + 1]])
        data = chunk.take(len(chunk.data) - 4)
        chunk.verify(f"tile {number + 1}")
        return data


def page_bytes(header: Header, tiles: Sequence[bytes]) -> bytes:
    channels = header.shape[2] if len(header.shape) == 3 else 0
    kind = 4 * DTYPES.index(header.dtype) + 2 * header.lossless + header.has_alpha
    layout = METHODS.index(header.method) + len(METHODS) * (header.patch - 1)
    head = (
        wire.numbers(header.height, header.width, channels, kind, layout, header.k)
        + _SHARE.pack(header.variance_kept)
        + wire.sized(records.to_bytes(header.metadata))
        + wire.sized(header.parameters)
        + wire.numbers(*map(len, tiles))
    )
    return b"".join(part + wire.checksum(part) for part in (wire.sized(head), *tiles))


def file_bytes(pages: Sequence[bytes], version: int = VERSION) -> bytes:
    *starts, size = accumulate(map(len, pages))
    head = MAGIC + wire.numbers(version, len(pages), size) + b"".join(map(_OFFSET.pack, starts))
    return b"".join([head, wire.checksum(head), *pages])


class Head(NamedTuple):
    """What a file says before its first page."""

    version: int
    pages: int
    starts: Buffer
    body: Buffer


def read_page(data: Any, number: int) -> Page:
    """One page, counted from 0, without reading the others."""
    head = read_head(data)
    if not (hasattr(number, "__index__") and 0 <= number < head.pages):
        raise SettingError(f"there is no page {number!r}: they are numbered 0 to {head.pages - 1}")
    return _parse_page(head, number)


def read_pages(data: Any) -> list[Page]:
    head = read_head(data)
    return [_parse_page(head, number) for number in range(head.pages)]


def verify(data: Any) -> None:
    """Check every checksum."""
    for page in read_pages(data):
        for number in range(page.tile_count):
            page.tile(number)


def read_head(data: Any) -> Head:
    try:
        file = Reader(memoryview(data).cast("B"))
    except TypeError as error:
        raise SettingError(f"expected a .pcai file's bytes, not {type(data).__name__}") from error
    if file.data[: len(MAGIC)] != MAGIC:
        raise DamagedFileError("not a .pcai file" if len(file.data) else "the file is empty")
    file.take(len(MAGIC))
    if (version := file.number(1)) > VERSION:
        raise DamagedFileError(
            f"the file has format version {version}, and this pcaimage reads up to {VERSION}: "
            "upgrade pcaimage"
        )
    count, size = file.number(1), file.number()
    starts = file.take(_OFFSET.size * (count - 1))
    file.verify("its header")
    limits.check_pages(count)
    body = file.rest()
    require(len(body) >= size, f"it is cut short by {size - len(body):,} bytes")
    require(len(body) == size, f"it has {len(body) - size:,} bytes too many")
    return Head(version, count, starts, body)


def _parse_page(head: Head, number: int) -> Page:
    starts, body, at = head.starts, head.body, _OFFSET.size * number
    start = _OFFSET.unpack_from(starts, at - _OFFSET.size)[0] if number else 0
    page = Reader(body[start : _OFFSET.unpack_from(starts, at)[0] if at < len(starts) else None])
    fields = Reader(page.sized())
    page.verify(f"the header of page {number + 1}")
    header = _parse_header(fields)
    require(header.version <= head.version, "it holds what its format version does not have")
    stack = header.metadata.stack
    require(not stack or stack.pages == head.pages, "its axes do not fit its number of pages")
    ends = [0, *accumulate(fields.number() + 4 for _ in range(len(header.tiling)))]
    tiles = page.rest()
    require(not fields.rest() and ends[-1] == len(tiles), "the tiles do not fill their page")
    return Page(header, tiles, ends)


def _parse_header(fields: Reader) -> Header:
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
