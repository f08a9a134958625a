"""Reads the pages of any supported file, whose format is told from its content."""

from __future__ import annotations

import errno
import logging
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from pcaimage import limits
from pcaimage.errors import FileError, LimitError, PcaImageError, PictureError, SettingError
from pcaimage.files import catalogue, sidecars, sources
from pcaimage.files.recognising import recognise
from pcaimage.files.sources import PathLike
from pcaimage.picture.hushing import hushed

if TYPE_CHECKING:
    from pcaimage.picture.model import Picture

# Their remarks on harmless quirks would otherwise reach stderr; real faults are raised.
for _library in ("imagecodecs", "tifffile", "PIL", "pikepdf"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Document(NamedTuple):
    """An open file. Its pages are decoded on demand, so only one need be in memory."""

    format: catalogue.Format
    loaders: list[catalogue.Loader]

    def page(self, index: int) -> Picture:
        from pcaimage.picture.intake import as_picture

        if not 0 <= index < len(self.loaders):
            raise SettingError(f"there is no such page: the file has {len(self.loaders)}")
        with blaming_the_file(self.format):
            page = as_picture(self.loaders[index]())
        if self.format.holds_photos:
            return replace(page, metadata=replace(page.metadata, is_photo=True))
        return page

    def pages(self) -> Iterator[Picture]:
        total = 0

        def counted(index: int) -> Picture:
            nonlocal total
            page = self.page(index)
            limits.check_total(total := total + page.pixels.nbytes)
            return page

        return map(counted, range(len(self.loaders)))

    def with_axes(self, axes: str) -> Document:
        """The same values, as the array that these axes describe."""
        from pcaimage.picture import stacks
        from pcaimage.picture.axes import Stack

        first, count = self.page(0), len(self.loaders)
        own = stacks.stack_of(first, count)
        sides = dict(zip("YX" + own.band_axis, (*first.pixels.shape, 1), strict=False))
        shape = tuple(length or sides[axis] for axis, length in zip(*own, strict=True))
        wanted = Stack.for_array(axes, shape)
        if (wanted.counts, wanted.order) == (own.counts, own.order):  # only the names change

            def renamed(number: int) -> Picture:
                page = self.loaders[number]()
                return replace(page, metadata=replace(page.metadata, stack=wanted.unless_plain()))

            return self._replace(loaders=[partial(renamed, number) for number in range(count)])
        metadata = first.metadata.without_bands()
        if self.format is catalogue.TIFF:  # or it would pass for a bare array
            metadata = replace(metadata, home_suffix=".tif")
        old = first.metadata
        if old.wavelengths or old.band_names or old.geo_tags != metadata.geo_tags:
            catalogue.report_dropped(["what was said of each band, as the axes give other bands"])
        array = stacks.gather(self.pages(), count)
        return self._replace(loaders=stacks.Pages(array, wanted, metadata).loaders())


def read_pages(path: PathLike, *, axes: str | None = None) -> Iterator[Picture]:
    """Each page or frame, upright, in order. Of a PDF, each embedded image."""
    with opened_document(path, axes) as document:
        yield from document.pages()


def read_picture(path: PathLike, page: int | None = None, *, axes: str | None = None) -> Picture:
    """The file's only page, or the one with this number, counted from 0."""
    with opened_document(path, axes) as document:
        if page is None and len(document.loaders) > 1:
            raise SettingError(f"it has {len(document.loaders):,} pages: `page=` chooses one")
        picture = document.page(page or 0)
        shares_headers = page and picture.metadata.home_suffix
        return picture.alone(page or 0, document.page(0).metadata if shares_headers else None)


def count_pages(path: PathLike, *, axes: str | None = None) -> int:
    with opened_document(path, axes) as document:
        return len(document.loaders)


def format_of(file: BinaryIO, path: PathLike) -> catalogue.Format:
    head = file.read(catalogue.HEAD_BYTES)
    file.seek(0)
    suffix = Path(path).suffix
    if suffix.lower() in sidecars.ENVI_DATA_SUFFIXES and sidecars.envi_pair(Path(path)):
        return catalogue.ENVI  # raw samples may begin like anything
    return recognise(head, suffix)


@contextmanager
def document_in(
    file: BinaryIO, found: catalogue.Format, axes: str | None = None
) -> Iterator[Document]:
    is_array = found is catalogue.NPY  # which has no pages until its axes are known
    with ExitStack() as stack:
        with blaming_the_file(found):
            loaders = stack.enter_context(found.module.pages(file, *[axes] * is_array))
        limits.check_pages(len(loaders))
        if not loaders:
            raise PictureError(f"this {found.name} file holds no picture that can be read")
        path = Path(str(file.name))
        if found.has_sidecars and (sidecars.world_file(path) or sidecars.gdal_sidecar(path)):
            from pcaimage.files.gdal_sidecars import with_sidecars

            load = loaders[0]
            loaders[0] = lambda: with_sidecars(load(), path)
        document = Document(found, loaders)
        yield document.with_axes(axes) if axes and not is_array else document


@contextmanager
def blaming_the_file(found: catalogue.Format) -> Iterator[None]:
    """Libraries meet a damaged file with all kinds of exceptions; callers get one kind."""
    try:
        with hushed():
            yield
    except (PcaImageError, MemoryError, ImportError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise FileError(f"cannot be read: {sources.cause(error)}") from error
        detail = " ".join(str(error).split()) or type(error).__name__
        detail = "it ends early" if isinstance(error, struct.error) else detail
        if type(error).__name__ == "DecompressionBombError":  # Pillow may not be imported
            raise LimitError(f"too large to read as {found.name} ({detail})") from error
        raise PictureError(f"the {found.name} file is damaged or cut short ({detail})") from error


@contextmanager
def opened_document(path: PathLike, axes: str | None = None) -> Iterator[Document]:
    with sources.opened(path) as file, document_in(file, format_of(file, path), axes) as document:
        yield document
