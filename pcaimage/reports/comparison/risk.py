"""Estimates denoisers' errors without the clean picture, by way of the automatic result.

An ideal denoiser's squared error equals the noise that it lets through. That is measured by adding
a little more noise of the same kind, and seeing how much of it comes out. What such a denoiser gets
wrong cannot be told from the input, so any other result's squared error is larger by its squared
distance from the ideal one.

Stein's unbiased estimate needs no such ideal, but it takes the noise's variance off a sum that is
hardly larger, and so fails wherever the noise is a few percent off its model.
"""

from dataclasses import replace

import numpy as np

from pcaimage import metrics
from pcaimage.denoising.noise.levels import draw_noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.pictures import denoise_picture, without_defects
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.denoising.tiles import working_type
from pcaimage.picture.model import Picture

_NUDGE = 0.25  # of the noise: far above rounding, and too little to change what the method does
# Noise that a user simulated with a usual seed must not be the very noise that is drawn here.
_SEED = 0x9E3779B97F4A7C15
_PROBED_VALUES = 2**22


class Risk:
    """Errors are root mean squares, in the data's own units."""

    def __init__(self, noisy: Picture, automatic: Picture, settings: DenoiseSettings) -> None:
        self._automatic = automatic
        is_changed = not np.array_equal(noisy.pixels, automatic.pixels, equal_nan=True)
        self._passed = _passed_noise(noisy, settings) if is_changed else 0.0

    def error(self, result: Picture) -> float:
        ideal = self._automatic
        distance = 10 ** (-metrics.psnr(ideal.pixels, result.pixels, 1, ideal.invalid) / 10)
        return float((self._passed + distance) ** 0.5 * ideal.metadata.unit)


def _passed_noise(noisy: Picture, settings: DenoiseSettings) -> float:
    """Measured on the middle of a large picture."""
    repaired, _ = without_defects(noisy, settings)
    noise = find_noise(repaired)
    side = int((_PROBED_VALUES / noisy.bands) ** 0.5)
    # An even start keeps a mosaic's colours in their places.
    starts = (max(length - side, 0) // 4 * 2 for length in noisy.pixels.shape[:2])
    rows, cols = (slice(start, start + side) for start in starts)
    pixels = repaired.pixels[rows, cols].astype(working_type(noisy.pixels.dtype))
    if (invalid := repaired.invalid(rows, cols)) is not None:
        pixels[invalid] = np.nan
    part = Picture(pixels, metadata=replace(noisy.metadata, nodata=None, bits=None))
    drawn = draw_noise(noise, part, np.random.default_rng(_SEED)).astype(pixels.dtype)
    plain, nudged = (
        denoise_picture(replace(part, pixels=values), settings, noise).picture.pixels
        for values in (pixels, pixels + _NUDGE * drawn)
    )
    with np.errstate(invalid="ignore"):
        products = drawn * (nudged - plain).astype(np.float64) / _NUDGE
    valid = products[np.isfinite(products)]
    return max(float(valid.mean()), 0) if valid.size else 0.0
