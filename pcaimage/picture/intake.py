"""Turns what a caller hands over, an array or a Pillow image, into checked pages."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pcaimage.errors import PictureError, SettingError
from pcaimage.picture import stacks
from pcaimage.picture.axes import Stack
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture, check_array
from pcaimage.picture.storage import contiguous


def as_pages(image: Any, axes: str | None = None, nodata: float | None = None) -> Iterator[Picture]:
    """Every page of an array with these axes, or every frame of a Pillow image.

    `nodata` is the value for a masked array's gaps.
    """
    if _is_pillow(image):
        if axes is not None:
            raise SettingError("a Pillow image has its own axes: `axes=` is for arrays")
        from pcaimage.picture.pillow_images import frames_of

        return map(as_picture, frames_of(image))
    whole = image if isinstance(image, Picture) else _from_array(image, nodata)
    if axes is None:
        return iter([as_picture(whole)])
    stack = Stack.for_array(axes, whole.pixels.shape)
    return map(as_picture, stacks.Pages(whole.pixels, stack, whole.metadata))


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
        image = _from_array(image)
    check_array(image.pixels.shape, image.pixels.dtype)
    if image.alpha is not None and image.alpha.shape != image.pixels.shape[:2]:
        raise PictureError(f"alpha has shape {image.alpha.shape}, the pixels {image.pixels.shape}")
    if not image.pixels.dtype.isnative:
        return replace(image, pixels=contiguous(image.pixels))
    return image


def _from_array(image: Any, nodata: float | None = None) -> Picture:
    """It may have any number of dimensions yet."""
    if isinstance(image, np.ma.MaskedArray):
        return _with_gaps(image, nodata) if np.ma.is_masked(image) else Picture(image.data)
    try:
        array = image if isinstance(image, np.memmap) else np.asarray(image)
    except ValueError as error:
        raise PictureError(f"not an array: {error}") from error
    if array.ndim == 0:
        raise PictureError(f"expected an array or a Pillow image, not {type(image).__name__}")
    return Picture(array)


def _with_gaps(array: np.ma.MaskedArray, nodata: float | None) -> Picture:
    """Masked values become `nodata`, or else NaN or an integer that no valid value equals."""
    if array.dtype.kind not in "iuf":
        raise PictureError(f"a masked array must hold integers or floats, not {array.dtype}")
    if nodata is None and array.dtype.kind != "f":
        nodata = _unused_value(array)
    metadata = Metadata(nodata=nodata)
    gap = Picture(array.data, metadata=metadata).nodata
    if gap is None and array.dtype.kind != "f":
        raise SettingError(f"nodata is {nodata:g}, which {array.dtype} cannot hold")
    return Picture(array.filled(np.nan if gap is None else gap), metadata=metadata)


def _unused_value(array: np.ma.MaskedArray) -> int:
    """Its own fill value or an end of its type if that is free, and otherwise the lowest such."""
    valid, span = array.compressed(), np.iinfo(array.dtype)
    for value in int(array.fill_value), span.max, span.min:
        if span.min <= value <= span.max and not (valid == value).any():
            return value
    used = np.unique(valid)
    if not len(before_a_hole := used[:-1][used[:-1] + 1 != used[1:]]):
        raise PictureError(
            f"this masked array uses every value of {array.dtype}, so none is left to mark its "
            "gaps: give it a wider type"
        )
    return int(before_a_hole[0]) + 1
