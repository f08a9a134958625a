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
    together = PLANES if noise.opponent else 1

    def estimate_of(run: efforts.Run, number: int, pilot: np.ndarray | None = None) -> np.ndarray:
        """Each run sees another mirror image, so that its groups and the network err anew."""
        view = number % len(_UNDOING)
        noisy, level = mirrored(planes, view), None if spread is None else mirrored(spread, view)
        if pilot is None:
            estimate = denoise_scales(noisy, run.scales, run.trust, level)
        else:
            pilot = mirrored(pilot, view)
            estimate = denoise_planes(noisy, run.scales[0], level, pilot)
        if run.network:
            for part in (
                slice(first, first + together) for first in range(0, len(noisy), together)
            ):
                others = [each[part] for each in (noisy, pilot) if each is not None]
                change = correction(estimate[part], others, run.network, level, shift=number % 4)
                estimate[part] += run.polish * change
        return mirrored(estimate, _UNDOING[view])

    total = estimate_of(plan.runs[0], 0)
    for number, run in enumerate(plan.runs[1:], 1):
        total += estimate_of(run, number)
    if plan.guided:
        pilot = total / len(plan.runs)  # guiding by guided runs too would fit the noise
        for number, run in enumerate(plan.guided, len(plan.runs)):
            total += estimate_of(run, number, pilot)
    total /= len(plan.runs) + len(plan.guided)
    return total


def mirrored(planes: np.ndarray, view: int) -> np.ndarray:
    """A view of (..., H, W) under one of the square's 8 symmetries; 0 leaves it as it is."""
    planes = planes.swapaxes(-1, -2) if view & 1 else planes
    return planes[..., :: -1 if (view + 1) & 2 else 1, :: -1 if view & 4 else 1]
