"""Finds a picture's noise: first how it follows brightness, then its spectrum and its planes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcaimage.denoising.noise import mosaics
from pcaimage.denoising.noise.brightness import Fit
from pcaimage.denoising.noise.cubes import cube_noise
from pcaimage.denoising.noise.curve import evened, relative_variances
from pcaimage.denoising.noise.drawings import is_drawn
from pcaimage.denoising.noise.fitting import fit_curves
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.sampling import Sample, sample_blocks, sample_frames
from pcaimage.denoising.noise.spectrum import few_band_noise, given_photo_noise, photo_noise
from pcaimage.denoising.noise.spikes import has_dark_spikes
from pcaimage.denoising.noise.white import UNCLIPPED, find_bounds
from pcaimage.errors import SettingError
from pcaimage.pca.estimator import PCA
from pcaimage.picture.model import Picture

MANY_BANDS = 16  # from here on, the other bands predict a band well enough to show its noise

Sigma = float | Sequence[float] | None


def find_noise(picture: Picture, sigma: Sigma = None, strength: float = 1) -> Noise:
    """The picture's own noise, or white noise of deviation `sigma`, to be removed at `strength`.

    `sigma` is in the picture's own units, and the result in those of its stored values.
    """
    return find_shared_noise([picture], sigma, strength)


def find_shared_noise(frames: Sequence[Picture], sigma: Sigma = None, strength: float = 1) -> Noise:
    """The noise that these frames of one scene have in common."""
    first = frames[0]
    given = _for_each_band(sigma, first)
    if first.bands >= MANY_BANDS:
        # Many small blocks meet more of a cube's materials than a few large ones.
        return _noise_of(sample_blocks(first, side=4, most=8192), first, given, strength)
    sample = sample_frames(frames)
    if given is None and is_drawn(sample):
        return _noise_of(sample, first, np.zeros(first.bands), strength)
    if mosaics.is_mosaic(first, sample):
        return _for_four_colours(
            _noise_of(mosaics.greens(first), first, given, strength), first, given is None
        )
    noise = _noise_of(sample, first, given, strength)
    if len(frames) > 1 and given is None and not noise.curves:
        # Motion can pass for noise in the differences, and copies of one frame show none.
        alone = _noise_of(sample_frames(frames, differences=False), first, given, strength)
        is_lower = alone.sigma < noise.sigma and (alone.white or not noise.white)
        if alone.analysis.size and (is_lower or (not noise.analysis.size and alone.white)):
            noise = alone
    return noise


def _for_four_colours(green: Noise, mosaic: Picture, measure: bool) -> Noise:
    """One sensor gives every colour the same noise. They go to their principal components."""
    sample = sample_blocks(mosaics.split(mosaic))
    if measure and not (green.white and green.analysis.size):
        # Raw noise is white and never absent, so texture has hidden it among the greens.
        floor = mosaics.noise_floor(sample)
        green = _noise_of(sample.part(np.s_[..., :1]), mosaic, np.array([floor]), green.strength)
    if not green.analysis.size:
        return Noise(np.zeros(4), np.zeros((4, 0)), np.zeros((0, 4)), mosaic=True)
    curves = list(green.curves) * 4
    blocks = evened(curves, sample.blocks) * green.analysis[0]
    axes = PCA().fit(blocks.reshape(-1, 4)).components_
    # What the colours do not share holds least of the scene, and may bound the noise more tightly.
    most = mosaics.noise_floor(sample._replace(blocks=blocks)) / mosaics.FLOOR_OF_NOISE
    share = float(np.clip(most * green.strength or 1, 0.5, 1)) if measure else 1
    analysis, synthesis = axes.T * green.analysis[0], axes * green.synthesis[0]
    noise = Noise(green.deviations.repeat(4) * share, analysis, synthesis, curves=curves)
    return replace(noise.scaled(share), strength=green.strength, mosaic=True)


def _for_each_band(sigma: Sigma, picture: Picture) -> np.ndarray | None:
    if sigma is None:
        return None
    if np.size(sigma) not in (1, picture.bands):
        raise SettingError(
            f"sigma has {np.size(sigma)} values, and the picture needs one, "
            f"or one for each band: {picture.bands}"
        )
    return np.full(picture.bands, sigma, np.float64) / picture.metadata.unit


def _noise_of(sample: Sample, like: Picture, given: np.ndarray | None, strength: float) -> Noise:
    bad = [band for band in like.metadata.bad_bands if band < like.bands]
    sample.blocks[..., bad] = 0
    # In units of the picture's own size, no square overflows or vanishes.
    unit = 1.0 if like.pixels.itemsize <= 2 else float(np.abs(sample.blocks).max()) or 1.0
    if unit != 1:
        light = None if sample.light is None else sample.light / unit
        sample = Sample(sample.blocks / unit, sample.valid, light)
    if given is not None:
        given[bad] = 0
    sigmas = None if given is None else given / unit
    if like.bands >= MANY_BANDS:
        noise = cube_noise(sample, sigmas, strength)
    else:
        is_photo = like.colour in ("grey", "rgb")
        noise = _plain_noise(sample, sigmas, is_photo, like.pixels.dtype == np.uint8)
    return replace(
        noise.scaled(unit * (strength or 1)),
        strength=strength,
        deviations=noise.deviations * unit if given is None else given,
        curves=[curve and (curve if unit == 1 else curve.in_unit(unit)) for curve in noise.curves],
        bounds=(noise.bounds[0] * unit, noise.bounds[1] * unit),
        centre=None if noise.centre is None else noise.centre * unit,
    )


def _plain_noise(sample: Sample, given: np.ndarray | None, is_photo: bool, is_bytes: bool) -> Noise:
    blocks, bands = sample.blocks, sample.blocks.shape[3]
    alike = given is None or not np.ptp(given)
    if bands == 3 and is_photo and alike and (blocks == blocks[..., :1]).all():
        first = None if given is None else given[:1]
        return _as_colour(_plain_noise(sample.part(np.s_[..., :1]), first, True, is_bytes))
    # An empty channel, as in a two-colour micrograph, shows that this is no photo.
    is_photo &= bands == 1 or bool((blocks != blocks[0, 0, 0]).any(axis=(0, 1, 2)).all())
    if given is not None:
        if is_photo and alike:
            return given_photo_noise(sample, find_bounds(sample), float(given[0]))
        each = [given_photo_noise(sample.part(np.s_[..., :1]), UNCLIPPED, sigma) for sigma in given]
        return few_band_noise(sample, each, measure=False)

    bounds = find_bounds(sample) if is_photo else UNCLIPPED
    fits = fit_curves(sample, bounds, is_photo, is_bytes)
    curves = [fit and fit.curve for fit in fits] if any(fits) else []
    measured = sample, bounds
    if curves:
        sample, bounds = _evened(sample, fits), UNCLIPPED
    if not is_photo:
        parts = [sample.part(np.s_[:512, ..., band : band + 1]) for band in range(bands)]
        each = [
            photo_noise(part, UNCLIPPED if fit else find_bounds(part), is_bytes, fit)
            for part, fit in zip(parts, fits, strict=True)
        ]
        noise = few_band_noise(sample, each, measure=not all(fit and fit.white for fit in fits))
    elif found := [fit for fit in fits if fit]:
        # Bands of unequal gain are brought to the first one's noise.
        white = all(fit.white for fit in found)
        scales = np.array([fit.curve.typical / found[0].curve.typical for fit in found]) ** white
        balanced = sample._replace(blocks=sample.blocks / scales)
        noise = photo_noise(balanced, bounds, is_bytes, found[0]._replace(white=white))
        noise = replace(noise.scaled(scales), deviations=noise.deviations * scales)
        if white and not noise.white:
            # The curve and the spectrum disagree on the kind of noise, so the curve may have
            # followed texture. The reading that removes less is the safe one.
            plain = photo_noise(*measured, is_bytes)
            if plain.sigma < noise.sigma:
                noise, curves = plain, []
    else:
        noise = photo_noise(sample, bounds, is_bytes)
    spiky = bands == 1 and noise.white and has_dark_spikes(sample, noise.sigma)
    return replace(noise, curves=curves if noise.analysis.size else (), dark_spikes=spiky)


def _evened(sample: Sample, fits: list[Fit | None]) -> Sample:
    """Each block with its detail scaled as its brightness would be by the curves."""
    means = sample.blocks.mean(axis=(1, 2), keepdims=True)
    variances = relative_variances([fit and fit.curve for fit in fits], means)
    return sample._replace(blocks=(sample.blocks - means) / np.sqrt(variances.clip(1e-4)) + means)


def _as_colour(grey: Noise) -> Noise:
    """For a grey picture that is stored as RGB."""
    return replace(
        grey,
        deviations=grey.deviations.repeat(3),
        analysis=grey.analysis.repeat(3, axis=0) / 3,
        synthesis=grey.synthesis.repeat(3, axis=1),
        curves=list(grey.curves) * 3,
    )
