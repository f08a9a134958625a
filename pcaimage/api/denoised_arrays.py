"""`denoise` and `estimate_noise` for arrays."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from pcaimage.denoising.defects.names import checked_remove
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.denoising.stacks import denoise_pages, page_noises
from pcaimage.parallel import holding_blas
from pcaimage.picture.intake import as_pages
from pcaimage.picture.stacks import gather
from pcaimage.picture.storage import converted


@holding_blas(1)
def denoise(
    image: Any,
    *,
    sigma: Any = None,
    strength: float = 1.0,
    effort: str = "default",
    k: int | None = None,
    variance: float | None = None,
    method: str | None = None,
    patch: int = 8,
    page: bool = False,
    straighten: bool = False,
    bilevel: bool = False,
    remove: str | Iterable[str] | None = None,
    dtype: Any = None,
    separate: bool = False,
    axes: str | None = None,
) -> np.ndarray:
    """Remove the noise from an array, (H, W) or (H, W, C), or a Pillow image.

    Returns a new array of the same shape and type. NaN and infinite values stay where they are,
    floats are neither rescaled nor clipped, and a Pillow image's alpha comes back as the last
    channel.

    By default the noise is estimated, and the small principal components of each group of similar
    patches are shrunk.

    sigma: the deviation of white noise, in the image's own units, or one for each band. Leave it
        out for photon noise, and for a camera's or scanner's noise, which is not white.
    strength: scales the noise level. Below 1 keeps some grain; above 1 smooths more.
    effort: "fast", "default" or "best".
    k, variance, method, patch: any of the first three selects the textbook method, which fits one
        PCA to the "patches", "rows" or "bands" and keeps k components, or this share of the
        variance. With `method` alone it keeps the number of least estimated error.
    page: treat the image as a document: also even its paper to white and remove specks.
    straighten, bilevel: also turn the page upright, or make it 1-bit, with True for paper.
        Either implies `page`.
    remove: any of "specks" (dust, hot pixels), "stripes" (row and column offsets) and "screen"
        (halftone, paper texture). They can be mistaken for content, so they go only when asked.
        Salt and pepper always goes.
    dtype: "float32" or "float64" gives the unrounded result, in the image's own units.
    axes: what the dimensions mean, as in `compress`. Frames along T, or slices along Z, share one
        noise model and are denoised together, unless `separate` asks for each alone.
    """
    settings = DenoiseSettings(
        sigma=sigma,
        strength=strength,
        effort=effort,
        k=k,
        variance=variance,
        method=method,
        patch=patch,
        page=page,
        straighten=straighten,
        bilevel=bilevel,
        remove=checked_remove(remove),
        dtype=dtype,
        separate=separate,
    )
    pages = list(as_pages(image, axes))
    results = denoise_pages(pages.__getitem__, len(pages), settings)
    pictures = (r.sheet.in_one_bit() if bilevel and r.sheet else r.picture for r in results)
    result = gather(pictures, len(pages))
    if np.may_share_memory(result, pages[0].pixels):
        result = converted(np.asarray, result)
    if isinstance(image, np.ma.MaskedArray) and not (straighten or bilevel):
        np.copyto(result, image.data, where=image.mask)
        return np.ma.MaskedArray(result, image.mask.copy(), fill_value=image.fill_value)
    return result


def estimate_noise(image: Any, *, axes: str | None = None) -> float:
    """The standard deviation of an image's noise, in its own units.

    Where it differs with brightness, band or page, this is the root mean square.
    A 1-bit image gives 0.
    """
    pages = list(as_pages(image, axes))
    sigmas = [noise.sigma if noise else 0.0 for noise in page_noises(pages.__getitem__, len(pages))]
    return math.hypot(*sigmas) / math.sqrt(len(sigmas))
