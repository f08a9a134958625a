"""The noise as figures and samples, for those who report on a picture and do not filter it."""

import numpy as np

from pcaimage.denoising.noise import mosaics
from pcaimage.denoising.noise.bands import band_noise
from pcaimage.denoising.noise.curve import relative_variances
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.tiles import read_window
from pcaimage.picture.model import Picture


def band_sigmas(picture: Picture) -> np.ndarray:
    """Each band's deviation, as stored: the root mean square over its pixels."""
    if picture.pixels.dtype == bool:
        return np.zeros(picture.bands)
    noise = find_noise(picture)
    return np.array([noise.sigma]) if noise.mosaic else noise.deviations


def table_sigmas(table: np.ndarray) -> np.ndarray:
    """The same for a table with a band in each column, and no gaps."""
    return band_noise(table)


def signal_count(cube: Picture) -> int:
    """How many components of a cube stand above its noise, once that is made even."""
    return len(find_noise(cube).synthesis)


def draw_noise(noise: Noise, picture: Picture, random: np.random.Generator) -> np.ndarray:
    """Gaussian noise like the picture's own, in its shape.

    Noise that is not white is drawn as a blur of white noise, with the same deviation and the same
    strength at its lowest frequencies.
    """
    from scipy.ndimage import gaussian_filter

    page = mosaics.split(picture) if noise.mosaic else picture
    values = read_window(page, (slice(None), slice(None)))
    if noise.centre is not None or not noise.synthesis.size:
        drawn = random.standard_normal(values.shape) * noise.deviations
    else:
        planes = random.standard_normal((*values.shape[:2], len(noise.synthesis)))
        drawn = planes @ noise.synthesis / (noise.strength or 1)
    kept = min(noise.sigma * noise.strength / (noise.level or 1), 1)
    if not noise.white and kept:
        # A Gaussian of width w keeps 1 / (2 w sqrt(pi)) of the deviation, unless w is small.
        width = float(
            np.interp(1 / kept, [1, 1.15, 1.56, 2.46, 3.54, 35.4], [0, 0.4, 0.5, 0.7, 1, 10])
        )
        drawn = gaussian_filter(drawn, (width, width, 0))
    if noise.curves:
        drawn *= np.sqrt(relative_variances(noise.curves, gaussian_filter(values, (1, 1, 0))))
    if noise.shading:
        brightness = gaussian_filter(values.mean(axis=2, keepdims=True), (1, 1, 0))
        drawn *= np.sqrt(noise.shading.relative_variance(brightness))
    shape = picture.pixels.shape
    return mosaics.woven(drawn, shape) if noise.mosaic else drawn.reshape(shape)
