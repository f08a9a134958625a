"""Reads the pages of any supported file, whose format is told from its content."""

from __future__ import annotations

import errno
import logging
import struct
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from pcaimage import limits
from pcaimage.errors import FileError, LimitError, PcaImageError, PictureError, SettingError
from pcaimage.files import formats, sources
from pcaimage.files.sources import PathLike

if TYPE_CHECKING:
    from pcaimage.picture import Picture

# Their remarks on harmless quirks would otherwise reach stderr; real faults are raised.
for _library in ("imagecodecs", "tifffile", "PIL", "pikepdf"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Document(NamedTuple):
    """An open file. Its pages are decoded on demand, so only one need be in memory."""

    format: formats.Format
    loaders: list[formats.Loader]

    def page(self, index: int) -> Picture:
        from pcaimage.picture import as_picture

        if not 0 <= index < len(self.loaders):
            raise SettingError(f"there is no such page: the file has {len(self.loaders)}")
        with blaming_the_file(self.format):
            return as_picture(self.loaders[index]())

    def pages(self) -> Iterator[Picture]:
        return map(self.page, range(len(self.loaders)))


def read_pages(path: PathLike) -> Iterator[Picture]:
    """Each page or frame, upright, in order. Of a PDF, each embedded image."""
    with _opened_document(path) as document:
        yield from document.pages()


def read_picture(path: PathLike, page: int = 0) -> Picture:
    with _opened_document(path) as document:
        return document.page(page)


def count_pages(path: PathLike) -> int:
    with _opened_document(path) as document:
        return len(document.loaders)


def format_of(file: BinaryIO, path: PathLike) -> formats.Format:
    head = file.read(formats.HEAD_BYTES)
    file.seek(0)
    return formats.recognise(head, Path(path).suffix)


@contextmanager
def document_in(file: BinaryIO, found: formats.Format) -> Iterator[Document]:
    with ExitStack() as stack:
        with blaming_the_file(found):
            loaders = stack.enter_context(found.module.pages(file))
        limits.check_pages(len(loaders))
        if not loaders:
            raise PictureError(f"this {found.name} file holds no picture that can be read")
        yield Document(found, loaders)


@contextmanager
def blaming_the_file(found: formats.Format) -> Iterator[None]:
    """Libraries meet a damaged file with all kinds of exceptions; callers get one kind."""
    try:
        with warnings.catch_warnings(action="ignore"):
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
def _opened_document(path: PathLike) -> Iterator[Document]:
    with sources.opened(path) as file, document_in(file, format_of(file, path)) as document:
        yield document
