"""The automatic method: non-local PCA in the planes where the noise is even."""

from functools import partial

import numpy as np

from pcaimage.denoising.noise.model import Noise
from pcaimage.denoising.noise.white import Profile, unclip
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.passes import blur
from pcaimage.denoising.non_local.polish import PLANES, correction
from pcaimage.denoising.non_local.scales import denoise_scales
from pcaimage.denoising.tiles import filter_tiles
from pcaimage.picture.model import Picture

_TILE = 640
_HALO = 24  # by here, a tile's edge no longer shows in the estimate
_TILE_SAMPLES = 2**23  # bounds the memory that a cube's tile takes
_LARGEST = 1e6  # in units of the noise: beyond it float32 cannot see the noise, and soon overflows
_RARE = 6  # deviations by which a pixel's dropped components must exceed noise to be kept


def denoise_grouped(picture: Picture, noise: Noise, effort: str) -> np.ndarray:
    plan = (efforts.WHITE if noise.white else efforts.CORRELATED)[effort]
    side = min(_TILE, max(int((_TILE_SAMPLES / picture.bands) ** 0.5) - 2 * _HALO, 2 * _HALO))
    return filter_tiles(picture, partial(_denoise_tile, noise, plan), (side, side), _HALO)


def _denoise_tile(noise: Noise, plan: efforts.Plan, tile: np.ndarray) -> np.ndarray:
    # The median keeps an offset, or a few wild values, from costing the rest their precision.
    middle = np.quantile(tile[::8, ::8], 0.5, axis=(0, 1), method="lower")
    with np.errstate(over="ignore", invalid="ignore"):
        scores = np.tensordot(noise.analysis.astype(tile.dtype), tile - middle, (0, 2))
    planes = scores.clip(-_LARGEST, _LARGEST).astype(np.float32, copy=False)
    planes[np.isnan(planes)] = 0
    level = _level(noise.profile, tile) if noise.profile else None
    estimate = denoise_scales(planes, plan.scales, plan.trust, level)
    if plan.polishings:
        model = "white" if noise.white else "correlated"
        step = PLANES if noise.opponent else 1
        for first in range(0, len(planes), step):
            part = slice(first, first + step)
            change = correction(planes[part], estimate[part], model, plan.polishings, level)
            estimate[part] += change * plan.polish
    clean = tile - np.tensordot(planes - estimate, noise.synthesis.astype(tile.dtype), (0, 0))
    if noise.centre is not None:
        clean -= _noise_components(noise, tile - noise.centre.astype(tile.dtype))
    return unclip(clean, noise.bounds, noise.sigma * (1 if level is None else level[..., None]))


def _noise_components(noise: Noise, centred: np.ndarray) -> np.ndarray:
    """What a cube's planes leave out, but for pixels of a material too rare to have a plane."""
    kept = centred @ noise.analysis.astype(centred.dtype) @ noise.synthesis.astype(centred.dtype)
    noisy = noise.deviations > 0
    rest = np.where(noisy, centred - kept, 0)
    dropped = max(int(noisy.sum()) - len(noise.synthesis), 1)
    whitened = rest / np.where(noisy, noise.deviations * noise.strength, 1).astype(rest.dtype)
    power = np.einsum("yxc,yxc->yx", whitened, whitened)[..., None] / dropped
    rare = power > 1 + _RARE * (2 / dropped) ** 0.5
    return rest / np.where(rare, power, 1)


def _level(profile: Profile, tile: np.ndarray) -> np.ndarray:
    """The noise at each pixel, relative to the typical noise."""
    low, high = profile.brightness[[0, -1]]
    brightness = ((tile.mean(axis=2) - low) / (high - low)).clip(-1, 2).astype(np.float32)
    smooth = blur(np.pad(brightness, 2, mode="edge"), np.full(5, 0.2, np.float32))[:-4, :-4]
    places = (profile.brightness - low) / (high - low)
    return np.interp(smooth, places, profile.level).astype(np.float32)
