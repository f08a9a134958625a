"""Finds a picture's noise: of a photo, a mosaic, a few bands or a cube, alone or in a stack."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcaimage.denoising.noise import mosaics
from pcaimage.denoising.noise.clipping import UNCLIPPED, find_bounds
from pcaimage.denoising.noise.cubes import cube_noise
from pcaimage.denoising.noise.curve import evened
from pcaimage.denoising.noise.drawings import is_drawn
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.sampling import (
    Sample,
    sample_blocks,
    sample_differences,
    sample_frames,
)
from pcaimage.denoising.noise.spectrum import (
    evened_sample,
    few_band_noise,
    given_photo_noise,
    photo_noise,
)
from pcaimage.denoising.noise.spikes import has_dark_spikes
from pcaimage.errors import SettingError
from pcaimage.pca.estimator import PCA
from pcaimage.picture.model import Picture

MANY_BANDS = 16  # from here on, the other bands predict a band well enough to show its noise
_CONFIRMED = 1.2
_WILD = 1e8  # times a block's usual range: beside more, single precision loses the noise
_STEADY = 1.25  # the power of a difference over two frames, relative to that over one
_ONE_SCENE = 0.8  # the power of two frames' mean, relative to the same; unrelated frames give 0.5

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
        return _noise_of(sample_frames(frames, side=4, most=8192), first, given, strength)
    sample = sample_frames(frames)
    if given is None and is_drawn(sample):
        return _noise_of(sample, first, np.zeros(first.bands), strength)
    is_mosaic = mosaics.is_mosaic(first, sample)

    def measured(differences: bool) -> Noise:
        if is_mosaic:
            return _noise_of(mosaics.greens(frames, differences), first, given, strength)
        blocks = sample_differences(frames) if differences else sample
        return _noise_of(blocks, first, given, strength)

    noise = measured(differences=len(frames) > 1)
    if len(frames) > 1 and given is None and (noise.is_judged or not noise.curves):
        # Motion can pass for noise in the differences, and copies of one frame show none.
        alone = measured(differences=False)
        is_lower = alone.sigma < noise.sigma and (alone.white or not noise.white)
        is_better = is_lower or (not noise.analysis.size and alone.white)
        if alone.analysis.size and is_better and (noise.white or not _only_flickers(frames)):
            noise = _confirmed(alone, noise)
    return _for_four_colours(noise, first, given is None) if is_mosaic else noise


def _confirmed(alone: Noise, by_differences: Noise) -> Noise:
    """A judgement is cautious. Where the frames' differences show more, it need not be."""
    most = _CONFIRMED if alone.is_judged else 1
    lift = float(np.clip(by_differences.sigma / alone.sigma, 1, most))
    return replace(alone.scaled(lift), deviations=alone.deviations * lift)


def _only_flickers(frames: Sequence[Picture]) -> bool:
    """Whether frames of one scene differ no more from the next but one than from the next.

    What differs is then noise, however wide its grain. Motion and anatomy go on changing.
    """
    if len(frames) < 3:
        return False
    near, far = (sample_differences(frames, most=512, gap=gap) for gap in (1, 2))
    unit = float(np.abs(near.blocks).max()) or 1
    parts = (part for part in (near.blocks, far.blocks, near.light) if part is not None)
    step, stride, scene = (float((part / unit).var(axis=(1, 2)).mean()) for part in parts)
    return stride < _STEADY * step and scene > _ONE_SCENE * step


