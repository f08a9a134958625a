"""Finds a file's pages without its head. Each has a checksummed header that gives its length."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from pcaimage import limits
from pcaimage.codec.bitstream import container, mending, wire
from pcaimage.codec.bitstream.container import MAGIC, OFFSET, Head
from pcaimage.codec.bitstream.wire import CRC_BYTES, Reader
from pcaimage.errors import DamagedFileError

# How every header begins: its length, height and width; channels, kind, layout and k; a float from
# 0 to 1; and its metadata's length and colour. Few places in coded data pass, to have their
# checksums computed.
_HEADER_START = re.compile(
    rb"(?=(?:[\x80-\xff]{0,4}[\x01-\x7f]){3}[\x80-\xff]{0,2}[\x00-\x7f][\x00-\x7f]{2}"
    rb"[\x80-\xff]{0,2}[\x00-\x7f](?:...[\x30-\x3f]|\0{4})"
    rb"[\x80-\xff]{0,4}[\x01-\x7f][\x00-\x04\x80-\x84])",
    re.DOTALL,
)
_LONGEST_NUMBER = 9


class _Found(NamedTuple):
    start: int
    end: int
    version: int
    stack_pages: int | None


class Search(NamedTuple):
    head: Head
    is_numbered: bool  # False where a stretch without headers may have held more pages than one


def search(data: memoryview) -> Search | None:
    """A head made from the pages that can be found.

    Pages that have lost their headers get the bytes between their neighbours.
    """
    whole = Head(container.VERSION, 1, data, len(data), lambda _: (0, len(data)), {})
    found: list[_Found] = []
    for page in _walk(whole):
        found.append(page)
        limits.check_pages(len(found))
    if not found:
        return None
    spans: list[tuple[int, int]] = []
    gaps = []  # which of them are lost
    stated = _stated_count(data, found[0].start)
    end = found[0].start if stated or _is_first(found) else 0
    for page in found:
        if page.start > end:
            gaps.append(len(spans))
            spans.append((end, page.start))
        spans.append((page.start, end := page.end))
    if end < len(data):
        gaps.append(len(spans))
        spans.append((end, len(data)))
    count = found[0].stack_pages or stated
    # A few stray bytes between two pages look like a lost page, until the count says otherwise.
    while count and len(spans) > count and gaps:
        narrowest = min(gaps, key=lambda at: spans[at][1] - spans[at][0])
        del spans[narrowest]
        gaps = [at - (at > narrowest) for at in gaps if at != narrowest]
    is_numbered = not gaps or len(spans) == count
    if count and len(spans) < count:
        limits.check_pages(count)
        at = gaps[0] + 1 if gaps and end <= len(data) else len(spans)
        spans[at:at] = [(spans[at - 1][1],) * 2] * (count - len(spans))
    version, size = max(page.version for page in found), max(end, len(data))
    head = Head(version, len(spans), data, size, spans.__getitem__, whole.mended)
    return Search(head, is_numbered)


def _walk(head: Head) -> Iterator[_Found]:
    """Step from page to page, and search only where the next is not in its place."""
    searched, expected = 0, None
    while True:
        page = None
        if expected is not None and expected < len(head.data):
            page = _page_at(head, expected)
            if not page and (chunk := mending.mended_sized(head.data[expected:])):
                head.mended[expected] = chunk
                page = _page_at(head, expected)
        places = (match.start() for match in _HEADER_START.finditer(head.data, searched))
        if not page and expected != len(head.data):
            page = next(filter(None, (_page_at(head, start) for start in places)), None)
        if not page:
            return
        yield page
        searched, expected = page.start + 1, page.end


def _page_at(head: Head, start: int) -> _Found | None:
    with suppress(DamagedFileError):
        page = container.page_at(head, 0, start, len(head.data))
        stack = page.header.metadata.stack
        return _Found(start, page.bounds[-1], page.header.version, stack and stack.pages)
    return None


def _stated_count(data: memoryview, first: int) -> int | None:
    """The damaged head's count of pages, if a head with that count would end at `first`."""
    with suppress(DamagedFileError):
        head = Reader(data[len(MAGIC) + 1 : first])
        count, _ = head.number(1), head.number()
        if len(head.rest()) == OFFSET.size * (count - 1) + CRC_BYTES:
            return count
    return None


def _is_first(found: list[_Found]) -> bool:
    """Whether there is room before these pages for little more than a head that lists them."""
    lost = sum(later.start > earlier.end for earlier, later in pairwise(found))
    count = found[0].stack_pages or len(found) + lost
    least = len(MAGIC + wire.numbers(1, count)) + OFFSET.size * (count - 1) + CRC_BYTES
    return found[0].start <= least + _LONGEST_NUMBER
