"""The automatic method: non-local PCA in the planes where the noise is even."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcaimage.denoising import light
from pcaimage.denoising.noise import curve
from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds, unclip
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.spikes import without_dark_spikes
from pcaimage.denoising.non_local.passes import blur
from pcaimage.denoising.non_local.plans import run_plan
from pcaimage.denoising.tiles import filter_tiles, read_window, split, to_pixels
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

_HALO = 16  # by here, a tile's edge no longer adds to the error
_TILE = 640
_TILE_SAMPLES = 2**23  # bounds the memory that a cube's tile takes
_STRIP_SAMPLES = 2**16
_LARGEST = 1e6  # in units of the noise: beyond it float32 cannot see the noise, and soon overflows
_RARE = 6  # deviations by which a pixel's dropped components must exceed noise to be kept
_LEAST_SPREAD = 0.4  # where a patch holds a photon or none, less would keep each as a point
_SHADING = (0.2, 4)  # the least and most noise, relative to the typical
_MOST_MOVED, _AIMED_AT = 0.0097, 0.009  # shares of the total light
_BLANK = 13  # a square of this side in which nothing varies is a mask or a fill, and has no noise


class Planes(NamedTuple):
    """A tile on its way through the filter."""

    tile: np.ndarray  # (H, W, C)
    evened: np.ndarray  # the same, on the scale where its noise is even
    noisy: np.ndarray  # (planes, H, W) float32, with noise of deviation 1


def denoise_grouped(picture: Picture, noise: Noise, effort: str) -> np.ndarray:
    def work(tile: np.ndarray) -> np.ndarray:
        planes = to_planes(noise, tile, middle_of(noise, tile))
        estimate = filter_planes(noise, effort, planes.noisy, local_spread(noise, planes.evened))
        return from_planes(noise, planes, estimate, picture.pixels.dtype.kind != "f")

    side = min(_TILE, max(int((_TILE_SAMPLES / picture.bands) ** 0.5) - 2 * _HALO, 2 * _HALO))
    pixels = filter_tiles(picture, work, (side, side), _HALO)
    if noise.bounds != UNCLIPPED:
        _keep_total(picture, replace(picture, pixels=pixels), noise.bounds)
    return pixels


def _keep_total(noisy: Picture, clean: Picture, bounds: Bounds) -> None:
    """Undoing clipping darkens a dark picture. An even lift limits that, and keeps contrast."""
    windows = split(noisy.pixels.shape, (_TILE, _TILE))

    def total(picture: Picture) -> float:
        found = 0.0
        for window in windows:
            invalid = noisy.invalid(*window)
            found += picture.pixels[window].sum(
                dtype=float, where=True if invalid is None else ~invalid
            )
            release(picture.pixels)
        return found

    before = total(noisy)
    for _ in range(6):  # gaps, blanks and values at a bound take no lift, so one round falls short
        lost = before - total(clean)
        if not abs(lost) > _MOST_MOVED * abs(before):
            return
        lift = (lost - np.copysign(_AIMED_AT * before, lost)) / noisy.pixels.size
        for window in windows:
            tile = read_window(noisy, window)
            lifts = light.spread_evenly(lift, tile.shape, whole=noisy.pixels.dtype.kind != "f")
            lifted = (read_window(clean, window) + lifts).clip(*bounds)
            if (blank := _blank(tile)) is not None:
                np.copyto(lifted, tile, where=blank)
            clean.pixels[window] = to_pixels(lifted, noisy, window)
            release(clean.pixels)


def middle_of(noise: Noise, tile: np.ndarray) -> np.ndarray:
    """The median keeps an offset, or a few wild values, from costing the rest their precision."""
    return curve.evened(noise.curves, np.quantile(tile[::8, ::8], 0.5, (0, 1), method="lower"))


def to_planes(noise: Noise, tile: np.ndarray, middle: np.ndarray) -> Planes:
    with np.errstate(over="ignore", invalid="ignore"):
        evened = curve.evened(noise.curves, tile) if noise.curves else tile
        analysis = noise.analysis.astype(tile.dtype)
        middles = np.tile(middle, (tile.shape[1], 1))  # NumPy is slow to repeat a short axis
        noisy = np.empty((analysis.shape[1], *tile.shape[:2]), np.float32)
        for rows in _strips(tile):
            scores = np.tensordot(analysis, evened[rows] - middles, (0, 2))
            np.clip(scores, -_LARGEST, _LARGEST, out=noisy[:, rows])
    noisy[np.isnan(noisy)] = 0
    return Planes(tile, evened, noisy)


def filter_planes(
    noise: Noise, effort: str, noisy: np.ndarray, spread: np.ndarray | None = None
) -> np.ndarray:
    """The estimate of (planes, H, W), whose noise is 1, or `spread` (H, W)."""
    planes = without_dark_spikes(noisy) if noise.dark_spikes else noisy
    estimate = run_plan(noise, effort, planes, spread)
    if noise.white and noise.centre is None:
        light.keep_points(planes, estimate, spread)
    return estimate


def from_planes(noise: Noise, planes: Planes, estimate: np.ndarray, whole: bool) -> np.ndarray:
    """The clean tile, with the light of the noisy one, and in whole numbers if asked."""
    tile, evened, noisy = planes
    removed = noisy - estimate
    if not noise.curves:
        removed -= removed.mean(axis=(1, 2), keepdims=True)
    clean = np.tensordot(removed, noise.synthesis.astype(tile.dtype), (0, 0))
    np.subtract(evened, clean, out=clean)
    if noise.centre is not None:
        clean -= _noise_components(noise, evened - noise.centre.astype(tile.dtype))
    clean = curve.restored(noise.curves, clean, tile)
    for rows in _strips(clean):
        clean[rows] = unclip(clean[rows], noise.bounds, noise.sigma)
    if (blank := _blank(tile)) is not None:
        np.copyto(clean, tile, where=blank)
    if noise.curves:
        darkest = tile.min(axis=(0, 1))
        clean = np.maximum(clean, darkest)
        weights = curve.relative_variances(noise.curves, clean) * (noise.deviations > 0)
        weights *= clean > darkest
        if blank is not None:
            weights *= ~blank
        # A cube's estimate is so much surer than one band that a region's sum would add noise.
        light.keep_light(clean, tile, weights.astype(tile.dtype), locally=noise.centre is None)
        light.keep_above(clean, darkest)
    return light.rounded(clean) if whole else clean


def local_spread(noise: Noise, evened: np.ndarray) -> np.ndarray | None:
    """The planes' noise at each pixel; None where it is even, or the curves have made it so."""
    if noise.shading:
        darkest, step = noise.shading.knots[0][0] * noise.shading.unit, noise.shading.step
        brightness = _smoothed((evened.mean(axis=2) - darkest) / step)[::2, ::2].astype(float)
        variances = noise.shading.relative_variance(brightness * step + darkest)
        spread = np.sqrt(variances).clip(*_SHADING).astype(np.float32)
        return spread.repeat(2, axis=0).repeat(2, axis=1)[: len(evened), : evened.shape[1]]
    curves = [(band, each) for band, each in enumerate(noise.curves) if each]
    if noise.centre is not None or not any(each.is_starved for _, each in curves):
        return None
    spreads = [each.spread(_smoothed(evened[..., band] / each.step)) for band, each in curves]
    return np.sqrt(np.square(spreads).mean(axis=0)).clip(_LEAST_SPREAD).astype(np.float32)