def _for_four_colours(green: Noise, mosaic: Picture, measure: bool) -> Noise:
    """One sensor gives every colour the same noise. They go to their principal components."""
    sample = sample_blocks(mosaics.split(mosaic))
    if measure:
        # Detail folds into the greens, where it can hide raw noise or pass for it.
        floor, is_level = mosaics.noise_floor(sample)
        if green.is_judged or not green.white or green.sigma <= floor * is_level:
            level = np.array([floor if is_level else min(floor, green.sigma)])
            green = _noise_of(sample.part(np.s_[..., :1]), mosaic, level, green.strength)
    if not green.analysis.size:
        return Noise(np.zeros(4), np.zeros((4, 0)), np.zeros((0, 4)), mosaic=True)
    curves = list(green.curves) * 4
    blocks = evened(curves, sample.blocks) * green.analysis[0]
    axes = PCA().fit(blocks.reshape(-1, 4)).components_
    # What the colours do not share holds least of the scene, and may bound the noise more tightly.
    most = mosaics.noise_floor(sample._replace(blocks=blocks))[0] / mosaics.FLOOR_OF_NOISE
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
    unit = 1.0
    if like.pixels.itemsize > 2:
        sample, unit = _in_own_unit(sample)
    if given is not None:
        given[bad] = 0
    sigmas = None if given is None else given / unit
    if like.bands >= MANY_BANDS:
        noise = cube_noise(sample, sigmas, strength)
    else:
        is_photo = like.colour in ("grey", "rgb")
        noise = _plain_noise(sample, sigmas, is_photo)
    return replace(
        noise.scaled(unit * (strength or 1)),
        strength=strength,
        deviations=noise.deviations * unit if given is None else given,
        curves=[curve and (curve if unit == 1 else curve.in_unit(unit)) for curve in noise.curves],
        shading=noise.shading and noise.shading.in_unit(unit),
        bounds=(noise.bounds[0] * unit, noise.bounds[1] * unit),
        centre=None if noise.centre is None else noise.centre * unit,
    )


def _in_own_unit(sample: Sample) -> tuple[Sample, float]:
    """So that no square overflows or vanishes. Wild values, as of a fill, are drawn in."""
    values = sample.blocks.reshape(len(sample.blocks), -1)
    lows, highs = values.min(axis=1), values.max(axis=1)
    low, high = float(lows.min()), float(highs.max())
    if (varies := np.flatnonzero(highs > lows)).size:
        halves = highs[varies] / 2 - lows[varies] / 2
        usual = np.argsort(halves)[len(halves) // 4]
        centre, reach = float(lows[varies[usual]]), float(halves[usual]) * 2 * _WILD
        low, high = max(low, centre - reach), min(high, centre + reach)
    unit = max(abs(low), abs(high)) or 1
    light = None if sample.light is None else sample.light.clip(low, high) / unit
    return Sample(sample.blocks.clip(low, high) / unit, sample.valid, light), unit


def _plain_noise(sample: Sample, given: np.ndarray | None, is_photo: bool) -> Noise:
    blocks, bands = sample.blocks, sample.blocks.shape[3]
    alike = given is None or not np.ptp(given)
    if bands == 3 and is_photo and alike and (blocks == blocks[..., :1]).all():
        first = None if given is None else given[:1]
        return _as_colour(_plain_noise(sample.part(np.s_[..., :1]), first, True))
    # An empty channel, as in a two-colour micrograph, shows that this is no photo.
    is_photo &= bands == 1 or bool((blocks != blocks[0, 0, 0]).any(axis=(0, 1, 2)).all())
    if given is not None:
        if is_photo and alike:
            return given_photo_noise(sample, find_bounds(sample), float(given[0]))
        each = [given_photo_noise(sample.part(np.s_[..., :1]), UNCLIPPED, sigma) for sigma in given]
        return few_band_noise(sample, each, measure=False)

    if is_photo or bands == 1:
        noise = photo_noise(sample)
    else:
        each = [
            photo_noise(sample.part(np.s_[:512, ..., band : band + 1])) for band in range(bands)
        ]
        curves = [own.curves[0] if own.curves else None for own in each]
        counted = all(own.curves and not own.is_judged for own in each)
        noise = few_band_noise(evened_sample(sample, curves), each, measure=not counted)
        noise = replace(noise, curves=curves if any(curves) and noise.analysis.size else ())
    spiky = bands == 1 and noise.white and noise.analysis.size
    if spiky and has_dark_spikes(
        evened_sample(sample.part(np.s_[:128]), noise.curves), noise.sigma
    ):
        return replace(noise, dark_spikes=True)
    return noise


def _as_colour(grey: Noise) -> Noise:
    """For a grey picture that is stored as RGB."""
    return replace(
        grey,
        deviations=grey.deviations.repeat(3),
        analysis=grey.analysis.repeat(3, axis=0) / 3,
        synthesis=grey.synthesis.repeat(3, axis=1),
        curves=list(grey.curves) * 3,
    )
