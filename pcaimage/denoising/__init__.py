"""Removes noise by principal component analysis."""

from typing import Any

import numpy as np

from pcaimage.denoising.noise import find_noise
from pcaimage.denoising.pictures import Denoised, denoise_picture
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.picture import as_picture
from pcaimage.storage import converted

__all__ = ["DenoiseSettings", "Denoised", "denoise", "denoise_picture", "estimate_noise"]


def denoise(
    image: Any,
    *,
    sigma: float | None = None,
    strength: float = 1.0,
    effort: str = "default",
    k: int | None = None,
    variance: float | None = None,
    method: str | None = None,
    patch: int = 8,
    page: bool = False,
) -> np.ndarray:
    """Remove the noise from an array, (H, W) or (H, W, C), or a Pillow image.

    Returns a new array of the same shape and type. NaN and infinite values stay where they are,
    floats are neither rescaled nor clipped, and a Pillow image's alpha comes back as the last
    channel.

    By default the noise is estimated, and the small principal components of each group of similar
    patches are shrunk.

    sigma: the deviation of white noise, in the image's own units. Leave it out for a camera's or
        scanner's noise, which is not white.
    strength: scales the noise level. Below 1 keeps some grain; above 1 smooths more.
    effort: "fast", "default" or "best".
    k, variance, method, patch: any of the first three selects the textbook method, which fits one
        PCA to the "patches", "rows" or "bands" and keeps k components, or this share of the
        variance. With `method` alone it keeps the number of least estimated error.
    page: treat the image as a document: also even its paper to white and remove specks.
    """
    settings = DenoiseSettings(sigma, strength, effort, k, variance, method, patch, page)
    picture = as_picture(image)
    result = denoise_picture(picture, settings).picture
    if result.alpha is not None:
        return converted(lambda *planes: np.dstack(planes), result.pixels, result.alpha)
    return (
        converted(np.asarray, result.pixels) if result.pixels is picture.pixels else result.pixels
    )


def estimate_noise(image: Any) -> float:
    """The standard deviation of an image's noise, in its own units.

    Where bands differ, this is the root mean square over the bands. A 1-bit image gives 0.
    """
    picture = as_picture(image)
    return 0.0 if picture.pixels.dtype == bool else find_noise(picture).sigma
