"""Finds the dark bands and wedges that a scanner leaves along the edges of a page."""

import numpy as np
from scipy.ndimage import binary_fill_holes, grey_opening, maximum_filter1d

from pcaimage.denoising.paper.marks import label
from pcaimage.denoising.paper.windows import highest, shrunk, unpooled

_CELLS = 800  # along the page
_GAP = 0.012  # of the page: the light strip that may lie outside a border
_DEEPEST = 0.25
_SHORTEST = 0.1  # along the edge, which no letter reaches
_LETTERING_REACH = 8  # cells
_LEAST_LETTERING = 200  # cells: a few letters


def find_borders(inked: np.ndarray, spared: np.ndarray) -> np.ndarray:
    """The pixels of the borders, outside those `spared` and away from light lettering."""
    cell = max(1, round(max(inked.shape) / _CELLS))
    dark = shrunk(inked, cell) > 0.4
    holes = binary_fill_holes(dark) & ~dark
    # The page itself is a hole in a border that runs all round, and dust makes tiny ones.
    narrow = holes & ~highest(~highest(dark, _LETTERING_REACH), 2 * _LETTERING_REACH)
    lettering = (shrunk(narrow, 4) > 0.2).repeat(4, 0).repeat(4, 1)[: len(dark), : dark.shape[1]]
    kept = highest(lettering & narrow, _LETTERING_REACH) | (shrunk(spared, cell) > 0)
    found, printed = np.zeros((2, *dark.shape), bool)
    for turns in range(4):
        np.rot90(found, turns)[...] |= _from_the_left(np.rot90(dark & ~kept, turns))
        # A band that carries lettering was printed, all along its length.
        bands = label(_from_the_left(np.rot90(dark | narrow, turns)))
        letters = np.bincount(bands[np.rot90(lettering, turns)], minlength=bands.max() + 1)
        np.rot90(printed, turns)[...] |= (letters > _LEAST_LETTERING)[bands] & (bands > 0)
    return unpooled(found & ~kept & ~printed, cell, slice(0, len(inked)), inked.shape[1])


def _from_the_left(dark: np.ndarray) -> np.ndarray:
    height, width = dark.shape
    columns = np.arange(width)
    starts = dark.argmax(axis=1)
    ends = (~dark & (columns >= starts[:, None])).argmax(axis=1)
    # A thin line that stands off the edge is a printed rule.
    is_border = (starts == 0) | ((starts <= _GAP * width) & (ends - starts > 2))
    depths = np.where(dark.any(axis=1) & is_border, ends, 0)
    crosses = dark[:, 0] & ((ends == 0) | (ends > _DEEPEST * width))  # another side's border
    depths = np.where(crosses, width, depths)
    # What sticks out of a border for a short way is a letter or a rule that touches it.
    depths = grey_opening(depths, max(8, int(_SHORTEST * height)))
    depths[depths > _DEEPEST * width] = 0
    return columns < maximum_filter1d(depths + (depths > 0), 3)[:, None]
