"""Non-local PCA on one tile whose noise has a variance of about 1.

A pilot pass takes each group's components from the noisy patches and zeroes the small ones. Each
refining pass takes them from the last estimate, and hands a falling share of the noise to the
next. The scheme follows NL-Ridge and LIChI (Herbreteau and Kervrann).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcaimage.compiled.records import aligned_zeros
from pcaimage.compiled.simd import LANES
from pcaimage.denoising.kernels.groups import (
    Planes,
    Shrinkage,
    Workspace,
    correlate,
    shrink_groups,
)
from pcaimage.denoising.kernels.matching import STRIP, Window, match
from pcaimage.denoising.kernels.vectors import HALF

_SMALLEST_SIDE = 28  # room for the smallest window of the largest patch
_LEAST_DROP = 0.05  # a pass takes a group to hold this much more noise than it hands on


class Pass(NamedTuple):
    patch: int
    stride: int  # between reference patches; at most `patch`, so that they cover the tile
    members: int  # patches in a group; a multiple of 4
    rows: int  # of the search window; a multiple of STRIP, up to 64
    columns: int  # a multiple of LANES, up to 64
    ridge: float  # the eigenvalue that is halved, relative to what noise alone would give
    sharpenings: int = 0
    handed_on: float = 0.0  # the share of the noise that goes to the next pass
    guide_mean: float = 0.0  # how far a group's mean moves to that of the last estimate
    matched_planes: int = 3
    taper: float = 0.0


class _State(NamedTuple):
    """Arrays (planes, height, pitch)."""

    noisy: np.ndarray
    current: np.ndarray  # the picture with the noise that has been handed on
    estimate: np.ndarray | None


def denoise_planes(
    planes: np.ndarray, passes: Sequence[Pass], level: np.ndarray | None = None
) -> np.ndarray:
    """Denoise (planes, H, W), strongest plane first. `level` (H, W) scales the noise locally."""
    count, height, width = planes.shape
    level = np.ones((height, width), np.float32) if level is None else level
    noisy, level = _with_margins(planes), _with_margins(level[None])[0]
    # The first plane has much more detail than the rest, which gain by sharing their components.
    parts = [noisy[:1], *(noisy[first : first + 2] for first in range(1, count, 2))]
    states = [_State(part, part, None) for part in parts]
    for number, step in enumerate(passes):
        guide = np.concatenate([_guide(state) for state in states[:2]])
        groups = _find_groups(guide[: step.matched_planes], step, number)
        states = [_filter(state, level, groups, step) for state in states]
    return np.concatenate([state.estimate for state in states])[:, :height, :width]


def _with_margins(planes: np.ndarray) -> np.ndarray:
    below, right = (max(_SMALLEST_SIDE - side, 0) for side in planes.shape[1:])
    grown = np.pad(planes, [(0, 0), (0, below), (0, right + HALF)], mode="symmetric")
    return np.ascontiguousarray(grown, np.float32)


def _guide(state: _State) -> np.ndarray:
    untouched = state.current is state.noisy
    return state.estimate if untouched and state.estimate is not None else state.current


def _find_groups(guide: np.ndarray, step: Pass, number: int) -> np.ndarray:
    _, height, pitch = guide.shape
    last_row, last_column = height - step.patch, pitch - HALF - step.patch
    # The grid is staggered like brickwork and moves from pass to pass, so that it leaves no trace.
    ys = _grid(last_row, step.stride, 2 * number)
    xs = [_grid(last_column, step.stride, 2 * number + shift) for shift in (0, step.stride // 2)]
    references = np.concatenate([y * pitch + xs[row % 2] for row, y in enumerate(ys)])
    references = np.resize(references, (-(-len(references) // LANES), LANES))
    rows = min(step.rows, (last_row + 1) // STRIP * STRIP)
    columns = min(step.columns, (last_column + 1) // LANES * LANES)
    window = Window(rows, columns, last_row, last_column)
    groups = np.empty((len(references), step.members, LANES), np.int32)
    scratch = aligned_zeros((2, rows * columns + LANES), np.int32)
    match(guide, step.patch, window, references, groups, scratch)
    return groups


def _grid(last: int, stride: int, phase: int) -> np.ndarray:
    return np.concatenate([[0], np.arange(phase % stride or stride, last, stride), [last]])


def _filter(state: _State, level: np.ndarray, groups: np.ndarray, step: Pass) -> _State:
    noisy, current, estimate = state
    count, height, pitch = noisy.shape
    length = count * step.patch**2
    if estimate is None:
        noise_eigenvalue = (step.members**0.5 + length**0.5) ** 2  # the Marchenko-Pastur edge
    else:
        noise_eigenvalue = (step.members + length) / 2
    ridge = step.ridge * noise_eigenvalue
    shrinkage = Shrinkage(
        step.patch, ridge, step.sharpenings, estimate is not None, float(step.guide_mean)
    )
    # Spare rows above let one blur spread each corner's weight over its patch.
    weights = np.zeros((step.patch + height + 1, pitch, 2), np.float32)
    noise = _noise_left(state, level, step)
    guide = noisy if estimate is None else estimate
    planes = Planes(current, guide, noise, np.zeros_like(noisy), weights[step.patch :])
    taper = np.kaiser(step.patch, step.taper).astype(np.float32)
    shrink_groups(planes, groups, shrinkage, _workspace(step.members, length, taper))
    spread = blur(weights, taper).reshape(-1, 2)[pitch + 1 - step.patch :]
    spread = spread[: height * pitch].reshape(height, pitch, 2)
    scale = 1 / np.maximum(spread[..., 0], np.float32(1e-20))  # the margin has no weight
    clean = planes.total * scale
    if step.handed_on:
        share = spread[..., 1] * scale * level * np.float32(step.handed_on)
        current = clean + (current - clean) * share
    return _State(noisy, current, clean)


def _noise_left(state: _State, level: np.ndarray, step: Pass) -> np.ndarray:
    """The deviation of the noise that is still in the patch at each corner."""
    mean = np.full(step.patch, 1 / step.patch, np.float32)
    noise = np.maximum(blur(level, mean), np.float32(1e-3))
    if state.current is state.noisy:
        return noise
    removed = np.sqrt(blur(np.square(state.noisy - state.current).mean(axis=0), mean))
    return np.maximum(noise - removed, noise * np.float32(step.handed_on + _LEAST_DROP))


def blur(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Weighted sums over the square below and right of each place. Rows run into each other."""
    padded = np.zeros((len(values) + len(taps), *values.shape[1:]), np.float32)
    padded[: len(values)] = values
    for step in (values[0, 0].size, values[0].size):
        correlate(padded.ravel(), step, taps)
    return padded[: len(values)]


def _workspace(members: int, length: int, taper: np.ndarray) -> Workspace:
    # Odd pitches keep the rows of a block out of each other's cache sets.
    patches, model = aligned_zeros((2, members + 1, (length + HALF) | 1, LANES), np.float32)
    gains, spare, cube = aligned_zeros((3, members, members + 1, LANES), np.float32)
    return Workspace(
        patches,
        model,
        gains,
        spare,
        cube,
        aligned_zeros((LANES,), np.float32),
        np.pad(taper, (0, HALF)),
    )
