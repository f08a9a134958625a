"""PBM, PGM and PPM. Pillow reads the header, but would rescale or cut samples of over 8 bits."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from pcaimage import limits
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.picture import interleaving, storage
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import from_pillow


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    """Scanning programs may put several pictures into one stream."""
    size, start = file.seek(0, os.SEEK_END), 0
    loaders: list[Loader] = []
    while file.seek(start) < size and re.match(rb"P[1-6f]\s", file.read(3)):
        file.seek(start)
        image = PpmImageFile(file)
        limits.check_page(image.height, image.width)
        limits.check_pages(len(loaders) + 1)
        loaders.append(partial(_load, file, start))
        if image.tile[0].codec_name == "ppm_plain":
            break
        start = image.tile[0].offset + image.height * _row_bytes(image)
        if start > size:
            raise EOFError("it ends early")
    yield loaders


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    def write(picture: Picture) -> None:
        channels = interleaving.interleaved(picture)
        height, width = channels.shape[:2]
        if channels.dtype == bool:
            file.write(b"P4\n%d %d\n" % (width, height) + np.packbits(~channels, axis=1).tobytes())
            return
        white = 2 ** (picture.metadata.bits or 8 * channels.itemsize) - 1
        file.write(b"P%d\n%d %d\n%d\n" % (5 if channels.ndim == 2 else 6, width, height, white))
        for rows in storage.strips(channels):
            file.write(channels[rows].astype(_stored_dtype(white)).tobytes())

    yield write


def _load(file: BinaryIO, start: int) -> Picture:
    file.seek(start)
    image = PpmImageFile(file)
    if image.mode in ("1", "F"):
        return from_pillow(image)
    white, tile = _white(image), image.tile[0]
    shape = (image.height, image.width, len(image.getbands()))
    if tile.codec_name == "ppm_plain":
        file.seek(tile.offset)
        words = re.sub(rb"#[^\r\n]*", b"", file.read())
        values = (
            np.fromstring(words, np.uint16, sep=" ").reshape(shape).astype(_stored_dtype(white))
        )
    else:
        values = np.memmap(file, _stored_dtype(white), "r", tile.offset, shape)
    values = storage.detached(values)
    bits = white.bit_length()
    if bits >= 8 and white == 2**bits - 1:
        return interleaving.from_channels(values, Metadata(bits=None if bits in (8, 16) else bits))
    values = storage.converted(
        lambda strip: interleaving.rescaled(strip, white, strip.dtype), values
    )
    return interleaving.from_channels(values, Metadata())


def _white(image: PpmImageFile) -> int:
    arguments: Any = image.tile[0].args
    return arguments[1] if isinstance(arguments, tuple) else 65535 if image.mode == "I" else 255


def _stored_dtype(white: int) -> np.dtype:
    return np.dtype("u1" if white < 256 else ">u2")


def _row_bytes(image: PpmImageFile) -> int:
    if image.mode == "1":
        return -(-image.width // 8)
    itemsize = 4 if image.mode == "F" else _stored_dtype(_white(image)).itemsize
    return image.width * len(image.getbands()) * itemsize
