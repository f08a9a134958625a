"""Measures white noise at any scale: its level, how it varies with brightness, its clipping."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pcaimage.denoising.noise.sampling import SIDE, Sample, cosine_transform, rings

# Half of the coefficients choose the flat blocks and the other half measure them. White noise is
# independent between the two, so the choice does not bias the measure.
_CHEQUER = (np.add(*np.mgrid[:SIDE, :SIDE]).reshape(-1, 1) % 2).astype(bool)
_RINGS = np.concatenate([rings(SIDE, (1.6, 7, 13, 22)) * half for half in (_CHEQUER, ~_CHEQUER)], 1)
_RINGS /= _RINGS.sum(axis=0)
_FLAT_SHARE = 0.25
_LEVEL_SPECTRUM = 1.3  # the most that a white spectrum's power seems to vary from ring to ring
_MOST_TEXTURE = 8  # the power of luma's finest detail, relative to the noise
_BLOCKS_PER_LEVEL = 48
_VARYING = 1.35  # sigmas this far apart are no effect of texture or chance
_CALM = 0.5  # noise alone never leaves the typical pixel this far below its measured level
_UNCLIPPED_SHARE = 0.99

# A normal variable of deviation 1, clipped at 0, as its mean runs over _DEPTH.
_DEPTH = np.linspace(-1.5, 4, 111)
_KEPT = np.array([NormalDist().cdf(depth) for depth in _DEPTH])
_DENSITY = np.array([NormalDist().pdf(depth) for depth in _DEPTH])
_CLIPPED_MEAN = _DEPTH * _KEPT + _DENSITY
_CLIPPED_VARIANCE = _KEPT + _DEPTH * _CLIPPED_MEAN - _CLIPPED_MEAN**2

Bounds = tuple[float, float]


class Profile(NamedTuple):
    """How the noise varies with brightness, relative to its typical level."""

    brightness: np.ndarray
    level: np.ndarray


class WhiteNoise(NamedTuple):
    sigmas: np.ndarray  # of each plane, from the finest detail of the flattest blocks
    certain: bool  # whether those blocks hold nothing but white noise
    profile: Profile | None = None


def find_bounds(sample: Sample) -> Bounds:
    """The values at which the picture was clipped; infinite where none pile up."""
    values = sample.blocks[sample.valid]
    if not values.size:
        return -np.inf, np.inf
    low, high = (
        extreme if np.count_nonzero(values == extreme) > 4 + values.size / 5000 else none
        for extreme, none in ((values.min(), -np.inf), (values.max(), np.inf))
    )
    return low, high


def unclip(values: np.ndarray, bounds: Bounds, sigma: float | np.ndarray) -> np.ndarray:
    """Undo the pull towards grey that clipped noise gives to the means of dark and light areas."""
    for bound, inwards in zip(bounds, (1, -1), strict=True):
        if np.isfinite(bound):
            depth = (values - float(bound)) * inwards / sigma
            near = depth < _DEPTH[-1]
            pull = np.zeros_like(values)
            pull[near] = np.interp(depth[near], _CLIPPED_MEAN, _CLIPPED_MEAN - _DEPTH)
            values = values - np.minimum(pull, depth) * sigma * inwards
    return values


def measure_white(sample: Sample, rotation: np.ndarray, bounds: Bounds) -> WhiteNoise:
    """The white noise in the planes `blocks @ rotation`."""
    blocks = sample.blocks
    planes = np.moveaxis(blocks @ rotation, 3, 1)
    if planes.shape[2:] != (SIDE, SIDE):
        return WhiteNoise(_from_differences(planes), certain=True)
    power = np.square(cosine_transform(planes)) @ _RINGS
    kept = 1 - ((blocks == bounds[0]) | (blocks == bounds[1])).mean(axis=(1, 2))
    shown = np.interp(kept, _KEPT, _CLIPPED_VARIANCE) * sample.valid.mean(axis=(1, 2))
    power /= np.maximum(shown.mean(axis=1), 0.01)[:, None, None]
    # Noise leaves few pixels equal to the next, unless it is clipped.
    repeats = (blocks[:, 1:] == blocks[:, :-1]).all(axis=3).mean(axis=(1, 2))
    noisy = (repeats < 0.6) & (power[:, 0, 2] > 0)
    if not noisy.any():
        return WhiteNoise(np.zeros(planes.shape[1]), certain=False)
    power, brightness = power[noisy], blocks[noisy].mean(axis=(1, 2, 3))
    texture = power[..., :2].mean(axis=(1, 2)) / power[..., 2].mean(axis=1)
    flat = texture <= max(np.quantile(texture, _FLAT_SHARE), _LEVEL_SPECTRUM)
    low, middle, top = np.median(power[flat, :, 3:], axis=0).T
    level = (np.maximum(low / _LEVEL_SPECTRUM, middle) <= _LEVEL_SPECTRUM * top) & (
        np.minimum(low, middle) * _LEVEL_SPECTRUM >= top
    )
    certain = bool(level.all() and noisy.mean() > 0.25)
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
        between = _from_differences(planes[noisy][flat][unclipped])
        if 0 < between[0] < _CALM * sigmas[0]:
            return WhiteNoise(np.minimum(between, sigmas), certain)
    plainest = slice(1, None) if len(top) == 3 and top[1:].min() > top[0] / 2 else slice(None)
    variances = power[flat, plainest, 5].mean(axis=1) / (top[plainest].mean() or 1)
    profile = _profile(brightness[flat], variances) if certain else None
    return WhiteNoise(sigmas, certain, profile)


def _profile(brightness: np.ndarray, variances: np.ndarray) -> Profile | None:
    groups = np.array_split(
        np.argsort(brightness), min(8, len(brightness) // _BLOCKS_PER_LEVEL + 1)
    )
    levels = np.sqrt([np.median(variances[group]) for group in groups])
    centres = np.array([np.median(brightness[group]) for group in groups])
    if levels.max() <= _VARYING * levels.min() or centres[0] == centres[-1]:
        return None
    # Photon noise goes on growing in highlights, which are often too small to be measured.
    span = centres[-1] - centres[0]
    beyond = np.sqrt(levels[-1] ** 2 + 8 * max(levels[-1] ** 2 - levels[0] ** 2, 0))
    levels = np.append(levels, beyond)
    return Profile(np.append(centres, centres[-1] + 8 * span), np.maximum(levels, 0.05))


def _from_differences(planes: np.ndarray) -> np.ndarray:
    """The typical size of second differences, which needs no blocks and ignores rare points."""
    axis = 2 + int(np.argmax(planes.shape[2:]))
    if planes[:, 0].size < 32:
        return np.zeros(planes.shape[1])
    steps = np.abs(np.diff(planes, 2, axis=axis))
    return np.median(steps, axis=(0, 2, 3)) / (NormalDist().inv_cdf(0.75) * np.sqrt(6))
