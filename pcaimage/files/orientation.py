"""Turns a page upright, once: the tags that asked for the turn are reset."""

import re
from dataclasses import replace

import numpy as np

from pcaimage.picture import exif, regions, storage
from pcaimage.picture.model import Picture

_IN_XMP = re.compile(rb"""(tiff:Orientation(?:=["']|>))([2-8])""")
_BLOCK_COLUMNS = 256  # a quarter turn in blocks stays in the cache


def upright(picture: Picture, orientation: int | None = None) -> Picture:
    """Apply the file's own `orientation` (1 to 8) if it has one, else EXIF's, else XMP's."""
    metadata = picture.metadata
    if metadata.exif:
        tagged, block = exif.take_orientation(metadata.exif)
        metadata = replace(metadata, exif=block)
        orientation = orientation or tagged
    if metadata.xmp and (match := _IN_XMP.search(metadata.xmp)):
        metadata = replace(metadata, xmp=_IN_XMP.sub(rb"\g<1>1", metadata.xmp))
        orientation = orientation or int(match[2])
    if orientation is None or orientation not in range(2, 9):
        return replace(picture, metadata=metadata)
    if orientation >= 5 and metadata.dpi:
        metadata = replace(metadata, dpi=(metadata.dpi[1], metadata.dpi[0]))
    height, width = picture.pixels.shape[:2]
    metadata = metadata.moved(regions.Move.turn(orientation, (width, height)))
    alpha = None if picture.alpha is None else _turned(picture.alpha, orientation)
    return Picture(_turned(picture.pixels, orientation), alpha, metadata)


def _turned(array: np.ndarray, orientation: int) -> np.ndarray:
    shape, dtype = array.shape, array.dtype
    # One item for each pixel: NumPy copies those far faster than a last axis of three.
    items = storage.contiguous(array).reshape(*shape[:2], -1)
    items = items.view(f"V{items.shape[2] * dtype.itemsize}")[..., 0]
    view = items.T if orientation >= 5 else items
    view = view[::-1] if orientation in (3, 4, 7, 8) else view
    view = view[:, ::-1] if orientation in (2, 3, 6, 7) else view
    turned = storage.new_pixels((*view.shape, *shape[2:]), dtype)
    target = turned.reshape(len(turned), -1).view(items.dtype)
    for rows in storage.strips(turned):
        for left in range(0, view.shape[1], _BLOCK_COLUMNS):
            block = rows, slice(left, left + _BLOCK_COLUMNS)
            target[block] = view[block]
    storage.release(array)
    return turned
