"""Gives back the light that filtering and rounding would take or add."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_CELL = 8
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16  # over cells
_ROUNDING_SHARE = 0.004  # of a cell's light, which plain rounding may change
# Breaks ties evenly over a cell, so that the pixels that round up form no clumps.
_STRIDES = 0.7549, 0.5698
_ORDER = np.add.outer(*np.outer(_STRIDES, np.arange(_CELL))) % 1
_TIE_BREAK = 0.3 * _ORDER.ravel().astype(np.float32)

_REACH = 6  # of the window about a point; its light lies within _APERTURE, and beyond is sky
_APERTURE = 4.2
_RADIUS = np.hypot(*np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1])
_FAINTEST_POINT = 0.4  # deviations of the noise
_BEYOND_CLUMPS = 3
_CALM_SKY = 0.12  # the deviation of the sky, relative to the point's height
_BLURS = np.exp(-np.square(_RADIUS[_RADIUS < _APERTURE, None] / [0.6, 1.2, 2]) / 2)
_BLURS /= np.linalg.norm(_BLURS, axis=0)
_FALSE_POINTS = 0.02  # the share of the points that may be chance clumps of noise


def keep_light(clean: np.ndarray, noisy: np.ndarray, variances: np.ndarray, locally: bool) -> None:
    """Give each band of `clean` (H, W, C) the sum of `noisy`, and so each region if `locally`.

    The pixels with most noise are the least certain, so they take the most.
    """
    height, width, _ = clean.shape
    if locally:
        missing, room = (_smoothed(_cell_sums(each)) for each in (noisy - clean, variances))
        share = np.divide(missing, room, out=np.zeros_like(room), where=room > 0)
        for axis, length in enumerate((height, width)):
            share = _enlarged(share.astype(clean.dtype), axis, length)
        clean += share * variances
    missing, room = (each.sum(axis=(0, 1), dtype=np.float64) for each in (noisy - clean, variances))
    clean += variances * np.divide(missing, room, out=np.zeros_like(room), where=room > 0)


def keep_above(clean: np.ndarray, darkest: np.ndarray) -> None:
    """Raise what lies below each band's `darkest`, and take that light from the rest."""
    for plane, floor in zip(np.moveaxis(clean, 2, 0), darkest, strict=True):
        if (below := plane < floor).any():
            added = (floor - plane[below]).sum(dtype=float)
            plane[below] = floor
            excess = plane - floor
            plane -= excess * min(added / (excess.sum(dtype=float) or np.inf), 1)


def rounded(values: np.ndarray) -> np.ndarray:
    """Whole numbers, (H, W, C). Where counts are low, each cell keeps its sum."""
    nearest = np.rint(values)
    lost = _cell_sums(values - nearest)
    light = np.abs(values[::_CELL, ::_CELL]) * _CELL**2  # near enough, from one pixel
    # Chance alone moves a sum by a few counts either way, and over a picture those cancel.
    if (np.abs(lost.sum(axis=(0, 1))) <= _ROUNDING_SHARE / 4 * light.sum(axis=(0, 1))).all():
        chosen = np.abs(lost) > np.maximum(_ROUNDING_SHARE * light, np.minimum(light / 4, _CELL))
    else:
        chosen = np.abs(lost) > _ROUNDING_SHARE * light
    if not chosen.any():
        return nearest
    height, width, _ = values.shape
    bands, rows, columns = np.nonzero(np.moveaxis(chosen, 2, 0))
    ys = rows[:, None] * _CELL + np.arange(_CELL).repeat(_CELL)
    xs = columns[:, None] * _CELL + np.tile(np.arange(_CELL), _CELL)
    inside = (ys < height) & (xs < width)
    at = ys.clip(0, height - 1), xs.clip(0, width - 1), np.broadcast_to(bands[:, None], ys.shape)
    floors = np.floor(values[at])
    fractions = np.where(inside, values[at] - floors, 0)
    # What one cell cannot place is carried to the next.
    ups = np.diff(np.rint(np.cumsum(fractions.sum(axis=1, dtype=np.float64))), prepend=0)
    claims = np.where(fractions > 0, fractions + _TIE_BREAK, 0)
    ranks = np.argsort(np.argsort(-claims, axis=1), axis=1)
    raised = (ranks < ups[:, None]) & (fractions > 0)
    nearest[tuple(index[inside] for index in at)] = (floors + raised)[inside]
    return nearest


def spread_evenly(amount: float, shape: tuple[int, ...], whole: bool) -> np.ndarray | float:
    """What to add to each value of (H, W, C), with this mean: whole numbers if asked."""
    if not whole:
        return amount
    order = np.add.outer(np.arange(shape[0]) * _STRIDES[0], np.arange(shape[1]) * _STRIDES[1])
    return np.floor(amount + order % 1)[..., None]


