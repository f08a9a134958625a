"""The noise of a picture of few bands: its level by brightness, its spectrum and its planes.

A network judges all three together. Where the noise is white and shows plainly, it is measured too,
which is more exact. Texture can only raise a measure, so one far above the judgement is dropped.
"""

from dataclasses import replace

import numpy as np

from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds, find_bounds
from pcaimage.denoising.noise.counts import counted_curve
from pcaimage.denoising.noise.curve import Curve, Curves, relative_variances
from pcaimage.denoising.noise.features import ENOUGH_BLOCKS, OPPONENT
from pcaimage.denoising.noise.fitting import fit_curves, varies
from pcaimage.denoising.noise.found import Noise, reciprocals, root_mean_square
from pcaimage.denoising.noise.learned import Judgement, judge_noise
from pcaimage.denoising.noise.sampling import SIDE, Sample, block_spectra, rings
from pcaimage.denoising.noise.white import in_small_picture, measure_white
from pcaimage.pca.estimator import PCA

ROUNDING = 0.35  # noise up to this many steps is what rounding leaves, and would put back
_FAINT = 1e-3  # no plane's noise is taken to be fainter than this, relative to the strongest
_LEAST_SHARE = 0.5
_UNSHARED = 0.7
_TEXTURED_LUMA = 1.4  # luma that is no rougher than this, beside chroma, has only texture added
_FINE = rings(SIDE, (11, 22))
_CALMER_SHARE = 0.3
_ABOVE_JUDGED = 1.15  # the most that a measure may exceed the judgement
_ABOVE_EVEN = 1.25  # the same for counted photons, beside the one level that was found
_NARROW = 1.6  # times its deviation
_NO_SCENE = 2  # deviations from the darkest block to the brightest
_FEWEST_JUDGED = 4  # blocks
_FEWEST_BLOCKS = 48  # fewer can show a level spectrum by chance
# How uneven the noise must be judged for a curve to be sought, to be followed, and to be followed
# in a camera's colours, where it gains least.
_SOUGHT, _UNEVEN, _SHADED = 1.15, 1.4, 2


def photo_noise(sample: Sample, is_even: bool = False) -> Noise:
    """Grey or RGB. No curve is sought if it `is_even` already."""
    count, rows, columns, bands = sample.blocks.shape
    rotation, bounds = _rotation(bands), find_bounds(sample)
    if (rows, columns) != (SIDE, SIDE) or count < _FEWEST_JUDGED:
        return _rotated(rotation, in_small_picture(sample.blocks @ rotation))
    judged = judge_noise(sample, bounds)
    if judged is None:
        return _rotated(rotation, np.zeros(bands))
    unevenness, most = 1 if is_even else judged.unevenness, _ABOVE_JUDGED * judged.deviation
    if unevenness > _SOUGHT and (curves := fit_curves(sample, bounds)):
        if not any(map(varies, curves)):
            unevenness = 1
        elif (noise := _measured_by_curves(sample, curves)) and noise.sigma < most:
            return noise
    sigmas, certain, shaded, starry = measure_white(sample, rotation, bounds)
    # Points that make no picture between them are stars, and not photons.
    is_sky = starry and np.ptp(judged.brightness) < _NO_SCENE * judged.deviation
    if unevenness > _UNEVEN and judged.caution and not is_sky:
        if bands == 1 or judged.white:
            return replace(_judged(judged), curves=[judged.curve()] * bands)
        if unevenness > _SHADED:
            return replace(_judged(judged), shading=judged.curve())
    if not (certain and count >= _FEWEST_BLOCKS and root_mean_square(sigmas) < most):
        if not judged.caution:
            return _rotated(rotation, np.zeros(bands))
        if not judged.white and not (shaded and count >= _FEWEST_BLOCKS):
            return _judged(judged)
        sigmas = np.minimum(sigmas, judged.sigmas * judged.caution)
    counted = None if is_even else counted_curve(sample)
    if counted and counted.typical < _ABOVE_EVEN * root_mean_square(sigmas):
        return replace(
            _rotated(rotation, np.full(bands, counted.typical)), curves=[counted] * bands
        )
    return replace(_rotated(rotation, sigmas), bounds=bounds)


def _judged(judged: Judgement) -> Noise:
    sigmas = judged.sigmas * judged.caution
    if not judged.white:
        sigmas *= judged.strength
    if len(sigmas) == 1:
        # The filter takes noise to be this strong at every frequency, which a narrow band is not.
        sigmas = np.minimum(sigmas, _NARROW * judged.deviation)
    noise = _rotated(_rotation(len(sigmas)), sigmas, judged.deviation * judged.caution)
    return replace(noise, white=judged.white, is_judged=True)


