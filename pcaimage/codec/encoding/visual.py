"""Spends bytes where the eye sees errors: steps by quality, by plane and by area."""

import numpy as np

from pcaimage.codec.planes.context import NEUTRAL_OFFSET, STEP_FACTORS
from pcaimage.codec.planes.shapes import AREA

# The step, for a peak of 255, at which photos score as JPEG's do on SSIMULACRA2.
QUALITIES = (1, 10, 25, 50, 75, 90, 95, 100)
STEPS = {
    "visual": (140, 68, 28, 16.5, 10.9, 6.1, 4.4, 1.1),
    "psnr": (150, 85, 35, 20, 12.2, 6.7, 4.9, 1.2),
}
MASKING = 0.38  # the step follows this power of an area's contrast
NEUTRAL_CONTRAST = 11.0  # for a peak of 255
CONTRAST_FLOOR = 2.0
CALM_EMPHASIS = 0.25  # 0 would take the geometric mean of an area's contrasts
DRAWN_SHARE = 0.3  # of samples equal to their neighbour, above which they may be text or graphics
OFFSETS_PER_OCTAVE = 5
TRANSPARENT_STEP = 1.25  # at or below it no error shows, and every area gets the same


def step_for_quality(quality: float, tune: str, channels: int) -> float:
    """As a share of the peak. Colour spreads its first plane's error over three channels."""
    step = np.exp(np.interp(quality, QUALITIES, np.log(STEPS[tune])))
    return float(step * np.sqrt(min(channels, 3) / 3) / 255)


def looks_drawn(plane: np.ndarray) -> bool:
    rows = plane[::4]
    return int(np.sum(rows[:, 1:] == rows[:, :-1])) > DRAWN_SHARE * rows.size


def step_offsets(plane: np.ndarray, level: float, step: float) -> np.ndarray:
    """An offset for each area of the first plane, in whose units one grey level is `level`."""
    padding = [(0, -side % AREA) for side in plane.shape]
    grey = np.pad(plane, padding, mode="edge").astype(np.float32) / np.float32(level)
    contrast = _block_means(grey**2, 8) - _block_means(grey, 8) ** 2
    octaves = 0.5 * np.log2((np.maximum(contrast, 0) + CONTRAST_FLOOR**2) / NEUTRAL_CONTRAST**2)
    fading = np.clip(np.log2(step / level / TRANSPARENT_STEP), 0, 1)
    # Errors spread from an area's busy blocks to its calm ones, which show them most.
    typical = -np.log2(_block_means(2 ** (-CALM_EMPHASIS * octaves), AREA // 8)) / CALM_EMPHASIS
    drawn = _block_means(np.diff(grey, append=np.float32("nan")) == 0, AREA) > DRAWN_SHARE
    typical = np.where(drawn, np.minimum(typical, 0), typical)  # text and lines hide no errors
    offsets = typical * MASKING * OFFSETS_PER_OCTAVE * fading
    return np.rint(offsets + NEUTRAL_OFFSET).clip(0, len(STEP_FACTORS) - 1)


def _block_means(values: np.ndarray, side: int) -> np.ndarray:
    rows = values.reshape(-1, side, values.shape[1]).sum(axis=1)
    return np.sum([rows[:, offset::side] for offset in range(side)], axis=0) / side**2