def _smoothed(plane: np.ndarray) -> np.ndarray:
    taps = np.hanning(9)[1:-1].astype(np.float32) / 4
    padded = np.pad(plane.clip(-_LARGEST, _LARGEST), len(taps) // 2, mode="symmetric")
    return blur(padded.astype(np.float32), taps)[: 1 - len(taps), : 1 - len(taps)]


def _strips(tile: np.ndarray) -> list[slice]:
    """Rows few enough that a chain of NumPy steps on them stays in the cache."""
    step = max(_STRIP_SAMPLES // tile[0].size, 1)
    return [slice(top, top + step) for top in range(0, len(tile), step)]


def _blank(tile: np.ndarray) -> np.ndarray | None:
    """(H, W, 1): the pixels that lie in a square where nothing varies. None if there are none."""
    probes = tile[:: _BLANK // 2, :: _BLANK // 2, 0]
    corner = probes[:-1, :-1]
    alike = (corner == probes[1:, :-1]) & (corner == probes[:-1, 1:]) & (corner == probes[1:, 1:])
    if not (
        alike & (corner == tile[1 :: _BLANK // 2, :: _BLANK // 2, 0][: len(corner), :-1])
    ).any():
        return None
    height, width, _ = tile.shape
    varies = np.zeros((height + _BLANK, width + _BLANK), np.float32) + 1
    corner = tile[:-1, :-1]
    varies[: height - 1, : width - 1] = ((corner != tile[1:, :-1]) | (corner != tile[:-1, 1:])).any(
        2
    )
    corners = blur(varies, np.ones(_BLANK - 1, np.float32))[:height, :width] == 0
    padded = np.pad(corners, (_BLANK - 1, _BLANK)).astype(np.float32)
    return blur(padded, np.ones(_BLANK, np.float32))[:height, :width, None] > 0


def _noise_components(noise: Noise, centred: np.ndarray) -> np.ndarray:
    """What a cube's planes leave out, but for pixels of a material too rare to have a plane."""
    reach = _LARGEST * noise.deviations.astype(centred.dtype)
    centred = centred.clip(-reach, reach)
    kept = centred @ noise.analysis.astype(centred.dtype) @ noise.synthesis.astype(centred.dtype)
    noisy = noise.deviations > 0
    rest = np.where(noisy, centred - kept, 0)
    dropped = max(int(noisy.sum()) - len(noise.synthesis), 1)
    whitened = rest / np.where(noisy, noise.deviations * noise.strength, 1).astype(rest.dtype)
    power = np.einsum("yxc,yxc->yx", whitened, whitened)[..., None] / dropped
    rare = power > 1 + _RARE * (2 / dropped) ** 0.5
    rest /= np.where(rare, power, 1)
    # The centre holds a share of those pixels' light, which they now keep for themselves.
    return rest - rest.mean(axis=(0, 1), dtype=float).astype(rest.dtype) if rare.any() else rest
