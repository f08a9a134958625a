"""Filters over square windows and cells, as whole-array steps that NumPy runs in SIMD."""

from collections.abc import Callable

import numpy as np

from pcaimage import parallel
from pcaimage.picture.storage import release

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


def opening(values: np.ndarray, reach: int) -> np.ndarray:
    """Drop whatever is lighter than its surroundings and narrower than the window."""
    return highest(lowest(values, reach), reach)


def resampled(grid: np.ndarray, cell: int, shape: tuple[int, ...], new_cell: int) -> np.ndarray:
    """A grid of cells of one size, read at the centres of cells of another."""
    ys, xs = (
        np.minimum((np.arange(side) * new_cell + new_cell // 2) // cell, old - 1)
        for side, old in zip(shape, grid.shape, strict=True)
    )
    return grid[ys][:, xs]


def mean_of_nine(values: np.ndarray) -> np.ndarray:
    """The mean of each 3 x 3 window."""
    wide = np.pad(values, 1, mode="edge")
    columns = wide[:-2] + wide[1:-1] + wide[2:]
    return (columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]) / 9


def pooled(
    pick: np.ufunc, values: np.ndarray, cell: int, axes: tuple[int, ...] = (0, 1)
) -> np.ndarray:
    """One value for each cell of `cell` x `cell` pixels."""
    for axis in axes:
        lines = values.swapaxes(0, axis)
        picked = lines[::cell].copy(order="K")
        for offset in range(1, cell):
            rows = lines[offset::cell]
            pick(picked[: len(rows)], rows, out=picked[: len(rows)])
        values = picked.swapaxes(0, axis)
    return values


def shrunk(values: np.ndarray, cell: int) -> np.ndarray:
    """The mean of each cell of a plane, in single precision."""
    if any(short := [-side % cell for side in values.shape]):
        values = np.pad(values, [(0, extra) for extra in short], mode="edge")
    is_small = values.dtype.itemsize == 1 and cell**2 * 255 < 2**15  # its sums fit 16 bits
    rows: np.ndarray = values[::cell].astype(np.int16 if is_small else np.float32)
    for offset in range(1, cell):
        rows += values[offset::cell]
    return pooled(np.add, rows, cell, axes=(1,)) / np.float32(cell**2)


def enlarged(cells: np.ndarray, cell: int, rows: slice, width: int) -> np.ndarray:
    """The cells' values at each pixel of these rows, interpolated between their centres."""
    first, last = rows.start // cell, -(-rows.stop // cell)
    around = cells[np.arange(first - 1, last + 1).clip(0, len(cells) - 1)]
    wide = _stretched(np.pad(around, [(0, 0), (1, 1)], mode="edge").T, cell)[:width]
    tall = _stretched(np.ascontiguousarray(wide.T), cell)
    return tall[rows.start - first * cell : rows.stop - first * cell]


def _stretched(lines: np.ndarray, cell: int) -> np.ndarray:
    """`cell` lines for each but the first and last."""
    lines = np.ascontiguousarray(lines, np.float32)
    steps = np.diff(lines, axis=0)
    result = np.empty((len(lines) - 2, cell, lines.shape[1]), np.float32)
    for phase in range(cell):
        offset = (phase + 0.5) / cell - 0.5
        np.add(lines[1:-1], offset * (steps[1:] if offset > 0 else steps[:-1]), result[:, phase])
    return result.reshape(-1, lines.shape[1])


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
