"""How much of a picture's clear detail a result has lost or made up, and what stayed dirty.

PSNR cannot rank cleaned scans: the page with the darkest paper changes most, however well it came
out. So lighting and grain are filtered away first, and only what stands out is followed.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import maximum_filter, uniform_filter

_GRAIN, _LIGHTING = 3, 21  # sides of the squares between which detail lies
_ABOVE_GRAIN = 5  # times the median strength, which on a page is the paper's
_OF_THE_BOLDEST = 0.2
_FAINTEST = 3  # grey levels
# A nearly blank page counts as having this much detail a pixel, so that one speck is not all of it.
_LEAST_DETAIL = 0.1
_STROKE, _WHITE = 9, 245  # a mark wider than this many pixels is no ink; paper is at least so light


class Damage(NamedTuple):
    lost: float  # both are shares of the original's detail
    added: float
    where: np.ndarray

    def worst_place(self, side: int) -> tuple[int, int]:
        """The column and row at the middle of the square that holds most of it."""
        sums = uniform_filter(
            uniform_filter(self.where, side, mode="constant"), side // 2 + 1, mode="constant"
        )
        row, column = np.unravel_index(sums.argmax(), sums.shape)
        return int(column), int(row)


def detail_of(image: Image.Image) -> np.ndarray:
    grey = np.asarray(image.convert("L"), np.float32)
    return uniform_filter(grey, _GRAIN) - uniform_filter(grey, _LIGHTING)


def off_white(image: Image.Image) -> np.ndarray:
    """Marks where the ground is not white: dull paper, stains, borders and photographs."""
    near_paper = maximum_filter(np.asarray(image.convert("L")) >= _WHITE, _STROKE)
    return maximum_filter(~near_paper, _STROKE)


def damage_between(before: Image.Image, after: Image.Image) -> Damage:
    old, new = detail_of(before), detail_of(after)
    strength = np.abs(old)
    median, boldest = np.quantile(strength[::3, ::3], [0.5, 0.995])
    least = max(min(_ABOVE_GRAIN * median, boldest / 2), _OF_THE_BOLDEST * boldest, _FAINTEST)
    clear = strength > least
    kept = np.sign(old) * new
    lost = np.clip(strength - kept, 0, strength) * clear
    # Cleaning raises the contrast of all ink alike, which adds nothing.
    gain = max(float(np.median(kept[clear] / strength[clear])), 1) if clear.any() else 1
    grown = np.abs(new) / gain
    added = np.maximum(grown - 2 * np.maximum(np.sign(new) * old, 0), 0) * (grown > least)
    whole = max(float(strength.sum(where=clear)), _LEAST_DETAIL * old.size)
    return Damage(float(lost.sum()) / whole, float(added.sum()) / whole, lost + added)
