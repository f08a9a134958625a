"""Measures white noise at any scale: from the finest detail of the flattest blocks."""

from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds, shown_variance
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
_FEWEST_VALUES = 512  # in fewer, chance can make a scene look like white noise
_SLOWER = 1.25  # the most that white noise's differences seem to grow with their reach


class WhiteNoise(NamedTuple):
    sigmas: np.ndarray  # of each plane, from the finest detail of the flattest blocks
    certain: bool  # whether those blocks hold nothing but white noise
    shaded: bool = False  # whether they hold nothing else but smooth shading
    starry: bool = False  # whether points fill them, and it was measured between those


def measure_white(sample: Sample, rotation: np.ndarray, bounds: Bounds) -> WhiteNoise:
    """The white noise in the planes `blocks @ rotation`."""
    blocks = sample.blocks
    if blocks.shape[1:3] != (SIDE, SIDE):
        return WhiteNoise(in_small_picture(blocks @ rotation), certain=True)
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
            return WhiteNoise(np.minimum(between, sigmas), certain, shaded, starry=True)
    return WhiteNoise(sigmas, certain, shaded)


def _block_means(marks: np.ndarray) -> np.ndarray:
    """(N, C) from (N, rows, columns, C). A product is much quicker than `mean` on inner axes."""
    pixels = marks.reshape(len(marks), -1, marks.shape[3]).astype(np.float32)
    return np.ones(pixels.shape[1], np.float32) @ pixels / pixels.shape[1]


def in_small_picture(blocks: np.ndarray) -> np.ndarray:
    """Where there is no room for a spectrum. A scene changes more over two pixels than over one."""
    if blocks[..., 0].size < _FEWEST_VALUES or max(blocks.shape[1:3]) < 5:
        return np.zeros(blocks.shape[3])
    near, far = from_differences(blocks), from_differences(blocks, reach=2)
    return near * (far < _SLOWER * near)


def from_differences(blocks: np.ndarray, reach: int = 1) -> np.ndarray:
    """The typical size of second differences, which suits any block and ignores rare points."""
    lines = np.moveaxis(blocks, (3, 1 + int(np.argmax(blocks.shape[1:3]))), (0, 1))
    if lines[0].size < 32 or lines.shape[1] <= 2 * reach:
        return np.zeros(len(lines))
    steps = np.abs(lines[:, 2 * reach :] - 2 * lines[:, reach:-reach] + lines[:, : -2 * reach])
    return np.median(steps, axis=(1, 2, 3)) / (NormalDist().inv_cdf(0.75) * np.sqrt(6))
