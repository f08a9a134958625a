"""How strong the noise is, for those who report on a picture and do not filter it."""

import numpy as np

from pcaimage.denoising.noise.bands import band_noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.picture.model import Picture


def band_sigmas(picture: Picture) -> np.ndarray:
    """Each band's deviation, in the picture's units: the root mean square over its pixels."""
    if picture.pixels.dtype == bool:
        return np.zeros(picture.bands)
    return find_noise(picture).deviations


def table_sigmas(table: np.ndarray) -> np.ndarray:
    """The same for a table with a band in each column, no gaps, and 4 or more rows to a band."""
    return band_noise(table)


def signal_count(cube: Picture) -> int:
    """How many components of a cube stand above its noise, once that is made even."""
    return len(find_noise(cube).synthesis)
