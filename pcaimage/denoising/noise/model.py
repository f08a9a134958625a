"""Decides what noise a picture has, and in which planes to remove it."""

from dataclasses import dataclass, replace

import numpy as np

from pcaimage.denoising.noise.bands import band_noise, signal_components
from pcaimage.denoising.noise.features import OPPONENT
from pcaimage.denoising.noise.learned import BLOCKS_AT_ONCE, judge_noise
from pcaimage.denoising.noise.sampling import SIDE, Sample, sample_blocks
from pcaimage.denoising.noise.white import Bounds, Profile, find_bounds, measure_white
from pcaimage.pca.estimator import PCA
from pcaimage.picture.model import Picture

MANY_BANDS = 16  # from here on, the other bands predict a band well enough to show its noise
ROUNDING = 0.35  # noise up to this many steps is what rounding leaves, and would put back
_UNCLIPPED = (-np.inf, np.inf)
_FAINT = 1e-3  # no plane's noise is taken to be fainter than this, relative to the strongest


@dataclass(frozen=True)
class Noise:
    """`pixels @ analysis` are planes with noise of deviation 1; `@ synthesis` leads back."""

    deviations: np.ndarray  # of each band, in the picture's units
    analysis: np.ndarray  # (C, planes)
    synthesis: np.ndarray  # (planes, C)
    white: bool = True
    profile: Profile | None = None
    bounds: Bounds = _UNCLIPPED
    centre: np.ndarray | None = None  # of a cube, in which all that the planes leave out is noise
    strength: float = 1
    opponent: bool = False  # whether the planes are a colour photo's luma and chroma

    @property
    def sigma(self) -> float:
        return _root_mean_square(self.deviations)

    @property
    def level(self) -> float:
        """The deviation of the white noise that is to be removed in place of this noise."""
        if self.white or not self.synthesis.size:
            return self.sigma * self.strength
        return _root_mean_square(np.hypot.reduce(self.synthesis))

    def scaled(self, strength: float) -> "Noise":
        return replace(self, analysis=self.analysis / strength, synthesis=self.synthesis * strength)


def find_noise(picture: Picture, sigma: float | None = None, strength: float = 1) -> Noise:
    """The picture's own noise, or white noise of deviation `sigma`, to be removed at `strength`."""
    is_cube = picture.bands >= MANY_BANDS
    # Many small blocks meet more of a cube's materials than a few large ones.
    sample = sample_blocks(picture, side=4, most=8192) if is_cube else sample_blocks(picture)
    # In units of the picture's own size, no square overflows or vanishes.
    unit = 1.0 if picture.pixels.itemsize <= 2 else float(np.abs(sample.blocks).max()) or 1.0
    sample = sample._replace(blocks=sample.blocks / unit)
    given = None if sigma is None else sigma / unit
    if is_cube:
        noise = _cube_noise(sample, given, strength)
    elif picture.colour in ("grey", "rgb"):
        noise = _photo_noise(sample, given, picture.pixels.dtype == np.uint8)
    else:
        noise = _few_band_noise(sample, given, picture.pixels.dtype == np.uint8)
    return replace(
        noise.scaled(unit * (strength or 1)),
        strength=strength,
        deviations=noise.deviations * unit if sigma is None else np.full(picture.bands, sigma),
        profile=noise.profile
        and noise.profile._replace(brightness=noise.profile.brightness * unit),
        bounds=(noise.bounds[0] * unit, noise.bounds[1] * unit),
        centre=None if noise.centre is None else noise.centre * unit,
    )


def _photo_noise(sample: Sample, sigma: float | None, is_bytes: bool) -> Noise:
    blocks = sample.blocks
    bands = blocks.shape[3]
    if bands == 3 and (blocks == blocks[..., :1]).all():  # grey, stored as colour
        grey = _photo_noise(Sample(blocks[..., :1], sample.valid[..., :1]), sigma, is_bytes)
        analysis, synthesis = grey.analysis.repeat(3, axis=0) / 3, grey.synthesis.repeat(3, axis=1)
        deviations = grey.deviations.repeat(3)
        return replace(grey, deviations=deviations, analysis=analysis, synthesis=synthesis)
    rotation = OPPONENT.T if bands == 3 else np.eye(1)
    bounds = find_bounds(sample)
    if sigma is not None and bounds == _UNCLIPPED:
        return _rotated(rotation, np.full(bands, sigma), sigma)
    sigmas, certain, profile = measure_white(sample, rotation, bounds)
    deviation, white = _root_mean_square(sigmas), certain
    if sigma is not None:
        # Only noise that is really there can have been clipped.
        bounds = bounds if deviation > 0.6 * sigma else _UNCLIPPED
        return _rotated(rotation, np.full(bands, sigma), sigma, bounds=bounds)
    if not certain and blocks.shape[1:3] == (SIDE, SIDE):
        as_bytes, step = (blocks, 1.0) if is_bytes else _stretch_to_bytes(sample)
        judged = judge_noise(as_bytes)
        white = judged.white
        if judged.deviation <= ROUNDING:
            return _rotated(rotation, np.zeros(bands), round(judged.deviation, 2) * step)
        if white:  # under texture, which can only have raised the measure
            sigmas = np.minimum(sigmas, judged.sigmas * step)
            deviation = _root_mean_square(sigmas)
        else:
            sigmas, deviation = judged.sigmas * judged.caution * step, judged.deviation * step
    if not white:
        return _rotated(rotation, sigmas, deviation, white=False)
    return _rotated(rotation, sigmas, deviation, profile=profile, bounds=bounds)


