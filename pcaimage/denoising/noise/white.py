"""Measures white noise at any scale: its level and its clipping."""

from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pcaimage.denoising.noise.sampling import SIDE, Sample, block_spectra, rings

# Half of the coefficients choose the flat blocks and the other half measure them. White noise is
# independent between the two, so the choice does not bias the measure.
_CHEQUER = (np.add(*np.mgrid[:SIDE, :SIDE]).reshape(-1, 1) % 2).astype(bool)
_RINGS = np.concatenate([rings(SIDE, (1.6, 7, 13, 22)) * half for half in (_CHEQUER, ~_CHEQUER)], 1)
# Steep shading, however smooth, spills into the first rows and columns of the lowest ring.
_OFF_AXES = np.minimum(*np.mgrid[:SIDE, :SIDE]).reshape(-1, 1) > 1
_RINGS = np.hstack([_RINGS, _RINGS[:, 3:4] * _OFF_AXES])
_RINGS /= _RINGS.sum(axis=0)
_FLAT_SHARE = 0.25
_LEVEL_SPECTRUM = 1.3  # the most that a white spectrum's power seems to vary from ring to ring
_MOST_TEXTURE = 8  # the power of luma's finest detail, relative to the noise
_CALM = 0.5  # noise alone never leaves the typical pixel this far below its measured level
_UNCLIPPED_SHARE = 0.99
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


class WhiteNoise(NamedTuple):
    sigmas: np.ndarray  # of each plane, from the finest detail of the flattest blocks
    certain: bool  # whether those blocks hold nothing but white noise
    shaded: bool = False  # whether they hold nothing else but smooth shading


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


def unclip(values: np.ndarray, bounds: Bounds, sigma: float) -> np.ndarray:
    """Undo the pull towards grey that clipped noise gives to the means of dark and light areas."""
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


def measure_white(sample: Sample, rotation: np.ndarray, bounds: Bounds) -> WhiteNoise:
    """The white noise in the planes `blocks @ rotation`."""
    blocks = sample.blocks
    if blocks.shape[1:3] != (SIDE, SIDE):
        return WhiteNoise(from_differences(blocks @ rotation), certain=True)
    spectra = block_spectra(blocks, rotation)
    power = (spectra.reshape(-1, SIDE**2) @ _RINGS).reshape(*spectra.shape[:2], -1).astype(float)
    kept = np.ones((len(blocks), 1))
    if bounds != UNCLIPPED:
        kept = _block_means((blocks != bounds[0]) & (blocks != bounds[1]))
    shown = shown_variance(kept) * (1 if sample.valid.all() else _block_means(sample.valid))
    power /= np.maximum(shown.mean(axis=1), 0.01)[:, None, None]
    # Noise leaves few pixels equal to the next, unless it is clipped.
    same = np.moveaxis(blocks[:, 1:] == blocks[:, :-1], 3, 0)
    repeats = reduce(np.logical_and, same).mean(axis=(1, 2))
    noisy = (repeats < 0.6) & (power[:, 0, 2] > 0)
    if not noisy.any():
        return WhiteNoise(np.zeros(rotation.shape[1]), certain=False)
    power = power[noisy]
    texture = power[..., :2].mean(axis=(1, 2)) / power[..., 2].mean(axis=1)
    flat = texture <= max(np.quantile(texture, _FLAT_SHARE), _LEVEL_SPECTRUM)
    low, middle, top, off_axes = np.median(power[flat, :, 3:], axis=0).T
    level = (np.maximum(low / _LEVEL_SPECTRUM, middle) <= _LEVEL_SPECTRUM * top) & (
        np.minimum(low, middle) * _LEVEL_SPECTRUM >= top
    )
    certain = bool(level.all() and noisy.mean() > 0.25)
    shaded = bool((np.maximum(off_axes / _LEVEL_SPECTRUM, middle) <= _LEVEL_SPECTRUM * top).all())
    if len(top) == 3:
        # Texture is mostly in luma. If chroma's noise is white and not much less, it is all alike.
        chroma = top[1:].mean()
        white = (np.maximum(middle, top) <= _LEVEL_SPECTRUM * np.minimum(middle, top))[1:].all()
        if white and chroma <= top[0] <= chroma * (_LEVEL_SPECTRUM if level[0] else _MOST_TEXTURE):
            top[0], certain = chroma, bool(noisy.mean() > 0.25)
    sigmas = np.sqrt(top * 1.012)  # the median is 1.2% below the mean
    # Stars and other points have a level spectrum too, but leave most pixels calm.
    unclipped = kept[noisy][flat].min(axis=1) > _UNCLIPPED_SHARE
    if unclipped.mean() > 0.5:
        between = from_differences(
            blocks[np.flatnonzero(noisy)[flat][unclipped][:_PROBED]] @ rotation
        )
        if 0 < between[0] < _CALM * sigmas[0]:
            return WhiteNoise(np.minimum(between, sigmas), certain, shaded)
    return WhiteNoise(sigmas, certain, shaded)


def _block_means(marks: np.ndarray) -> np.ndarray:
    """(N, C) from (N, rows, columns, C). A product is much quicker than `mean` on inner axes."""
    pixels = marks.reshape(len(marks), -1, marks.shape[3]).astype(np.float32)
    return np.ones(pixels.shape[1], np.float32) @ pixels / pixels.shape[1]


def from_differences(blocks: np.ndarray) -> np.ndarray:
    """The typical size of second differences, which suits any block and ignores rare points."""
    planes = np.moveaxis(blocks, 3, 1)
    axis = 2 + int(np.argmax(planes.shape[2:]))
    if planes[:, 0].size < 32:
        return np.zeros(planes.shape[1])
    steps = np.abs(np.diff(planes, 2, axis=axis))
    return np.median(steps, axis=(0, 2, 3)) / (NormalDist().inv_cdf(0.75) * np.sqrt(6))
