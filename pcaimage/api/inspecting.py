"""Checks a `.pcai` file and lists what it holds. Headers need neither NumPy nor numba."""

import os
from dataclasses import dataclass, field

from pcaimage.api.results import Result
from pcaimage.codec.bitstream import container, wire
from pcaimage.codec.bitstream.faults import Fault, Survey
from pcaimage.codec.bitstream.promises import LOSSLESS
from pcaimage.files import sources
from pcaimage.files.sources import PathLike

_MOST_TOLD = 5


@dataclass(frozen=True, kw_only=True)
class PageInfo(Result):
    """What one page holds, and how it is coded."""

    page: int  # counted from 1
    width: int
    height: int
    channels: int
    dtype: str
    alpha: bool
    lossless: bool
    promise: str | None  # in words; None where the file does not say
    promise_kind: str | None  # a keyword of `compress`
    promise_value: float | None
    coding: str  # "pca", "predicted", "palette", or "member" of a group whose first page is lost
    group: tuple[int, int] | None  # the first and last of the pages that are coded together
    method: str
    patch: int | None
    k: int
    variance_kept: float
    tiles: int
    metadata: dict[str, str]


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class _FileInfo(Result):
    """It only lends its fields, so that they come first."""

    input: str | None
    version: int
    bytes: int
    bits_per_pixel: float
    pages: int
    axes: str | None  # of the array that the pages make
    faults: list[Fault]


@dataclass(frozen=True, kw_only=True)
class Info(PageInfo, _FileInfo):
    """A file, with its first page's facts at hand. `page_details` has every readable page's."""

    page_details: list[PageInfo] = field(repr=False)


def info(path: PathLike | bytes, *, check: bool = True) -> Info:
    """Verify every checksum of a `.pcai` file, or of its bytes, and say what it holds.

    A damaged file raises `DamagedFileError`. With `check=False` it does so only if no page can be
    read, and otherwise `faults` lists all that is wrong.
    """
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    data = container.as_view(path if name is None else sources.content(name))
    if name and not name.lower().endswith(".pcai") and data[:4] != container.MAGIC:
        container.read_head(data)  # a file of another kind is not worth searching for pages
    survey, pages, stack = Survey(data), [], None
    for page in survey.pages():
        pages.append(_page_info(page, survey.holder(page) or page))
        stack = stack or page.header.metadata.stack
    if survey.faults and (check or not pages):
        messages = [fault.message for fault in survey.faults]
        more = f"; and {len(messages) - _MOST_TOLD:,} more" * (len(messages) > _MOST_TOLD)
        raise wire.damage("; ".join(messages[:_MOST_TOLD]) + more)
    return Info(
        input=name,
        version=survey.head.version,
        bytes=len(data),
        bits_per_pixel=8 * len(data) / sum(page.width * page.height for page in pages),
        pages=survey.head.pages,
        axes=stack.axes if stack else None,
        faults=survey.faults,
        page_details=pages,
        **vars(pages[0]),
    )


def _page_info(page: container.Page, holder: container.Page) -> PageInfo:
    header, first = holder.header, holder.number + 1
    promise = page.header.promise or header.promise
    return PageInfo(
        page=page.number + 1,
        width=header.width,
        height=header.height,
        channels=header.channels,
        dtype=header.dtype,
        alpha=header.has_alpha,
        lossless=header.lossless,
        promise=promise.describe() if promise else None,
        promise_kind=promise.kind if promise else None,
        promise_value=promise.value if promise and promise != LOSSLESS else None,
        coding=header.coding,
        group=(first, first + header.frames - 1) if header.frames > 1 else None,
        method=header.method,
        patch=header.patch if header.method == "patches" else None,
        k=header.k,
        variance_kept=header.variance_kept,
        tiles=holder.tile_count,
        metadata=page.header.metadata.describe(),
    )
