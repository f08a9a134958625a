"""GIF, through Pillow. It is written without loss if a palette holds the colours."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile

from pcaimage.errors import SettingError
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import frames
from pcaimage.picture.model import Picture
from pcaimage.picture.pillow_images import to_pillow

_log = logging.getLogger("pcaimage")

# Extensions that Pillow passes over. XMP is plain text that ends in a run of falling bytes.
_PROFILE_START = b"!\xff\x0bICCRGBG1012"
_XMP_START, _XMP_END = b"!\xff\x0bXMP DataXMP", b"\x01\xff\xfe"
_PALETTE_SIZE = 256
_RESTORE_BACKGROUND = 2  # or the previous frame would show through a transparent one


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    image = GifImageFile(file)
    file.seek(0)
    data = file.read()
    if (start := data.find(_PROFILE_START)) >= 0:
        file.seek(start + len(_PROFILE_START))
        image.info["icc_profile"] = b"".join(iter(image.data, None))
    image.info["xmp"] = data.partition(_XMP_START)[2].partition(_XMP_END)[0]
    del data
    yield frames.loaders(image)


def writer(file: BinaryIO, count: int) -> AbstractContextManager[PageSink]:
    return frames.writer(file, "GIF", _indexed, disposal=_RESTORE_BACKGROUND, optimize=False)


def _indexed(picture: Picture) -> Image.Image:
    rgba = np.asarray(to_pillow(picture).convert("RGBA"))
    opaque = rgba[..., 3] == 255
    if rgba[..., 3][~opaque].any():
        raise SettingError("GIF cannot hold partial transparency: use .png")
    room = _PALETTE_SIZE - (picture.alpha is not None)
    if len(np.unique(rgba.view(np.uint32)[opaque])) > room:
        _log.warning("reduced to the %d colours that GIF holds: .png keeps them all", room)
        rgba = _reduced(rgba, opaque, room)
    packed = np.where(opaque, rgba.view(np.uint32)[..., 0], 0)
    colours = np.unique(packed if picture.alpha is None else np.append(packed, np.uint32(0)))
    image = Image.fromarray(np.searchsorted(colours, packed).astype(np.uint8))
    image.putpalette(colours.view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
    if picture.alpha is not None:
        image.info["transparency"] = 0
    return image


def _reduced(rgba: np.ndarray, opaque: np.ndarray, colours: int) -> np.ndarray:
    """Not dithered, which would bring back noise and make an animation flicker."""
    shown = Image.fromarray(rgba[opaque][None, :, :3]).quantize(colours)
    reduced = rgba.copy()
    reduced[opaque] = np.asarray(shown.convert("RGBA"))[0]
    return reduced
