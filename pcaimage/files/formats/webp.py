"""WebP, through Pillow. It is written without loss."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

from PIL.WebPImagePlugin import WebPImageFile

from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import frames


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    yield frames.loaders(WebPImageFile(file))


def writer(file: BinaryIO, count: int) -> AbstractContextManager[PageSink]:
    # Without loss, quality and method set only the effort; the defaults take several times longer.
    return frames.writer(file, "WebP", lossless=True, exact=True, quality=25, method=1)
