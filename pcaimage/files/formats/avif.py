"""AVIF: metadata and 8-bit pixels through Pillow, which would cut deeper ones to 8 bits."""

import re
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import BinaryIO

from PIL.AvifImagePlugin import AvifImageFile

from pcaimage import limits
from pcaimage.errors import LimitError
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import cicp, frames
from pcaimage.picture import interleaving
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import metadata_from_info

_DEEP, _TWELVE_BITS = 0x40, 0x20  # flags in the third byte of an av1C box
_MOST_PIXELS, _LONGEST_SIDE = 16_384**2, 32_768  # libavif calls anything larger damaged
_ATTACHMENTS = {b"tmap": "an HDR gain map", b"auxiliary:depth": "a depth map"}


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    data = file.read()
    file.seek(0)
    # Neither library reports the depth or the colour space; the boxes before the pixels do.
    boxes = data[: data.find(b"mdat")]
    _check_size(boxes)
    image = AvifImageFile(file)
    flags = re.findall(rb"av1C..(.)", boxes, re.DOTALL)
    bits = max((12 if f & _TWELVE_BITS else 10 if f & _DEEP else 8 for (f,) in flags), default=8)
    metadata = metadata_from_info(image.info)
    if not metadata.icc_profile and (m := re.search(rb"colrnclx\0(.)\0(.)", boxes, re.DOTALL)):
        metadata = replace(metadata, colour_chunks=cicp.chunks(ord(m[1]), ord(m[2])))

    def deep_frame(index: int, metadata: Metadata) -> Picture:
        import imagecodecs

        channels = imagecodecs.avif_decode(data, index)
        return interleaving.from_channels(
            channels, replace(metadata, bits=bits if channels.itemsize > 1 else None)
        )

    dropped = [name for mark, name in _ATTACHMENTS.items() if mark in boxes]
    yield frames.loaders(image, metadata, deep_frame if bits > 8 else None, dropped)


def _check_size(boxes: bytes) -> None:
    for size in re.findall(rb"\0\0\0\x14ispe\0{4}(.{8})", boxes, re.DOTALL):
        width, height = struct.unpack(">II", size)
        limits.check_page(height, width)
        if width * height > _MOST_PIXELS or max(width, height) > _LONGEST_SIDE:
            raise LimitError(
                f"too large to read as AVIF ({width} x {height} is over {_MOST_PIXELS:,} pixels, "
                f"or {_LONGEST_SIDE:,} a side)"
            )


def writer(file: BinaryIO, count: int) -> AbstractContextManager[PageSink]:
    # libavif codes alpha at the same quality, and only 100 keeps it exact. Its bytes differ
    # between one thread and several, but not among several.
    return frames.writer(file, "AVIF", quality=100, subsampling="4:4:4", speed=8, max_threads=2)