def _measured_by_curves(sample: Sample, curves: list[Curve]) -> Noise | None:
    """None if JPEG has left luma's noise white, and smoothed the chroma's."""
    typical, rotation = curves[0].typical, _rotation(len(curves))
    # Bands of unequal gain are brought to the first one's noise.
    scales = np.array([curve.typical / typical for curve in curves])
    shares = np.ones(1)
    if len(curves) > 1:
        shares = _shares(evened_sample(sample, curves).blocks / scales, rotation)
    if shares.min() <= _LEAST_SHARE:
        return None
    noise = _rotated(rotation, typical * shares, typical)
    return replace(noise.scaled(scales), deviations=noise.deviations * scales, curves=curves)


def evened_sample(sample: Sample, curves: Curves) -> Sample:
    """Each block with its detail scaled as its brightness would be by the curves."""
    means = sample.blocks.mean(axis=(1, 2), keepdims=True)
    variances = relative_variances(curves, means)
    return sample._replace(blocks=(sample.blocks - means) / np.sqrt(variances.clip(1e-4)) + means)


def given_photo_noise(sample: Sample, bounds: Bounds, sigma: float) -> Noise:
    rotation = _rotation(sample.blocks.shape[3])
    noise = _rotated(rotation, np.full(len(rotation), sigma), sigma)
    if bounds == UNCLIPPED:
        return noise
    # Only noise that is really there can have been clipped.
    measured = root_mean_square(measure_white(sample, rotation, bounds).sigmas)
    return replace(noise, bounds=bounds) if measured > 0.6 * sigma else noise


def _shares(blocks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Each plane's share of white noise: all 1, unless the bands have some of it in common."""
    power = block_spectra(blocks, rotation) @ _FINE
    sigmas = np.sqrt(np.quantile(power[..., 0], _CALMER_SHARE, axis=0), dtype=float)
    if 1 < sigmas[0] / (sigmas[1:].mean() or np.inf) < _TEXTURED_LUMA:
        return np.ones(3)
    return sigmas / (root_mean_square(sigmas) or 1)


def few_band_noise(sample: Sample, each: list[Noise], measure: bool) -> Noise:
    """Whiten the bands, whose noise is in `each`, and turn them to their principal components."""
    bands = len(each)
    sample = sample.part(np.s_[: 2 * ENOUGH_BLOCKS])
    deviations = np.concatenate([noise.deviations for noise in each])
    scales = np.array([noise.synthesis.sum() for noise in each])  # 0 for a band with no noise
    inverse = reciprocals(scales)
    table = (sample.blocks * inverse).reshape(-1, bands)
    noisy = np.flatnonzero(scales)
    rotation = np.eye(bands)[:, noisy]
    if 1 < len(noisy) < len(table):
        scene = table if sample.light is None else (sample.light * inverse).reshape(-1, bands)
        rotation[noisy] = PCA().fit(scene[:, noisy]).components_.T
    white = sum(noise.white for noise in each) >= bands / 2
    levels = np.ones(len(noisy))
    if measure and len(noisy) > 1:  # the bands may share their noise, as inks do
        planes = (table @ rotation).reshape(*sample.blocks.shape[:3], -1)
        valid = sample.valid.min(axis=3, keepdims=True)
        found = [
            photo_noise(Sample(plane, valid), is_even=True)
            for plane in np.split(planes, len(noisy), 3)
        ]
        levels = np.clip([noise.synthesis.sum() for noise in found], _FAINT, len(noisy) ** 0.5)
        # If the last plane keeps most of the noise, none is shared: the others only add texture.
        last = measure_white(Sample(planes[..., -1:], valid), np.eye(1), UNCLIPPED)
        if (white or last.certain) and last.sigmas[0] > _UNSHARED:
            levels, white = np.full(len(noisy), min(last.sigmas[0], 1)), True
            deviations = scales * levels[0]
    analysis, synthesis = inverse[:, None] * rotation / levels, (rotation * levels).T * scales
    is_judged = any(noise.is_judged for noise in each)
    return Noise(deviations, analysis, synthesis, white, is_judged=is_judged)


def _rotation(bands: int) -> np.ndarray:
    return OPPONENT.T if bands == 3 else np.eye(1)


def _rotated(rotation: np.ndarray, sigmas: np.ndarray, deviation: float | None = None) -> Noise:
    deviation = root_mean_square(sigmas) if deviation is None else deviation
    sigmas = np.maximum(sigmas, sigmas.max() * _FAINT)
    noisy = sigmas > 0
    rotation, sigmas = rotation[:, noisy], sigmas[noisy]
    deviations = np.full(len(rotation), deviation)
    return Noise(deviations, rotation / sigmas, (rotation * sigmas).T, opponent=len(sigmas) == 3)
