"""Keeps dark marks, ruling and all of a faded page, whatever the stroke network says of them."""

from functools import partial

import numpy as np

from pcaimage.denoising.paper.evidence import DARK, Evidence
from pcaimage.denoising.paper.ground import CELL
from pcaimage.denoising.paper.network import ODDS, UNIT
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
_PALE_INK = 0.45  # of the paper's light
_PALE_SHARE = 0.4  # of the marked blocks


def overrule(odds: np.ndarray, evidence: Evidence, stroke: float) -> bool:
    """Changes the network's `odds` in place, and says whether the whole page is faded."""
    depths, levels = evidence.planes[0], evidence.levels
    visible = UNIT * max(4 * levels.grain, _FAINTEST) / levels.ink
    halved = shrunk(depths, 2)
    is_marked = shrunk(halved > visible, _BLOCK // 2) > 0.04
    is_pale = is_marked & (shrunk(halved > DARK * UNIT, _BLOCK // 2) < 0.01)
    is_written = shrunk(odds[0, ::2, ::2] > ODDS, _BLOCK // 2) > 0.01
    # Where much of the writing is pale, its hairlines are no deeper than the grain.
    if levels.ink < _PALE_INK and np.sum(is_pale & is_written) > _PALE_SHARE * is_marked.sum():
        faint = by_strips(lambda rows: _by_contrast(depths[rows], visible), odds[1], margin=6)
        np.maximum(odds[0], faint, out=odds[0])
        odds[1] = 127
        return True
    ruling = _level_lines(halved, visible / 3) | _level_lines(halved.T, visible / 3).T
    # In a dark stain everything is deep, so a mark that turns black must lie on clear paper.
    is_clear = mean_of_nine(shrunk(halved, CELL // 2)) < _CLEAR * UNIT
    is_alone = ~highest(is_written, 1)
    alone = unpooled(is_alone & is_marked, _BLOCK // 2, slice(0, len(halved)), halved.shape[1])
    plain = highest(alone & (halved > max(_PLAIN * UNIT, visible)), 1) | ruling
    least, sure = (_FINE_DARK, 1.5 * visible) if stroke <= FINE_STROKE else (DARK, visible)
    # Dividing by dim paper enlarges its grain.
    darks = np.maximum(least * UNIT, sure * evidence.dimness).clip(0, 127).astype(np.int8)

    def corrected(rows: slice) -> np.ndarray:
        at_pixels = partial(unpooled, rows=rows, width=depths.shape[1])
        own = depths[rows]
        ink, near_ink = result = odds[:, rows].copy()
        dark, is_plain = own > at_pixels(darks, CELL), at_pixels(is_clear, CELL)
        if stroke <= FINE_STROKE:  # however soft, it is as narrow as the type
            is_plain |= own > opening(own, 2) + np.float32(_PLAIN * UNIT)
        else:  # a single pixel is dust
            for axis in (0, 1):
                dark &= np.roll(dark, 1, axis) | np.roll(dark, -1, axis)
        np.maximum(ink, _at_least(dark & is_plain, ODDS), out=ink)
        np.maximum(near_ink, _at_least(highest(dark, 1) | at_pixels(plain, 2), 0), out=near_ink)
        if stroke <= FINE_STROKE:  # the network's outline is generous, and would clog such letters
            is_fringe = own < np.float32(_OUTLINE) * highest(own, 1)
            np.minimum(ink, -_at_least(is_fringe, ODDS), out=ink)
        return result.transpose(1, 2, 0)

    changed = np.empty_like(odds)
    by_strips(corrected, changed.transpose(1, 2, 0), margin=6)
    odds[...] = changed
    return False


def _at_least(mask: np.ndarray, odds: int) -> np.ndarray:
    """A floor for log odds, which is these within the mask and none outside it."""
    return mask * np.int8(odds) - ~mask * np.int8(127)


def _by_contrast(depths: np.ndarray, visible: float) -> np.ndarray:
    """Odds of ink wherever a stroke has more than half its own depth."""
    smooth = mean_of_nine(depths.astype(np.float32))
    threshold = np.maximum(0.5 * highest(smooth, _STROKE_REACH), 0.7 * visible)
    return (6 * ODDS * (smooth / threshold - 1)).clip(-127, 127)


def _level_lines(halved: np.ndarray, least: float) -> np.ndarray:
    """The pixels of long level lines, which are ruling however pale."""
    steps = pooled(np.add, halved, 4, axes=(1,)) / 4
    runs, sums = (pooled(pick, steps, _RULE // 8, axes=(1,)) for pick in (np.minimum, np.add))
    is_line = (runs > least) & (np.maximum(np.roll(sums, 3, 0), np.roll(sums, -3, 0)) < sums / 2)
    # Each must go on to both sides, and is then carried past the letters that cross it.
    near = is_line | np.roll(is_line, 1, 0) | np.roll(is_line, -1, 0)
    is_line &= np.roll(near, 1, 1) & np.roll(near, -1, 1)
    return highest(is_line, 2).repeat(_RULE // 2, axis=1)[:, : halved.shape[1]]
