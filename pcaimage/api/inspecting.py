"""Checks a `.pcai` file and lists what it holds. Headers need neither NumPy nor numba."""

import os
from dataclasses import dataclass, field

from pcaimage.api.results import Result
from pcaimage.codec.bitstream import container
from pcaimage.files import sources
from pcaimage.files.sources import PathLike


@dataclass(frozen=True, kw_only=True)
class PageInfo(Result):
    width: int
    height: int
    channels: int
    dtype: str
    alpha: bool
    lossless: bool
    method: str
    patch: int | None
    k: int
    variance_kept: float
    tiles: int
    metadata: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class _FileInfo(Result):
    input: str | None
    version: int
    bytes: int
    bits_per_pixel: float
    pages: int
    axes: str | None  # of the array that the pages make


@dataclass(frozen=True, kw_only=True)
class Info(PageInfo, _FileInfo):
    """A whole file, with the facts of its first page at hand. `page_details` has every page's."""

    page_details: list[PageInfo] = field(repr=False)


def info(path: PathLike | bytes) -> Info:
    """Verify every checksum of a `.pcai` file, or of its bytes, and say what it holds."""
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    data = path if name is None else sources.content(name)
    container.verify(data)
    head, stored = container.read_head(data), container.read_pages(data)
    pages, size = [*map(_page_info, stored)], len(data)  # type: ignore[arg-type]
    stack = stored[0].header.metadata.stack
    return Info(
        input=name,
        version=head.version,
        bytes=size,
        bits_per_pixel=8 * size / sum(page.width * page.height for page in pages),
        pages=len(pages),
        axes=stack.axes if stack else None,
        page_details=pages,
        **vars(pages[0]),
    )


def _page_info(page: container.Page) -> PageInfo:
    header = page.header
    return PageInfo(
        width=header.width,
        height=header.height,
        channels=header.channels,
        dtype=header.dtype,
        alpha=header.has_alpha,
        lossless=header.lossless,
        method=header.method,
        patch=header.patch if header.method == "patches" else None,
        k=header.k,
        variance_kept=header.variance_kept,
        tiles=page.tile_count,
        metadata=header.metadata.describe(),
    )
