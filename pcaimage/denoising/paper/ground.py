"""The *ground* is a page with its strokes filled in: bare paper, with all its stains and shadows.

A pixel's *depth* is the share of the ground's light that it lacks.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.paper.windows import closing, enlarged, mean_of_nine, pooled, shrunk

CELL = 4  # pixels along the side of one of the ground's samples
_REACH = 5  # cells: what is wider than twice this is no stroke
_FAINTEST_INK = 0.1
_INK_OVER_GRAIN = 7
_GRAIN_PER_GAP = 1.7  # of a normal distribution, between its 20% and 40% points
_SAMPLES = 150_000


class Levels(NamedTuple):
    """Depths that describe a page."""

    paper: float  # above 0, since the ground rides on the crests of the grain
    grain: float  # the standard deviation of the paper's depth
    ink: float  # of the darker strokes, counted from the paper's


def cell_tones(light: np.ndarray, cell: int = CELL) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's mean, and those of its lightest and its darkest quarter."""
    quarters = shrunk(light, cell // 2)
    return shrunk(quarters, 2), pooled(np.maximum, quarters, 2), pooled(np.minimum, quarters, 2)


def ground_under(crests: np.ndarray) -> np.ndarray:
    """It is never 0."""
    return mean_of_nine(closing(crests, _REACH)) + np.float32(1e-3 * crests.max() + 1e-6)


def depth_of(light: np.ndarray, ground: np.ndarray, rows: slice) -> np.ndarray:
    depth = enlarged(-1 / ground, CELL, rows, light.shape[1])
    depth *= light[rows]
    depth += 1
    return depth


def sampling_step(plane: np.ndarray) -> int:
    """Between the pixels that suffice to measure levels. It is odd, so it favours no phase."""
    return int(np.sqrt(plane.size / _SAMPLES)) | 1


def measure_levels(depths: np.ndarray) -> Levels:
    depths = np.sort(depths, axis=None)
    # On a crowded page much of the upper half is the fringe of strokes, so use the lower.
    low, paper = (float(depths[int(share * len(depths))]) for share in (0.2, 0.4))
    grain = _GRAIN_PER_GAP * (paper - low)
    marks = depths[depths > paper + 4 * grain] - paper
    # Weighted, so that neither faint ruling nor show-through outvotes the writing.
    weights = np.cumsum(marks**3, dtype=np.float64)
    ink = float(marks[np.searchsorted(weights, 0.6 * weights[-1])]) if len(marks) else 0.0
    return Levels(paper, grain, max(ink, _FAINTEST_INK, min(_INK_OVER_GRAIN * grain, 0.5)))


def in_ink_units(depth: np.ndarray, levels: Levels) -> np.ndarray:
    """What the stroke network reads: 0 for the paper, and 1 for this page's ink."""
    return ((depth - levels.paper) / levels.ink).clip(-1, 2)
