"""Denoises frames of one scene together, by PCA across them and then non-local PCA.

What stays still is taken from all the frames at once. What changes is taken in short runs, so that
a brief event or a moving thing is a large part of the few frames that it is in.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.spikes import without_dark_spikes
from pcaimage.denoising.non_local import grouped
from pcaimage.denoising.non_local.passes import blur
from pcaimage.denoising.tiles import filter_tiles
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

_TILE_SAMPLES = 2**23
_LONGEST_SIDE = 640
_HALO = 16
_RUN = 5  # frames
# Ways of cutting the frames into runs, as length and first cut. They are averaged, so no cut shows.
_LONG_RUNS = ((_RUN, 0), (_RUN, 2))
_MIXED_RUNS = ((_RUN, 0), (3, 1), (1, 0))  # where each frame differs much from the next
_STILL = 0.3  # the most that may be left of the frames' edges once the still scene is taken out
_RESTLESS = 0.25  # the power by which edges differ from frame to frame, relative to the noise
_LIGHTER = {"fast": "fast", "default": "fast", "best": "default"}
_EVENT = (0.7, 1.4)  # deviations: a change this large starts, and has come, to count as an event
_EVENT_TAPS = np.array([1, 4, 8, 10, 8, 4, 1], np.float32) / 36


def denoise_frames(
    frames: np.ndarray, nodata: float | None, noise: Noise, effort: str, out: np.ndarray
) -> None:
    """Filter `frames` into `out`. Both are (frames, C, H, W), and may be larger than memory."""
    count, bands, height, width = frames.shape

    def work(tile: np.ndarray) -> np.ndarray:
        tiles = [np.ascontiguousarray(each) for each in np.split(tile, count, axis=2)]
        middle = grouped.middle_of(noise, tiles[count // 2])
        planes = [grouped.to_planes(noise, each, middle) for each in tiles]
        spreads = [grouped.local_spread(noise, each.evened) for each in planes]
        spread = None if spreads[0] is None else np.array(spreads)
        estimates = _filter(np.array([each.noisy for each in planes]), spread, noise, effort)
        whole = frames.dtype.kind != "f"
        pairs = zip(planes, estimates, strict=True)
        return np.dstack([grouped.from_planes(noise, *pair, whole) for pair in pairs])

    source, target = (np.moveaxis(a.reshape(-1, height, width), 0, 2) for a in (frames, out))
    side = int(np.clip((_TILE_SAMPLES / (count * bands)) ** 0.5 - 2 * _HALO, 64, _LONGEST_SIDE))
    picture = Picture(source, metadata=Metadata(nodata=nodata))
    filter_tiles(picture, work, (side, side), _HALO, target)


def _filter(noisy: np.ndarray, spread: np.ndarray | None, noise: Noise, effort: str) -> np.ndarray:
    """The estimate of (frames, planes, H, W), whose noise is 1, or `spread` (frames, H, W)."""
    kept = noisy
    if noise.dark_spikes:
        kept = np.array([without_dark_spikes(frame) for frame in noisy])
        noise = replace(noise, dark_spikes=False)

    def denoised(
        values: np.ndarray, components: np.ndarray, span: slice, effort: str
    ) -> np.ndarray:
        scores = np.tensordot(components, values, 1)
        level = None if spread is None else np.sqrt(np.square(spread[span]).mean(axis=0))
        clean = grouped.filter_planes(noise, effort, scores.reshape(-1, *scores.shape[2:]), level)
        return np.tensordot(components.T, clean.reshape(scores.shape), 1)

    offsets = kept.mean(axis=(2, 3), keepdims=True)
    changes = kept - offsets
    leading = _components(changes)[:1]
    is_still, is_restless = _motion(changes, leading, noise)
    scene = np.zeros((), np.float32)
    if is_still:
        scene = denoised(changes, leading, slice(None), effort)
        changes -= scene
        effort = _LIGHTER[effort]  # little is left to find
    estimate = np.zeros_like(changes)
    cuttings = _MIXED_RUNS if is_restless and not is_still else _LONG_RUNS
    for length, start in cuttings:
        cuts = sorted({0, *range(start, len(noisy), length), len(noisy)})
        for run in (slice(*pair) for pair in pairwise(cuts)):
            estimate[run] += denoised(changes[run], _components(changes[run]), run, effort)
    estimate /= len(cuttings)
    if cuttings is _LONG_RUNS and noise.white:
        _restore_events(changes, estimate, is_still)
    return estimate + scene + offsets


def _components(frames: np.ndarray) -> np.ndarray:
    """The principal axes across frames as rows, the largest first."""
    table = frames.reshape(len(frames), -1)
    return np.linalg.eigh(np.float64(table @ table.T))[1].T[::-1].astype(np.float32)


def _motion(frames: np.ndarray, leading: np.ndarray, noise: Noise) -> tuple[bool, bool]:
    """Whether one component holds most of the edges, and whether they change much in one step.

    Taking out a component that does not would leave a ghost of every frame in every other.
    """
    first, count = frames[:, 0, ::2, ::2], len(frames)
    edges = np.hstack([np.diff(first, axis=axis).reshape(count, -1) for axis in (1, 2)])
    if not edges.size or count < 2:
        return False, False
    held = np.square(leading @ edges).mean() / count
    # Differences between frames bound the noise from above, whatever its spectrum.
    stepped = np.square(np.diff(edges, axis=0)).mean() / 2
    grain = min(2 / noise.strength**2, stepped)
    left = np.square(edges).mean() - held - grain * (1 - 1 / count)
    return bool(left < _STILL * held and count > _RUN), bool(stepped > grain * (1 + _RESTLESS))


def _restore_events(changes: np.ndarray, estimate: np.ndarray, is_still: bool) -> None:
    """Where something comes and goes, add back the smooth part of what the filter took from it."""
    first, reach = estimate[:, 0].copy(), len(_EVENT_TAPS) // 2
    for frame, (before, after) in enumerate(zip(changes, estimate, strict=True)):
        others = first[[max(frame - _RUN, 0), min(frame + _RUN, len(first) - 1)]]
        event = first[frame] - (0 if is_still else first[frame].clip(others.min(0), others.max(0)))
        share = np.interp(np.abs(event), _EVENT, (0, 1)).astype(np.float32)
        for plane, removed in zip(after, before - after, strict=True):
            smooth = blur(np.pad(removed, reach), _EVENT_TAPS)
            plane += share * smooth[: -2 * reach, : -2 * reach]
