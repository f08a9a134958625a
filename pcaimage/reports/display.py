"""Turns pictures of any depth, band count and size into small sRGB images to look at."""

import copy
import io
import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms

from pcaimage.errors import SettingError
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

NO_DATA_GREY = 225
_STRIP_SAMPLES = 2**21
_PROBE_SAMPLES = 2**21
_STRETCH_PERCENTILES = (0.2, 99.8)  # a few hot pixels must not darken the rest


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, picture: Picture) -> "Box":
        return cls(0, 0, picture.pixels.shape[1], picture.pixels.shape[0])

    @property
    def area(self) -> int:
        return self.width * self.height

    def grown(self, side: int, whole: "Box") -> "Box":
        """At least this wide and high about the same centre, moved and cut to lie in `whole`."""
        width = min(max(side, self.width), whole.width)
        height = min(max(side, self.height), whole.height)
        x = min(max(self.x + (self.width - width) // 2, 0), whole.width - width)
        y = min(max(self.y + (self.height - height) // 2, 0), whole.height - height)
        return Box(x, y, width, height)

    def reduction(self, most_pixels: float) -> int:
        """The whole factor that brings this box down to about so many pixels."""
        return math.ceil(math.sqrt(self.area / most_pixels))


class Display:
    """How to show one picture, and others like it, on the same scale."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        probe, _ = _probe(picture)
        self.bands = _shown_bands(picture, probe)
        self._low, self._high = _shown_range(picture, probe[..., self.bands])
        self._mode = {1: "L", 3: "RGB", 4: "CMYK"}[len(self.bands)]
        self._to_srgb = None
        if profile := picture.metadata.icc_profile:
            with suppress(ImageCms.PyCMSError):  # a profile that does not fit is left unapplied
                srgb = ImageCms.createProfile("sRGB")
                self._to_srgb = ImageCms.buildTransform(
                    io.BytesIO(profile), srgb, self._mode, "RGB"
                )

    def like(self, other: Picture) -> "Display":
        """The same tones and bands, with another picture's gaps and alpha."""
        twin = copy.copy(self)
        twin._picture = other
        return twin

    @property
    def note(self) -> str:
        """Which bands stand for the picture, where that is not all of them in true colour."""
        numbers = ", ".join(str(band + 1) for band in self.bands)
        if self._picture.colour != "bands" or self._picture.bands == 1:
            return ""
        return f"bands {numbers} shown as RGB" if len(self.bands) == 3 else f"band {numbers} shown"

    def render(self, pixels: np.ndarray, box: Box, factor: int = 1) -> Image.Image:
        """A box of `pixels`, which have the picture's shape, reduced by a whole factor."""

        def convert(window: tuple[slice, slice]) -> Image.Image:
            image = self.colours(pixels[window])
            if (invalid := self._picture.invalid(*window)) is not None:
                holes = np.atleast_3d(invalid)[..., self.bands].any(axis=2)
                image.paste((NO_DATA_GREY,) * 3, mask=Image.fromarray(holes))
            if (alpha := self._picture.alpha) is not None:
                opacity = _to_bytes(alpha[window], 0, _full_scale(self._picture, alpha.dtype))
                image.paste((255,) * 3, mask=Image.fromarray(255 - opacity))
            return image

        return self._by_strips(convert, pixels, box, factor, "RGB")

    def colours(self, pixels: np.ndarray) -> Image.Image:
        """Values in the picture's units as sRGB."""
        if self.bands != list(range(self._picture.bands)):
            pixels = pixels[..., self.bands]
        shown = _to_bytes(pixels, self._low, self._high)
        image = Image.frombytes(self._mode, shown.shape[1::-1], shown.tobytes())
        return self._to_srgb.apply(image) if self._to_srgb else image.convert("RGB")

    def errors(self, pixels: np.ndarray, peak: float, factor: int = 1) -> Image.Image:
        """Each pixel's mean squared difference from the picture, in units of the peak."""

        def convert(window: tuple[slice, slice]) -> Image.Image:
            exact = np.result_type(pixels, self._picture.pixels, np.float32)
            with np.errstate(invalid="ignore", over="ignore"):
                difference = np.subtract(pixels[window], self._picture.pixels[window], dtype=exact)
                difference /= peak
            if pixels.dtype.kind == "f":
                np.nan_to_num(difference, copy=False, posinf=0, neginf=0)
            if (invalid := self._picture.invalid(*window)) is not None:
                difference[invalid] = 0
            squares = np.square(difference, out=difference).reshape(-1, self._picture.bands)
            means = squares @ np.full(self._picture.bands, 1 / self._picture.bands, exact)
            return Image.fromarray(means.reshape(difference.shape[:2]).astype(np.float32))

        return self._by_strips(convert, pixels, Box.around(self._picture), factor, "F")

    def _by_strips(
        self,
        convert: Callable[[tuple[slice, slice]], Image.Image],
        pixels: np.ndarray,
        box: Box,
        factor: int,
        mode: str,
    ) -> Image.Image:
        result = Image.new(mode, (-(-box.width // factor), -(-box.height // factor)))
        step = max(1, _STRIP_SAMPLES // (box.width * self._picture.bands * factor)) * factor
        for top in range(0, box.height, step):
            rows = slice(box.y + top, box.y + min(top + step, box.height))
            strip = convert((rows, slice(box.x, box.x + box.width)))
            result.paste(strip.reduce(factor), (0, top // factor))
            release(pixels)
            release(self._picture.pixels)
        return result


def describe(picture: Picture) -> str:
    """Such as "768 x 512 pixels, 8-bit colour"."""
    height, width = picture.pixels.shape[:2]
    dtype = picture.pixels.dtype
    bits = 1 if dtype == np.bool_ else picture.metadata.bits or 8 * dtype.itemsize
    depth = f"{bits}-bit{' float' if dtype.kind == 'f' else ''}"
    kinds = {"grey": f"{depth} grey", "rgb": f"{depth} colour", "cmyk": f"{depth} CMYK"}
    bands = f"{picture.bands} bands, {depth}" if picture.bands > 1 else depth
    return f"{width} \N{MULTIPLICATION SIGN} {height} pixels, {kinds.get(picture.colour, bands)}"


def detailed_box(picture: Picture) -> Box:
    """The square with the most fine detail, small enough that its pixels can be told apart."""
    whole = Box.around(picture)
    side = min(max(min(whole.width, whole.height) // 5, 40), 160)
    width, height = min(side, whole.width), min(side, whole.height)
    probe, stride = _probe(picture)
    band = probe[..., _shown_bands(picture, probe)].mean(axis=2)
    # The lesser of the two gradients prefers texture and corners to one long edge.
    across, down = (np.abs(np.diff(band, axis=a, append=np.nan)) for a in (1, 0))
    detail = np.nan_to_num(np.minimum(across, down))
    detail = np.square(detail / (detail.max() or 1))  # and the square prefers bold detail to grain
    if picture.alpha is not None:
        detail *= picture.alpha[::stride, ::stride] > 0
    area = np.pad(detail.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    rows, cols = max(1, height // stride), max(1, width // stride)
    sums = area[rows:, cols:] - area[:-rows, cols:] - area[rows:, :-cols] + area[:-rows, :-cols]
    y, x = (int(index) * stride for index in np.unravel_index(sums.argmax(), sums.shape))
    return Box(min(x, whole.width - width), min(y, whole.height - height), width, height)


def checked_box(picture: Picture, box: Box) -> Box:
    whole = Box.around(picture)
    if box.x + box.width > whole.width or box.y + box.height > whole.height:
        raise SettingError(
            f"the crop {','.join(map(str, box))} reaches outside the picture, "
            f"which is {whole.width} wide and {whole.height} high"
        )
    return box


def _probe(picture: Picture) -> tuple[np.ndarray, int]:
    """Every so many pixels, as floats with NaN for no data, and that stride."""
    stride = Box.around(picture).reduction(_PROBE_SAMPLES / max(picture.bands, 8))
    window = (slice(None, None, stride),) * 2
    probe = picture.pixels[window].astype(np.float64)
    if (invalid := picture.invalid(*window)) is not None:
        probe[invalid] = np.nan
    release(picture.pixels)
    return np.atleast_3d(probe), stride


def _shown_bands(picture: Picture, probe: np.ndarray) -> list[int]:
    if picture.colour != "bands" and picture.bands in (1, 3, 4):
        return list(range(picture.bands))
    live = np.flatnonzero(np.fmax.reduce(probe, (0, 1)) > np.fmin.reduce(probe, (0, 1))).tolist()
    live = [band for band in live if band not in picture.metadata.bad_bands]
    if len(live) <= 3:
        return live if len(live) == 3 else live[:1] or [0]
    # Bands mostly run from short waves to long ones, so the last of the three is shown as red.
    return [live[len(live) * sixths // 6] for sixths in (5, 3, 1)]


def _full_scale(picture: Picture, dtype: np.dtype) -> float:
    if dtype.kind in "bf":
        return 1
    return 2**picture.metadata.bits - 1 if picture.metadata.bits else np.iinfo(dtype).max


def _shown_range(picture: Picture, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Photos keep their tones. Data that fills little of its type is stretched."""
    dtype = picture.pixels.dtype
    full = _full_scale(picture, dtype)
    values = probe[~np.isnan(probe).any(axis=2)]
    is_photo = picture.colour != "bands" and dtype.kind != "i"
    spans_type = not len(values) or (values.min() >= 0 and full / 2 < values.max() <= full)
    if not len(values) or (is_photo and (dtype.itemsize == 1 or spans_type)):
        return np.zeros(1), np.full(1, full)
    axis = 0 if picture.colour == "bands" else None
    low, high = np.percentile(values, _STRETCH_PERCENTILES, axis=axis)
    flat = low == high
    low, high = np.where(flat, values.min(axis), low), np.where(flat, values.max(axis), high)
    margin = np.where(low == high, np.maximum(np.abs(low), 1), 0)
    return low - margin, high + margin


def _to_bytes(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    if values.dtype == np.uint8 and np.all(low == 0) and np.all(high == 255):
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        scaled = (values - np.float64(low)) * (255 / np.subtract(high, low)) + 0.5
    return np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)