def _stretch_to_bytes(sample: Sample) -> tuple[np.ndarray, float]:
    """The blocks as 8-bit values, and the size of one step."""
    values = sample.blocks[sample.valid]
    low, high = np.quantile(values, [1e-4, 1 - 1e-4]) if values.size else (0, 0)
    low = 0 if 0 <= low < high / 2 else low  # a photo's black is at 0, even if nothing in it is
    step = float(high - low) / 255
    return np.rint((sample.blocks - low) / (step or 1)).clip(0, 255), step


def _few_band_noise(sample: Sample, sigma: float | None, is_bytes: bool) -> Noise:
    """Whiten the bands and turn them to their principal components."""
    bands = sample.blocks.shape[3]
    sample = Sample(*(array[: 2 * BLOCKS_AT_ONCE] for array in sample))
    each = [
        _photo_noise(Sample(sample.blocks[..., [band]], sample.valid[..., [band]]), sigma, is_bytes)
        for band in range(bands)
    ]
    deviations = np.concatenate([noise.deviations for noise in each])
    scales = np.array([noise.synthesis.sum() for noise in each])  # 0 for a band with no noise
    inverse = np.divide(1, scales, out=np.zeros(bands), where=scales > 0)
    table = (sample.blocks * inverse).reshape(-1, bands)
    noisy = np.flatnonzero(scales)
    rotation = np.eye(bands)[:, noisy]
    if 1 < len(noisy) < len(table):
        rotation[noisy] = PCA().fit(table[:, noisy]).components_.T
    white = sum(noise.white for noise in each) >= bands / 2
    levels = np.ones(len(noisy))
    if sigma is None and len(noisy) > 1:  # the bands may share their noise, as inks do
        planes = (table @ rotation).reshape(*sample.blocks.shape[:3], -1)
        valid = sample.valid.min(axis=3, keepdims=True)
        found = [
            _photo_noise(Sample(plane, valid), None, False)
            for plane in np.split(planes, len(noisy), 3)
        ]
        levels = np.clip([noise.synthesis.sum() for noise in found], _FAINT, len(noisy) ** 0.5)
    analysis, synthesis = inverse[:, None] * rotation / levels, (rotation * levels).T * scales
    return Noise(deviations, analysis, synthesis, white)


def _cube_noise(sample: Sample, sigma: float | None, strength: float) -> Noise:
    bands = sample.blocks.shape[3]
    table, valid = sample.blocks.reshape(-1, bands), sample.valid.reshape(-1, bands)
    held = valid.sum(axis=1)
    table = table[held >= np.median(held)]
    if sigma is not None:
        deviations = np.where(np.ptp(table, axis=0) > 0, sigma, 0.0)
    elif len(table) >= 4 * bands:
        deviations = band_noise(table)
    else:
        deviations = measure_white(sample, np.eye(bands), _UNCLIPPED).sigmas
    inverse = np.divide(1, deviations, out=np.zeros(bands), where=deviations > 0)
    components = signal_components(table * inverse, strength**2)
    analysis, synthesis = inverse[:, None] * components.T, components * deviations
    return Noise(deviations, analysis, synthesis, centre=table.mean(axis=0))


def _rotated(
    rotation: np.ndarray,
    sigmas: np.ndarray,
    deviation: float,
    white: bool = True,
    profile: Profile | None = None,
    bounds: Bounds = _UNCLIPPED,
) -> Noise:
    sigmas = np.maximum(sigmas, sigmas.max() * _FAINT)
    noisy = sigmas > 0
    rotation, sigmas = rotation[:, noisy], sigmas[noisy]
    deviations = np.full(len(rotation), deviation)
    analysis, synthesis = rotation / sigmas, (rotation * sigmas).T
    return Noise(deviations, analysis, synthesis, white, profile, bounds, opponent=len(sigmas) == 3)


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.hypot.reduce(values) / len(values) ** 0.5)
