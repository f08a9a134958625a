"""Corrects the stroke network with what only the whole page shows.

The network sees a few letters at a time. From so near, faded type looks like show-through, and
show-through like writing that is out of focus.
"""

from functools import partial

import numpy as np

from pcaimage.denoising.paper.ground import CELL, Levels
from pcaimage.denoising.paper.network import ODDS, UNIT
from pcaimage.denoising.paper.pale import DARK, find_ruling, judge_passages
from pcaimage.denoising.paper.windows import (
    by_strips,
    highest,
    mean_of_nine,
    opening,
    pooled,
    shrunk,
    unpooled,
)

_BLOCK = 32  # pixels
_RULE = 48  # pixels, which no part of a letter runs straight
_FAINTEST = 0.05  # of the paper's light
_PLAIN = 0.3  # of the ink's depth: a lone mark so deep keeps its tone
_FINE_DARK = 0.4  # and a fine one so deep does anywhere
FINE_STROKE = 2.5  # pixels; below it, a full stop may be a single pixel
_OUTLINE = 0.36  # of the deepest neighbour
_CLEAR = 0.15  # the mean depth about a dot
_STROKE_REACH = 3
_WRITING, _SURELY_WRITING = 0.5, 1.5  # a passage's log odds, to keep its tones and to turn it black
_PENALTY = 5  # log odds, at most, for a passage that is not writing


def overrule(
    odds: np.ndarray, depths: np.ndarray, levels: Levels, stroke: float
) -> tuple[np.ndarray, bool]:
    """Changes the network's `odds` for `depths` in place.

    Returns the cells of soft, pale marks, and whether the whole page is faded.
    """
    ink = odds[0]
    visible = UNIT * max(4 * levels.grain, _FAINTEST) / levels.ink
    halved = shrunk(depths, 2)
    is_marked = shrunk(halved > visible, _BLOCK // 2) > 0.04
    is_alone = ~highest(shrunk(ink[::2, ::2] > ODDS, _BLOCK // 2) > 0.01, 1)
    # Show-through is the lesser part of a page's writing, and pale ink makes hardly any.
    is_faded = np.sum(is_marked & is_alone) > (0.35 + 0.5 * levels.ink) * is_marked.sum()
    if is_faded:
        faint = np.empty_like(odds)
        by_strips(lambda rows: _by_contrast(depths[rows], visible), faint.transpose(1, 2, 0), 6)
        np.maximum(odds, faint, out=odds)
        return np.zeros([-(-side // CELL) for side in depths.shape], bool), True
    ruling = find_ruling(halved, visible / 3)
    ruled = highest(pooled(np.maximum, ruling, CELL // 2), 1)
    peaks, sharpness, writing, usual = judge_passages(depths, ink, visible, ruled)
    penalties = (-2 * ODDS * writing).clip(0, _PENALTY * ODDS).astype(np.int8)
    certainties = (ODDS * (writing - _SURELY_WRITING)).clip(-127, 127).astype(np.int8)
    faintest = np.maximum(0.45 * usual, 0.6 * visible)
    # In a dark stain everything is deep, so a mark must also be sharp, or a dot on clear paper.
    is_clear = (sharpness > 1) | (mean_of_nine(shrunk(halved, CELL // 2)) < _CLEAR * UNIT)
    alone = unpooled(is_alone & is_marked, _BLOCK // 2, slice(0, len(halved)), halved.shape[1])
    plain = highest(alone & (halved > max(_PLAIN * UNIT, visible)), 1)

    plain |= ruling

    def corrected(rows: slice) -> np.ndarray:
        at_pixels = partial(unpooled, rows=rows, width=depths.shape[1])
        own, is_rule = depths[rows], at_pixels(ruling, 2)
        penalty = at_pixels(penalties, CELL) * ~is_rule
        ink, near_ink = result = np.maximum(odds[:, rows], penalty - 127) - penalty
        # Only sure ink is darkened, which would blotch a pale rule.
        np.minimum(ink, ODDS, out=ink, where=is_rule & (own < int(_PLAIN * UNIT)))
        dark = _dark_marks(own, visible, stroke)
        is_plain = at_pixels(is_clear, CELL)
        if stroke <= FINE_STROKE:  # however soft, it is as narrow as the type
            is_plain |= own > opening(own, 2) + np.float32(_PLAIN * UNIT)
        np.maximum(ink, _at_least(dark & is_plain, ODDS), out=ink)
        np.maximum(near_ink, _at_least(highest(dark, 2) | at_pixels(plain, 2), 0), out=near_ink)
        if writing[rows.start // CELL : -(-rows.stop // CELL)].max() > _WRITING:
            faint = _by_contrast(own, at_pixels(faintest, CELL)).astype(np.int8).transpose(2, 0, 1)
            np.minimum(faint[0], at_pixels(certainties, CELL), out=faint[0])
            np.maximum(result, faint, out=result, where=at_pixels(writing > _WRITING, CELL))
        if stroke <= FINE_STROKE:  # the network's outline is generous, and would clog such letters
            is_fringe = own < np.float32(_OUTLINE) * highest(own, 1)
            np.minimum(ink, -_at_least(is_fringe, ODDS), out=ink)
        return result.transpose(1, 2, 0)

    changed = np.empty_like(odds)
    by_strips(corrected, changed.transpose(1, 2, 0), margin=6)
    odds[...] = changed
    return (peaks < DARK * UNIT) & (sharpness < 1) & (writing < _WRITING), False


def _at_least(mask: np.ndarray, odds: int) -> np.ndarray:
    """A floor for log odds, which is these within the mask and none outside it."""
    return mask * np.int8(odds) - ~mask * np.int8(127)


def _dark_marks(depths: np.ndarray, visible: float, stroke: float) -> np.ndarray:
    if stroke <= FINE_STROKE:
        return depths > min(int(max(_FINE_DARK * UNIT, 1.5 * visible)), 127)
    dark = depths > min(int(max(DARK * UNIT, visible)), 127)
    for axis in (0, 1):  # a single pixel is dust
        dark &= np.roll(dark, 1, axis) | np.roll(dark, -1, axis)
    return dark


def _by_contrast(depths: np.ndarray, visible: float | np.ndarray) -> np.ndarray:
    """Odds of ink above half a stroke's own depth, and of being near anything that can be seen."""
    smooth = mean_of_nine(depths.astype(np.float32))
    threshold = np.maximum(0.5 * highest(smooth, _STROKE_REACH), 0.7 * visible)
    odds = [6 * (smooth / threshold - 1), 12 * (highest(smooth, 2) / visible - 0.7)]
    return (ODDS * np.dstack(odds)).clip(-127, 127)
