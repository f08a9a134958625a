"""Denoises a tile at half size too, where blotches too wide for a patch look like plain noise."""

from collections.abc import Sequence

import numpy as np

from pcaimage.denoising.non_local.passes import Pass, blur, denoise_planes

_SMALLEST_SIDE = 32
# The half-size result is trusted for the lowest frequencies only: near its limit it rings.
_HANDOVER = np.array([1, 4, 12, 24, 38, 44, 38, 24, 12, 4, 1], np.float32) / 202


def denoise_scales(
    planes: np.ndarray,
    scales: Sequence[Sequence[Pass]],
    trust: float,
    level: np.ndarray | None = None,
) -> np.ndarray:
    """Run each list of passes at half the size of the one before. See `denoise_planes`.

    `trust` is how far the lowest frequencies move to those of the smaller size.
    """
    estimate = denoise_planes(planes, scales[0], level)
    _, height, width = planes.shape
    if len(scales) == 1 or min(height, width) < _SMALLEST_SIDE:
        return estimate
    coarse_level = None if level is None else _halve(level[None])[0] / 2
    difference = denoise_scales(_halve(planes), scales[1:], trust, coarse_level) - _halve(estimate)
    reach = len(_HANDOVER) // 2
    margins = [(reach, reach + height % 2), (reach, reach + width % 2)]
    for plane, change in zip(estimate, difference * np.float32(trust / 2), strict=True):
        enlarged = np.pad(change.repeat(2, axis=0).repeat(2, axis=1), margins, mode="edge")
        plane += blur(enlarged, _HANDOVER)[:height, :width]
    return estimate


def _halve(planes: np.ndarray) -> np.ndarray:
    """Twice the mean of each 2 x 2 square, which leaves white noise as strong as it was."""
    rows = planes[:, :-1:2] + planes[:, 1::2]
    return (rows[..., :-1:2] + rows[..., 1::2]) / 2
