"""A Bayer mosaic is four pictures woven together. As one, its pattern would pass for noise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pcaimage.denoising.noise.sampling import SIDE, Sample
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, strips

# The size of a pattern that repeats every two pixels. A ramp or a parabola gives 0.
_ALTERNATING = np.convolve((-1.0) ** np.arange(SIDE - 2), [1, -2, 1]) / (4 * (SIDE - 2))
_PLAIN = np.full(SIDE, 1 / SIDE)
_PROBED = 256
_CLEAR = 0.4  # the pattern's size, relative to the differences between pixels of one colour


def is_mosaic(sample: Sample) -> bool:
    """Whether most blocks alternate both down and across by more than their detail explains."""
    blocks = (sample.blocks if sample.light is None else sample.light)[:_PROBED]
    if blocks.shape[1:] != (SIDE, SIDE, 1):
        return False
    blocks = blocks[..., 0] / (np.abs(blocks).max() or 1)
    blocks = blocks - blocks[:, :1, :1]
    across, down = np.abs(blocks @ _ALTERNATING @ _PLAIN), np.abs(blocks @ _PLAIN @ _ALTERNATING)
    pattern = np.abs(blocks @ _ALTERNATING @ _ALTERNATING) + np.minimum(across, down)
    detail = np.abs(blocks[:, 2:, 2:] - blocks[:, :-2, :-2]).mean(axis=(1, 2))
    return bool(np.mean(pattern > _CLEAR * detail) > 0.5)


def split(mosaic: Picture) -> Picture:
    """Four bands at half the size. An odd side is lengthened by the last pixels of that colour."""
    pixels = mosaic.pixels.reshape(mosaic.pixels.shape[:2])
    height, width = pixels[::2, ::2].shape
    bands = new_pixels((height, width, 4), pixels.dtype)
    for rows in strips(bands, pixels):
        for band, (y, x) in enumerate(np.ndindex(2, 2)):
            colour = pixels[y::2, x::2]
            ys, xs = np.arange(rows.start, rows.stop), np.arange(width)
            bands[rows, :, band] = colour[ys.clip(0, len(colour) - 1)].take(xs, 1, mode="clip")
    return Picture(bands, metadata=replace(mosaic.metadata, colour="bands"))


def woven(bands: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mosaic of this shape, from the pixels of `split`."""
    pixels = new_pixels(shape[:2], bands.dtype)
    for rows in strips(bands, pixels):
        for band, (y, x) in enumerate(np.ndindex(2, 2)):
            colour = pixels[y::2, x::2][rows]
            colour[...] = bands[rows][: len(colour), : colour.shape[1], band]
    return pixels.reshape(shape)


class Colours(Sequence[Picture]):
    """Frames of a mosaic, each split when it is asked for."""

    def __init__(self, frames: Sequence[Picture]) -> None:
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        return split(self._frames[index])
