"""Corrects the stroke network with what only the whole page shows.

The network sees a few letters at a time. From so near, faded type looks like show-through, and
show-through like writing that is out of focus.
"""

from functools import partial

import numpy as np

from pcaimage.denoising.paper.ground import CELL, Levels
from pcaimage.denoising.paper.network import ODDS, UNIT
from pcaimage.denoising.paper.windows import (
    by_strips,
    highest,
    mean_of_nine,
    pooled,
    shrunk,
    unpooled,
)

_BLOCK = 32  # pixels
_RULE = 48  # pixels, which no part of a letter runs straight
_FAINTEST = 0.05  # of the paper's light
_PLAIN = 0.3  # of the ink's depth: a lone mark so deep keeps its tone
_DARK = 0.6  # and one so deep does anywhere
FINE_STROKE = 2.5  # pixels; below it, a full stop may be a single pixel
_OUTLINE = 0.36  # of the deepest neighbour
_CLEAR = 0.15  # the mean depth about a dot
_STROKE_REACH = 3
# Paper both dims and blurs what lies behind it. Sharpness is against that of the page's ink.
_FAINT, _BLURRED = 0.4, 0.7
_GHOSTLY, _FINER = 0.2, 1.3  # pencil that is so pale is finer than the ink, and so steeper
_PENALTY = 5  # log odds, for a mark that is below either pair
_SOFT = 0.95


def overrule(odds: np.ndarray, depths: np.ndarray, levels: Levels, stroke: float) -> np.ndarray:
    """Changes the network's `odds` for `depths` in place. Returns the cells of soft, pale marks."""
    ink, near_ink = odds
    visible = UNIT * max(4 * levels.grain, _FAINTEST) / levels.ink
    halved = shrunk(depths, 2)
    is_marked = shrunk(halved > visible, _BLOCK // 2) > 0.04
    is_alone = ~highest(shrunk(ink[::2, ::2] > ODDS, _BLOCK // 2) > 0.01, 1)
    # Show-through is the lesser part of a page's writing, and pale ink makes hardly any.
    is_faded = np.sum(is_marked & is_alone) > (0.35 + 0.5 * levels.ink) * is_marked.sum()
    if is_faded:
        faint = np.empty((*depths.shape, 2), np.int8)
        by_strips(lambda rows: _by_contrast(depths[rows], visible), faint, 2 * _STROKE_REACH)
        np.maximum(ink, faint[..., 0], out=ink)
        np.maximum(near_ink, faint[..., 1], out=near_ink)
        return np.zeros([-(-side // CELL) for side in depths.shape], bool)
    peaks, sharpness = _sharpness(halved)
    is_behind = (peaks < _FAINT * UNIT) & (sharpness < _BLURRED)
    is_ruled = _ruled(halved, visible / 2) | _ruled(halved.T, visible / 2).T
    is_behind |= (peaks < _GHOSTLY * UNIT) & (sharpness < _FINER) & ~is_ruled
    penalties = is_behind * np.int8(_PENALTY * ODDS)
    # In a dark stain everything is deep, so a mark must also be sharp, or a dot on clear paper.
    is_clear = (sharpness > _SOFT) | (mean_of_nine(shrunk(halved, CELL // 2)) < _CLEAR * UNIT)
    alone = unpooled(is_alone & is_marked, _BLOCK // 2, slice(0, len(halved)), halved.shape[1])
    plain = highest(alone & (halved > max(_PLAIN * UNIT, visible)), 1)

    def corrected(rows: slice) -> np.ndarray:
        at_pixels = partial(unpooled, rows=rows, width=depths.shape[1])
        own, penalty = depths[rows], at_pixels(penalties, CELL)
        ink, near_ink = result = np.maximum(odds[:, rows], penalty - 127) - penalty
        dark = _dark_marks(own, visible, stroke)
        np.maximum(ink, _at_least(dark & at_pixels(is_clear, CELL), ODDS), out=ink)
        np.maximum(near_ink, _at_least(highest(dark, 2) | at_pixels(plain, 2), 0), out=near_ink)
        if stroke <= FINE_STROKE:  # the network's outline is generous, and would clog such letters
            is_fringe = own < np.float32(_OUTLINE) * highest(own, 1)
            np.minimum(ink, -_at_least(is_fringe, ODDS), out=ink)
        return result.transpose(1, 2, 0)

    changed = np.empty_like(odds)
    by_strips(corrected, changed.transpose(1, 2, 0), margin=3)
    odds[...] = changed
    return (peaks < _DARK * UNIT) & (sharpness < _SOFT)


def _ruled(halved: np.ndarray, least: float) -> np.ndarray:
    """The cells by a level line, which is ruling however pale it is."""
    runs = pooled(np.minimum, halved, _RULE // 2, axes=(1,))
    is_line = (runs > least) & (np.maximum(np.roll(runs, 3, 0), np.roll(runs, -3, 0)) < runs / 2)
    cells = highest(pooled(np.maximum, is_line, CELL // 2, axes=(0,)), 1)
    return cells.repeat(_RULE // CELL, axis=1)[:, : -(-2 * halved.shape[1] // CELL)]


def _at_least(mask: np.ndarray, odds: int) -> np.ndarray:
    """A floor for log odds, which is these within the mask and none outside it."""
    return mask * np.int8(odds) - ~mask * np.int8(127)


def _dark_marks(depths: np.ndarray, visible: float, stroke: float) -> np.ndarray:
    if stroke <= FINE_STROKE:
        return depths > min(int(max(_FAINT * UNIT, 1.5 * visible)), 127)
    dark = depths > min(int(max(_DARK * UNIT, visible)), 127)
    for axis in (0, 1):  # a single pixel is dust
        dark &= np.roll(dark, 1, axis) | np.roll(dark, -1, axis)
    return dark


def _sharpness(halved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the deepest mark about it, and how steep that is against the page's ink."""
    slopes = np.abs(np.diff(halved, axis=0, append=halved[-1:]))
    np.maximum(slopes, np.abs(np.diff(halved, axis=1, append=halved[:, -1:])), out=slopes)
    peaks = highest(pooled(np.maximum, halved, CELL // 2), 1)
    slope, depth = (mean_of_nine(shrunk(p, CELL // 2)) for p in (slopes, np.abs(halved)))
    steepness = slope / np.maximum(depth, 1e-3)
    of_ink = steepness[peaks > _DARK * UNIT][::5]
    return peaks, steepness / (np.median(of_ink) + 1e-6 if of_ink.size else 1e-6)


def _by_contrast(depths: np.ndarray, visible: float) -> np.ndarray:
    """Odds of ink above half a stroke's own depth, and of being near anything that can be seen."""
    smooth = mean_of_nine(depths.astype(np.float32))
    threshold = np.maximum(0.5 * highest(smooth, _STROKE_REACH), 0.7 * visible)
    odds = [6 * (smooth / threshold - 1), 12 * (highest(smooth, 2) / visible - 0.7)]
    return (ODDS * np.dstack(odds)).clip(-127, 127)
