"""Finds the samples that a nodata value means, though it was printed with too few digits."""

import math
from dataclasses import replace

import numpy as np

from pcaimage.picture import storage
from pcaimage.picture.model import Picture

_TOLERANCE = 4 * 2.0**-23  # GDAL's, as a share of the value
_HUGE, _SIX_DIGITS = 1e30, 1e-5  # no measurement is so large, and %g prints no more


def settled(picture: Picture) -> Picture:
    """The picture with one exact nodata value: -3.40282e38 means the lowest float."""
    declared, pixels = picture.metadata.nodata, picture.pixels
    if pixels.dtype.kind != "f" or not declared or not math.isfinite(declared):
        return picture
    largest = float(np.finfo(pixels.dtype).max)
    value = np.float64(min(max(declared, -largest), largest))
    reach = abs(value) * (_SIX_DIGITS if abs(value) > _HUGE else _TOLERANCE)

    def is_near(strip: np.ndarray) -> np.ndarray:
        return np.abs(strip - value) <= reach

    found: set[float] = set()
    for rows in storage.strips(pixels):
        if len(found) < 2 and len(near := pixels[rows][is_near(pixels[rows])]):
            found |= {float(near.min()), float(near.max())}
    if not found or (picture.nodata is not None and found == {float(picture.nodata)}):
        return picture
    exact = max(found, key=abs)
    if len(found) > 1:
        pixels = storage.converted(lambda strip: np.where(is_near(strip), exact, strip), pixels)
    return Picture(pixels, picture.alpha, replace(picture.metadata, nodata=exact))
