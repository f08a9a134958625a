"""Non-local PCA on one tile whose noise has a variance of about 1.

A pilot pass takes each group's components from the noisy patches and zeroes the small ones. Each
refining pass takes them from the last estimate, and hands a falling share of the noise to the
next. The scheme follows NL-Ridge and LIChI (Herbreteau and Kervrann).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcaimage.compiled.records import aligned_zeros
from pcaimage.denoising.kernels.groups import (
    Planes,
    Shrinkage,
    Workspace,
    correlate,
    shrink_groups,
)
from pcaimage.denoising.kernels.matching import SPAN, STRIP, Samples, Window, match
from pcaimage.denoising.kernels.vectors import RUN, WIDTH

_SMALLEST_SIDE = 31  # room for the smallest window of the largest patch
_WIDEST_CELL = 4
_LEAST_DROP = 0.05  # a pass takes a group to hold this much more noise than it hands on


class Pass(NamedTuple):
    patch: int
    stride: int  # between reference patches; at most `patch`, so that they cover the tile
    members: int  # patches in a group; a multiple of 4
    rows: int  # of the search window; a multiple of STRIP, up to 64
    columns: int  # a multiple of SPAN, up to 64
    ridge: float  # the eigenvalue that is halved, relative to what noise alone would give
    sharpenings: int = 0
    handed_on: float = 0.0  # the share of the noise that goes to the next pass
    guide_mean: float = 0.0  # how far a group's mean moves to that of the last estimate
    matched_planes: int = 3
    first_only: bool = False  # whether the weaker planes sit this pass out


class _Part:
    """Planes that share their components, as arrays (planes, height, pitch)."""

    def __init__(self, noisy: np.ndarray, pilot: np.ndarray | None) -> None:
        self.noisy = noisy
        self.current = noisy  # the picture with the noise that has been handed on
        self.estimate = noisy if pilot is None else _with_margins(pilot)
        self.spare, self.handed = aligned_zeros((2, *noisy.shape), np.float32)

    @property
    def guide(self) -> np.ndarray:
        return self.estimate if self.current is self.noisy else self.current


class _Tile:
    """The arrays that every pass uses again, since fresh memory costs more than a blur does."""

    def __init__(self, shape: tuple[int, ...], width: int, level: np.ndarray | None) -> None:
        self.height, self.pitch = shape
        self.width, self.level = width, level
        # Spare rows let a blur finish the last of the tile's own.
        self.planes = aligned_zeros((3, self.height + _SMALLEST_SIDE, self.pitch), np.float32)
        self.flat = self.planes.reshape(3, -1)

    def box(self, plane: int, side: int, scale: float = 1) -> np.ndarray:
        """Replace each value of a plane by `scale` times the sum of the square that it begins."""
        _blur_in_place(self.planes[plane], np.full(side, scale**0.5, np.float32))
        self.planes[plane, self.height :] = 0
        return self.planes[plane, : self.height]


def denoise_planes(
    planes: np.ndarray,
    passes: Sequence[Pass],
    level: np.ndarray | None = None,
    pilot: np.ndarray | None = None,
) -> np.ndarray:
    """Denoise (planes, H, W), strongest plane first. `level` (H, W) scales the noise locally.

    A `pilot` is an earlier estimate, which guides the first pass.
    """
    count, height, width = planes.shape
    noisy = _with_margins(planes)
    level = None if level is None else _with_margins(level[None])[0]
    tile = _Tile(noisy.shape[1:], max(width, _SMALLEST_SIDE), level)
    # The first plane has much more detail than the rest, which gain by sharing their components.
    spans = [slice(1), *(slice(first, first + 2) for first in range(1, count, 2))]
    parts = [_Part(noisy[span], None if pilot is None else pilot[span]) for span in spans]
    for number, step in enumerate(passes):
        guides = [plane for part in parts[:2] for plane in part.guide]
        groups = _find_groups(tile, guides[: step.matched_planes], step, number)
        for part in parts[:1] if step.first_only else parts:
            _filter(tile, part, groups, step)
    return np.concatenate([part.estimate[:, :height, :width] for part in parts])


def _with_margins(planes: np.ndarray) -> np.ndarray:
    height, width = (max(side, _SMALLEST_SIDE) for side in planes.shape[1:])
    pitch = (-(-(width + RUN) // SPAN) | 1) * SPAN  # odd, to keep rows in different cache sets
    margins = [(0, 0), (0, height - planes.shape[1]), (0, pitch - planes.shape[2])]
    return np.ascontiguousarray(np.pad(planes, margins, mode="symmetric"), np.float32)


def _find_groups(tile: _Tile, guides: Sequence[np.ndarray], step: Pass, number: int) -> np.ndarray:
    last_row, last_column = tile.height - step.patch, tile.width - step.patch
    # The grid is staggered like brickwork and moves from pass to pass, so that it leaves no trace.
    ys = _grid(last_row, step.stride, 2 * number)
    xs = [_grid(last_column, step.stride, 2 * number + shift) for shift in (0, step.stride // 2)]
    references = np.concatenate([y * tile.pitch + xs[row % 2] for row, y in enumerate(ys)])
    references = np.resize(references, -(-len(references) // SPAN) * SPAN).reshape(-1, WIDTH)
    rows = min(step.rows, (last_row + 1) // STRIP * STRIP)
    columns = min(step.columns, (last_column + 1) // SPAN * SPAN)
    window = Window(rows, columns, last_row, last_column)
    groups = np.empty((len(references), step.members, WIDTH), np.int32)
    scratch = aligned_zeros((4, rows * columns + SPAN), np.int32)
    match(tile.planes, _sample_cells(tile, guides, step), window, references, groups, scratch)
    return groups


def _grid(last: int, stride: int, phase: int) -> np.ndarray:
    return np.concatenate([[0], np.arange(phase % stride or stride, last, stride), [last]])


def _sample_cells(tile: _Tile, guides: Sequence[np.ndarray], step: Pass) -> Samples:
    """Fill the tile's planes with sums over cells, and give the offsets of a patch's cells.

    The first plane's cells are pixels. The weaker planes hold little but noise within a wider
    cell, so they match better that way as well as faster.
    """
    pairs, singles = [], []
    for plane, guide in enumerate(guides):
        cell = min(step.patch // 2, _WIDEST_CELL) if plane else 1
        starts = np.linspace(0, step.patch - cell, round(step.patch / cell)).round().astype(int)
        tile.planes[plane, : tile.height] = guide
        if cell > 1:
            tile.box(plane, cell, step.patch / len(starts) / cell**2)
        offsets = plane * tile.flat.shape[1] + starts[:, None] * tile.pitch + starts
        paired = step.patch // 2 * 2 if cell == 1 else 0
        pairs.append(offsets[:paired:2])
        singles.append(offsets[paired:])
    return Samples(np.concatenate(pairs, axis=None), np.concatenate(singles, axis=None))


def _filter(tile: _Tile, part: _Part, groups: np.ndarray, step: Pass) -> None:
    length, is_guided = len(part.noisy) * step.patch**2, part.estimate is not part.noisy
    if is_guided:
        noise_eigenvalue = (step.members + length) / 2
    else:
        noise_eigenvalue = (step.members**0.5 + length**0.5) ** 2  # the Marchenko-Pastur edge
    ridge = step.ridge * noise_eigenvalue
    shrinkage = Shrinkage(step.patch, ridge, step.sharpenings, is_guided, float(step.guide_mean))
    noise, clean = _noise_left(tile, part, step).ravel(), part.spare
    clean[:] = tile.flat[1:] = 0
    # Shifted this far, one blur spreads each corner's weight over its patch.
    weights, trust = tile.flat[1:, (step.patch - 1) * (tile.pitch + 1) :]
    planes = Planes(part.current, part.estimate, noise, clean, weights, trust)
    shrink_groups(planes, groups, shrinkage, _workspace(step.members, length))
    weights = tile.box(1, step.patch)
    weights += np.float32(1e-20)  # the margin has none
    clean /= weights
    part.spare = part.estimate if is_guided else aligned_zeros(clean.shape, np.float32)
    part.estimate = clean
    if step.handed_on:
        share = tile.box(2, step.patch, step.handed_on)
        share /= weights
        if tile.level is not None:
            share *= tile.level
        part.current = np.subtract(part.current, clean, out=part.handed)
        part.current *= share
        part.current += clean


def _noise_left(tile: _Tile, part: _Part, step: Pass) -> np.ndarray:
    """The deviation of the noise that is still in the patch at each corner, in the first plane."""
    left, mean = tile.planes[0, : tile.height], step.patch**-2
    noise: np.ndarray | np.float32 = np.float32(1)
    if tile.level is not None:
        tile.planes[1, : tile.height] = tile.level
        noise = np.maximum(tile.box(1, step.patch, mean), np.float32(1e-3))
    if part.current is part.noisy:
        left[:] = noise
        return left
    removed = np.subtract(part.noisy, part.current, out=part.spare)
    np.einsum("pyx,pyx->yx", removed, removed, out=left)
    np.sqrt(tile.box(0, step.patch, mean / len(removed)), out=left)
    np.subtract(noise, left, out=left)
    return np.maximum(left, noise * np.float32(step.handed_on + _LEAST_DROP), out=left)


def blur(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Weighted sums over the square below and right of each place. Rows run into each other."""
    padded = np.zeros((len(values) + len(taps), values.shape[1]), np.float32)
    padded[: len(values)] = values
    _blur_in_place(padded, taps)
    return padded[: len(values)]


def _blur_in_place(values: np.ndarray, taps: np.ndarray) -> None:
    for step in (1, values.shape[1]):
        correlate(values.ravel(), step, taps)


def _workspace(members: int, length: int) -> Workspace:
    # Odd pitches keep the rows of a block out of each other's cache sets.
    patches, model = aligned_zeros((2, members + 1, (length + RUN) | 1, WIDTH), np.float32)
    gains, spare, cube = aligned_zeros((3, members, members + 1, WIDTH), np.float32)
    return Workspace(patches, model, gains, spare, cube, aligned_zeros((2, WIDTH), np.float32))
