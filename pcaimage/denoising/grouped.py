"""The automatic method: non-local PCA in the planes where the noise is even."""

from functools import partial

import numpy as np

from pcaimage.denoising import efforts
from pcaimage.denoising.noise import Noise
from pcaimage.denoising.passes import denoise_planes
from pcaimage.denoising.tiles import filter_tiles
from pcaimage.denoising.white import Profile, unclip
from pcaimage.picture import Picture

_TILE = 640
_HALO = 24  # by here, a tile's edge no longer shows in the estimate
_TILE_SAMPLES = 2**23  # bounds the memory that a cube's tile takes
_LARGEST = 1e6  # in units of the noise: beyond it float32 cannot see the noise, and soon overflows


def denoise_grouped(picture: Picture, noise: Noise, effort: str) -> np.ndarray:
    plan = (efforts.WHITE if noise.white else efforts.CORRELATED)[effort]
    side = min(_TILE, max(int((_TILE_SAMPLES / picture.bands) ** 0.5) - 2 * _HALO, 2 * _HALO))
    return filter_tiles(picture, partial(_denoise_tile, noise, plan), (side, side), _HALO)


def _denoise_tile(noise: Noise, plan: efforts.Plan, tile: np.ndarray) -> np.ndarray:
    # The median keeps an offset, or a few wild values, from costing the rest their precision.
    middle = np.median(tile[::8, ::8], axis=(0, 1))
    with np.errstate(over="ignore", invalid="ignore"):
        scores = np.tensordot(noise.analysis.astype(tile.dtype), tile - middle, (0, 2))
    planes = np.nan_to_num(scores).clip(-_LARGEST, _LARGEST).astype(np.float32)
    level = _level(noise.profile, tile) if noise.profile else None
    removed = planes - denoise_planes(planes, plan.passes, level)
    synthesis = noise.synthesis.astype(tile.dtype)
    if noise.centre is None:
        clean = tile - np.tensordot(removed, synthesis, (0, 0))
        return unclip(clean, noise.bounds, noise.sigma * (1 if level is None else level[..., None]))
    offset = (middle - noise.centre) @ noise.analysis @ noise.synthesis + noise.centre
    clean = np.tensordot(np.nan_to_num(scores) - removed, synthesis, (0, 0))
    clean += offset.astype(tile.dtype)
    return np.where(noise.deviations > 0, clean, tile)


def _level(profile: Profile, tile: np.ndarray) -> np.ndarray:
    from scipy.ndimage import uniform_filter

    brightness = uniform_filter(tile.mean(axis=2), 5)
    return np.interp(brightness, *profile).astype(np.float32)
