"""Cleans many pictures into one PDF or many-page TIFF, one page in memory at a time."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.errors import FileError, PcaImageError, PictureError, UsageError
from pcaimage.files import atomic, catalogue, reading, sources
from pcaimage.files.folders import files_in
from pcaimage.files.sources import PathLike
from pcaimage.wording import counted

if TYPE_CHECKING:
    from pcaimage.denoising.pictures import Cleaned
    from pcaimage.files.formats.pdf_book import Leaf

_log = logging.getLogger("pcaimage")

_NUMBER = re.compile(r"(\d+)")


def is_book(inputs: Sequence[PathLike], output: PathLike | None, settings: DenoiseSettings) -> bool:
    """Whether these inputs are to become the pages of one file."""
    if output is None or not settings.page or Path(output).is_dir():
        return False
    is_several = len(inputs) != 1 or Path(inputs[0]).is_dir()
    suffix = Path(output).suffix.lower()
    if suffix != ".pdf":
        return is_several and suffix in catalogue.TIFF.suffixes
    return is_several or (Path(inputs[0]).is_file() and not _is_pdf(Path(inputs[0])))


def pictures_of(inputs: Sequence[PathLike], output: Path, recursive: bool) -> list[Path]:
    """The files in the order given, but a folder's and a numbered series in natural order."""
    found: list[Path] = []
    for _, series in groupby(map(Path, inputs), lambda p: _NUMBER.sub("", str(p.parent / p.stem))):
        for given in sorted(series, key=_natural):
            found += _in_folder(given, output, recursive) if given.is_dir() else [given]
    return found


def write_book(
    pictures: Sequence[Path],
    output: Path,
    settings: DenoiseSettings,
    force: bool,
    strip: bool,
    progress: Callable[[int, int], None],
) -> list[dict[str, Any]]:
    """Returns each page's figures. The book appears only if all its pages are in it."""
    from pcaimage.denoising.pictures import denoise_picture

    if not pictures:
        raise UsageError("a book needs at least one picture")
    atomic.check_writable(output, pictures)
    count = 0
    for path in pictures:  # so that a file that cannot even be opened costs no work
        with _named(path):
            if _is_pdf(path):
                raise PictureError("a book is made of pictures, and this PDF would lose its text")
            count += files.count_pages(path)
    pages: list[dict[str, Any]] = []
    with _writer(output, force, pictures, count) as write:
        for path in pictures:
            with _named(path):
                for page in files.read_pages(path):
                    page = page.alone()
                    cleaned = denoise_picture(page.stripped() if strip else page, settings)
                    write(cleaned)
                    pages.append({"page": len(pages) + 1, "source": str(path), **cleaned.figures()})
                    progress(len(pages), count)
                    del page, cleaned
    return pages


def _natural(path: Path) -> tuple[list[list[Any]], Path]:
    """Puts 2 before 10."""
    parts = [_NUMBER.split(part.casefold()) for part in (*path.parent.parts, path.stem)]
    return [[int(s) if at % 2 else s for at, s in enumerate(part)] for part in parts], path


def _in_folder(folder: Path, output: Path, recursive: bool) -> list[Path]:
    everything = files_in(folder, None, recursive)
    pictures = {path for path in everything if path.suffix.lower() in catalogue.READ_SUFFIXES}
    stems = {path.parent / path.stem for path in pictures}
    made = (".denoised", ".residual")  # by an earlier run, from a picture that is still here
    pictures -= {
        path
        for path in pictures
        if path.stem.endswith(made) and path.parent / Path(path.stem).stem in stems
    }
    if not pictures:
        hint = "" if recursive else " (`recursive=True` looks in subfolders too)"
        raise FileError(f"{folder}: the folder holds no pictures{hint}")
    if others := [p for p in everything if p not in pictures and p.resolve() != output.resolve()]:
        names = ", ".join(os.fspath(path.relative_to(folder)) for path in others)
        _log.warning("%s: %s left out of the book: %s", folder, counted(len(others), "file"), names)
    return sorted(pictures, key=_natural)


def _is_pdf(path: Path) -> bool:
    with sources.opened(path) as file:
        return reading.format_of(file, path) is catalogue.PDF


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except PcaImageError as error:
        raise type(error)(f"{path}: {error}; so no book was written") from error


def refuse_for_book(**given: Any) -> None:
    for name, value in given.items():
        if value:
            raise UsageError(f"a book of several pictures takes no `{name}=`")


@contextmanager
def _writer(
    output: Path, force: bool, inputs: Sequence[Path], count: int
) -> Iterator[Callable[[Cleaned], None]]:
    if output.suffix.lower() != ".pdf":
        with files.page_writer(output, force=force, inputs=inputs, count=count) as write:
            yield lambda cleaned: write(cleaned.picture)
        return
    from pcaimage.files.formats import pdf_book

    with atomic.writing(output, force=force, inputs=inputs) as file, pdf_book.writer(file) as add:
        yield lambda cleaned: add(_leaf(cleaned))


def _leaf(cleaned: Cleaned) -> Leaf:
    """A 1-bit page is ink alone, except that its photographs keep their tones beneath it."""
    import numpy as np
    from PIL import Image

    from pcaimage.denoising.paper.sheet import as_bytes
    from pcaimage.files.formats.pdf_book import Leaf

    picture, sheet = cleaned.picture, cleaned.sheet
    height, width = picture.pixels.shape[:2]
    leaf = Leaf((width, height), picture.metadata.dpi)
    if picture.pixels.dtype == bool:
        leaf = leaf._replace(ink=as_bytes(picture).min(axis=2) < 128)
        if sheet is None or sheet.toned is None or sheet.photographs is None:
            return leaf
        picture, mask = sheet.toned, sheet.photographs
        ys, xs = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
        window = slice(ys[0], ys[-1] + 1), slice(xs[0], xs[-1] + 1)
        light = np.where(mask[window][..., None], as_bytes(picture)[window], np.uint8(255))
        leaf = leaf._replace(ink=leaf.ink & ~mask, corner=(int(xs[0]), int(ys[0])))
    else:
        light = as_bytes(picture)
    if picture.colour == "cmyk":
        tones = Image.frombytes("CMYK", light.shape[1::-1], (255 - light).tobytes())
    elif picture.bands in (1, 3):
        tones = Image.fromarray(light if picture.bands == 3 else light[..., 0])
    else:
        raise PictureError(f"PDF cannot hold {picture.bands} bands of data: use .tif")
    return leaf._replace(tones=tones, icc_profile=picture.metadata.icc_profile)
