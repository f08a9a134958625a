"""Spends bytes where the eye sees errors: steps by quality, by plane and by area."""

import numpy as np

from pcaimage.codec.planes.context import NEUTRAL_OFFSET, STEP_FACTORS
from pcaimage.codec.planes.shapes import AREA

# The step, for a peak of 255, at which photos score as JPEG's do on SSIMULACRA2.
QUALITIES = (1, 10, 25, 50, 75, 90, 95, 100)
STEPS = {
    "visual": (60, 26, 13.5, 8.6, 5.8, 3.5, 2.5, 1.0),
    "psnr": (60, 26, 13.5, 8.6, 5.8, 3.5, 2.5, 1.2),
}
MASKING = 0.3  # the step follows this power of an area's contrast
NEUTRAL_CONTRAST = 15.0  # for a peak of 255
CONTRAST_FLOOR = 1.0
OFFSETS_PER_OCTAVE = 5
TRANSPARENT_STEP = 1.25  # at or below it no error shows, and every area gets the same


def step_for_quality(quality: float, tune: str) -> float:
    """As a share of the peak."""
    return float(np.exp(np.interp(quality, QUALITIES, np.log(STEPS[tune])))) / 255


def step_offsets(plane: np.ndarray, level: float, step: float) -> np.ndarray:
    """An offset for each area of the first plane, in whose units one grey level is `level`."""
    padding = [(0, -side % AREA) for side in plane.shape]
    grey = np.pad(plane, padding, mode="edge").astype(np.float32) / np.float32(level)
    contrast = _block_means(grey**2, 8) - _block_means(grey, 8) ** 2
    octaves = 0.5 * np.log2((np.maximum(contrast, 0) + CONTRAST_FLOOR**2) / NEUTRAL_CONTRAST**2)
    fading = np.clip(np.log2(step / level / TRANSPARENT_STEP), 0, 1)
    offsets = _block_means(octaves, AREA // 8) * MASKING * OFFSETS_PER_OCTAVE * fading
    return np.rint(offsets + NEUTRAL_OFFSET).clip(0, len(STEP_FACTORS) - 1)


def _block_means(values: np.ndarray, side: int) -> np.ndarray:
    rows = values.reshape(-1, side, values.shape[1]).sum(axis=1)
    return np.sum([rows[:, offset::side] for offset in range(side)], axis=0) / side**2
