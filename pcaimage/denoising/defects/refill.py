"""Refills marked samples from the principal components of similar patches.

Patches are sorted by the direction of their edges, and each kind gets its own PCA. The missing
samples of a patch take the values that make its scores smallest, each score measured against its
component's variance. So edges and textures run on through a hole.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcaimage.denoising.defects.windows import tones_of
from pcaimage.picture.gaps import fill_gaps

_REACH = 2
_SIDE = 2 * _REACH + 1
_DIRECTIONS = 8
_EXAMPLES = 12_000
_BANDS_TOGETHER = 4
_SMOOTHINGS = 12
_SOLVER_STEPS = 8
_PATCHES_AT_ONCE = 2**14


def refilled(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """A copy of (H, W, C) in which the `marked` samples are predicted from the others."""
    result = values.copy()
    bands = np.arange(values.shape[2])
    for group in np.array_split(bands, -(-len(bands) // _BANDS_TOGETHER)):
        part = np.s_[..., group[0] : group[-1] + 1]
        if marked[part].any():
            rough = fill_gaps(values[part], ~marked[part])
            tones = tones_of(rough[::4, ::4])
            planes = _predicted(_smoothed(tones.levelled(rough), marked[part]), marked[part])
            with np.errstate(over="ignore"):
                found = planes * tones.spread + tones.middle
            found = found.clip(rough.min(axis=(0, 1)), rough.max(axis=(0, 1)))
            np.copyto(result[part], found, where=marked[part], casting="same_kind")
    return result


def _smoothed(planes: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Each marked sample becomes the mean of the four beside it."""
    height, width, bands = planes.shape
    at = np.flatnonzero(marked)
    y, x = np.divmod(at // bands, width)
    row = width * bands
    steps = -row * (y > 0), row * (y < height - 1), -bands * (x > 0), bands * (x < width - 1)
    beside, flat = at + np.array(steps), planes.ravel()
    for _ in range(_SMOOTHINGS):
        flat[at] = flat[beside].mean(axis=0)
    return flat.reshape(planes.shape)


def _predicted(planes: np.ndarray, marked: np.ndarray) -> np.ndarray:
    def patches_of(array: np.ndarray) -> np.ndarray:
        padded = np.pad(array, [(_REACH, _REACH)] * 2 + [(0, 0)], "reflect")
        return sliding_window_view(padded, (_SIDE, _SIDE), axis=(0, 1))

    patches, holes = patches_of(planes), patches_of(marked)
    hit = marked.any(axis=2)
    clear = np.flatnonzero(marked.sum(axis=2) <= marked.sum(axis=2).mean())
    chosen = np.random.default_rng(0).choice(clear, min(len(clear), _EXAMPLES), replace=False)
    precisions = _precisions(_centred(patches[np.divmod(chosen, hit.shape[1])]))
    result, targets = planes.copy(), np.flatnonzero(hit)
    for batch in np.array_split(targets, -(-len(targets) // _PATCHES_AT_ONCE)):
        ys, xs = np.divmod(batch, hit.shape[1])
        own = _centred(patches[ys, xs])
        kinds = _kinds(own)
        for kind in np.unique(kinds):
            these = kinds == kind
            y, x = ys[these], xs[these]
            change = _least_scores(own[these], holes[y, x], precisions[kind])
            result[y, x] += change[..., _REACH, _REACH]
    return result


def _centred(patches: np.ndarray) -> np.ndarray:
    return patches - patches.mean(axis=(2, 3), keepdims=True)


def _kinds(patches: np.ndarray) -> np.ndarray:
    """The direction of each patch's edges, or `_DIRECTIONS` where they have none."""
    grey = patches.sum(axis=1)
    rising, falling = grey[:, 1:, 1:] - grey[:, :-1, :-1], grey[:, 1:, :-1] - grey[:, :-1, 1:]
    slopes = (rising + 1j * falling).reshape(len(grey), -1)
    doubled = np.square(slopes).sum(axis=1)  # opposite slopes then add up
    direction = np.rint(np.angle(doubled) * (_DIRECTIONS / 2 / np.pi)).astype(int) % _DIRECTIONS
    directed = np.abs(doubled) > 0.4 * np.square(np.abs(slopes)).sum(axis=1)
    return np.where(directed, direction, _DIRECTIONS)


def _precisions(examples: np.ndarray) -> np.ndarray:
    """For each kind, the matrix that gives a patch's sum of squared scores over variances."""
    count, bands = examples.shape[:2]
    table = examples.reshape(count, -1)
    size = table.shape[1]
    # Large errors come at strong edges, so those count for more, but no single one for much.
    power = np.square(table).sum(axis=1, keepdims=True)
    table = table / np.sqrt(power + power.mean() + np.float32(1e-20))
    kinds = _kinds(examples)
    scatters = np.array([(own := table[kinds == k]).T @ own for k in range(_DIRECTIONS + 1)], float)
    # A rare kind leans on all the patches, and a tile with few patches on smoothness.
    places = np.indices((_SIDE, _SIDE)).reshape(2, -1)
    smooth = np.kron(np.eye(bands), 0.8 ** np.hypot(*(places[:, None] - places[..., None])))
    scatters += scatters.sum(axis=0) * (size / count) + smooth * (0.5 / size)
    variances, components = np.linalg.eigh(scatters)
    scores = _centred(components.mT.reshape(-1, bands, _SIDE, _SIDE)).reshape(components.shape)
    return (scores.mT / variances[:, None] @ scores).astype(np.float32)


def _least_scores(patches: np.ndarray, holes: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The change to each patch's holes, by conjugate gradients on all the patches at once."""
    free = holes.reshape(len(holes), -1).astype(np.float32)
    precision = precision / precision.max()
    slope = -(patches.reshape(free.shape) @ precision) * free
    change, way, size = np.zeros_like(slope), slope.copy(), np.vecdot(slope, slope)
    settled = size * np.float32(1e-8) + np.float32(1e-30)
    for _ in range(_SOLVER_STEPS):
        bend = (way @ precision) * free
        step = (size / (np.vecdot(way, bend) + settled))[:, None]
        change += step * way
        slope -= step * bend
        size, before = np.vecdot(slope, slope), size
        way = slope + (size / (before + settled))[:, None] * way
    return change.reshape(patches.shape)
