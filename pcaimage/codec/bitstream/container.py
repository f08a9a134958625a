"""The outer layer of a `.pcai` file: pages, their headers, and checksummed chunks.

Nothing is checked until it is read, so damage costs only the page or tile that holds it. This
needs no NumPy, so that `info` answers at once. `docs/format-container.md` specifies the bytes.
"""

import string
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from pcaimage import limits
from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.header import Header, header_bytes, parse_header
from pcaimage.codec.bitstream.wire import CRC_BYTES, Buffer, Reader, require
from pcaimage.errors import DamagedFileError, SettingError

MAGIC = b"PCAI"
VERSION = 2  # the newest; a file states the oldest that holds all it has
MOST_REAL_RATIO = 10_000  # of decoded bytes to a file's; 1-bit text at 600 dpi has about 1,000
OFFSET = struct.Struct("<Q")


class Head(NamedTuple):
    """A file, and where its pages lie. Every function that takes a file's bytes takes one too."""

    version: int
    pages: int
    data: memoryview
    size: int  # that the file should have
    span: Callable[[int], tuple[int, int]]  # a page's first byte and its end
    mended: dict[int, bytes]  # chunks to read in place of the file's, by their first byte

    def chunk(self, start: int, end: int) -> Buffer:
        return self.mended.get(start) or self.data[start:end]

    @property
    def shortfall(self) -> str:
        return f"it is cut short by {self.size - len(self.data):,} bytes"


@dataclass(frozen=True)
class Page:
    """A page's header, and where its tiles lie in the file."""

    header: Header
    number: int
    bounds: list[int]  # in the file: where each tile starts, and the last one ends
    _head: Head

    @property
    def tile_count(self) -> int:
        return len(self.bounds) - 1

    def tile(self, number: int) -> Buffer:
        """A tile's bytes, once they have passed their checksum."""
        start, end = self.bounds[number : number + 2]
        if end > len(self._head.data):
            raise wire.damage(f"{self._head.shortfall}, and lacks {self.place(number)}")
        chunk = self._head.chunk(start, end)
        if not wire.is_sound(chunk):
            raise wire.damage(f"{self.place(number)} fails its checksum")
        return chunk[:-CRC_BYTES]

    def region(self, number: int) -> tuple[int, int, int, int]:
        """A tile's x, y, width and height."""
        tile = self.header.tiling[number]
        return tile.columns.start, tile.rows.start, tile.size[1], tile.size[0]

    def place(self, number: int) -> str:
        box = ",".join(map(str, self.region(number)))
        first, last = self.number + 1, self.number + self.header.frames
        pages = f"pages {first} to {last}" if last > first else f"page {first}"
        return f"tile {number + 1} of {pages} (region {box})"


def page_bytes(header: Header, tiles: Sequence[bytes]) -> bytes:
    head = header_bytes(header) + wire.numbers(*map(len, tiles))
    return b"".join(part + wire.checksum(part) for part in (wire.sized(head), *tiles))


def file_bytes(pages: Sequence[bytes], version: int = VERSION) -> bytes:
    *starts, size = accumulate(map(len, pages))
    head = MAGIC + wire.numbers(version, len(pages), size) + b"".join(map(OFFSET.pack, starts))
    return b"".join([head, wire.checksum(head), *pages])


def read_page(data: Any, number: int) -> Page:
    """One page, counted from 0, without reading the others."""
    head = read_head(data)
    if not (hasattr(number, "__index__") and 0 <= number < head.pages):
        raise SettingError(f"there is no page {number!r}: they are numbered 0 to {head.pages - 1}")
    start, end = head.span(number)
    page = page_at(head, number, start, end)
    require(page.header.version <= head.version, "it holds what its format version does not have")
    stack = page.header.metadata.stack
    require(not stack or stack.pages == head.pages, "its axes do not fit its number of pages")
    require(page.bounds[-1] == end, f"the tiles of page {number + 1} do not fill it")
    return page


