"""Denoises frames of one scene together, by PCA across them and then non-local PCA.

What stays still is taken from all the frames at once. What changes is taken in short runs, so that
a brief event or a moving thing is a large part of the few frames that it is in.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pcaimage.denoising.noise.clipping import UNCLIPPED
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.spikes import without_dark_spikes
from pcaimage.denoising.non_local import grouped
from pcaimage.denoising.non_local.passes import blur
from pcaimage.denoising.tiles import filter_tiles
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels

Cuttings = tuple[tuple[int, int], ...]

_TILE_SAMPLES = 2**23
_LONGEST_SIDE = 640
_HALO = 16
_RUN = 5  # frames
# Ways of cutting the frames into runs, as length and first cut. They are averaged, so no cut shows.
_LONG_RUNS = ((_RUN, 0), (_RUN, 2))
_MIXED_RUNS = ((_RUN, 0), (3, 1), (1, 0))  # where each frame differs much from the next
_ALONE = ((1, 0),)
_STILL = 0.3  # the most that may be left of the frames' edges once the still scene is taken out
_RESTLESS = 0.25  # the power by which edges differ from frame to frame, relative to the noise
_DRIFT_BAND = 0.3  # cycles a pixel
_CLEAR_PEAK = 7  # deviations: chance gives no such peak in the correlation of two frames
_BETTER = 1.1  # than with no shift
_UNRELATED = 0.3  # frames whose edges correlate less than this have nothing to give each other
_LIGHTER = {"fast": "fast", "default": "fast", "best": "default"}
_EVENT = (0.7, 1.4)  # deviations: a change this large starts, and has come, to count as an event
_EVENT_TAPS = np.array([1, 4, 8, 10, 8, 4, 1], np.float32) / 36
_SPOT_TAPS = np.array([1, 2, 1], np.float32) / np.float32(6**0.5)  # keeps the noise at 1
_NEW_SPOT = (4.0, 5.0)  # deviations by which a spot must differ from the frames about it
_LOST_SPOT = (1.5, 2.5)  # and from its estimate


def denoise_frames(
    frames: np.ndarray,
    nodata: float | None,
    noise: Noise,
    levels: np.ndarray,
    effort: str,
) -> np.ndarray:
    """`frames` and the result are (frames, C, H, W), and may be larger than memory.

    Each frame has `noise` times its level.
    """
    count, bands, height, width = frames.shape
    levels = levels.astype(np.float32).reshape(-1, 1, 1, 1)

    def work(tile: np.ndarray) -> np.ndarray:
        tiles = np.split(tile, count, axis=2)
        middle = grouped.middle_of(noise, tiles[count // 2])
        planes = [grouped.to_planes(noise, each, middle) for each in tiles]
        spreads = [grouped.local_spread(noise, each.evened) for each in planes]
        spread = None if spreads[0] is None else np.array(spreads)
        noisy = np.array([each.noisy for each in planes])
        planes = [each._replace(noisy=own) for each, own in zip(planes, noisy, strict=True)]
        estimates = _filter_aligned(
            noisy / levels if np.ptp(levels) else noisy, spread, noise, effort
        )
        # Each frame is written over its source, which nothing else needs.
        for each, estimate, level in zip(planes, estimates, levels.ravel().tolist(), strict=True):
            own = replace(noise, strength=noise.strength * level, bounds=UNCLIPPED)
            each.tile[...] = grouped.from_planes(
                own, each, estimate * level, frames.dtype.kind != "f"
            )
        return tile

    out = new_pixels(frames.shape, frames.dtype)
    source, target = (np.moveaxis(a.reshape(-1, height, width), 0, 2) for a in (frames, out))
    side = int(np.clip((_TILE_SAMPLES / (count * bands)) ** 0.5 - 2 * _HALO, 64, _LONGEST_SIDE))
    picture = Picture(source, metadata=Metadata(nodata=nodata))
    filter_tiles(picture, work, (side, side), _HALO, target)
    return out


def _filter_aligned(
    noisy: np.ndarray, spread: np.ndarray | None, noise: Noise, effort: str
) -> np.ndarray:
    """Follow a drift by whole pixels, which leaves the noise as it is. Frames wrap round."""
    if noise.dark_spikes:
        noisy = np.array([without_dark_spikes(frame) for frame in noisy])
        noise = replace(noise, dark_spikes=False)
    shifts = _drift(noisy[:, 0])
    if not shifts.any():
        return _filter(noisy, spread, noise, effort)

    def moved(frames: np.ndarray, by: np.ndarray) -> np.ndarray:
        return np.array([np.roll(*pair, (-2, -1)) for pair in zip(frames, by, strict=True)])

    spread = None if spread is None else moved(spread, shifts)
    return moved(_filter(moved(noisy, shifts), spread, noise, effort), -shifts)


def _drift(frames: np.ndarray) -> np.ndarray:
    """For each frame, the shift that lays it on the middle one: (frames, 2)."""
    steps, shape = np.zeros((len(frames), 2), int), np.array(frames.shape[1:])
    if shape.min() < 2 * _HALO:
        return steps
    # Slopes give a sharp peak, and this band of them holds little of the noise.
    radius = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    weights = np.float32(radius * np.exp(-np.square(radius / _DRIFT_BAND)))
    taper = np.outer(*(np.hanning(side) ** 0.25 for side in shape)).astype(np.float32)
    spectra = (np.fft.rfft2((frame - frame.mean()) * taper) * weights for frame in frames)
    for number, (before, after) in enumerate(pairwise(spectra), 1):
        likeness = np.fft.irfft2(before * after.conj(), frames.shape[1:])
        best = likeness.max()
        if best > _CLEAR_PEAK * likeness.std() and best > _BETTER * likeness[0, 0]:
            peak = np.unravel_index(likeness.argmax(), likeness.shape)
            steps[number] = (peak + shape // 2) % shape - shape // 2
    shifts = steps.cumsum(axis=0)
    return shifts - shifts[len(frames) // 2]


def _filter(noisy: np.ndarray, spread: np.ndarray | None, noise: Noise, effort: str) -> np.ndarray:
    """The estimate of (frames, planes, H, W), whose noise is 1, or `spread` (frames, H, W)."""

    def denoised(
        values: np.ndarray, components: np.ndarray, span: slice, effort: str
    ) -> np.ndarray:
        scores = np.tensordot(components, values, 1)
        level = None if spread is None else np.sqrt(np.square(spread[span]).mean(axis=0))
        clean = grouped.filter_planes(noise, effort, scores.reshape(-1, *scores.shape[2:]), level)
        return np.tensordot(components.T, clean.reshape(scores.shape), 1)

    offsets = noisy.mean(axis=(2, 3), keepdims=True)
    changes = noisy - offsets
    leading = _components(changes)[:1]
    is_still, cuttings = _motion(changes, leading, noise)
    scene = np.zeros((), np.float32)
    if is_still:
        scene = denoised(changes, leading, slice(None), effort)
        changes -= scene
        effort = _LIGHTER[effort]  # little is left to find
    estimate = np.zeros_like(changes)
    for length, start in cuttings:
        cuts = sorted({0, *range(start, len(noisy), length), len(noisy)})
        for run in (slice(*pair) for pair in pairwise(cuts)):
            estimate[run] += denoised(changes[run], _components(changes[run]), run, effort)
    estimate /= len(cuttings)
    if cuttings is _LONG_RUNS and noise.white:
        _restore_events(changes, estimate, is_still)
    if cuttings is not _ALONE and noise.white:
        _restore_spots(changes, estimate)
    estimate += scene
    estimate += offsets
    return estimate


def _components(frames: np.ndarray) -> np.ndarray:
    """The principal axes across frames as rows, the largest first."""
    table = frames.reshape(len(frames), -1)
    return np.linalg.eigh(np.float64(table @ table.T))[1].T[::-1].astype(np.float32)


def _motion(frames: np.ndarray, leading: np.ndarray, noise: Noise) -> tuple[bool, Cuttings]:
    """Whether one component holds most of the edges, and how to cut the frames into runs.

    Taking out a component that does not would leave a ghost of every frame in every other.
    """
    first, count = frames[:, 0, ::2, ::2], len(frames)
    edges = np.hstack([np.diff(first, axis=axis).reshape(count, -1) for axis in (1, 2)])
    if not edges.size or count < 2:
        return False, _ALONE
    held = np.square(leading @ edges).mean() / count
    # Differences between frames bound the noise from above, whatever its spectrum.
    stepped = np.square(np.diff(edges, axis=0)).mean() / 2
    grain = min(2 / noise.strength**2, stepped)
    left = np.square(edges).mean() - held - grain * (1 - 1 / count)
    if left < _STILL * held and count > _RUN:
        return True, _LONG_RUNS
    if stepped < grain * (1 + _RESTLESS):
        return False, _LONG_RUNS
    is_related = stepped - grain < (1 - _UNRELATED) * (held + left)
    return False, _MIXED_RUNS if is_related else _ALONE


def _restore_events(changes: np.ndarray, estimate: np.ndarray, is_still: bool) -> None:
    """Where something comes and goes, add back the smooth part of what the filter took from it."""
    first = estimate[:, 0].copy()
    for frame, (before, after) in enumerate(zip(changes, estimate, strict=True)):
        others = first[[max(frame - _RUN, 0), min(frame + _RUN, len(first) - 1)]]
        event = first[frame] - (0 if is_still else first[frame].clip(others.min(0), others.max(0)))
        share = _ramp(event, _EVENT)
        for plane, removed in zip(after, before - after, strict=True):
            plane += share * _smoothed(removed, _EVENT_TAPS)


def _restore_spots(changes: np.ndarray, estimate: np.ndarray) -> None:
    """Give back a small thing that is in one place for one frame, such as a fast particle.

    A run's components each hold a part of it, too small to outlast the filter.
    """
    first = estimate[:, 0].copy()
    for frame, (before, after) in enumerate(zip(changes, estimate, strict=True)):
        others = first[[(frame - 1) % len(first), (frame + 1) % len(first)]]
        new = _smoothed(before[0] - first[frame].clip(others.min(0), others.max(0)), _SPOT_TAPS)
        if np.abs(new).max() > _NEW_SPOT[0]:
            removed = before - after
            share = _ramp(new, _NEW_SPOT) * _ramp(_smoothed(removed[0], _SPOT_TAPS), _LOST_SPOT)
            after += removed * np.minimum(_smoothed(share, _SPOT_TAPS), 1)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """From 0 to 1, as the size of `values` runs between these ends."""
    return ((np.abs(values) - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def _smoothed(plane: np.ndarray, taps: np.ndarray) -> np.ndarray:
    reach = len(taps) // 2
    return blur(np.pad(plane, reach), taps)[: -2 * reach, : -2 * reach]
