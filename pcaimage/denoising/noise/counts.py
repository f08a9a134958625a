"""Knows counted photons even where the scene is too flat, or too rough, to show their curve.

Four neighbours share their sum at random, so the square of their diagonal difference has that sum
as its mean, whatever the scene's brightness. Noise of one level shows no such rise.
"""

import numpy as np

from pcaimage.denoising.noise.curve import Curve
from pcaimage.denoising.noise.sampling import Sample

_MOST_BLOCKS = 1024
_ON_STEP = 1e-2  # of a step; float32 is no more exact
_SLOPE_ERROR = 0.2  # what the slope may be off, by chance or by texture
_SURE = 5  # standard errors between the slope and that of even noise


def counted_curve(sample: Sample) -> Curve | None:
    """None unless the values come in equal steps, and each step is one photon."""
    if sample.light is not None:
        return None
    blocks = sample.blocks[sample.valid.all(axis=(1, 2, 3))][:_MOST_BLOCKS]
    levels = np.unique(blocks)
    if len(levels) < 3:
        return None
    step = float(np.median(np.diff(levels)))
    if np.abs((np.diff(levels) / step + 0.5) % 1 - 0.5).max() > _ON_STEP:
        return None
    counts = np.rint((blocks - levels[0]) / step)
    a, b, c, d = (counts[:, y::2, x::2].ravel() for y, x in np.ndindex(2, 2))
    sums, squares = a + b + c + d, np.square(a - b - c + d)
    spread = sums - sums.mean()
    if not spread.any():
        return None
    slope = spread @ squares / (spread @ spread)
    error = np.linalg.norm(spread * (squares - squares.mean() - slope * spread)) / (spread @ spread)
    if abs(slope - 1) > _SLOPE_ERROR or slope < _SURE * error:
        return None
    unseen = max(float(np.mean(squares - sums)) / 4, 0)  # the photons of the lowest value
    knots = np.array([min(sums.mean() / 16, 1), counts.max()])
    typical = step * float(np.sqrt(sums.mean() / 4 + unseen))
    return Curve(levels[0] + step * knots, step**2 * (knots + unseen), typical)
