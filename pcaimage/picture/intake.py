"""Turns what a caller hands over, an array or a Pillow image, into checked pages."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pcaimage.errors import PictureError, SettingError
from pcaimage.picture import stacks
from pcaimage.picture.axes import Stack
from pcaimage.picture.model import Picture, check_array
from pcaimage.picture.storage import contiguous


def as_pages(image: Any, axes: str | None = None) -> Iterator[Picture]:
    """Every page of an array with these axes, or every frame of a Pillow image."""
    if _is_pillow(image):
        if axes is not None:
            raise SettingError("a Pillow image has its own axes: `axes=` is for arrays")
        from pcaimage.picture.pillow_images import frames_of

        return map(as_picture, frames_of(image))
    if axes is None:
        return iter([as_picture(image)])
    array = _as_array(image)
    return map(as_picture, stacks.Pages(array, Stack.for_array(axes, array.shape)))


def _is_pillow(image: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")  # whoever holds a Pillow image has imported it
    return pillow is not None and isinstance(image, pillow.Image)


def as_picture(image: Any) -> Picture:
    """A checked Picture from an array, a Pillow image or a Picture, which is never changed.

    The pixels are in this machine's byte order, but may be read-only and non-contiguous.
    """
    if _is_pillow(image):
        from pcaimage.picture.pillow_images import from_pillow

        image = from_pillow(image)
    elif not isinstance(image, Picture):
        image = Picture(_as_array(image))
    check_array(image.pixels.shape, image.pixels.dtype)
    if image.alpha is not None and image.alpha.shape != image.pixels.shape[:2]:
        raise PictureError(f"alpha has shape {image.alpha.shape}, the pixels {image.pixels.shape}")
    if not image.pixels.dtype.isnative:
        return replace(image, pixels=contiguous(image.pixels))
    return image


def _as_array(image: Any) -> np.ndarray:
    if isinstance(image, np.ma.MaskedArray):
        if image.dtype.kind != "f" and np.ma.is_masked(image):
            raise PictureError("a masked array must hold floats, so that NaN can mark the gaps")
        return image.filled(np.nan) if image.dtype.kind == "f" else image.data
    try:
        array = image if isinstance(image, np.memmap) else np.asarray(image)
    except ValueError as error:
        raise PictureError(f"not an array: {error}") from error
    if array.ndim == 0:
        raise PictureError(f"expected an array or a Pillow image, not {type(image).__name__}")
    return array
