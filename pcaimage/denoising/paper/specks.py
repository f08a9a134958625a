"""Tells specks from full stops, accents, small type, broken rules, leaders and halftone dots.

A mark goes only if it is smaller than a full stop of the type near it, stands clear of all other
marks, and either lies in open paper or is of a size with which the whole page is peppered.
"""

import numpy as np
from scipy.ndimage import uniform_filter

from pcaimage.denoising.paper.doubts import FINE_STROKE
from pcaimage.denoising.paper.marks import Marks
from pcaimage.denoising.paper.network import UNIT
from pcaimage.denoising.paper.windows import highest, lowest

# Lengths are in stroke widths, and areas in their squares.
_LONGEST_DOT = 2.2
_LARGEST_STRAY = 1.2  # in the open paper of a peppered page
_LARGEST_CRUMB = 0.6  # anywhere else
_SMALLEST_LEADER_DOT = 0.3
_PUNCTUATION_REACH = 12
_LEADER_PITCH = 20
_LEADER_REACH = np.array([-3, 3]) * _LEADER_PITCH
_HALFTONE_REACH = 6

_SMALL_TYPE = 0.8  # of the usual weight; it breaks up even where the rest does not
_EDGE = 0.02  # of the page
_COARSEST_STROKE = 1.8  # pixels; below it, the dot of an i is no larger than a speck
_THICKEST_DIRT = 0.015  # specks for each pixel
_DARK_GROUND = 0.4  # the share of ink around the hole of a white letter on black
_ALIEN = 1.15  # of the depth of the darker letters
_PALEST = 0.2  # of the ink's depth; a paler dot is the best part of a faint stroke
_LEAST_PEPPER = 10  # specks in open paper


