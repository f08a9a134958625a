"""Tells specks from full stops, accents, dot leaders and halftone dots, by size and by company."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from pcaimage.denoising.paper.windows import NEIGHBOURS, highest, pooled

# Lengths are in stroke widths, and areas in their squares.
_SMALLEST_STOP = 0.8
_SMALLEST_ACCENT = 0.65
_ACCENT_HEIGHTS = (1, 2, 3)
_SMALLEST_LEADER_DOT = 0.3
_LARGEST_DOT = 4.0
_PUNCTUATION_REACH = 12
_LEADER_PITCH = 20
_HALFTONE_REACH = 6

_SIZE_CLASSES = 8  # of half an octave each; all that is smaller makes one more
_EDGE = 0.02  # of the page
_COARSEST_STROKE = 1.8  # pixels; below it, the dot of an i is no larger than a speck
_THICKEST_DIRT = 0.015  # specks for each pixel


class _Blots:
    """The connected marks of a mask. They are held as runs, which are far fewer than pixels."""

    def __init__(self, inked: np.ndarray) -> None:
        self._shape = len(inked), inked.shape[1] + 1
        changes = np.flatnonzero(np.diff(inked, axis=1, prepend=False, append=False))
        self._starts, self._ends = changes[::2], changes[1::2]
        ys, xs = np.divmod(self._starts, self._shape[1])
        labels, count = ndimage.label(inked, NEIGHBOURS)
        self._owners = labels[ys, xs] - 1
        lengths = self._ends - self._starts
        self.areas = np.bincount(self._owners, lengths, count)
        sums = [
            np.bincount(self._owners, lengths * at, count) for at in (ys, xs + (lengths - 1) / 2)
        ]
        self.centres = np.column_stack(sums) / self.areas[:, None]

    def pixels_of(self, chosen: np.ndarray) -> np.ndarray:
        runs = chosen[self._owners]
        mask = np.zeros(self._shape, bool)
        mask.ravel()[self._starts[runs]] = mask.ravel()[self._ends[runs]] = True
        return np.logical_xor.accumulate(mask, axis=1, out=mask)[:, :-1]


def find_specks(inked: np.ndarray, stroke: float) -> np.ndarray:
    """Marks the pixels of `inked` that are dirt."""
    blots = _Blots(inked)
    centres, sizes = blots.centres, blots.areas / stroke**2
    is_dot = sizes <= _LARGEST_DOT
    cell = max(2, round(stroke))
    cells = tuple((centres // cell).astype(int).T)
    letters = pooled(np.maximum, blots.pixels_of(~is_dot), cell)
    by_letters = highest(letters, _PUNCTUATION_REACH)
    is_loose = is_dot & ~_halftone(cells, is_dot, letters, cell)[cells]
    is_stray = is_loose & ~by_letters[cells]
    is_stray &= ~_in_leader(centres, sizes, is_dot & (sizes >= _SMALLEST_LEADER_DOT), stroke)
    if stroke < _COARSEST_STROKE:
        return blots.pixels_of(is_stray)
    is_among = is_loose & by_letters[cells]
    odds = np.sum(by_letters & ~letters) / (np.sum(~by_letters) + 1)
    # A sheet's edge leaves specks even on a clean scan, and they say nothing of the rest.
    is_inside = (np.abs(centres / inked.shape - 0.5) < 0.5 - _EDGE).all(axis=1)
    is_crumb = is_among & _is_crumb(sizes, is_stray & is_inside, is_among, odds)
    over_letters = np.any([np.roll(letters, -down, axis=0) for down in _ACCENT_HEIGHTS], axis=0)
    is_accent = over_letters[cells] & (sizes >= _SMALLEST_ACCENT)
    return blots.pixels_of(is_stray | (is_crumb & ~is_accent))


def _is_crumb(
    sizes: np.ndarray, is_stray: np.ndarray, is_among: np.ndarray, odds: float
) -> np.ndarray:
    """Whether a mark of each size would be dirt among the letters, which have `odds` of the room.

    Dirt falls everywhere alike. So it is dirt only if the open paper has about as many of its
    size, and it is smaller than a full stop. On a clean page it is a piece of a broken letter.
    """
    limits = _LARGEST_DOT / np.sqrt(2) ** np.arange(_SIZE_CLASSES)
    classes = np.digitize(sizes, limits)
    strays = np.bincount(classes[is_stray], minlength=len(limits) + 1)
    dirt = odds * np.maximum(strays - np.sqrt(strays), 0)  # a chance few are no proof
    found = np.bincount(classes[is_among], minlength=len(limits) + 1)
    punctuation = (found - dirt)[1:][limits >= _SMALLEST_STOP]
    smallest_stop = max(_SMALLEST_STOP, limits[punctuation.argmax()] / 2.5)
    # The smallest are never punctuation, and what noise leaves around letters swells their count.
    needed = np.where(sizes < _SMALLEST_ACCENT, 0.05, 0.35)
    return (sizes < smallest_stop) & (dirt[classes] > needed * found[classes])


def _halftone(
    cells: tuple[np.ndarray, ...], is_dot: np.ndarray, letters: np.ndarray, cell: int
) -> np.ndarray:
    """The cells where dots lie far thicker than on the rest of the page, or than dirt does."""
    dots = np.bincount(np.ravel_multi_index(cells, letters.shape), is_dot, letters.size)
    side = 2 * _HALFTONE_REACH + 1
    crowd = ndimage.uniform_filter(dots.reshape(letters.shape).astype(np.float32), side) * side**2
    usual = 0 if letters.all() else np.median(crowd[~letters][::7])
    most = min(4 * usual, _THICKEST_DIRT * (side * cell) ** 2)
    return highest(crowd > 8 + most, _HALFTONE_REACH // 2)


def _in_leader(
    centres: np.ndarray, sizes: np.ndarray, is_dot: np.ndarray, stroke: float
) -> np.ndarray:
    """Whether each mark is one of three like dots evenly spaced in a level row, or four in any."""
    found = np.zeros(len(sizes), bool)
    dots = np.flatnonzero(is_dot)
    if len(dots) < 3:
        return found
    points = centres[dots]
    tree = KDTree(points)
    _, nearest = tree.query(points, range(2, 8), distance_upper_bound=_LEADER_PITCH * stroke)
    middle, which = np.nonzero(nearest < len(dots))
    one = nearest[middle, which]
    steps = points[middle] - points[one]
    onward = points[middle] + np.multiply.outer([1, 2], steps)
    gaps, (other, _) = tree.query(onward, distance_upper_bound=1 + stroke / 3)
    has_third, has_fourth = np.isfinite(gaps)
    is_level = np.abs(steps).min(axis=1) <= 1 + 0.1 * np.abs(steps).max(axis=1)
    triples = dots[np.stack([one, middle, other])[:, has_third & (is_level | has_fourth)]]
    found[triples[:, sizes[triples].max(axis=0) <= 2 * sizes[triples].min(axis=0)]] = True
    return found
