"""Specks: dust, short fibres, and hot or dead pixels.

A speck is small, far stronger than the detail around it, and alone. A full stop has letters for
company, a catchlight lies in the dark hollow of an eye, and a star is blurred by the lens.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from pcaimage.denoising.defects.refill import refilled
from pcaimage.denoising.defects.windows import (
    MOST_COLOURS,
    Tile,
    Tones,
    neighbours,
    ranked,
    rewritten,
    sample_values,
    tones_of,
)
from pcaimage.picture.model import Picture

# Lengths are in pixels of the size at which dust is sought: 1, 1/2, 1/4 or 1/8 of the picture's.
_SHRINKINGS = {1: 0, 2: 480, 4: 1600, 8: 4000}  # each with the shorter side from which it is used
_GROUND = 9  # the width of a median that removes dust
_CELL = 8
_LARGEST_AREA = 70
_REACH = 16
_FAINTEST = 0.06  # of the picture's range
_FEWEST_STEPS = 6
_OVER_DETAIL = 4.5
_OVER_RIM = 5
_RIVAL = 0.6  # of a speck's contrast; what is as strong as this is company
_MOST_COMPANY = 0.04
_HOLLOW = 0.15
_USUAL_WIDTH = 1 / 200  # of the picture's shorter side
_HOT_OVER_DETAIL = 6
_HOT = 3  # times the range of the neighbours
_HOT_AMONG_STARS = 5
_EIGHT_WAYS = np.ones((3, 3), bool)


class _Search(NamedTuple):
    tones: Tones
    faintest: np.ndarray  # for each band, in units of its spread
    hot: dict[int, float]  # by sign: 1 is brighter than the surroundings
    dust: list[int]  # the signs of the dust to look for
    extremes: np.ndarray  # the darkest and the brightest grey
    usual_area: float  # of a speck, in the picture's own pixels


def remove_specks(picture: Picture, page: bool = False) -> tuple[Picture, int]:
    """The picture without its specks, and their number."""
    if min(picture.pixels.shape[:2]) < 3:
        return picture, 0
    search = _plan(picture, page)
    shorter = min(picture.pixels.shape[:2])
    sizes = [size for size, least in _SHRINKINGS.items() if shorter >= least]

    def work(tile: Tile) -> tuple[np.ndarray, int]:
        planes = np.ascontiguousarray(np.moveaxis(search.tones.levelled(tile.values), 2, 0))
        hot = [_hot(*own, search.hot) for own in zip(planes, search.faintest, strict=True)]
        marked = np.stack(hot, axis=2)
        for size in sizes if search.dust else ():
            marked |= _dust_at(size, planes.mean(axis=0), search)[..., None]
        if page:
            marked &= _is_midtone(planes.mean(axis=0), *search.extremes)[..., None]
        if (invalid := picture.invalid(*tile.window)) is not None:
            marked &= ~np.atleast_3d(invalid)
        count = ndimage.label(marked[tile.own].any(axis=2), _EIGHT_WAYS)[1]
        return refilled(tile.values, marked), count

    repaired, count = rewritten(picture, work, 2 * _REACH * sizes[-1])
    return repaired if count else picture, count


def _plan(picture: Picture, page: bool) -> _Search:
    table = sample_values(picture)
    is_photo = picture.bands <= MOST_COLOURS and picture.colour != "bands"
    tones = tones_of(table).shared() if is_photo else tones_of(table)
    steps = 0 if picture.pixels.dtype.kind == "f" else _FEWEST_STEPS
    faintest = np.maximum(_FAINTEST, steps / tones.spread)
    grey = tones.levelled(table).mean(axis=1)
    extremes = np.quantile(grey, [0.002, 0.998])
    width = max(_USUAL_WIDTH * min(picture.pixels.shape[:2]), 2)
    search = partial(_Search, tones, faintest, extremes=extremes, usual_area=width**2)
    if page:  # cleaning a page removes the dark ones, and knows them from punctuation
        bare = -1 if picture.colour == "cmyk" else 1
        return search({bare: _HOT}, [bare] if is_photo else [])
    if not is_photo or _is_measurement(picture, tones, grey):
        return search({1: _HOT_AMONG_STARS, -1: _HOT_AMONG_STARS}, [])
    return search({1: _HOT, -1: _HOT}, [1, -1])


def _is_measurement(picture: Picture, tones: Tones, grey: np.ndarray) -> bool:
    """Whether small spots are likely to be what the picture shows: stars, or cells."""
    dark, bright, brightest = np.quantile(grey, [0.05, 0.9, 1])
    dtype, metadata = picture.pixels.dtype, picture.metadata
    if dtype == np.uint8:
        return bool(tones.middle.mean() < 100 and brightest - bright > 5 * (bright - dark))
    if dtype.kind != "f":  # a scanner fills the range of its type, and an instrument seldom does
        top = 2**metadata.bits if metadata.bits else np.iinfo(dtype).max
        if tones.spread.max() < top / 4:
            return True
    return metadata.stack is not None or bool(brightest - bright > 2 * (bright - dark))


def _is_midtone(grey: np.ndarray, darkest: float, brightest: float) -> np.ndarray:
    """Where a page is neither paper nor the solid ink on which type may be printed in white."""
    between = np.abs(grey - (darkest + brightest) / 2) < 0.35 * (brightest - darkest)
    return ndimage.uniform_filter(between.astype(np.float32), _REACH + 1) > 0.7


def _detail(rest: np.ndarray) -> np.ndarray:
    """The size of the detail and noise around each pixel, to which a lone speck adds little."""
    height, width = rest.shape
    padded = np.pad(np.abs(rest), [(0, -height % _CELL), (0, -width % _CELL)], "symmetric")
    cells = padded.reshape(len(padded) // _CELL, _CELL, -1, _CELL).swapaxes(1, 2)
    ranks = np.sort(cells.reshape(*cells.shape[:2], -1))
    # The mean, too, since sparse dots such as single photons leave most pixels flat.
    usual, mean = (
        ndimage.uniform_filter(own, 3)
        for own in (ranks[..., 3 * _CELL**2 // 4], ranks.mean(axis=2))
    )
    return np.maximum(usual, mean).repeat(_CELL, 0).repeat(_CELL, 1)[:height, :width]


def _hot(plane: np.ndarray, faintest: float, ratios: dict[int, float]) -> np.ndarray:
    """Pixels, or pairs of them, that leap out from neighbours that agree."""
    ranks = ranked(neighbours(np.pad(plane, 1, "reflect")))
    rest = plane - (ranks[3] + ranks[4]) / 2
    least = np.maximum(_HOT_OVER_DETAIL * _detail(rest), np.float32(faintest))
    found = np.zeros(plane.shape, bool)
    for sign, ratio in ratios.items():
        found |= sign * rest > np.maximum(least, ratio * (ranks[6] - ranks[1]))
    return found


def _dust_at(size: int, grey: np.ndarray, search: _Search) -> np.ndarray:
    height, width = grey.shape
    padded = np.pad(grey, [(0, -height % size), (0, -width % size)], "edge")
    small = padded.reshape(len(padded) // size, size, -1, size).mean(axis=(1, 3))
    ground = small
    for _ in range(2):
        rows = np.pad(ground, [(_GROUND // 2, _GROUND // 2), (0, 0)], "reflect")
        middle = ranked(rows[step : step + len(ground)] for step in range(_GROUND))[_GROUND // 2]
        ground = np.ascontiguousarray(middle.T)
    detail = _detail(small - ground)
    least = np.maximum(_OVER_DETAIL * detail, np.float32(search.faintest.max()))
    usual = search.usual_area / size**2
    found = [_dust(sign * small, sign * ground, least, usual) for sign in search.dust]
    return np.any(found, axis=0).repeat(size, 0).repeat(size, 1)[:height, :width]


def _dust(plane: np.ndarray, ground: np.ndarray, least: np.ndarray, usual: float) -> np.ndarray:
    """The specks that are brighter than `ground`, with their soft edges."""
    rest = plane - ground
    labels, count = ndimage.label(
        rest > np.maximum(least / 2, ndimage.maximum_filter(rest, 5) / 4), _EIGHT_WAYS
    )
    at = np.flatnonzero(labels)
    at = at[np.lexsort((-rest.ravel()[at], labels.ravel()[at]))]
    _, firsts, areas = np.unique(labels.ravel()[at], return_index=True, return_counts=True)
    tops = np.unravel_index(at[firsts], plane.shape)
    contrasts = rest[tops]
    # A large mark may be a nostril or a button, so twice the width needs twice the contrast.
    proofs = contrasts / np.sqrt(np.maximum(areas / usual, 1))
    is_speck = np.r_[False, (proofs > least[tops]) & (areas <= _LARGEST_AREA)]
    if not is_speck.any():
        return is_speck[labels]
    grown = ndimage.maximum_filter(labels * is_speck[labels], 3)
    rims = np.where(grown == 0, ndimage.maximum_filter(grown, 5), 0)
    owners, values = rims[rims > 0], plane[rims > 0].astype(float)
    sizes, sums, squares = (np.bincount(owners, values**n, count + 1)[1:] for n in range(3))
    variances = (squares - sums**2 / sizes.clip(1)) / sizes.clip(1)
    is_speck[1:] &= proofs**2 > _OVER_RIM**2 * variances
    others = np.pad(np.where(is_speck[grown], ground, plane), _REACH, "reflect")
    views = sliding_window_view(others, (2 * _REACH + 1,) * 2)[..., ::2, ::2]
    left = np.flatnonzero(is_speck[1:])
    places = tops[0][left], tops[1][left]
    around = (views[places] - ground[places][:, None, None]) / contrasts[left, None, None]
    has_company = (around > _RIVAL).mean(axis=(1, 2)) > _MOST_COMPANY
    in_hollow = (around > _HOLLOW).mean(axis=(1, 2)) > 0.5
    is_speck[left + 1] = ~(has_company | in_hollow)
    return is_speck[grown]