def keep_points(noisy: np.ndarray, estimate: np.ndarray, spread: np.ndarray | None) -> None:
    """Give lone bright points, such as faint stars, the light that they have in `noisy`.

    Both are (planes, H, W) with noise of deviation 1, and the first plane finds the points.
    A point that chance would account for is taken out instead.
    Where a low `spread` shows a sky with hardly a photon, chance clumps look like points too.
    """
    first = estimate[0]
    height, width = first.shape
    if min(height, width) <= 2 * _REACH:
        return

    def shifted(y: int, x: int) -> np.ndarray:
        return first[_REACH + y : height - _REACH + y, _REACH + x : width - _REACH + x]

    least = np.maximum(shifted(-5, 0), shifted(5, 0))
    for x in (-5, 5):
        np.maximum(least, shifted(0, x), out=least)
    least += _FAINTEST_POINT
    is_peak = shifted(0, 0) > least
    for y, x in np.ndindex(3, 3):
        is_peak &= shifted(0, 0) >= shifted(y - 1, x - 1)
    ys, xs = np.divmod(np.flatnonzero(is_peak), is_peak.shape[1])
    windows = sliding_window_view(first, _RADIUS.shape)[ys, xs]
    inner = _RADIUS < _APERTURE
    sky = windows[:, ~inner]
    floors = sky.mean(axis=1)
    calm = sky.std(axis=1) < _CALM_SKY * (windows[:, _REACH, _REACH] - floors)
    ys, xs = ys[calm], xs[calm]
    shapes = (windows[calm] - floors[calm, None, None]).clip(0) * inner
    lone = shapes[:, _REACH, _REACH] >= shapes.max(axis=(1, 2), initial=0)
    if spread is not None:
        is_starved = (
            sliding_window_view(spread, _RADIUS.shape)[ys, xs][:, ~inner].mean(axis=1) < 0.9
        )
        lone &= ~is_starved | (shapes[:, _REACH, _REACH] > _BEYOND_CLUMPS)
    shapes, floors = shapes[lone][:, inner], floors[calm][lone, None]
    down, across = np.nonzero(inner)
    ys, xs = ys[lone, None] + down, xs[lone, None] + across
    real = _beyond_chance(((noisy[0][ys, xs] - floors) @ _BLURS).max(axis=1), first.size)
    np.subtract.at(first, (ys[~real], xs[~real]), shapes[~real])
    at, shapes = (ys[real], xs[real]), shapes[real] / shapes[real].sum(axis=1, keepdims=True)
    for plane, before in zip(estimate, noisy, strict=True):
        missing = (before[at] - plane[at]).sum(axis=1, keepdims=True)
        np.add.at(plane, at, missing * shapes)


def _beyond_chance(heights: np.ndarray, pixels: int) -> np.ndarray:
    """Which of these peaks, in deviations, are real, by Benjamini and Hochberg's rule.

    Among many stars a faint peak is likely to be another; on an empty sky it is likely to be noise.
    """
    falling = np.sort(heights.clip(1, 30))[::-1]
    by_chance = pixels * np.exp(-np.square(falling) / 2) / (falling * np.sqrt(2 * np.pi))
    passed = falling[by_chance <= _FALSE_POINTS * np.arange(1, len(falling) + 1)]
    return heights >= passed.min(initial=np.inf)


def _cell_sums(values: np.ndarray) -> np.ndarray:
    height, width, bands = values.shape
    rows = np.zeros((-(-height // _CELL), width + -width % _CELL, bands), values.dtype)
    for first in range(_CELL):
        lines = values[first::_CELL]
        rows[: len(lines), :width] += lines
    return np.ones(_CELL, values.dtype) @ rows.reshape(len(rows), -1, _CELL, bands)


def _smoothed(cells: np.ndarray) -> np.ndarray:
    reach = len(_SMOOTHING) // 2
    padded = np.pad(cells, [(reach, reach), (reach, reach), (0, 0)])
    for axis in (0, 1):
        padded = sliding_window_view(padded, len(_SMOOTHING), axis) @ _SMOOTHING
    return padded


def _enlarged(cells: np.ndarray, axis: int, length: int) -> np.ndarray:
    """From cells to pixels along one axis, in straight lines between the cells' centres."""
    places = ((np.arange(length) + 0.5) / _CELL - 0.5).clip(0)
    before, after = (cells.take(places.astype(int) + step, axis, mode="clip") for step in (0, 1))
    share = (places % 1).astype(cells.dtype).reshape(-1, *[1] * (2 - axis))
    return before + (after - before) * share
