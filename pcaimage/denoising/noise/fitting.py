"""Chooses the measured curves of a grey or colour picture: one for each band, or one for all."""

import numpy as np

from pcaimage.denoising.noise.brightness import describe_cells, fit_curve
from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds
from pcaimage.denoising.noise.curve import Curve
from pcaimage.denoising.noise.sampling import Sample

_VARYING = 2.2  # variances this far apart are no effect of chance
_CHROMA = np.array([1, -2, 1]) / np.sqrt(6)


def varies(curve: Curve) -> bool:
    return bool(curve.knots[1].max() >= _VARYING * curve.knots[1].min())


def fit_curves(sample: Sample, bounds: Bounds) -> list[Curve]:
    """Empty unless every band shows white noise plainly, whether it is even or not."""

    def fitted(mix: np.ndarray) -> Curve | None:
        curve = fit_curve(describe_cells(sample, mix, bounds))
        if not curve or not varies(curve) or bounds == UNCLIPPED:
            return curve
        # Clipping does not explain the curve, so it is taken as a part of it.
        return fit_curve(describe_cells(sample, mix)) or curve

    if sample.blocks.shape[3] == 1:
        return [curve] if (curve := fitted(np.ones(1))) else []
    # Texture is mostly in luma, so chroma shows white noise where the bands themselves do not.
    shared, green = fitted(_CHROMA), fitted(np.eye(3)[1])
    each = [fitted(np.eye(3)[0]), green, fitted(np.eye(3)[2])] if green else []
    own = [curve for curve in each if curve]
    # One curve for all the colours keeps grey things grey on the new scale, and chroma smooth.
    if shared and (len(own) < 3 or all(curve.is_near(shared) for curve in own)):
        return [shared] * 3
    return own if len(own) == 3 else []
