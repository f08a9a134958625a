"""Tells faint writing, such as pencil, from grain and from what shows through from the back.

Paper both dims and blurs what lies behind it. So a faint mark is judged by its depth times its
sharpness against the deep marks. Near the limit it fades rather than breaks up.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.paper.ink import Levels
from pcaimage.denoising.paper.windows import by_strips, highest, mean_of_nine, pooled, unpooled

_SURELY_FRONT = 110  # a depth that no paper lets through
_SHOW_THROUGH = 40  # the depth of strong show-through,
_SHOW_THROUGH_SHARE = 0.25  # which is also at most this much of the ink's
_FADE = (0.75, 1.25)  # of that limit
_SMOOTHED_STROKE = 2.5  # wider strokes outlast a 3 x 3 mean, which calms the grain


class Marks(NamedTuple):
    inked: np.ndarray  # the body of each mark
    opacity: np.ndarray  # how much of each pixel's darkness to keep, from 0 to 255


def edge_width(stroke: float) -> int:
    """How many pixels a stroke's soft edge may take."""
    return 1 + max(1, round(stroke / 3))


def find_marks(depth: np.ndarray, levels: Levels, stroke: float) -> Marks:
    cell = max(3, round(1.5 * stroke))
    deep = int(max(min(levels.paper + _SURELY_FRONT, 0.6 * levels.ink), levels.visible))
    by_deep = highest(depth > deep, edge_width(stroke))
    strength = _faint_strength(depth, by_deep, levels, stroke, cell)
    limit = max(min(_SHOW_THROUGH, _SHOW_THROUGH_SHARE * levels.ink), 1)
    kept = np.interp(strength / limit, _FADE, (0, 255)).astype(np.uint8)
    opacity = unpooled(kept, cell, slice(0, len(depth)), depth.shape[1])
    opacity[by_deep] = 255

    def body(rows: slice) -> np.ndarray:
        own = depth[rows]
        return (own > np.maximum(highest(own, 2) // 2, int(levels.visible))) & (opacity[rows] > 0)

    return Marks(by_strips(body, np.empty(depth.shape, bool), margin=2), opacity)


def _faint_strength(
    depth: np.ndarray, by_deep: np.ndarray, levels: Levels, stroke: float, cell: int
) -> np.ndarray:
    """For each cell, the depth of the faint marks about it, less for those that are blurred."""
    step = edge_width(stroke) - 1

    def measure(cell_rows: slice) -> np.ndarray:
        rows = slice(cell_rows.start * cell, cell_rows.stop * cell)
        own = depth[rows].astype(np.float32)
        if stroke > _SMOOTHED_STROKE:
            own = mean_of_nine(own)
        own = np.maximum(own - np.float32(levels.paper), 0)
        wide, inner = np.pad(own, step, mode="edge"), slice(step, -step)
        slopes = np.square(wide[2 * step :, inner] - wide[: -2 * step, inner])
        slopes += np.square(wide[inner, 2 * step :] - wide[inner, : -2 * step])
        faint = own * ~by_deep[rows]
        parts = slopes, own**2, slopes * ~by_deep[rows], faint**2
        return np.dstack(
            [*(pooled(np.add, p, cell) for p in parts), pooled(np.maximum, faint, cell)]
        )

    shape = -(-depth.shape[0] // cell), -(-depth.shape[1] // cell), 5
    *sums, peaks = by_strips(measure, np.empty(shape, np.float32), 1, cell**2).transpose(2, 0, 1)
    slopes, energy, faint_slopes, faint_energy = map(mean_of_nine, sums)
    written = (energy > 2 * faint_energy) & (slopes > 0)
    usual = np.median(slopes[written] / energy[written]) if written.any() else 1e-3
    return highest(peaks, 1) * np.sqrt(np.minimum(faint_slopes / (usual * faint_energy + 1), 1))
