"""Between a Picture and the interleaved channels that file formats store."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from pcaimage.picture import storage
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


def from_channels(channels: np.ndarray, metadata: Metadata) -> Picture:
    """Grey, grey with alpha, RGB or RGBA, told by the number of channels."""
    count = channels.shape[2] if channels.ndim == 3 else 1
    metadata = replace(metadata, colour="grey" if count < 3 else "rgb")
    if count in (1, 3):
        return Picture(
            channels.reshape(channels.shape[:2]) if count == 1 else channels, None, metadata
        )
    pixels = channels[..., 0] if count == 2 else channels[..., :3]
    return Picture(storage.contiguous(pixels), storage.contiguous(channels[..., -1]), metadata)


def with_alpha(picture: Picture) -> np.ndarray:
    """The pixels, with any alpha as their last channel. Beside alpha, 1-bit white is 255."""
    if picture.alpha is None:
        return picture.pixels

    def join(colour: np.ndarray, opacity: np.ndarray) -> np.ndarray:
        return np.dstack([colour * np.uint8(255) if colour.dtype == bool else colour, opacity])

    return storage.converted(join, picture.pixels, picture.alpha)


def interleaved(picture: Picture) -> np.ndarray:
    """The contiguous channels with alpha last; (H, W) where there is only one."""
    channels = with_alpha(picture)
    return storage.contiguous(channels[..., 0] if channels.shape[2:] == (1,) else channels)


def bands_first(channels: np.ndarray) -> np.ndarray:
    """(H, W, C) as a contiguous (C, H, W), in one pass over a file-backed array."""
    planes = storage.new_pixels((channels.shape[2], *channels.shape[:2]), channels.dtype)
    for rows in storage.strips(channels, planes):
        planes[:, rows] = np.moveaxis(channels[rows], 2, 0)
    return planes


def rescaled(values: np.ndarray, white: int, dtype: DTypeLike) -> np.ndarray:
    """Values from 0 to `white`, stretched over the whole range of uint8 or uint16."""
    top = 256 ** np.dtype(dtype).itemsize - 1
    return ((np.minimum(values.astype(np.uint32), white) * top + white // 2) // white).astype(dtype)


def unpremultiplied(pixels: np.ndarray, alpha: np.ndarray, opaque: int) -> np.ndarray:
    def divided(colour: np.ndarray, opacity: np.ndarray) -> np.ndarray:
        share = np.where(opacity > 0, opacity / opaque, 1)
        straight = colour / (share[..., None] if colour.ndim == 3 else share)
        if colour.dtype.kind != "f":
            straight = np.minimum(np.rint(straight), opaque)
        return straight.astype(colour.dtype)

    return storage.converted(divided, pixels, alpha)


def without_unused_colour(picture: Picture) -> Picture:
    """An expanded palette picture as grey, or as 1-bit, where that holds all its colours."""
    pixels = picture.pixels
    if picture.bands != 3 or picture.metadata.icc_profile:  # the profile describes RGB
        return picture
    if any((pixels[rows, :, 1:] != pixels[rows, :, :1]).any() for rows in storage.strips(pixels)):
        return picture
    grey = storage.contiguous(pixels[..., 0])
    white = np.iinfo(grey.dtype).max
    if all(((grey[rows] == 0) | (grey[rows] == white)).all() for rows in storage.strips(grey)):
        grey = storage.converted(lambda strip: strip > 0, grey)
    return Picture(grey, picture.alpha, replace(picture.metadata, colour="grey"))
