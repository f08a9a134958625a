"""The outer layer of a `.pcai` file: pages, their headers, and checksummed chunks.

It needs no NumPy, so that `info` answers at once. `docs/format.md` specifies the bytes.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from pcaimage import limits
from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.header import Header, header_bytes, parse_header
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.errors import DamagedFileError, SettingError

MAGIC = b"PCAI"
VERSION = 2  # the newest; a file states the oldest that holds all it has
_OFFSET = struct.Struct("<Q")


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
    head = header_bytes(header) + wire.numbers(*map(len, tiles))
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
    header = parse_header(fields)
    require(header.version <= head.version, "it holds what its format version does not have")
    stack = header.metadata.stack
    require(not stack or stack.pages == head.pages, "its axes do not fit its number of pages")
    ends = [0, *accumulate(fields.number() + 4 for _ in range(len(header.tiling)))]
    tiles = page.rest()
    require(not fields.rest() and ends[-1] == len(tiles), "the tiles do not fill their page")
    return Page(header, tiles, ends)
