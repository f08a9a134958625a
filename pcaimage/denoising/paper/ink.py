"""Measures a page's paper and ink.

A pixel's *depth* is how much darker than the bare paper it is, from 0 to 255, in the channel where
that is most: red ink is as deep as black.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.paper.windows import closing, highest, pooled

_FAINTEST = 12  # a shallower mark is hardly seen
_GRAIN_SIGMAS = 4
_GRAIN_PER_GAP = 1.7  # of a normal distribution, between its 20% and 40% points
_WIDEST_STROKE = 32
_OUTLINE_PER_LENGTH = 8 / np.pi  # pixel sides along a stroke, averaged over its directions
_BLANK_PAGE_STROKES = 1000  # along the page
_SAMPLE_ROWS = 1200  # taken in bands from all down the page
_SAMPLE_BAND = 200


class Levels(NamedTuple):
    """Depths that describe a page."""

    paper: float
    grain: float  # the standard deviation of the paper's
    ink: float  # the middle of a typical stroke
    deepest: float

    @property
    def visible(self) -> float:
        return self.paper + max(_FAINTEST, _GRAIN_SIGMAS * self.grain)


def depth_below(paper: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    ratio = np.divide(pixels, np.maximum(paper, 1), dtype=np.float32)
    return (255.5 - 255 * np.minimum(ratio, 1)).astype(np.uint8)


def _quantile(counts: np.ndarray, share: float) -> float:
    return float(np.searchsorted(counts.cumsum(), share * counts.sum()))


def measure_levels(depths: np.ndarray) -> Levels:
    counts = np.bincount(depths.ravel(), minlength=256)
    # On a crowded page much of the upper half is the fringe of strokes, so use the lower.
    paper = _quantile(counts, 0.4)
    grain = _GRAIN_PER_GAP * (paper - _quantile(counts, 0.2))
    counts[: int(paper + max(_FAINTEST, _GRAIN_SIGMAS * grain))] = 0
    weighted = counts * np.arange(256.0) ** 2  # so that faint ruling does not outvote the writing
    return Levels(paper, grain, _quantile(weighted, 0.6), _quantile(weighted, 0.9))


def stroke_width(lightness: np.ndarray, figures: np.ndarray | None = None) -> float:
    """The width in pixels of the page's ordinary strokes, outside the `figures`."""
    reach = int(np.clip(max(lightness.shape) // 100, 8, _WIDEST_STROKE))
    rows = np.arange(len(lightness))
    rows = rows[rows // _SAMPLE_BAND % -(-len(rows) // _SAMPLE_ROWS) == 0]
    depth = depth_below(closing(lightness[rows], reach), lightness[rows])
    if figures is not None:
        depth[figures[rows]] = 0
    levels = measure_levels(depth[::2, ::2])
    inked = depth > np.maximum(highest(depth, reach) // 2, max(levels.visible, levels.ink / 2))
    edges = (inked != np.roll(inked, 1, 0)).astype(np.int32) + (inked != np.roll(inked, 1, 1))
    side = 4 * reach
    areas, outlines = pooled(np.add, inked.astype(np.int32), side), pooled(np.add, edges, side)
    # Each block of writing has a vote, so that a headline or a photograph cannot sway the result.
    is_writing = (areas > 0.02 * side**2) & (areas < 0.4 * side**2)
    if not is_writing.any():
        return max(lightness.shape) / _BLANK_PAGE_STROKES
    return _OUTLINE_PER_LENGTH * float(
        np.median(areas[is_writing] / np.maximum(outlines[is_writing], 1))
    )
