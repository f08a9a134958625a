"""BMP, through Pillow."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL.BmpImagePlugin import BmpImageFile

from pcaimage import limits
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import frames
from pcaimage.files.formats.png_chunks import METRES_PER_INCH, dpi_from_per_metre
from pcaimage.picture.pillow_images import to_pillow

# From the header's size to its colour space and, in version 5, the place of its profile.
_COLOUR_SPACE = struct.Struct("<14xI52x4s36s16xII")
_FILE_HEADER_BYTES, _VERSION_4_BYTES, _VERSION_5_BYTES = 14, 108, 124
_EMBEDDED, _LINKED, _CALIBRATED = b"DEBM", b"KNIL", bytes(4)


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    image = BmpImageFile(file)
    if dpi := image.info.get("dpi"):
        image.info["dpi"] = dpi_from_per_metre(*(round(value / METRES_PER_INCH) for value in dpi))
    file.seek(0)
    head = file.read(_COLOUR_SPACE.size).ljust(_COLOUR_SPACE.size, b"\0")
    header_bytes, space, primaries, offset, length = _COLOUR_SPACE.unpack(head)
    if header_bytes >= _VERSION_5_BYTES and space == _EMBEDDED:  # Pillow passes over it
        limits.check_metadata(length)
        file.seek(_FILE_HEADER_BYTES + offset)
        image.info["icc_profile"] = file.read(length)
        if len(image.info["icc_profile"]) < length:
            raise EOFError("it ends early")
    unkept = header_bytes >= _VERSION_4_BYTES and (
        space == _LINKED or (space == _CALIBRATED and any(primaries))
    )
    yield frames.loaders(image, dropped=["the colour space"] if unkept else [])


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    # 0 means unknown; Pillow would make up 96 dpi.
    yield lambda picture: to_pillow(picture).save(file, "BMP", dpi=picture.metadata.dpi or (0, 0))
