"""Writes pages in the format that a suffix names, and says what that format leaves out."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pcaimage.errors import PictureError
from pcaimage.files import atomic, catalogue
from pcaimage.files.sources import PIPE, PathLike

if TYPE_CHECKING:
    from pcaimage.picture.metadata import Metadata
    from pcaimage.picture.model import Picture

_log = logging.getLogger("pcaimage")

_LABELS = {
    "icc_profile": "the colour profile",
    "colour_chunks": "the colour space",
    "bits": "the number of bits in use",
    "dpi": "the DPI",
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "text": "text notes",
    "geo_tags": "GeoTIFF tags",
    "nodata": "the nodata value",
    "duration": "frame timing",
    "stack": "the axes",
}


def write_pages(
    path: PathLike,
    pages: Iterable[Picture],
    *,
    force: bool = False,
    inputs: Iterable[PathLike] = (),
    suffix: str | None = None,
    count: int | None = None,
) -> None:
    """Write the pages as they come. See `page_writer` for the options."""
    count = count or (len(pages) if isinstance(pages, Sized) else 1)
    with page_writer(path, force=force, inputs=inputs, suffix=suffix, count=count) as write:
        for page in pages:
            write(page)


@contextmanager
def page_writer(
    path: PathLike,
    *,
    force: bool = False,
    inputs: Iterable[PathLike] = (),
    suffix: str | None = None,
    count: int = 1,
) -> Iterator[catalogue.PageSink]:
    """Gives a function that takes each page. The file appears when the block ends.

    The format is named by `suffix`, or else by the path's; a pipe gets one that holds the pages.
    `count`, the pages to expect, lets an unfit format be refused early and a TIFF pass 4 GB.
    `force` and `inputs` are as in `atomic.writing`.
    """
    suffix = suffix or named_suffix(path)
    if suffix is not None:
        catalogue.for_suffix(suffix)  # an unknown one is refused before any page is made
    sink: catalogue.PageSink | None = None
    written = 0
    left_out: dict[str, None] = {}

    def write(picture: Picture) -> None:
        nonlocal suffix, sink, written
        written += 1
        suffix = suffix or catalogue.suffix_for(picture, count)
        catalogue.check_holds(suffix, picture, max(count, written))
        chosen = catalogue.for_suffix(suffix)
        sink = sink or stack.enter_context(chosen.module.writer(file, count))
        left_out.update(dict.fromkeys(_left_out(picture.metadata, chosen)))
        sink(picture)

    with atomic.writing(path, force=force, inputs=inputs) as file, ExitStack() as stack:
        yield write
        if not written:
            raise PictureError("there are no pages to write")
    if left_out:
        _log.warning("a %s file has no place for %s: left out", suffix, ", ".join(left_out))


def named_suffix(path: PathLike) -> str | None:
    """The suffix that a path asks for; None for a pipe or device, where the choice is ours."""
    target = Path(path)
    streamed = os.fspath(path) == PIPE or target.is_char_device() or target.is_fifo()
    return None if streamed and not target.suffix else target.suffix


def _left_out(metadata: Metadata, chosen: catalogue.Format) -> list[str]:
    kept = set(chosen.keeps)
    if "comment" in kept and all(keyword == "Comment" for keyword, _ in metadata.text):
        kept.add("text")
    if metadata.icc_profile or "sRGB" in dict(metadata.colour_chunks):  # said, or assumed, anyway
        kept.add("colour_chunks")
    return [
        label
        for field, label in _LABELS.items()
        if field not in kept and getattr(metadata, field) not in (None, ())
    ]
