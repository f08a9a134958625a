"""Runs an effort's plan on the planes of one tile."""

import numpy as np

from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.passes import denoise_planes
from pcaimage.denoising.non_local.polish import PLANES, correction
from pcaimage.denoising.non_local.scales import denoise_scales

_UNDOING = (0, 7, 2, 3, 4, 5, 6, 1)  # the view that undoes each view


def run_plan(
    noise: Noise, effort: str, planes: np.ndarray, spread: np.ndarray | None
) -> np.ndarray:
    """The estimate of (planes, H, W), whose noise is 1, or `spread` (H, W)."""
    plan = efforts.plan_for(effort, noise.white, noise.opponent)
    model, together = "white" if noise.white else "correlated", PLANES if noise.opponent else 1

    def run(view: int, pilot: np.ndarray | None = None) -> np.ndarray:
        """Each run sees another mirror image, so that its groups and the network err anew."""
        noisy, level = mirrored(planes, view), None if spread is None else mirrored(spread, view)
        if pilot is None:
            estimate = denoise_scales(noisy, plan.scales, plan.trust, level)
        else:
            passes = plan.guided[view - plan.runs]
            estimate = denoise_planes(noisy, passes, level, mirrored(pilot, view))
        for first in range(0, len(noisy) if plan.polish else 0, together):
            part = slice(first, first + together)
            estimate[part] += plan.polish * correction(noisy[part], estimate[part], model, level)
        return mirrored(estimate, _UNDOING[view])

    total, count = run(0), plan.runs + len(plan.guided)
    for view in range(1, plan.runs):
        total += run(view)
    if plan.guided:
        pilot = total / plan.runs  # guiding by guided runs too would fit the noise
        for view in range(plan.runs, count):
            total += run(view, pilot)
    total /= count
    return total


def mirrored(planes: np.ndarray, view: int) -> np.ndarray:
    """A view of (..., H, W) under one of the square's 8 symmetries; 0 leaves it as it is."""
    planes = planes.swapaxes(-1, -2) if view & 1 else planes
    return planes[..., :: -1 if (view + 1) & 2 else 1, :: -1 if view & 4 else 1]
