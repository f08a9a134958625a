"""Measures how one band's white noise follows its brightness.

Noise gives every block of one brightness about the same fine detail, and texture does not. So a
curve is believed only if the blocks lie close to it, and their spectrum is level.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds, shown_variance
from pcaimage.denoising.noise.curve import Curve
from pcaimage.denoising.noise.sampling import Sample, cosine_transform

CELL = 8
_MOST_BLOCKS = 768
_ORDER = np.add(*np.mgrid[:CELL, :CELL]).reshape(-1, 1)
_COSINES = cosine_transform(np.eye(CELL**2, dtype=np.float32).reshape(-1, CELL, CELL))
# Coarse, middle, fine and finest detail.
_BANDS = ((_ORDER >= [1, 3, 7, 10]) & (_ORDER <= [2, 6, 9, 14])).astype(np.float32)
_BANDS /= _BANDS.sum(axis=0)
# Shares of the cells. The ends are cut finer, because highlights are few and reach far.
_EDGES = np.array([0.04, 0.12, 0.25, 0.4, 0.55, 0.7, 0.82, 0.9, 0.95, 0.98])
_FEWEST_CELLS = 24  # in one group
_WHITE = np.array([np.inf, 1.8, 1.2])  # the most that white noise seems to fall from band to band
# A group shows texture if its spectrum falls this much more steeply than the noise's, from each
# band to the next. The coarser bands may hold anything that spares the finest.
_TEXTURED = np.array([np.inf, 2.5, 1.3])
_MEASURED = np.array([0, 0, 0.58, 0.42])
_MOST_SCATTER = 0.4  # of the logarithm of the cells' power about the curve; chance gives 0.27
_GROUP_ERROR = 0.08  # about twice the standard error of a group's variance
_BEYOND_LINE = 1.3
_SPARSE = 0.2  # photons a pixel: if even the highlights have fewer, the points may be stars


class Cells(NamedTuple):
    brightness: np.ndarray  # (N,), rising
    power: np.ndarray  # (N, 4): in each band of detail
    hold_scene: bool  # false for differences between frames


def describe_cells(sample: Sample, mix: np.ndarray, bounds: Bounds = UNCLIPPED) -> Cells:
    """The cells of the plane `blocks @ mix`, where `mix` has length 1.

    Their power is what it would be without gaps, or clipping at `bounds`.
    """
    sample = sample.part(np.s_[:_MOST_BLOCKS])

    def means(blocks: np.ndarray) -> np.ndarray:
        """Over each cell, and over the bands as they add to the plane's variance."""
        return _cut(blocks, np.square(mix)) @ np.full(CELL * CELL, 1 / CELL**2)

    cells = _cut(sample.blocks, mix)
    brightness = means(sample.blocks if sample.light is None else sample.light)
    share = np.ones(len(cells)) if sample.valid.all() else means(sample.valid)
    if bounds != UNCLIPPED:
        share *= shown_variance(means((sample.blocks != bounds[0]) & (sample.blocks != bounds[1])))
    detail = (cells - cells[:, :1]).astype(np.float32)
    power = (np.square(detail @ _COSINES) @ _BANDS).astype(float)
    usable = np.flatnonzero((power[:, 1] > 0) & (share > 0.2))
    usable = usable[np.argsort(brightness[usable])]
    power = power[usable] / share[usable, None]
    return Cells(brightness[usable], power, sample.light is None)


def _cut(blocks: np.ndarray, mix: np.ndarray) -> np.ndarray:
    plane = blocks.reshape(-1, len(mix)) @ mix
    return plane.reshape(-1, 2, CELL, 2, CELL).swapaxes(2, 3).reshape(-1, CELL * CELL)


