"""BMP, through Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL.BmpImagePlugin import BmpImageFile

from pcaimage.files import frames
from pcaimage.files.formats import Loader, PageSink
from pcaimage.files.png_chunks import METRES_PER_INCH, dpi_from_per_metre
from pcaimage.pillow_images import to_pillow


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    image = BmpImageFile(file)
    if dpi := image.info.get("dpi"):
        image.info["dpi"] = dpi_from_per_metre(*(round(value / METRES_PER_INCH) for value in dpi))
    yield frames.loaders(image)


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    # 0 means unknown; Pillow would make up 96 dpi.
    yield lambda picture: to_pillow(picture).save(file, "BMP", dpi=picture.metadata.dpi or (0, 0))
