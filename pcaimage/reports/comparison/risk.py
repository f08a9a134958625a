"""Estimates a denoiser's error without the clean picture.

Stein's unbiased risk estimate: the squared error is that of the change made, less the noise, plus
twice the noise that the method lets through. The last is measured by adding a little noise of the
same kind and running the method again (Monte Carlo SURE, of Ramani, Blu and Unser).

The noise's own variance would have to be known to a percent, or it would swamp the small errors. So
it is read from the automatic result: a near-ideal denoiser's error is the noise that it passes.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcaimage.denoising.noise.levels import band_sigmas
from pcaimage.denoising.pictures import denoise_picture
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.denoising.tiles import working_type
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import strips

_NUDGE = 0.25  # of the noise: far above rounding, and too little to change what a method does


class Risk:
    """Errors are root mean squares, in the data's own units."""

    def __init__(self, noisy: Picture, settings: DenoiseSettings) -> None:
        self._noisy = noisy
        pixels = noisy.pixels.astype(working_type(noisy.pixels.dtype))
        if (invalid := noisy.invalid()) is not None:
            pixels[invalid] = np.nan
        drawn = np.random.default_rng(0).standard_normal(np.atleast_3d(pixels).shape)
        drawn *= band_sigmas(noisy)
        self._drawn = drawn.reshape(pixels.shape).astype(pixels.dtype)
        metadata = replace(noisy.metadata, nodata=None, bits=None)
        self.probe = Picture(pixels + _NUDGE * self._drawn, noisy.alpha, metadata)
        self.automatic = denoise_picture(noisy, settings).picture
        removed, passed = self._terms(self.automatic, denoise_picture(self.probe, settings).picture)
        self._variance = removed + passed
        self.input_error, self.automatic_error = self._root(self._variance), self._root(passed)

    def error(self, result: Picture, nudged: Picture) -> float:
        """From one method's results for the noisy picture and for `probe`."""
        removed, passed = self._terms(result, nudged)
        # The sum is rough where it is small, but noise that passes always stays.
        return self._root(max(removed - self._variance + 2 * passed, passed / 2))

    def _terms(self, result: Picture, nudged: Picture) -> tuple[float, float]:
        def change(first: Picture, second: Picture, rows: slice) -> np.ndarray:
            return np.subtract(second.pixels[rows], first.pixels[rows], dtype=np.float64)

        removed = self._mean(lambda rows: change(self._noisy, result, rows) ** 2)
        passed = self._mean(lambda rows: self._drawn[rows] * change(result, nudged, rows)) / _NUDGE
        return removed, max(passed, 0)

    def _root(self, squares: float) -> float:
        return float(squares**0.5 * self._noisy.metadata.unit)

    def _mean(self, values: Callable[[slice], np.ndarray]) -> float:
        total, count = 0.0, 0
        for rows in strips(self.probe.pixels):
            valid = np.isfinite(self.probe.pixels[rows])
            with np.errstate(invalid="ignore", over="ignore"):
                total += float(values(rows).sum(where=valid, dtype=np.float64))
            count += int(np.count_nonzero(valid))
        return total / max(count, 1)
