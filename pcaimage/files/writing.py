"""Writes pages in the format that a suffix names, and says what that format leaves out."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from pcaimage.errors import PcaImageError, PictureError, SettingError
from pcaimage.files import atomic, catalogue, sidecars
from pcaimage.files.sources import PIPE, PathLike, suffix_of
from pcaimage.picture.hushing import hushed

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
    "wavelengths": "wavelengths",
    "band_names": "band names",
    "bad_bands": "the list of bad bands",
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
    count = count or (len(pages) if isinstance(pages, Sized) else None)
    if count is None:  # the pages of a stack tell how many they are
        pages = iter(pages)
        first = [*islice(pages, 1)]
        count = next((page.metadata.stack.pages for page in first if page.metadata.stack), 1)
        pages = chain(first, pages)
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
        suffix = suffix.lower()
        catalogue.for_suffix(suffix)  # an unknown one is refused before any page is made
    partners = catalogue.written_with(Path(path)) if suffix in catalogue.ENVI.suffixes else []
    if suffix in catalogue.ENVI.suffixes and not partners:
        raise SettingError("ENVI is a pair of files: name the output NAME.hdr, or use .tif")
    inputs = [each for given in inputs for each in (given, *sidecars.companions(given))]
    sink: catalogue.PageSink | None = None
    written = 0
    left_out: dict[str, None] = {}
    headers: dict[str, None] = {}

    def opened(chosen: catalogue.Format) -> catalogue.PageSink:
        if partners:
            pair = zip((Path(path), *partners), outputs, strict=True)
            (data_path, data), (_, header) = sorted(
                pair, key=lambda p: p[0].suffix.lower() == ".hdr"
            )
            return stack.enter_context(chosen.module.writer(header, data, data_path.suffix))
        (file,) = outputs
        if suffix and suffix.endswith(".gz"):
            from pcaimage.files.raw_arrays import zipped

            file = stack.enter_context(zipped(file))
        return stack.enter_context(chosen.module.writer(file, count))

    def write(picture: Picture) -> None:
        from pcaimage.picture.calibration import in_own_units

        nonlocal suffix, sink, written
        written += 1
        suffix = suffix or catalogue.suffix_for_pipe(picture, count)
        catalogue.check_holds(suffix, picture, max(count, written))
        chosen = catalogue.for_suffix(suffix)
        picture = picture if "scaling" in chosen.keeps else in_own_units(picture)
        sink = sink or opened(chosen)
        left_out.update(dict.fromkeys(_left_out(picture.metadata, chosen)))
        headers.update(dict.fromkeys(name for name, _ in picture.metadata.headers))
        with _blaming(headers):
            sink(picture)

    with (
        atomic.writing_all([path, *partners], force=force, inputs=inputs) as outputs,
        ExitStack() as stack,
    ):
        yield write
        if not written:
            raise PictureError("there are no pages to write")
        with _blaming(headers):
            stack.close()
    if left_out:
        _log.warning("a %s file has no place for %s: left out", suffix, ", ".join(left_out))


@contextmanager
def _blaming(headers: Iterable[str]) -> Iterator[None]:
    """Libraries meet a header that makes no sense with all kinds of exceptions."""
    try:
        with hushed():
            yield
    except (PcaImageError, OSError, MemoryError):
        raise
    except Exception as error:
        if not (name := next(iter(headers), None)):
            raise
        raise PictureError(
            f"its {name} header cannot be written again ({' '.join(str(error).split())}): "
            "a .npy file needs none"
        ) from error


def named_suffix(path: PathLike) -> str | None:
    """The suffix that a path asks for; None for a pipe or device, where the choice is ours."""
    target = Path(path)
    streamed = os.fspath(path) == PIPE or target.is_char_device() or target.is_fifo()
    return None if streamed and not target.suffix else suffix_of(target)


def _left_out(metadata: Metadata, chosen: catalogue.Format) -> list[str]:
    kept = set(chosen.keeps)
    if "comment" in kept and all(keyword == "Comment" for keyword, _ in metadata.text):
        kept.add("text")
    chunks = dict(metadata.colour_chunks)
    # A profile or sRGB says what gAMA and cHRM do, but cICP overrules both.
    is_said = (metadata.icc_profile or "sRGB" in chunks) and {*chunks} <= {"sRGB", "gAMA", "cHRM"}
    if is_said or ("cICP" in kept and ("cICP" in chunks or {*chunks} <= {"mDCV", "cLLI"})):
        kept.add("colour_chunks")
    if chosen is catalogue.FITS and metadata.home_suffix in chosen.suffixes:
        kept.add("wavelengths")  # which its header gives
    families = dict.fromkeys(name.split()[0] for name, _ in metadata.headers)
    return [f"the {family} header" for family in families if family not in chosen.headers] + [
        label
        for field, label in _LABELS.items()
        if field not in kept and getattr(metadata, field) not in (None, ())
    ]