def fit_curve(cells: Cells) -> Curve | None:
    """None if the noise is not white, or if texture hides how it varies."""
    count = len(cells.brightness)
    if count < 3 * _FEWEST_CELLS:
        return None
    groups = [_flat_cells(cells, members) for members in _groups(count)]
    sizes = np.array([len(group) for group in groups])
    flat, starts = np.concatenate(groups), np.cumsum(sizes) - sizes
    brightness = np.add.reduceat(cells.brightness[flat], starts) / sizes
    power = np.add.reduceat(cells.power[flat], starts) / sizes[:, None]
    steepness = power[:, :-1] / np.maximum(power[:, 1:], power[:, :-1] * 1e-3)
    usual = np.sort(np.repeat(steepness, sizes, axis=0), axis=0)[sizes.sum() // 5]
    if (usual >= _WHITE).any():
        return None
    excess = steepness / np.maximum(usual, 1)
    plain = (excess < _TEXTURED).all(axis=1)
    distinct = np.diff(brightness, prepend=-np.inf) > 1e-3 * np.sqrt(power[:, 1])
    measured = power @ _MEASURED
    if np.count_nonzero(plain & distinct) < 3 or measured.min() <= 0:
        return None
    # Where there is texture, the plain groups speak, within what the group itself allows.
    least = measured / np.maximum(excess[:, 2], 1) ** 3
    guess = np.interp(brightness, brightness[plain], measured[plain])
    variance = np.where(plain, measured, np.clip(guess, least, measured))
    brightness, variance, sizes = brightness[distinct], variance[distinct], sizes[distinct]
    rise = max(variance[-1] - variance[0], 0) / np.ptp(brightness)
    if cells.hold_scene and variance[-1] < _SPARSE * rise**2:
        return None
    variance = _smoothed(brightness, np.minimum(variance, _ceiling(brightness, variance)), sizes)
    expected = np.interp(cells.brightness, brightness, variance)
    ratios = np.log(np.maximum(cells.power @ _MEASURED / expected, 1e-9))
    scatter = float(np.ptp(np.sort(ratios)[[int(0.12 * count), int(0.42 * count)]]))
    if scatter > _MOST_SCATTER:
        return None
    return Curve(brightness, variance, float(np.sqrt(expected.mean())))


def _groups(count: int) -> list[np.ndarray]:
    edges = [0]
    for edge in (_EDGES * count).astype(int):
        if min(edge - edges[-1], count - edge) >= _FEWEST_CELLS:
            edges.append(edge)
    return np.split(np.arange(count), edges[1:])


def _flat_cells(cells: Cells, members: np.ndarray) -> np.ndarray:
    """The members with least coarse detail, less those in which a point or an edge stands out."""
    coarse, middle, fine, _ = cells.power[members].T
    detail = coarse + middle
    flat = detail <= 2 * np.partition(detail, len(detail) // 4)[len(detail) // 4]
    typical = np.sort(fine[flat])[np.count_nonzero(flat) // 2]
    return members[flat & (fine <= 3 * typical)]


def _ceiling(brightness: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A sensor's variance rises no faster than a line. Texture's rises as the square.

    So the darker groups bound the rest, by as steep a line as their own errors allow.
    """
    dark = np.s_[: max(3, len(brightness) // 2)]
    weights = np.square(variance[dark].min() / variance[dark])
    centre, level = (np.average(each[dark], weights=weights) for each in (brightness, variance))
    offsets = brightness - centre
    spread = weights @ np.square(offsets[dark])
    slope = weights @ (offsets * variance)[dark] / spread
    doubt = _GROUP_ERROR * variance[dark].min() / np.sqrt(spread)
    line = level + (max(slope, 0) + doubt) * offsets
    return np.where(offsets > offsets[dark][-1], line * _BEYOND_LINE, np.inf)


def _smoothed(brightness: np.ndarray, variance: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each variance from a line through its neighbours, which leaves photon noise as it is."""
    rank = np.arange(len(brightness))
    weights = np.exp(-np.square(rank - rank[:, None]) / 4) * sizes.clip(0, 100)
    weights /= np.square(variance / variance.max())
    weights /= weights.sum(axis=1, keepdims=True)
    offsets = brightness - brightness[:, None]
    centre = (weights * offsets).sum(axis=1)
    offsets = offsets - centre[:, None]
    slope = (weights * offsets) @ variance / (weights * np.square(offsets)).sum(axis=1)
    return np.maximum(weights @ variance - slope * centre, variance / 2)
