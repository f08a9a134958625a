"""Measures even noise in a picture of few bands: its spectrum, and its strength in each plane."""

from dataclasses import replace

import numpy as np

from pcaimage.denoising.noise.brightness import Fit
from pcaimage.denoising.noise.features import OPPONENT
from pcaimage.denoising.noise.found import Noise, reciprocals, root_mean_square
from pcaimage.denoising.noise.learned import BLOCKS_AT_ONCE, Judgement, judge_noise
from pcaimage.denoising.noise.sampling import SIDE, Sample, block_spectra, rings
from pcaimage.denoising.noise.white import UNCLIPPED, Bounds, measure_white
from pcaimage.pca.estimator import PCA

ROUNDING = 0.35  # noise up to this many steps is what rounding leaves, and would put back
_FAINT = 1e-3  # no plane's noise is taken to be fainter than this, relative to the strongest
_WELL_SEEN = 2  # steps of 8 bits: the network cannot judge noise much fainter than this
_LEAST_SHARE = 0.5
_UNSHARED = 0.7
_TEXTURED_LUMA = 1.4  # luma that is no rougher than this, beside chroma, has only texture added
_LOW, _FINE, _ALL = (rings(SIDE, radii) for radii in ((3, 8), (11, 22), (1.6, 22)))
_CALMER_SHARE = 0.3
_NOT_TEXTURE = 0.85  # the share of those blocks' low frequencies that is taken for noise


def photo_noise(sample: Sample, bounds: Bounds, is_bytes: bool, fit: Fit | None = None) -> Noise:
    """Grey or RGB. A `fit` shows that noise fills the typical block, and can be measured there."""
    blocks = sample.blocks
    bands = blocks.shape[3]
    rotation = OPPONENT.T if bands == 3 else np.eye(1)
    # JPEG can leave luma's noise white, and smooth the chroma's.
    if fit and fit.white and (shares := _shares(blocks, rotation)).min() > _LEAST_SHARE:
        return _rotated(rotation, fit.curve.typical * shares, fit.curve.typical)
    sigmas, certain, shaded = measure_white(sample, rotation, bounds)
    if not certain and blocks.shape[1:3] == (SIDE, SIDE):
        judged, step = (
            (judge_noise(blocks), 1.0)
            if is_bytes
            else _judge_deep(sample, root_mean_square(sigmas))
        )
        if judged.deviation <= ROUNDING and not fit:
            return _rotated(rotation, np.zeros(bands), round(judged.deviation, 2) * step)
        if not judged.white and not shaded:
            sigmas, deviation = judged.sigmas * judged.caution * step, judged.deviation * step
            if fit:
                sigmas = np.maximum(sigmas, _typical(blocks, rotation, _LOW) * _NOT_TEXTURE)
                deviation = root_mean_square(_typical(blocks, rotation, _ALL))
            return replace(_rotated(rotation, sigmas, deviation), white=False)
        if not fit and sample.light is None:  # texture can only have raised the measure
            sigmas = np.minimum(sigmas, judged.sigmas * step)
    return replace(_rotated(rotation, sigmas, root_mean_square(sigmas)), bounds=bounds)


def given_photo_noise(sample: Sample, bounds: Bounds, sigma: float) -> Noise:
    bands = sample.blocks.shape[3]
    rotation = OPPONENT.T if bands == 3 else np.eye(1)
    noise = _rotated(rotation, np.full(bands, sigma), sigma)
    if bounds == UNCLIPPED:
        return noise
    # Only noise that is really there can have been clipped.
    measured = root_mean_square(measure_white(sample, rotation, bounds).sigmas)
    return replace(noise, bounds=bounds) if measured > 0.6 * sigma else noise


def _shares(blocks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Each plane's share of white noise: all 1, unless the bands have some of it in common."""
    if len(rotation) == 1:
        return np.ones(1)
    sigmas = _typical(blocks, rotation, _FINE)
    if 1 < sigmas[0] / (sigmas[1:].mean() or np.inf) < _TEXTURED_LUMA:
        return np.ones(3)
    return sigmas / (root_mean_square(sigmas) or 1)


def _typical(blocks: np.ndarray, rotation: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """Each plane's deviation in a ring of frequencies, where there is less in it than in most."""
    power = block_spectra(blocks, rotation) @ ring
    return np.sqrt(np.quantile(power[..., 0], _CALMER_SHARE, axis=0), dtype=float)


def _judge_deep(sample: Sample, finest: float) -> tuple[Judgement, float]:
    """Judge the blocks as 8-bit values; also gives the size of one step.

    If the picture's range hides its noise, each block is magnified about its own mean.
    """
    blocks, values = sample.blocks, sample.blocks[sample.valid]
    low, high = np.quantile(values, [1e-4, 1 - 1e-4]) if values.size else (0, 0)
    low = 0 if 0 <= low < high / 2 else low  # a photo's black is at 0, even if nothing in it is
    step = float(high - low) / 255
    stretched = (blocks - low) / (step or 1)
    judged = judge_noise(np.rint(stretched).clip(0, 255))
    if judged.deviation >= _WELL_SEEN or not step:
        return judged, step
    gaps = np.diff(np.unique(values[: 2**16]))
    finer = max(finest / (2 * _WELL_SEEN), gaps.min() if gaps.size else step)
    if finer > step / 2:
        return judged, step
    means = stretched.mean(axis=(1, 2), keepdims=True)
    magnified = (stretched - means) * (step / finer) + means.clip(64, 192)
    return judge_noise(np.rint(magnified).clip(0, 255)), finer


def few_band_noise(sample: Sample, each: list[Noise], measure: bool) -> Noise:
    """Whiten the bands, whose noise is in `each`, and turn them to their principal components."""
    bands = len(each)
    sample = sample.part(np.s_[: 2 * BLOCKS_AT_ONCE])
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
            photo_noise(Sample(plane, valid), UNCLIPPED, is_bytes=False)
            for plane in np.split(planes, len(noisy), 3)
        ]
        levels = np.clip([noise.synthesis.sum() for noise in found], _FAINT, len(noisy) ** 0.5)
        # If the last plane keeps most of the noise, none is shared: the others only add texture.
        last = measure_white(Sample(planes[..., -1:], valid), np.eye(1), UNCLIPPED)
        if (white or last.certain) and last.sigmas[0] > _UNSHARED:
            levels, white = np.full(len(noisy), min(last.sigmas[0], 1)), True
            deviations = scales * levels[0]
    analysis, synthesis = inverse[:, None] * rotation / levels, (rotation * levels).T * scales
    return Noise(deviations, analysis, synthesis, white)


def _rotated(rotation: np.ndarray, sigmas: np.ndarray, deviation: float) -> Noise:
    sigmas = np.maximum(sigmas, sigmas.max() * _FAINT)
    noisy = sigmas > 0
    rotation, sigmas = rotation[:, noisy], sigmas[noisy]
    deviations = np.full(len(rotation), deviation)
    return Noise(deviations, rotation / sigmas, (rotation * sigmas).T, opponent=len(sigmas) == 3)
