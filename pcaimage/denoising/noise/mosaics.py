"""A Bayer mosaic is four pictures woven together. As one, its pattern would pass for noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcaimage.denoising.noise.sampling import SIDE, Sample, sample_differences, sample_frames
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, strips

# The size of a pattern that repeats every two pixels. A ramp or a parabola gives 0.
_ALTERNATING = np.convolve((-1.0) ** np.arange(SIDE - 2), [1, -2, 1]) / (4 * (SIDE - 2))
_PLAIN = np.full(SIDE, 1 / SIDE)
_PROBED = 256
_CALMEST, _CALM = 0.02, 0.25
_LEVEL = 1.3  # between those two shares of the cells; noise alone gives about 1.16
FLOOR_OF_NOISE = 0.69  # what `noise_floor` gives for noise of deviation 1 alone
_CLEAR = 0.25  # the pattern's size, relative to the differences between pixels of one colour


def is_mosaic(picture: Picture, sample: Sample) -> bool:
    """Whether most blocks alternate both down and across by more than their detail explains."""
    blocks = sample.blocks[:_PROBED]
    if blocks.shape[1:] != (SIDE, SIDE, 1) or min(picture.pixels.shape[:2]) < 2 * SIDE:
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


def noise_floor(colours: Sample) -> tuple[float, bool]:
    """The least deviation that the four colours do not share, in the calmest cells of `split`.

    Also whether many cells lie near it, as under noise. Texture alone gives a steady rise.
    """
    half = SIDE // 2
    blocks = colours.blocks[colours.valid.all(axis=(1, 2, 3))]
    unit = float(np.abs(blocks).max(initial=0)) or 1
    cells = (blocks / unit).reshape(-1, 2, half, 2, half, 4).swapaxes(2, 3).reshape(-1, half**2, 4)
    cells -= cells.mean(axis=1, keepdims=True)
    least = np.linalg.eigvalsh(cells.swapaxes(1, 2) @ cells / (half**2 - 1))[:, 0]
    least = least[least > 1e-14]  # a clipped colour has no noise
    if not least.size:
        return 0.0, False
    floor, calm = (float(each**0.5 * unit) for each in np.quantile(least, (_CALMEST, _CALM)))
    return floor, calm < _LEVEL * floor


def greens(frames: Sequence[Picture], differences: bool) -> Sample:
    """Blocks of the green pixels, taken along the diagonals on which they are neighbours.

    They are the densest colour, so least of the scene's detail folds into what looks like noise.
    """
    sample = (sample_differences if differences else sample_frames)(frames, 2 * SIDE, most=1024)
    scene = sample.blocks if sample.light is None else sample.light
    means = scene.reshape(-1, SIDE, 2, SIDE, 2).mean(axis=(1, 3))
    unlike = [np.abs(means[:, 0, x] - means[:, 1, 1 - x]).mean() for x in (0, 1)]
    down, across = np.mgrid[:SIDE, :SIDE]
    first = SIDE if unlike[0] < unlike[1] else SIDE - 1
    green = sample.part(np.s_[:, down + across, first + down - across])
    if green.light is None:
        return green
    # A difference stands on its block's brightness, which was that of all the colours.
    brightness, before = (each.mean(axis=(1, 2), keepdims=True) for each in (green.light, scene))
    return green._replace(blocks=green.blocks + (brightness - before))