def find_specks(
    marks: Marks, stroke: float, depths: np.ndarray | None = None
) -> tuple[np.ndarray, int]:
    """The pixels that are dirt, and how many specks they make. A 1-bit page has no `depths`."""
    inked = marks.inked
    is_dot = marks.sides.max(axis=1, initial=0) <= max(_LONGEST_DOT * stroke, 2)
    cell = max(2, round(stroke))
    cells = tuple((marks.centres // cell).astype(int).T)
    letters = marks.cells_of(~is_dot, cell)
    by_letters = highest(letters, _PUNCTUATION_REACH)
    type_sizes = _type_size(marks, ~is_dot, _PUNCTUATION_REACH * cell)
    sizes = marks.areas / (stroke * type_sizes) ** 2
    is_free = is_dot & ~_halftone(cells, is_dot, letters, cell)[cells]
    is_loose = is_free & (sizes <= _LARGEST_STRAY)
    is_apart, is_clear = np.zeros((2, len(sizes)), bool)
    is_apart[is_loose], is_clear[is_loose] = _clearances(inked, marks, is_loose, cell)
    is_stray = is_clear & ~by_letters[cells]
    is_crumb = is_apart & (sizes < _LARGEST_CRUMB) & (stroke > _COARSEST_STROKE)
    # A sheet's edge leaves specks even on a clean scan, and they say nothing of the rest.
    is_inside = (np.abs(marks.centres / inked.shape - 0.5) < 0.5 - _EDGE).all(axis=1)
    classes = np.log2(marks.areas + 1).astype(int)
    strays = np.bincount(classes, is_stray & is_inside)
    is_peppered = strays >= _LEAST_PEPPER
    is_speck = is_stray & (is_peppered[classes] | (sizes < _LARGEST_CRUMB))
    # Dirt falls everywhere alike. So a crumb among the letters, or right beside one, is dirt only
    # if the open paper has about as many of its size. Otherwise it is a piece of a letter.
    beside = highest(letters, 1)
    for zone, is_in_zone in (
        (by_letters & ~letters, is_crumb & is_clear & by_letters[cells]),
        (beside & ~letters, is_crumb & ~is_clear & (type_sizes > _SMALL_TYPE)),
    ):
        expected = strays * np.sum(zone) / (np.sum(~by_letters) + 1)
        is_dirt = is_peppered & (expected > 0.5 * np.bincount(classes, is_in_zone))
        is_speck |= is_in_zone & is_dirt[classes]
    if depths is not None and not is_dot.all():
        tones = marks.means(depths)
        # The lens pales a dot of ink more than it does a letter. Dust on the glass is blacker.
        is_alien = tones > _ALIEN * np.quantile(tones[~is_dot], 0.9)
        is_common = np.bincount(classes, is_alien & is_stray & is_inside) >= _LEAST_PEPPER
        is_speck |= is_free & is_alien & is_common[classes]
        is_speck &= tones > _PALEST * UNIT
    could_lead = is_dot & ((sizes >= _SMALLEST_LEADER_DOT) | (stroke < FINE_STROKE))
    could_lead |= is_dot & ~is_clear & (marks.areas > 1)  # the pieces of a broken rule
    dots = np.flatnonzero(could_lead)
    dots = dots[np.argsort(marks.centres[dots, 0])]
    points, weights = marks.centres[dots] @ [1j, 1], marks.areas[dots] + 2
    heights = points.imag.copy()
    for index in np.flatnonzero(is_speck[dots]):
        band = slice(*heights.searchsorted(heights[index] + _LEADER_REACH * stroke))
        offsets, ratios = points[band] - points[index], weights[band] / weights[index]
        is_like = (np.abs(offsets) < 3 * _LEADER_PITCH * stroke) & (ratios <= 2) & (ratios >= 0.5)
        is_speck[dots[index]] = not _in_leader(offsets[is_like], stroke)
    return marks.pixels_of(is_speck), int(is_speck.sum())


def _type_size(marks: Marks, is_letter: np.ndarray, block: int) -> np.ndarray:
    """For each mark, the weight of the letters near it against the page's usual, up to 1."""
    if not is_letter.any():
        return np.ones(len(is_letter))
    at = (marks.centres // block).astype(int)
    sums = np.zeros((2, *at.max(axis=0) + 1))
    own = marks.thicknesses[is_letter]
    for grid, values in zip(sums, (own / np.median(own), 1), strict=True):
        np.add.at(grid, tuple(at[is_letter].T), values)
    weights = np.where(sums[1] > 0, sums[0] / np.maximum(sums[1], 1), 1)
    return np.minimum(lowest(weights, 1), 1)[tuple(at.T)]


def _clearances(
    inked: np.ndarray, marks: Marks, chosen: np.ndarray, cell: int
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each chosen mark is apart from all others, and whether by more than a stroke.

    The hole of a white letter on black is neither.
    """
    if not chosen.any():
        return chosen[chosen], chosen[chosen]
    sums = np.zeros(np.add(inked.shape, 1), np.uint16)  # differences are right even if it wraps
    np.cumsum(inked, axis=1, dtype=np.uint16, out=sums[1:, 1:])

    def ink_within(reach: int) -> tuple[np.ndarray, np.ndarray]:
        top, left = np.maximum(marks.corners[chosen] - reach, 0).T
        bottom, right = np.minimum(
            marks.corners[chosen] + marks.sides[chosen] + reach, inked.shape
        ).T
        total = np.zeros(len(top), int)
        for offset in range((bottom - top).max(initial=0)):
            rows = np.where(top + offset < bottom, top + offset + 1, 0)
            total += sums[rows, right] - sums[rows, left]
        return total - marks.areas[chosen], (bottom - top) * (right - left)

    others, room = ink_within(3 * cell)
    is_pair = others <= marks.areas[chosen]  # nothing lies about it but its like
    is_apart = ((ink_within(2)[0] == 0) & (others < _DARK_GROUND * room)) | is_pair
    return is_apart, (is_apart & (ink_within(cell + 1)[0] == 0)) | is_pair


def _halftone(
    cells: tuple[np.ndarray, ...], is_dot: np.ndarray, letters: np.ndarray, cell: int
) -> np.ndarray:
    """The cells where dots lie far thicker than on the rest of the page, or than dirt does."""
    dots = np.bincount(np.ravel_multi_index(cells, letters.shape), is_dot, letters.size)
    side = 2 * _HALFTONE_REACH + 1
    crowd = uniform_filter(dots.reshape(letters.shape).astype(np.float32), side) * side**2
    usual = 0 if letters.all() else np.median(crowd[~letters][::7])
    most = min(4 * usual, _THICKEST_DIRT * (side * cell) ** 2)
    return highest(crowd > 8 + most, _HALFTONE_REACH // 2)


def _in_leader(offsets: np.ndarray, stroke: float) -> bool:
    """Whether a dot is one of three evenly spaced in a level row, or of four in any.

    `offsets` lead from it to itself and the like dots around it, as complex numbers.
    """
    if len(offsets) < 3:
        return False
    steps = offsets[np.argsort(np.abs(offsets))[1:7]]
    steps = steps[np.abs(steps) < _LEADER_PITCH * stroke]
    places = np.multiply.outer([-2, -1, 2, 3], steps)
    is_taken = (np.abs(places[..., None] - offsets) < 1 + stroke / 3).any(axis=2)
    across, down = np.abs(steps.real), np.abs(steps.imag)
    is_level = np.minimum(across, down) <= 1 + 0.1 * np.maximum(across, down)
    has_fourth = (is_taken[:-1] & is_taken[1:]).any(axis=0)
    return bool((has_fourth | (is_level & (is_taken[1] | is_taken[2]))).any())
