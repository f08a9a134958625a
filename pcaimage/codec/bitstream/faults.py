"""Lists all that is wrong with a `.pcai` file, and mends what can be mended. Free of NumPy."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pcaimage.codec.bitstream import container, mending, wire
from pcaimage.codec.bitstream.container import Head, Page
from pcaimage.codec.bitstream.header import MOST_GROUP_BANDS, Header
from pcaimage.errors import DamagedFileError


@dataclass(frozen=True, kw_only=True)
class Fault:
    """One damaged part of a file. Pages and tiles count from 1."""

    message: str
    offset: int  # where the part starts in the file
    bytes: int
    page: int | None = None  # None for the file's head and its end
    last_page: int | None = None  # of a run of pages that are missing, or that share the tile
    tile: int | None = None  # None for the page's header
    region: tuple[int, int, int, int] | None = None  # the tile's x, y, width and height
    lost: bool = True  # False where salvage gives every pixel back


class Survey:
    """A file read as far as it can be. Looking at a page adds its faults to `faults`."""

    def __init__(self, data: Any) -> None:
        self.faults: list[Fault] = []
        self._is_numbered = True
        self._lost_tiles: dict[int, list[int] | None] = {}  # None for a page without a header
        self._leaders: dict[int, int] = {}  # for each page with one, the first of its group
        self._stand_ins: dict[int, tuple[int, int]] = {}
        head = self._find_head(container.as_view(data))
        stand_ins = self._stand_ins  # `self` would make a cycle, which keeps the file mapped
        self.head = head._replace(span=lambda n: stand_ins.get(n) or head.span(n))

    def pages(self) -> Iterator[Page]:
        """Each page that has a header."""
        return filter(None, map(self.page, range(self.head.pages)))

    def page(self, number: int) -> Page | None:
        """A page whose tiles have been checked; None if its header is lost."""
        if number in self._lost_tiles:
            return self._look_at(number)
        first = number  # a lost header's group is learnt from the pages before it
        while first > max(number - MOST_GROUP_BANDS, 0) and first - 1 not in self._lost_tiles:
            if _has_header(self.head, first):
                break
            first -= 1
        for earlier in range(first, number):
            self._look_at(earlier)
        page = self._look_at(number)
        if page and not self.holder(page):
            message = f"page {number + 1} is coded with an earlier page, which is lost"
            self._add(message, *self.head.span(number), page=number + 1)
        return page

    def holder(self, page: Page) -> Page | None:
        """The page whose tiles hold this one's pixels: itself, or the first of its group."""
        if not (place := page.header.place):
            return page
        first = page.number - place
        leader = self._look_at(first) if first >= 0 else None
        # After a stretch of unknown length, the page so far back may lead another group.
        between = range(first, page.number)
        is_sure = self._is_numbered or all(_has_header(self.head, n) for n in between if n >= 0)
        return leader if leader and is_sure and place < leader.header.frames else None

    def lost_tiles(self, page: Page) -> list[int]:
        return self._lost_tiles[page.number] or []

    def _look_at(self, number: int) -> Page | None:
        if number in self._lost_tiles:
            is_lost = self._lost_tiles[number] is None
            return None if is_lost else container.read_page(self.head, number)
        self._lost_tiles[number] = None
        if page := self._read_page(number):
            tiles = range(page.tile_count)
            self._lost_tiles[number] = [tile for tile in tiles if not self._check_tile(page, tile)]
            self._leaders[number] = number - page.header.place
        return page

    def _stand_in(self, number: int) -> Page | None:
        """A header for a page that has lost its own, but whose pixels lie in its group's tiles."""
        first = self._leaders.get(number - 1, -1)
        if first < 0 or not self._is_numbered or not _has_header(self.head, first):
            return None
        leader = container.read_page(self.head, first).header
        if number - first >= leader.frames:
            return None
        form = leader.shape, leader.dtype, leader.has_alpha, leader.metadata.stripped()
        member = Header(*form, "member", lossless=leader.lossless, promise=leader.promise)
        chunk = container.page_bytes(replace(member, place=number - first), [])
        start = max(self.head.size, len(self.head.data)) + 1 + number  # where no real chunk is
        self.head.mended[start], self._stand_ins[number] = chunk, (start, start + len(chunk))
        return container.read_page(self.head, number)

    def _find_head(self, data: memoryview) -> Head:
        try:
            head = container.read_head(data)
        except DamagedFileError:
            from pcaimage.codec.bitstream.searching import search

            if _is_newer(data) or not (found := search(data)):
                raise
            message = "the file's head is damaged, so its pages were found by searching"
            self._is_numbered = found.is_numbered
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
            if stand_in := self._stand_in(number):
                message = f"{name} has lost its header, with its own metadata but no pixels"
                self._add(message, start, end, page=number + 1, lost=False)
            elif start == end or start >= len(head.data):
                self._add_missing(number, start, end)
            else:
                self._add(_cause(error), start, end, page=number + 1)
            return stand_in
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
        if page.header.frames > 1:
            where["last_page"] = page.number + page.header.frames
        self._add(f"{page.place(tile)} {state}", start, end, lost=not chunk, **where)
        return bool(chunk)

    def _add_missing(self, number: int, start: int, end: int) -> None:
        run = self.faults[-1] if self.faults else None
        if run and run.last_page == number and run.tile is None:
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
