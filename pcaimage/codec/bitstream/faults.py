"""Lists all that is wrong with a `.pcai` file, and mends what can be mended. Free of NumPy."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pcaimage.codec.bitstream import container, mending, wire
from pcaimage.codec.bitstream.container import Head, Page
from pcaimage.codec.bitstream.searching import search
from pcaimage.errors import DamagedFileError


@dataclass(frozen=True, kw_only=True)
class Fault:
    """One damaged part of a file. Pages and tiles count from 1."""

    message: str
    offset: int  # where the part starts in the file
    bytes: int
    page: int | None = None  # None for the file's head and its end
    last_page: int | None = None  # of a run of pages that are missing
    tile: int | None = None  # None for the page's header
    region: tuple[int, int, int, int] | None = None  # the tile's x, y, width and height
    lost: bool = True  # False where salvage gives every pixel back


class Survey:
    """A file read as far as it can be. Looking at a page adds its faults to `faults`."""

    def __init__(self, data: Any) -> None:
        self.faults: list[Fault] = []
        self._lost_tiles: dict[int, list[int] | None] = {}
        self.head = self._find_head(container.as_view(data))

    def pages(self) -> Iterator[Page]:
        """Each page that has a header."""
        return filter(None, map(self.page, range(self.head.pages)))

    def page(self, number: int) -> Page | None:
        """A page whose tiles have been checked; None if its header is lost."""
        if number in self._lost_tiles:
            is_lost = self._lost_tiles[number] is None
            return None if is_lost else container.read_page(self.head, number)
        page = self._read_page(number)
        self._lost_tiles[number] = None
        if page:
            tiles = range(page.tile_count)
            self._lost_tiles[number] = [tile for tile in tiles if not self._check_tile(page, tile)]
        return page

    def lost_tiles(self, page: Page) -> list[int]:
        return self._lost_tiles[page.number] or []

    def _find_head(self, data: memoryview) -> Head:
        try:
            head = container.read_head(data)
        except DamagedFileError:
            if _is_newer(data) or not (found := search(data)):
                raise
            message = "the file's head is damaged, so its pages were found by searching"
            if not found.is_numbered:
                message += ": those after a lost page may be numbered wrongly"
            self._add(message, 0, found.head.span(0)[0], lost=False)
            return found.head
        if (spare := len(data) - head.size) == 0:
            return head
        message = f"it has {spare:,} bytes too many" if spare > 0 else head.shortfall
        self._add(message, *sorted((head.size, len(data))), lost=False)
        return _realigned(head, spare)

    def _read_page(self, number: int) -> Page | None:
        head, name = self.head, f"page {number + 1}"
        start, end = head.span(number)
        if start < end and not _has_header(head, number):
            head.mended[start] = mending.mended_sized(head.data[start:end]) or b""
        try:
            page = container.read_page(head, number)
        except DamagedFileError as error:
            if start == end or start >= len(head.data):
                self._add_missing(number, start, end)
            else:
                self._add(_cause(error), start, end, page=number + 1)
            return None
        if head.mended.get(start):
            message = f"the header of {name} has one wrong byte, which can be mended"
            self._add(message, start, page.bounds[0], page=number + 1, lost=False)
        return page

    def _check_tile(self, page: Page, tile: int) -> bool:
        with suppress(DamagedFileError):
            page.tile(tile)
            return True
        start, end = page.bounds[tile : tile + 2]
        is_cut = end > len(self.head.data)
        chunk = None if is_cut else mending.mended(self.head.data[start:end])
        state = "is cut off" if is_cut else "fails its checksum"
        if chunk:
            self.head.mended[start], state = chunk, "has one wrong byte, which can be mended"
        where = {"page": page.number + 1, "tile": tile + 1, "region": page.region(tile)}
        self._add(f"{page.place(tile)} {state}", start, end, lost=not chunk, **where)
        return bool(chunk)

    def _add_missing(self, number: int, start: int, end: int) -> None:
        run = self.faults[-1] if self.faults else None
        if run and run.last_page == number:
            message = f"pages {run.page} to {number + 1} are missing"
            longer = replace(run, message=message, last_page=number + 1, bytes=end - run.offset)
            self.faults[-1] = longer
        else:
            message = f"page {number + 1} is missing"
            self._add(message, start, end, page=number + 1, last_page=number + 1)

    def _add(self, message: str, start: int, end: int, **where: Any) -> None:
        self.faults.append(Fault(message=message, offset=start, bytes=end - start, **where))


def _realigned(head: Head, spare: int) -> Head:
    """If the bytes came or went in the middle of the file, the later pages have moved by them."""
    kept = next((n for n in reversed(range(head.pages)) if _has_header(head, n)), -1)
    floor = head.span(kept)[0] if kept >= 0 else 0

    def moved(number: int) -> tuple[int, int]:
        start, end = head.span(number)
        return (
            (start + spare, end + spare)
            if start + spare > floor and number > kept
            else (start, end)
        )

    other = head._replace(span=moved)
    return other if any(_has_header(other, n) for n in range(kept + 1, head.pages)) else head


def _has_header(head: Head, number: int) -> bool:
    with suppress(DamagedFileError):
        chunk = wire.Reader(head.chunk(*head.span(number)))
        chunk.sized()
        chunk.verify("its header")
        return True
    return False


def _is_newer(data: memoryview) -> bool:
    """Whether the version is beyond ours, and not just a wrong byte in a head that we wrote."""
    at = len(container.MAGIC)
    if data[:at] != container.MAGIC or len(data) == at or data[at] <= container.VERSION:
        return False
    with suppress(DamagedFileError):
        head = wire.Reader(data)
        head.take(at + 1)
        count, _ = head.number(1), head.number()
        head.take(container.OFFSET.size * (count - 1))
        head.verify("its head")
        return True
    return False


def _cause(error: DamagedFileError) -> str:
    return str(error).removeprefix(wire.DAMAGED)
