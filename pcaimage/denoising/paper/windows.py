"""Filters over square windows and cells, as whole-array steps that NumPy runs in SIMD."""

from collections.abc import Callable

import numpy as np

from pcaimage import parallel
from pcaimage.picture.storage import release

NEIGHBOURS = np.ones((3, 3), bool)
_STRIP_PIXELS = 2**19


def _extreme(pick: np.ufunc, values: np.ndarray, reach: int) -> np.ndarray:
    side = 2 * reach + 1
    values = np.pad(values, reach, mode="edge")
    for _ in range(2):
        span = 1  # each step doubles it, so a wide window costs little more than a narrow one
        while span < side:
            step = min(span, side - span)
            values = pick(values[:-step], values[step:])
            span += step
        values = values.T
    return values


def highest(values: np.ndarray, reach: int) -> np.ndarray:
    """The maximum within `reach` pixels; for a mask, its dilation."""
    return _extreme(np.maximum, values, reach)


def lowest(values: np.ndarray, reach: int) -> np.ndarray:
    """The minimum within `reach` pixels; for a mask, its erosion."""
    return _extreme(np.minimum, values, reach)


def closing(values: np.ndarray, reach: int) -> np.ndarray:
    """Fill in whatever is darker than its surroundings and narrower than the window."""
    return lowest(highest(values, reach), reach)


def mean_of_nine(values: np.ndarray) -> np.ndarray:
    """The mean of each 3 x 3 window."""
    wide = np.pad(values, 1, mode="edge")
    columns = wide[:-2] + wide[1:-1] + wide[2:]
    return (columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]) / 9


def pooled(pick: np.ufunc, values: np.ndarray, cell: int) -> np.ndarray:
    """One value for each cell of `cell` x `cell` pixels."""
    for _ in range(2):
        picked = values[::cell].copy(order="K")
        for offset in range(1, cell):
            rows = values[offset::cell]
            pick(picked[: len(rows)], rows, out=picked[: len(rows)])
        values = picked.T
    return values


def unpooled(cells: np.ndarray, cell: int, rows: slice, width: int) -> np.ndarray:
    """The cells' values at each pixel of these rows."""
    first = rows.start // cell
    wide = cells[first : -(-rows.stop // cell)].repeat(cell, axis=1)[:, :width]
    return wide[np.arange(rows.start, rows.stop) // cell - first]


def by_strips(
    work: Callable[[slice], np.ndarray], out: np.ndarray, margin: int = 0, cell_area: int = 1
) -> np.ndarray:
    """Fill `out` with `work(rows)` on threads. `work` may look `margin` rows up and down."""
    height, width = out.shape[:2]
    step = max(_STRIP_PIXELS // (width * cell_area), 4 * margin, 1)

    def fill(top: int) -> None:
        start = max(top - margin, 0)
        result = work(slice(start, min(top + step + margin, height)))
        out[top : top + step] = result[top - start :][:step]
        release(out)

    for _ in parallel.map_tiles(fill, range(0, height, step)):
        pass
    return out
