"""A picture's samples as amounts of light, whatever their type, and the way back."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcaimage.denoising.paper.windows import by_strips
from pcaimage.denoising.tiles import to_pixels
from pcaimage.metrics import value_range
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release

_FLOAT_WHITES = (1.0, 255.0, 65535.0)


class Sheet:
    """`planes` is (channels, H, W): bytes for 8-bit data, else 16 bits. Gaps read as black."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._pixels = np.atleast_3d(picture.pixels)
        self._white = _white_of(picture)
        self._counts_ink = picture.colour == "cmyk"
        height, width, channels = self._pixels.shape
        dtype = np.uint8 if self._white == 255 and self._pixels.dtype.kind == "u" else np.uint16
        self._full = np.iinfo(dtype).max
        self.planes = new_pixels((channels, height, width), dtype)
        by_strips(self._light, self.planes.transpose(1, 2, 0))
        release(self._pixels)

    def _light(self, rows: slice) -> np.ndarray:
        light = self._pixels[rows]
        if light.dtype != self.planes.dtype or self._white != self._full:
            light = np.nan_to_num(light.astype(np.float64)).clip(0, self._white)
            light = np.rint(light / self._white * self._full)
        if self._counts_ink:
            light = self._full - light
        invalid = self._picture.invalid(rows)
        return light if invalid is None else np.where(np.atleast_3d(invalid), 0, light)

    def rebuilt(self, reflectance: Callable[[slice], np.ndarray], margin: int = 0) -> Picture:
        """The picture whose rows have `reflectance(rows)`, shaped as `planes` and from 0 to 1."""
        pixels = new_pixels(self._picture.pixels.shape, self._pixels.dtype)
        by_strips(
            lambda rows: self._samples(reflectance(rows), rows), np.atleast_3d(pixels), margin
        )
        return replace(self._picture, pixels=pixels)

    def _samples(self, reflectance: np.ndarray, rows: slice) -> np.ndarray:
        white = self._white if self._white <= 65535 else np.float64(self._white)
        values = (1 - reflectance if self._counts_ink else reflectance) * white
        window = rows, slice(None)
        return np.atleast_3d(to_pixels(values.transpose(1, 2, 0), self._picture, window))


def _white_of(picture: Picture) -> float:
    """The value that clean paper gets."""
    dtype = picture.pixels.dtype
    if dtype.kind != "f" and dtype.itemsize <= 2:
        return 2**picture.metadata.bits - 1 if picture.metadata.bits else np.iinfo(dtype).max
    # Wider types have no agreed white. Noise may overshoot the scale that they are on.
    _, high = value_range(picture)
    scales = _FLOAT_WHITES if dtype.kind == "f" else _FLOAT_WHITES[1:]
    return next((white for white in scales if high <= 1.5 * white), high)


def paper_value(picture: Picture) -> float:
    if picture.pixels.dtype == bool:
        return True
    return 0 if picture.colour == "cmyk" else _white_of(picture)


def as_bytes(picture: Picture) -> np.ndarray:
    """(H, W, channels) of light from 0 to 255, as the picture would look on white paper."""
    if picture.pixels.dtype == bool:
        light = np.atleast_3d(picture.pixels) * np.uint8(255)
    else:
        light = Sheet(picture).planes.transpose(1, 2, 0)
        light = light if light.dtype == np.uint8 else (light // 257).astype(np.uint8)
    if picture.alpha is None:
        return light
    opacity = np.atleast_3d(picture.alpha) / np.float32(max(picture.alpha.max(), 1))
    return (255.5 - (255 - light) * opacity).astype(np.uint8)