def page_at(head: Head, number: int, start: int, end: int) -> Page:
    """The page whose header starts at this byte, and lies before `end`."""
    chunk = Reader(head.chunk(start, end))
    try:
        fields = Reader(chunk.sized())
        chunk.verify("its header")
    except DamagedFileError:
        if end > len(head.data):
            raise wire.damage(f"{head.shortfall}, and lacks page {number + 1}") from None
        raise wire.damage(f"the header of page {number + 1} fails its checksum") from None
    header = parse_header(fields)
    sizes = (fields.number() + CRC_BYTES for _ in range(len(header.tiling)))
    bounds = [*accumulate(sizes, initial=start + chunk.position)]
    require(not fields.rest(), f"the header of page {number + 1} is too long")
    return Page(header, number, bounds, head)


def each_page(data: Any) -> Iterator[Page]:
    """Each page in turn. One page's metadata may be large, so they are not held together."""
    head = read_head(data)
    return (read_page(head, number) for number in range(head.pages))


def verify(data: Any) -> None:
    """Check every checksum."""
    head = read_head(data)
    _check_size(head)
    for page in each_page(head):
        for number in range(page.tile_count):
            page.tile(number)


def check_total(data: Any, region: Sequence[int] | None = None, page: int | None = None) -> None:
    """Before decoding one page or all, refuse a file that would give too much, or cannot."""
    head, total = read_head(data), 0
    if page is None and region is None:
        _check_size(head)
    # Format 1 had no such limit, and its real files must open unless the caller lowers it.
    is_exempt = head.version == 1 and limits.current().total >= limits.Limits().total
    for stored in _in_groups(head) if page is None else [read_page(head, page)]:
        total += decoded_bytes(stored.header, region)
        if not is_exempt or total > MOST_REAL_RATIO * len(head.data):
            limits.check_total(total)


def _in_groups(head: Head) -> Iterator[Page]:
    """Each page. A group without its members would cost more to decode than its pages show."""
    first = end = 0
    for page in each_page(head):
        if page.number == end:
            first, end = end, end + page.header.frames
        fits = page.header.place == page.number - first and end <= head.pages
        require(fits, f"page {page.number + 1} does not fit its group")
        yield page


def decoded_bytes(header: Header, region: Sequence[int] | None = None) -> int:
    """The size in memory of a page's pixels, or of those in a region."""
    bits = int(header.dtype.lstrip(string.ascii_lowercase) or 8)
    pixels = header.width * header.height
    with suppress(TypeError, IndexError, ValueError):  # the decoder says what a region must be
        pixels = pixels if region is None else min(int(region[2]) * int(region[3]), pixels)
    return pixels * (header.channels + header.has_alpha) * bits // 8


def read_head(data: Any) -> Head:
    if isinstance(data, Head):
        return data
    file = Reader(as_view(data))
    if file.data[: len(MAGIC)] != MAGIC:
        raise DamagedFileError("not a .pcai file" if len(file.data) else "the file is empty")
    file.take(len(MAGIC))
    if (version := file.number(1)) > VERSION:
        raise DamagedFileError(
            f"the file has format version {version}, and this pcaimage reads up to {VERSION}: "
            "upgrade pcaimage"
        )
    count, size = file.number(1), file.number()
    starts = file.take(OFFSET.size * (count - 1))
    file.verify("its head")
    limits.check_pages(count)

    def bound(number: int) -> int:
        if not 0 < number < count:
            return file.position + (size if number else 0)
        return file.position + OFFSET.unpack_from(starts, OFFSET.size * (number - 1))[0]

    def span(number: int) -> tuple[int, int]:
        return bound(number), bound(number + 1)

    return Head(version, count, as_view(data), bound(count), span, {})


def as_view(data: Any) -> memoryview:
    try:
        return memoryview(data).cast("B")
    except TypeError as error:
        raise SettingError(f"expected a .pcai file's bytes, not {type(data).__name__}") from error


def _check_size(head: Head) -> None:
    require(len(head.data) >= head.size, head.shortfall)
    require(len(head.data) == head.size, f"it has {len(head.data) - head.size:,} bytes too many")
