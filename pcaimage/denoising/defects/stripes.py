"""Stripes: an offset that a whole row, or a whole column, has in common.

Each row is cut into short runs. Where the picture is flat, the step from a run to one a few rows on
is the step between the two offsets, so the offsets are the weighted least-squares fit to all such
steps. Bands are first turned to their principal components: the later ones hold little of the
picture, and show their stripes almost bare.
"""

import numpy as np
from scipy import fft, linalg, ndimage

from pcaimage.denoising.defects.windows import (
    Tile,
    Tones,
    rewritten,
    sample_values,
    tile_windows,
    tones_of,
)
from pcaimage.denoising.tiles import read_window
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

_RUN = 8
_MOST_RUNS = 96
_MOST_MEANS = 2**23  # bounds the memory for a cube's runs
_FEWEST_LINES = 8
_LAGS = (1, 2, 4, 8)
_ROUNDS = 4
_PARTS = 6
_TRUST = 0.4
_WINDOW = 15
_OWN = 0.7
_SURE = 0.6
_UNSEEN = 0.2  # steps of an integer type; mending less would only add rounding noise
_SLOW = 12
_MAD = 1.4826  # a normal variable's deviation over its median size


def remove_stripes(picture: Picture, page: bool = False) -> tuple[Picture, list[float]]:
    """The picture without its stripes, and the RMS of the row and the column offsets."""
    tones = tones_of(sample_values(picture)).shared()
    rows, columns = (_offsets(*_runs(picture, tones, axis), page) for axis in (0, 1))
    for own in rows, columns:
        if picture.pixels.dtype.kind != "f" and np.abs(own).mean() * tones.spread[0] < _UNSEEN:
            own *= np.abs(own) * tones.spread[0] > 1
    sizes = [float(np.sqrt(np.square(own).mean()) * tones.spread[0]) for own in (rows, columns)]
    if not any(sizes):
        return picture, sizes
    limits = _limits(picture)

    def work(tile: Tile) -> tuple[np.ndarray, int]:
        values = tile.values
        y, x = (span.start + np.arange(values.shape[i]) for i, span in enumerate(tile.window))
        offsets = (rows[y, None] + columns[x]) * tones.spread
        if picture.pixels.dtype.kind != "f":
            # Plain rounding would leave each line the fraction of its offset.
            chance = np.random.default_rng([y[0], x[0]]).random((len(y), len(x), 1))
            offsets = np.floor(offsets + chance)
        return np.where(np.isin(values, limits), values, values - offsets), 0

    return rewritten(picture, work, 0)[0], sizes


def _limits(picture: Picture) -> list[int]:
    """The values at which the picture clips. They show no offset, and are given none."""
    dtype, bits = picture.pixels.dtype, picture.metadata.bits
    if dtype.kind == "f":
        return []
    return [np.iinfo(dtype).min, 2**bits - 1 if bits else np.iinfo(dtype).max]


