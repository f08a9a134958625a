"""White noise that was cut off at black or white, which pulls dark and light areas towards grey."""

from statistics import NormalDist

import numpy as np

from pcaimage.denoising.noise.sampling import Sample

_PROBED = 64  # blocks are enough for a yes or no
_FEWEST_STEPS = 4.5  # from a bound to the typical value beside it, unless the values are counts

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


def unclip(values: np.ndarray, bounds: Bounds, sigma: float) -> np.ndarray:
    """From the means of clipped values to those of the values before."""
    for bound, inwards in zip(bounds, (1, -1), strict=True):
        if np.isfinite(bound):
            unit = float(sigma) * inwards
            depth = (values - float(bound)) / unit
            steps = depth.clip(0, _DEPTH[-1]).astype(np.float32, copy=False)
            steps *= _PULL_STEPS
            pull = np.minimum(_PULL.take(steps.astype(np.intp), mode="clip"), depth, out=depth)
            pull *= unit
            values = np.subtract(values, pull, out=pull)
    return values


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
