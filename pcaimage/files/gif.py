"""GIF, through Pillow. Only a picture that it holds exactly is written."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.GifImagePlugin import GifImageFile

from pcaimage.errors import SettingError
from pcaimage.files import frames
from pcaimage.files.formats import Loader, PageSink
from pcaimage.picture import Picture
from pcaimage.pillow_images import to_pillow

_PALETTE_SIZE = 256
_RESTORE_BACKGROUND = 2  # or the previous frame would show through a transparent one


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    yield frames.loaders(GifImageFile(file))


def writer(file: BinaryIO, count: int) -> AbstractContextManager[PageSink]:
    return frames.writer(file, "GIF", _indexed, disposal=_RESTORE_BACKGROUND, optimize=False)


def _indexed(picture: Picture) -> Image.Image:
    rgba = np.asarray(to_pillow(picture).convert("RGBA"))
    opaque = rgba[..., 3] == 255
    if rgba[..., 3][~opaque].any():
        raise SettingError("GIF cannot hold partial transparency: use .png")
    packed = np.where(opaque, rgba.view(np.uint32)[..., 0], 0)
    colours = np.unique(packed if picture.alpha is None else np.append(packed, np.uint32(0)))
    if len(colours) > _PALETTE_SIZE:
        raise SettingError(f"GIF cannot hold more than {_PALETTE_SIZE} colours: use .png")
    image = Image.fromarray(np.searchsorted(colours, packed).astype(np.uint8))
    image.putpalette(colours.view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
    if picture.alpha is not None:
        image.info["transparency"] = 0
    return image
