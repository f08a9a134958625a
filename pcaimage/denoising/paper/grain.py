"""Calms the noise within strokes, for a page that does not go through the denoiser."""

import numpy as np

from pcaimage.denoising.paper.ground import sampling_step

_DEVIATION_PER_MEDIAN = 1.48  # of a normal distribution's absolute values
_MOST_CHANGE = 0.6  # deviations of the noise, in each direction


def noise_of(plane: np.ndarray) -> float:
    """The standard deviation of the noise that differs from one pixel to the next."""
    step = 3 * sampling_step(plane)
    ends = slice(None, -1, step), slice(1, None, step)
    a, b, c, d = (plane[ys, xs].astype(np.float32) for ys in ends for xs in ends)
    return _DEVIATION_PER_MEDIAN * float(np.median(np.abs(a - b - c + d))) / 2 if a.size else 0.0


def calmed(plane: np.ndarray, noise: float) -> np.ndarray:
    """Draws each pixel towards the mean of its two neighbours, down and then across.

    Noise alone bends the tones by little, so a greater bend is an edge's and mostly stays.
    """
    values = plane.astype(np.float32)
    limit = np.float32(_MOST_CHANGE * noise)
    for lines in (values, values.T):
        bend = lines[:-2] + lines[2:]
        bend -= lines[1:-1]
        bend -= lines[1:-1]
        bend *= np.float32(0.25)
        lines[1:-1] += bend.clip(-limit, limit, out=bend)
    return values
