"""Chooses the curves of a picture of few bands: one for each, one for all, or none."""

import numpy as np

from pcaimage.denoising.noise.brightness import Fit, describe_cells, fit_curve
from pcaimage.denoising.noise.sampling import SIDE, Sample, block_spectra, rings
from pcaimage.denoising.noise.white import UNCLIPPED, Bounds

_GRAIN = 4  # steps of 8 bits: most photos that pass for clean have grain below this
_COARSEST = rings(SIDE, (1.6, 3.7, 6.5))
_LEVEL = 1.5  # the power in the first of those rings, relative to the second
_CHROMA = np.array([1, -2, 1]) / np.sqrt(6)


def fit_curves(sample: Sample, bounds: Bounds, is_photo: bool, is_bytes: bool) -> list[Fit | None]:
    """A fit for each band that shows one. A photo's bands all have one, or none has."""
    bands = sample.blocks.shape[3]
    none: list[Fit | None] = [None] * bands
    if sample.blocks.shape[1:3] != (SIDE, SIDE):
        return none

    def fitted(mix: np.ndarray) -> Fit | None:
        fit = fit_curve(describe_cells(sample, mix, bounds))
        if not fit or (is_bytes and not fit.white and fit.curve.typical < _GRAIN):
            return None
        # Texture too is stronger where there is more light, so such a curve needs more proof.
        if not fit.white and fit.curve.rises and not _levels_off(sample, mix):
            return None
        # Clipping does not explain the curve, so it is taken as a part of it.
        return fit if bounds == UNCLIPPED else fit_curve(describe_cells(sample, mix)) or fit

    if not is_photo or bands == 1:
        return [fitted(mix) for mix in np.eye(bands)]
    # Texture is mostly in luma, so chroma shows white noise where the bands themselves do not.
    shared, green = fitted(_CHROMA), fitted(np.eye(3)[1])
    shared = shared if shared and shared.white else None
    if not shared and not green:
        return none
    fits = [fitted(np.eye(3)[0]), green, fitted(np.eye(3)[2])]
    # One curve for all the colours keeps grey things grey on the new scale, and chroma smooth.
    if shared and not all(fits):
        return [shared] * 3
    if shared and all(fit and fit.curve.is_near(shared.curve) for fit in fits):
        return [shared] * 3
    return fits if all(fits) else none


def _levels_off(sample: Sample, mix: np.ndarray) -> bool:
    """Whether the spectrum stops rising at low frequencies. Grain's does, and gravel's does not."""
    power = block_spectra(sample.blocks[:512], mix[:, None])[:, 0] @ _COARSEST
    power = power[power[:, 1] > 0]
    return bool(power.size and np.quantile(power[:, 0] / power[:, 1], 0.4) < _LEVEL)
