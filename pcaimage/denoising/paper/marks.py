"""The connected marks of a mask, and their measures."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage


def label(mask: np.ndarray, diagonals: bool = True) -> np.ndarray:
    """Numbers the connected parts. scikit-image's would add a tenth of a second of imports."""
    return ndimage.label(mask, np.ones((3, 3)) if diagonals else None)[0]


class Marks:
    """They are held as runs along the rows, which are far fewer than pixels."""

    def __init__(self, inked: np.ndarray) -> None:
        self.inked, self._shape = inked, inked.shape
        changes = np.flatnonzero(np.diff(inked, axis=1, prepend=False, append=False))
        self._ys, self._xs = np.divmod(changes[::2], inked.shape[1] + 1)
        self._lengths = changes[1::2] - changes[::2]
        self._starts = self._ys * inked.shape[1] + self._xs
        self._owners = label(inked)[self._ys, self._xs] - 1
        count = self._owners.max(initial=-1) + 1
        self.areas = np.bincount(self._owners, self._lengths, count)
        first, last = np.full((2, count), max(inked.shape)), np.zeros((2, count), int)
        for axis, (start, length) in enumerate([(self._ys, 1), (self._xs, self._lengths)]):
            np.minimum.at(first[axis], self._owners, start)
            np.maximum.at(last[axis], self._owners, start + length)
        self.corners, self.sides = first.T, (last - first).T
        self.centres = self.corners + (self.sides - 1) / 2
        runs = np.bincount(self._owners, minlength=count)
        self.thicknesses = self.areas / np.maximum(runs, self.sides[:, 1])

    def cells_of(self, chosen: np.ndarray, cell: int) -> np.ndarray:
        """The cells in which a run of these marks starts or ends."""
        runs = chosen[self._owners]
        grid = np.zeros([-(-side // cell) for side in self._shape], bool)
        for xs in (self._xs[runs], (self._xs + self._lengths - 1)[runs]):
            grid[self._ys[runs] // cell, xs // cell] = True
        return grid

    def share_in(self, grid: np.ndarray, cell: int) -> np.ndarray:
        """About how much of each mark lies in these cells."""
        inside = grid[self._ys // cell, (self._xs + self._lengths // 2) // cell]
        return np.bincount(self._owners, inside * self._lengths, len(self.areas)) / self.areas

    def pixels_of(self, chosen: np.ndarray) -> np.ndarray:
        runs = chosen[self._owners]
        starts, lengths = self._starts[runs], self._lengths[runs]
        mask = np.zeros(self._shape, bool)
        mask.flat[
            np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
        ] = True
        return mask

    def peaks(self, values: np.ndarray) -> np.ndarray:
        """The highest of `values` within each mark."""
        peaks = np.full(len(self.areas), values.min())
        runs = np.maximum.reduceat(values[self.inked], self._lengths.cumsum() - self._lengths)
        np.maximum.at(peaks, self._owners, runs)
        return peaks

    def means(self, values: np.ndarray) -> np.ndarray:
        starts = self._lengths.cumsum() - self._lengths
        runs = np.add.reduceat(values[self.inked], starts, dtype=np.int64)
        return np.bincount(self._owners, runs, len(self.areas)) / self.areas


def regions(mask: np.ndarray) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Each connected region's box, and its mask within that box."""
    labels = label(mask, diagonals=False)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        yield box, labels[box] == number