def _runs(picture: Picture, tones: Tones, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each run, (lines, runs, C), and whether most of its samples could be used."""
    lines, length = picture.pixels.shape[axis], picture.pixels.shape[1 - axis]
    count = max(min(length // _RUN, _MOST_RUNS, _MOST_MEANS // (lines * picture.bands)), _PARTS)
    count = min(count, length)
    run_of = np.arange(length) * count // length
    sums, used = np.zeros((2, lines, count, picture.bands), np.float32)
    for window in tile_windows(picture):
        values = read_window(picture, window)
        usable = ~np.isin(values, _limits(picture))
        if (invalid := picture.invalid(*window)) is not None:
            usable &= ~np.atleast_3d(invalid)
        runs, starts = np.unique(run_of[window[1 - axis]], return_index=True)
        for total, part in (sums, tones.levelled(values)), (used, usable):
            added = np.add.reduceat(part, starts, axis=1 - axis, dtype=np.float32)
            total[window[axis], runs] += added.swapaxes(0, axis)
        release(picture.pixels)
    sizes = np.bincount(run_of)[:, None].astype(np.float32)
    return sums / sizes, used >= 0.7 * sizes


def _offsets(means: np.ndarray, usable: np.ndarray, page: bool) -> np.ndarray:
    """Each line's offset in each band."""
    offsets = np.zeros((len(means), means.shape[2]))
    live = usable.mean(axis=(0, 1)) > usable.mean() / 2
    if len(means) < _FEWEST_LINES or means.shape[1] < _PARTS or not live.any():
        return offsets
    means, usable = means[..., live], usable[..., live].mean(axis=2) > 0.9
    # Differences along the lines and across them hold the picture and no stripe of either kind.
    detail = np.diff(np.diff(means, axis=0), axis=1).reshape(-1, means.shape[2]).clip(-1, 1)
    components = np.linalg.eigh(detail.T @ detail)[1]
    scores = np.moveaxis(means @ components, 2, 0)
    found = [_fit(np.ascontiguousarray(plane), usable, page) for plane in scores]
    offsets[:, live] = np.transpose(found) @ components.T
    return offsets


def _fit(means: np.ndarray, usable: np.ndarray, page: bool) -> np.ndarray:
    """The offsets of one plane of runs."""
    offsets, variances = _first_guess(means, usable, page)
    if not variances.any():
        return np.zeros(len(means))
    floor = variances.mean() * 1e-4
    lags = [lag for lag in _LAGS if lag < len(means) / 2]
    for _ in range(_ROUNDS):
        bands, target = np.zeros((max(lags) + 1, len(means))), np.zeros(len(means))
        bands[0] = 1 / (variances + floor)
        rest = means - offsets[:, None].astype(np.float32)
        for lag in lags:
            power = np.square(rest[lag:] - rest[:-lag])
            around = ndimage.uniform_filter(power, (_WINDOW, 1)).clip(0)
            doubt = (1 - _OWN) * around + _OWN * power + np.float32(floor)
            weights = (usable[lag:] & usable[:-lag]) * _TRUST / lag**2 / doubt
            total, pull = weights.sum(axis=1), np.vecdot(weights, means[lag:] - means[:-lag])
            bands[0, lag:] += total
            bands[0, :-lag] += total
            bands[lag, :-lag] = -total
            target[lag:] += pull
            target[:-lag] -= pull
        offsets = linalg.solveh_banded(bands, target, lower=True)
    # Shading that spans the picture is common to a line too. It shows as slow waves, far
    # stronger than chance makes them among offsets of this size.
    waves = fft.dct(offsets, norm="ortho")
    slow = slice(len(waves) // _SLOW + 1)
    power = ndimage.gaussian_filter1d(np.square(waves), 2)[slow]
    waves[slow] /= np.maximum(power / variances.mean(), 1)
    return fft.idct(waves, norm="ortho")


def _first_guess(
    means: np.ndarray, usable: np.ndarray, page: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Rough offsets, and the variance to expect of each. That is 0 where there is no stripe."""
    steps, held = np.diff(means, axis=0), usable[1:] & usable[:-1]
    common = _medians(steps, held)
    # Stripes are what all the parts of a line agree on; noise and the picture differ between them.
    parts = zip(*(np.array_split(array, _PARTS, axis=1) for array in (steps, held)), strict=True)
    disputes = np.array([_medians(*part) for part in parts]) - common
    seen = held.any(axis=1)
    if seen.sum() < _FEWEST_LINES:
        return np.zeros(len(means)), np.zeros(len(means))
    bends, doubts = np.diff(common[seen]), np.diff(disputes[:, seen])
    size, doubt = (_MAD * np.median(np.abs(array)) for array in (bends, doubts))
    variance = (size**2 - doubt**2 / _PARTS) / 6 if size > _SURE * doubt else 0.0
    # A running median follows a horizon, which a filter would take half of for stripes.
    profile = np.concatenate([[0], np.cumsum(common)])
    offsets = profile - ndimage.median_filter(profile, 9, mode="nearest")
    variances = np.full(len(means), variance)
    if not page:  # a rule stands out just as a lone stripe does
        worst = ndimage.maximum_filter1d(np.pad(np.abs(disputes).max(axis=0), (0, 1)), 2)
        stands_out = np.abs(offsets) > np.maximum(3 * variance**0.5, 2 * worst + 2 * doubt)
        variances = np.where(stands_out, np.square(offsets), variance)
    return offsets * (variances > 0), variances


def _medians(values: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Of each row's held values; 0 if it has none."""
    ranks, counts = np.sort(np.where(held, values, np.inf), axis=1), held.sum(axis=1)
    middles = np.take_along_axis(ranks, np.stack([(counts - 1) // 2, counts // 2], axis=1), axis=1)
    return np.where(counts > 0, middles.mean(axis=1), 0)
