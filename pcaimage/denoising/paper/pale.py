"""Judges pale marks by the passage, since one letter cannot tell faded ink from show-through."""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.paper.ground import CELL
from pcaimage.denoising.paper.network import ODDS, UNIT
from pcaimage.denoising.paper.windows import (
    by_strips,
    highest,
    mean_of_nine,
    pooled,
    shrunk,
    unpooled,
)

DARK = 0.6  # of the ink's depth
_PALE = 0.5
_MARK_REACH = 2  # cells
_WORD = 4  # cells along the side of a block, of which five by five make a passage
# Paper blurs what lies behind it. Sharpness is against that of the page's ink.
_EVEN_SHARPNESS = 0.92
_ODDS_PER_SHARPNESS = 20
_BLURRED = 0.65  # a mark so soft is not writing, whatever lies around it
_SHARPEST = 1.15  # beyond which a mark is more like dust than like writing
_DOUBT = 2  # the weight of votes that a passage needs to count half
_BY_DARK_INK = 4  # log odds against, since ink that has faded seldom lies amid ink that has not
_BY_SHOW_THROUGH = 1  # log odds against, at most
_RULE = 48  # pixels, which no part of a letter runs straight


class Passages(NamedTuple):
    """Grids with one value for each cell."""

    peaks: np.ndarray  # the depth of the deepest mark nearby
    sharpness: np.ndarray
    writing: np.ndarray  # the log odds that the pale marks here are writing; 0 beside dark ones
    depth: np.ndarray  # that is usual for those marks


def judge_passages(
    depths: np.ndarray, ink: np.ndarray, visible: float, ruled: np.ndarray
) -> Passages:
    own, slopes = _peaks_and_slopes(depths)
    peaks, slopes = highest(own, _MARK_REACH), highest(slopes, _MARK_REACH)
    # Grain steepens every edge, and a pale one most.
    grain = np.quantile(slopes[::5, ::5], 0.15)
    sharpness = np.sqrt(np.maximum(slopes**2 - grain**2, 0)) / np.maximum(peaks, 1)
    is_ridge = own > 0.6 * peaks
    of_ink = sharpness[is_ridge & (peaks > min(DARK * UNIT, 0.8 * peaks.max()))][::5]
    sharpness /= np.median(of_ink) + 1e-6 if of_ink.size else 1
    votes = highest(pooled(np.maximum, ink, CELL), _MARK_REACH) / np.float32(ODDS)
    votes += _ODDS_PER_SHARPNESS * (np.minimum(sharpness, _SHARPEST) - _EVEN_SHARPNESS)
    deepest = highest(pooled(np.maximum, depths, CELL), _MARK_REACH)  # smoothing dims black dust
    is_pale = (peaks < _PALE * UNIT) & (deepest < DARK * UNIT)
    weights = (is_pale & is_ridge & ~ruled) * np.maximum(own - np.float32(visible / 2), 0) ** 2
    # A page that shows its back in most places is likely to here.
    votes += np.clip(np.vdot(weights, votes) / (weights.sum() + 1), -_BY_SHOW_THROUGH, 0)
    total = _over_passage(weights) + _DOUBT
    writing, depth = (_over_passage(weights * values) / total for values in (votes, own))
    writing -= _BY_DARK_INK * mean_of_nine(shrunk(peaks > DARK * UNIT, _WORD))
    writing, depth = (
        unpooled(v, _WORD, slice(0, len(own)), own.shape[1]) for v in (writing, depth)
    )
    np.minimum(writing, _ODDS_PER_SHARPNESS * (sharpness - _BLURRED), out=writing)
    return Passages(peaks, sharpness, writing * is_pale, depth)


def _over_passage(values: np.ndarray) -> np.ndarray:
    return mean_of_nine(mean_of_nine(shrunk(values, _WORD)))


def _peaks_and_slopes(depths: np.ndarray) -> np.ndarray:
    """The highest of each in a cell. Their ratio tells an edge's blur, at any stroke width."""

    def measured(cells: slice) -> np.ndarray:
        wide = np.pad(depths[cells.start * CELL : cells.stop * CELL], 2, "edge").astype(np.int16)
        wide = wide[:-2] + wide[1:-1] + wide[2:]
        sums = wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:]
        down, across = sums[2:, 1:-1] - sums[:-2, 1:-1], sums[1:-1, 2:] - sums[1:-1, :-2]
        down, across = np.abs(down), np.abs(across)
        slopes = np.maximum(down, across) + np.minimum(down, across) // 3  # near their hypotenuse
        return np.dstack([pooled(np.maximum, p, CELL) for p in (sums[1:-1, 1:-1], slopes)]) / 9

    found = np.empty((2, *(-(-side // CELL) for side in depths.shape)), np.float32)
    by_strips(measured, found.transpose(1, 2, 0), margin=1, cell_area=CELL**2)
    return found


def find_ruling(halved: np.ndarray, least: float) -> np.ndarray:
    """The pixels of long lines that are level or upright, which are ruling however pale."""
    return _level_lines(halved, least) | _level_lines(halved.T, least).T


def _level_lines(halved: np.ndarray, least: float) -> np.ndarray:
    steps = pooled(np.add, halved, 4, axes=(1,)) / 4
    runs, sums = (pooled(pick, steps, _RULE // 8, axes=(1,)) for pick in (np.minimum, np.add))
    is_line = (runs > least) & (np.maximum(np.roll(sums, 3, 0), np.roll(sums, -3, 0)) < sums / 2)
    # Each must go on to both sides, and is then carried past the letters that cross it.
    near = is_line | np.roll(is_line, 1, 0) | np.roll(is_line, -1, 0)
    is_line &= np.roll(near, 1, 1) & np.roll(near, -1, 1)
    return highest(is_line, 2).repeat(_RULE // 2, axis=1)[:, : halved.shape[1]]
