"""White noise that was cut off at black or white, which pulls dark and light areas towards grey."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pcaimage.denoising.noise.sampling import Sample

_PROBED = 64  # blocks are enough for a yes or no
_FEWEST_STEPS = 4.5  # from a bound to the typical value beside it, unless the values are counts
_CELL = 4
# Shares of the picture's light: the most that is taken from some places and given to others, and
# the most by which the total moves. The first is small enough to be foreseen from a sample.
_MOST_SHIFTED, _MOST_LOST = 0.02, 0.006

# A normal variable of deviation 1, clipped at 0, as its mean runs over _DEPTH.
_DEPTH = np.linspace(-1.5, 4, 111)
_KEPT = np.array([NormalDist().cdf(depth) for depth in _DEPTH])
_DENSITY = np.array([NormalDist().pdf(depth) for depth in _DEPTH])
_CLIPPED_MEAN = _DEPTH * _KEPT + _DENSITY
_CLIPPED_VARIANCE = _KEPT + _DEPTH * _CLIPPED_MEAN - _CLIPPED_MEAN**2
# How far clipping has moved a mean, at even steps: a lookup is much faster than `np.interp`.
_PULL_STEPS = 1024  # to a deviation
_MEANS = (np.arange(_DEPTH[-1] * _PULL_STEPS + 1) + 0.5) / _PULL_STEPS
_PULL = np.interp(_MEANS, _CLIPPED_MEAN, _CLIPPED_MEAN - _DEPTH, right=0).astype(np.float32)

Bounds = tuple[float, float]
UNCLIPPED = (-np.inf, np.inf)


class Clipping(NamedTuple):
    bounds: Bounds = UNCLIPPED
    share: float = 1  # of the pull that is undone
    offset: float = 0  # gives back, evenly, the light that undoing it would take

    def undone(self, values: np.ndarray, sigma: float) -> np.ndarray:
        """From the means of clipped values, towards those of the values before."""
        for bound, inwards in zip(self.bounds, (1, -1), strict=True):
            if np.isfinite(bound):
                unit = float(sigma) * inwards
                depth = (values - float(bound)) / unit
                steps = depth.clip(0, _DEPTH[-1]).astype(np.float32, copy=False)
                steps *= _PULL_STEPS
                pull = np.minimum(_PULL.take(steps.astype(np.intp), mode="clip"), depth, out=depth)
                pull *= unit * self.share
                values = np.subtract(values, pull, out=pull)
        return (values + self.offset).clip(*map(float, self.bounds)) if self.offset else values


def clipping_of(sample: Sample, bounds: Bounds, sigma: float) -> Clipping:
    """As much of the undoing as keeps the total light, which is counted from the darkest value."""
    if bounds == UNCLIPPED or not sigma:
        return Clipping()
    count, rows, columns, bands = sample.blocks.shape
    if rows % _CELL or columns % _CELL:
        return Clipping()
    cells = sample.blocks.reshape(count, -1, _CELL, columns * bands).sum(axis=2)
    cells = sum(cells.reshape(count, -1, _CELL, bands).transpose(2, 0, 1, 3)) / _CELL**2
    cells = np.reshape(cells, (count, -1))
    cells = cells[np.ptp(cells, axis=1) > 0]  # a blank area is left as it is
    light = (
        cells.mean() - (bounds[0] if np.isfinite(bounds[0]) else cells.min()) if cells.size else 0
    )
    if light <= 0:
        return Clipping()
    moved = float((Clipping(bounds).undone(cells, sigma) - cells).mean() / light)
    # Where most of the picture lies at a bound, the sample foresees least well.
    share = _MOST_SHIFTED / max(abs(moved), _MOST_SHIFTED, 4 * moved**2)
    excess = moved * share - np.clip(moved * share, -_MOST_LOST, _MOST_LOST)
    return Clipping(bounds, share, float(-excess * light))


def find_bounds(sample: Sample) -> Bounds:
    """The values at which the picture was clipped; infinite where none pile up.

    Counts of zero pile up too, but the next value is then a whole step of the noise away.
    """
    if sample.light is not None or not sample.valid.any():
        return UNCLIPPED
    values = sample.blocks if sample.valid.all() else sample.blocks[sample.valid]

    def is_clipped(extreme: float) -> bool:
        piled = sample.blocks == extreme
        if np.count_nonzero(piled & sample.valid) <= 4 + values.size / 5000:
            return False
        touching = np.flatnonzero(piled.reshape(len(piled), -1).any(axis=1))
        distances = np.abs(sample.blocks[touching[:_PROBED]] - extreme)
        distances = distances[distances > 0]
        return bool(distances.size and np.median(distances) > _FEWEST_STEPS * distances.min())

    low, high = values.min(), values.max()
    return low if is_clipped(low) else -np.inf, high if is_clipped(high) else np.inf


def shown_variance(kept: np.ndarray) -> np.ndarray:
    """The share of its variance that noise keeps where this share of the pixels is unclipped."""
    return np.interp(kept, _KEPT, _CLIPPED_VARIANCE)
