"""One way of coding a group of pages: its bytes, and what is known of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.promises import Promise
from pcaimage.codec.encoding.extents import Extent
from pcaimage.codec.encoding.groups import Group


class PageReport(NamedTuple):
    k: int  # stored: fewer than were asked for if the page has no more
    variance_kept: float
    method: str
    lossless: bool
    promise: Promise | None
    extent: Extent | None  # None if it is lossless


class Encoded(NamedTuple):
    data: bytes
    pages: list[PageReport]


@dataclass(frozen=True)
class Trial:
    """It holds no pixels, so that a long file's can be let go."""

    headers: list[Header]
    tiles: list[bytes]
    extent: Extent | None
    error: float = math.nan  # the worst page's mean square, as a share of its peak's square

    @classmethod
    def of(
        cls, group: Group, header: Header, tiles: list[bytes], extent: Extent | None, error: float
    ) -> "Trial":
        return cls(group.page_headers(header), tiles, None if header.lossless else extent, error)

    @cached_property
    def pages(self) -> list[bytes]:
        return [container.page_bytes(h, () if h.place else self.tiles) for h in self.headers]

    def __len__(self) -> int:
        return sum(map(len, self.pages))

    def reports(self) -> list[PageReport]:
        first, extent = self.headers[0], self.extent
        facts = first.k, first.variance_kept, first.method, first.lossless, first.promise
        return [
            PageReport(*facts, extent and extent.of_frame(number, first.channels))
            for number in range(len(self.headers))
        ]


def as_file(trials: list[Trial]) -> Encoded:
    version = max(header.version for trial in trials for header in trial.headers)
    data = container.file_bytes([page for trial in trials for page in trial.pages], version)
    return Encoded(data, [report for trial in trials for report in trial.reports()])
