"""Tells a page from a photograph, and finds the figures on it, from a thumbnail.

A *figure* is anything broad that was put there on purpose, and keeps its tones: a photograph, or a
*panel* such as a filled box, a headline or highlighting.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.paper.marks import regions
from pcaimage.denoising.paper.network import ODDS, Network, as_input
from pcaimage.denoising.paper.windows import closing, highest, lowest, mean_of_nine, opening, shrunk

_THUMBNAIL_SIDE = 400  # at most, for a square page
_SURE = 2 * ODDS
_LEAST_PHOTOGRAPH = 0.2  # of the picture, the rest being sky or wall
_MOST_WRITING = 0.15  # in a photograph, against that share
_CORE_REACH = 8
_STEP = 0.06  # of the brightest tone
_LEAST_RELIEF = 0.2  # of a photograph on a page
_FLATTEST_SCENE = 0.075  # and of one that is the whole picture


class Layout(NamedTuple):
    figures: np.ndarray  # a mask, with one value for each cell
    cell: int
    is_photograph: bool  # all of it


def in_paper_units(thumbnail: np.ndarray) -> np.ndarray:
    """(3, H, W) from grey or RGB planes, about 0 for the paper whatever its colour and light."""
    planes = thumbnail[:3] if len(thumbnail) >= 3 else thumbnail[[0, 0, 0]]
    bright = np.quantile(planes, 0.9, axis=(1, 2), keepdims=True)
    bright = np.maximum(bright, 0.3 * planes.max()) + 1e-6
    return np.minimum(2.5 * planes / bright - 2.1, 2).astype(np.float32)


def find_layout(planes: np.ndarray) -> Layout:
    cell = int(np.ceil(np.sqrt(planes[0].size) / _THUMBNAIL_SIDE))
    thumbnail = np.stack([shrunk(plane, cell) for plane in planes])
    photo, panel, writing = Network("layout")(as_input(in_paper_units(thumbnail)))
    share, is_written = np.mean(photo > _SURE), writing > 0
    relief = _relief(thumbnail)
    is_photograph = share > _LEAST_PHOTOGRAPH and is_written.mean() < _MOST_WRITING * share
    is_photograph &= relief.mean() > _FLATTEST_SCENE
    is_photograph &= not _has_margins(thumbnail, relief)
    panels = highest(highest(opening(panel > _SURE, 2), 6) & (panel > -ODDS), 1)
    return Layout(panels | _photographs(photo, relief, is_written), cell, bool(is_photograph))


def _has_margins(thumbnail: np.ndarray, relief: np.ndarray) -> bool:
    """Whether plain, light paper runs all round, as it does round a plate."""
    is_paper = ~relief & (thumbnail.min(axis=0) > 0.5 * thumbnail.max())
    rim = np.ones_like(relief)
    width = min(rim.shape) // 25 + 1
    rim[width:-width, width:-width] = False
    return bool(is_paper[rim].mean() > 0.9)


def _relief(thumbnail: np.ndarray) -> np.ndarray:
    """Where the tones step, once strokes are filled in. Paper only slopes."""
    relief = np.zeros(thumbnail.shape[1:], bool)
    for plane in thumbnail:
        filled = mean_of_nine(closing(plane, 2))
        relief |= highest(filled, 1) - lowest(filled, 1) > _STEP * plane.max()
    return relief


def _photographs(odds: np.ndarray, relief: np.ndarray, is_written: np.ndarray) -> np.ndarray:
    """The likely regions that have a sure core with some relief."""
    cores = opening(odds > _SURE, _CORE_REACH)
    found = np.zeros_like(cores)
    for around, inside in regions(opening(odds > 0, 2)):
        core = cores[around] & inside
        if not core.any() or relief[around][core].mean() < _LEAST_RELIEF:
            continue
        # A pale sky may have passed for paper. But a desk lies around a sheet, and not on it.
        stepped = inside & relief[around]
        ys, xs = (
            np.flatnonzero(stepped.sum(axis) > 0.1 * stepped.sum(axis).max()) for axis in (1, 0)
        )
        box = slice(ys[0], ys[-1] + 1), slice(xs[0], xs[-1] + 1)
        is_boxed = is_written[around][box].mean() < _MOST_WRITING / 2
        if is_boxed or relief[around][core].mean() > 2.5 * _LEAST_RELIEF:
            found[around][box] |= is_boxed or inside[box]
    return highest(found, 1)
