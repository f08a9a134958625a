"""What the stroke network reads of a page.

It gets the depths twice: against the page's ink, and against the deepest mark nearby. In the second
plane faded writing looks like any other, so its outline can be followed and its sharpness judged.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.paper import ground
from pcaimage.denoising.paper.ground import CELL, Levels
from pcaimage.denoising.paper.network import UNIT, as_input
from pcaimage.denoising.paper.windows import (
    by_strips,
    enlarged,
    highest,
    lowest,
    mean_of_nine,
    pooled,
)
from pcaimage.picture.storage import new_pixels

DARK = 0.6  # of the ink's depth
CLUES = 9
_MARK_REACH = 2  # cells
_PAPER_REACH = 3
_LINE_REACH = 6
_LEAST_RELIEF = 0.08  # of the ink's depth; flatter paper is not stretched any further
_LEAST_DEPTH = 0.025  # and the same as a share of the paper's light


class Evidence(NamedTuple):
    """All but `planes` and `levels` have one value for each cell. Depths are in the ink's units."""

    planes: np.ndarray  # (2, H, W) signed bytes: the depths, and the same in the local mark's units
    depths: np.ndarray  # of the cell's darkest part, below the paper nearby
    relief: np.ndarray  # the depth of the local mark
    sharpness: np.ndarray  # how steep that mark is for its depth
    shade: np.ndarray  # the ground's light, against that of the paper around it
    dimness: np.ndarray  # the page's usual light against the ground's, and at least 1
    levels: Levels


class Habits(NamedTuple):
    """What is usual on a page. Paper blurs what lies behind it, so its back is the softer."""

    sharpness: float  # of its dark ink
    back_depth: float  # of the pale marks between that ink's lines, which are mostly show-through
    back_sharpness: float


def gather(light: np.ndarray, levels: Levels | None = None) -> Evidence:
    """`levels` are those of the whole page, if `light` is only a part of it."""
    means, crests, troughs = ground.cell_tones(light)
    paper = ground.ground_under(crests)
    if levels is None:
        step = ground.sampling_step(light)
        ys, xs = (np.arange(0, side, step) // CELL for side in light.shape)
        levels = ground.measure_levels(1 - light[::step, ::step] / paper[ys][:, xs])
    base = mean_of_nine(lowest(1 - means / paper, _PAPER_REACH))
    peaks = mean_of_nine(mean_of_nine(highest(1 - troughs / paper, _MARK_REACH)))
    relief = np.maximum(peaks - base, max(_LEAST_RELIEF * levels.ink, _LEAST_DEPTH))
    offsets, gains = -base / relief, 1 / relief

    def both(rows: slice) -> np.ndarray:
        depth = ground.depth_of(light, paper, rows)
        local = enlarged(gains, CELL, rows, light.shape[1]) * depth
        local += enlarged(offsets, CELL, rows, light.shape[1])
        planes = ground.in_ink_units(depth, levels), local.clip(-1, 2, out=local)
        return np.stack([*map(as_input, planes)]).transpose(1, 2, 0)

    planes = new_pixels((2, *light.shape), np.int8)
    by_strips(both, planes.transpose(1, 2, 0))
    depths, shade = (1 - troughs / paper - base) / levels.ink, paper / highest(paper, 8)
    dimness = np.maximum(np.median(paper[::7, ::7]) / paper, 1)
    sharpness = _sharpness(planes[1])
    return Evidence(planes, depths, relief / levels.ink, sharpness, shade, dimness, levels)


def _sharpness(local: np.ndarray) -> np.ndarray:
    def measured(cells: slice) -> np.ndarray:
        wide = np.pad(local[cells.start * CELL : cells.stop * CELL], 2, "edge").astype(np.int16)
        wide = wide[:-2] + wide[1:-1] + wide[2:]
        sums = wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:]
        down, across = sums[2:, 1:-1] - sums[:-2, 1:-1], sums[1:-1, 2:] - sums[1:-1, :-2]
        down, across = np.abs(down), np.abs(across)
        slopes = np.maximum(down, across) + np.minimum(down, across) // 3  # near their hypotenuse
        return np.dstack([pooled(np.maximum, p, CELL) for p in (sums[1:-1, 1:-1], slopes)]) / 9

    found = np.empty((2, *(-(-side // CELL) for side in local.shape)), np.float32)
    by_strips(measured, found.transpose(1, 2, 0), margin=1, cell_area=CELL**2)
    peaks, slopes = (highest(grid, _MARK_REACH) for grid in found)
    return slopes / np.maximum(peaks, 0.2 * UNIT)


def habits_of(evidence: Evidence) -> Habits:
    depths, sharpness = evidence.depths, evidence.sharpness
    is_dark = depths >= min(DARK, 0.8 * depths.max())
    of_ink = max(float(np.median(sharpness[is_dark][::3])), 0.1) if is_dark.any() else 1
    beside = highest(is_dark, 1)
    between = highest(beside, _LINE_REACH) & ~beside
    back = float(np.quantile(depths[between][::3], 0.88)) if between.any() else 0
    soft = sharpness[between & (depths > back) & ~highest(beside, 1)]
    return Habits(of_ink, max(back, 0.02), float(np.median(soft)) if soft.size else of_ink)


def clues_of(evidence: Evidence, habits: Habits) -> np.ndarray:
    """(CLUES, rows, columns) signed bytes for the cells: what a few letters alone do not show."""
    levels, relief = evidence.levels, np.log(evidence.relief)
    clues = [
        0.6 * relief + 0.5,
        evidence.sharpness * (3 / habits.sharpness) - 3,
        4 * (1 - evidence.shade),
        4 * (habits.sharpness - 0.55),
        np.log(levels.ink) + 0.6,
        0.7 * np.log(levels.grain / levels.ink + 0.01) + 2,
        relief - float(np.log(habits.back_depth) + 1),
        3 * (habits.back_sharpness / habits.sharpness - 1),
        np.log(habits.back_depth) + 2,
    ]
    return np.stack(np.broadcast_arrays(*(as_input(np.clip(clue, -2, 2)) for clue in clues)))
