"""Runs an effort's plan on the planes of one tile."""

import numpy as np

from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.polish import PLANES, correction
from pcaimage.denoising.non_local.scales import denoise_scales


def run_plan(
    noise: Noise, effort: str, planes: np.ndarray, spread: np.ndarray | None
) -> np.ndarray:
    """The estimate of (planes, H, W), whose noise is 1, or `spread` (H, W)."""
    plan = (efforts.WHITE if noise.white else efforts.CORRELATED)[effort]
    scales = plan.scales
    if not (noise.opponent and len(planes) == PLANES):  # any plane may hold fine detail
        scales = tuple(tuple(step._replace(chroma=True) for step in each) for each in scales)
    estimate = denoise_scales(planes, scales, plan.trust, spread)
    if plan.polishings:
        model = "white" if noise.white else "correlated"
        step = PLANES if noise.opponent else 1
        for first in range(0, len(planes), step):
            part = slice(first, first + step)
            change = correction(planes[part], estimate[part], model, plan.polishings, spread)
            estimate[part] += change * plan.polish
    return estimate
