"""Stripes: an offset that a whole row, or a whole column, has in common.

Each line is cut into short runs, whose means are all that is held of a large picture. Bands are
turned to their principal components: the later ones hold little of the picture, and show their
stripes almost bare.
"""

import numpy as np
from scipy import ndimage

from pcaimage.denoising.defects.offsets import PARTS, fit_offsets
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
_NEARBY = 5
_MOST_RUNS = 96
_MOST_MEANS = 2**23  # bounds the memory for a cube's runs
_PAPER_REACH = 15  # runs
_INKED = 0.08  # of a page's range: a run that is so much darker than the paper near it
_UNSEEN = 0.2  # steps of an integer type; mending less would only add rounding noise


def remove_stripes(picture: Picture, page: bool = False) -> tuple[Picture, list[float]]:
    """The picture without its stripes, and the RMS of the row and the column offsets."""
    table, limits = sample_values(picture), _limits(picture)
    tones = tones_of(table).shared()
    # Pure white paper is the best witness of the stripes that show, though it hides the others.
    blind = limits[:1] if np.isin(table, limits[1:]).mean() > 0.5 else limits

    def along(axis: int) -> np.ndarray:
        means, usable = _runs(picture, tones, blind, axis)
        if not page:
            return _offsets(means, usable, page)
        sign = _paper_side(table, -1 if picture.colour == "cmyk" else 1)
        light = sign * means.mean(axis=2)
        is_bare = light > ndimage.maximum_filter1d(light, _PAPER_REACH) - _INKED
        offsets = _offsets(means, usable & is_bare[..., None], page)
        return offsets * _shows_on_paper(sign * offsets.mean(axis=1), light.max(axis=1))

    rows, columns = along(0), along(1)
    for own in rows, columns:
        if picture.pixels.dtype.kind != "f" and np.abs(own).mean() * tones.spread[0] < _UNSEEN:
            own *= np.abs(own) * tones.spread[0] > 1
    sizes = [float(np.sqrt(np.square(own).mean()) * tones.spread[0]) for own in (rows, columns)]
    if not any(sizes):
        return picture, sizes

    def work(tile: Tile) -> tuple[np.ndarray, int]:
        values = tile.values
        y, x = (span.start + np.arange(values.shape[i]) for i, span in enumerate(tile.window))
        offsets = (rows[y, None] + columns[x]) * tones.spread
        if picture.pixels.dtype.kind != "f":
            # Plain rounding would leave each line the fraction of its offset.
            chance = np.random.default_rng([y[0], x[0]]).random((len(y), len(x), 1))
            offsets = np.floor(offsets + chance)
        mended = values - offsets
        for limit, sign in zip(limits, (-1, 1), strict=False):
            if (clipped := values == limit).any():
                short = _shortfall(sign * (limit - mended), clipped, 3 * max(sizes))
                mended[clipped] = limit - sign * short
        return mended, 0

    return rewritten(picture, work, _NEARBY // 2)[0], sizes


def _paper_side(table: np.ndarray, usual: int) -> int:
    """1 if the paper has the higher values, or else -1: as is `usual`, but for a negative."""
    low, most, high = np.quantile(usual * table.mean(axis=1) / 2, [0.01, 0.7, 0.99])
    return usual if most > low / 2 + high / 2 else -usual


def _shows_on_paper(offsets: np.ndarray, paper: np.ndarray) -> bool:
    """A scanner's stripes cross the bare paper too, and rules, staves and bar codes do not."""
    before, after = (np.abs(np.diff(own)).sum() for own in (paper, paper - offsets))
    return bool(after < before)


def _shortfall(distances: np.ndarray, clipped: np.ndarray, farthest: float) -> np.ndarray:
    """How far inside the limit each clipped sample would lie without its stripe.

    That is at most its offset, and otherwise as far as its neighbours that are near the limit.
    """
    known = ~clipped & (distances < farthest)
    sums, counts = (
        ndimage.uniform_filter(own.astype(np.float32), _NEARBY, axes=(0, 1))[clipped]
        for own in (distances * known, known)
    )
    return np.minimum(sums / (counts + 0.5 / _NEARBY**2), distances[clipped]).clip(0)


def _limits(picture: Picture) -> list[int]:
    """The values at which the picture clips. They say nothing of an offset."""
    dtype, bits = picture.pixels.dtype, picture.metadata.bits
    if dtype.kind == "f":
        return []
    return [np.iinfo(dtype).min, 2**bits - 1 if bits else np.iinfo(dtype).max]


def _runs(
    picture: Picture, tones: Tones, blind: list[int], axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each run, (lines, runs, C), and whether most of its samples could be used."""
    lines, length = picture.pixels.shape[axis], picture.pixels.shape[1 - axis]
    count = max(min(length // _RUN, _MOST_RUNS, _MOST_MEANS // (lines * picture.bands)), PARTS)
    count = min(count, length)
    run_of = np.arange(length) * count // length
    sums, used = np.zeros((2, lines, count, picture.bands), np.float32)
    for window in tile_windows(picture):
        values = read_window(picture, window)
        usable = ~np.isin(values, blind)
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
    if min(means.shape[:2]) < PARTS or not live.any():
        return offsets
    means, usable = means[..., live], usable[..., live].mean(axis=2) > 0.9
    # Differences along the lines and across them hold the picture and no stripe of either kind.
    detail = np.diff(np.diff(means, axis=0), axis=1).reshape(-1, means.shape[2]).clip(-1, 1)
    components = np.linalg.eigh(detail.T @ detail)[1]
    scores = np.moveaxis(means @ components, 2, 0)
    found = [fit_offsets(np.ascontiguousarray(plane), usable, page) for plane in scores]
    offsets[:, live] = np.transpose(found) @ components.T
    return offsets
