"""Shrinks the small principal components of groups of similar patches, a group to each lane.

With a group's centred patches as the rows of X, the matrix `I - r inv(X X' + r I)` scales the
principal component of eigenvalue e by `e / (e + r)`. No eigendecomposition is needed.
"""

from typing import Any, NamedTuple

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.simd import store
from pcaimage.denoising.kernels.matrices import get, invert, mirror, multiply, put, row_products
from pcaimage.denoising.kernels.vectors import (
    RUN,
    WIDTH,
    add_runs,
    filled,
    load,
    load_runs,
    square_root,
    transpose_runs,
)

# This share of the trace is added before inverting, so that float32 can invert any group. It
# raises the gains, so a group that dwarfs its noise is left as it is.
_JITTER = 4e-6


class Shrinkage(NamedTuple):
    patch: int
    ridge: float  # the eigenvalue that is halved, for noise of variance 1
    sharpenings: int  # each one pushes the gains further towards 0 and 1
    guided: bool  # whether the components come from a guide, or from the noisy patches
    guide_mean: float  # how far a group's mean moves to the guide's


class Planes(NamedTuple):
    """Arrays (planes, height, pitch), with at least RUN spare columns."""

    noisy: Any
    guide: Any
    noise: Any  # flat: the deviation of the noise in the patch at each corner
    total: Any  # receives the weighted patches
    weights: Any  # flat: receives each patch's weight at its corner
    trust: Any  # flat: receives each weight over the deviation of its group's noise


class Workspace(NamedTuple):
    """Matrices in the sense of `matrices`. Rows of patches have RUN spare columns."""

    patches: Any  # the row after the last member holds the mean
    model: Any
    gains: Any
    spare: Any
    cube: Any
    vectors: Any  # (2, WIDTH)


@routine()
def _gather(planes: Any, patch: int, corners: Any, out: Any) -> None:
    count, height, pitch = planes.shape
    for member in range(len(corners)):
        first = member * WIDTH
        for plane in range(count):
            for x in range(0, patch, RUN):
                width = min(patch - x, RUN)
                for y in range(patch):
                    at = (plane * height + y) * pitch + x
                    rows = (
                        load_runs(planes, at, corners, first),
                        load_runs(planes, at, corners, first + 1),
                        load_runs(planes, at, corners, first + 2),
                        load_runs(planes, at, corners, first + 3),
                        load_runs(planes, at, corners, first + 4),
                        load_runs(planes, at, corners, first + 5),
                        load_runs(planes, at, corners, first + 6),
                        load_runs(planes, at, corners, first + 7),
                    )
                    # Values from beyond the patch are overwritten by its next row.
                    column = (plane * patch + x) * patch + y * width
                    for values in transpose_runs(rows):
                        put(out, member, column, values)
                        column += 1


@routine()
def _centre(patches: Any, members: int, length: int) -> None:
    for column in range(length):
        mean = filled(0)
        for member in range(members):
            mean += get(patches, member, column)
        mean /= members
        put(patches, members, column, mean)
        for member in range(members):
            put(patches, member, column, get(patches, member, column) - mean)


@routine(inline=True)
def _restored(work: Workspace, member: int, mean_row: int, column: int, weight: Any) -> Any:
    return (get(work.model, member, column) + get(work.patches, mean_row, column)) * weight


@routine()
def _scatter(work: Workspace, patch: int, corners: Any, member: int, weight: Any, out: Any) -> None:
    count, height, pitch = out.shape
    mean = len(corners)
    for x in range(0, patch, RUN):
        width = min(patch - x, RUN)
        # What lies beyond the patch gets no weight.
        w = (
            *(
                weight,
                weight * np.float32(width > 1),
                weight * np.float32(width > 2),
                weight * np.float32(width > 3),
            ),
            *(
                weight * np.float32(width > 4),
                weight * np.float32(width > 5),
                weight * np.float32(width > 6),
            ),
            weight * np.float32(width > 7),
        )
        for plane in range(count):
            for y in range(patch):
                k = (plane * patch + x) * patch + y * width
                columns = (
                    _restored(work, member, mean, k, w[0]),
                    _restored(work, member, mean, k + 1, w[1]),
                    _restored(work, member, mean, k + 2, w[2]),
                    _restored(work, member, mean, k + 3, w[3]),
                    _restored(work, member, mean, k + 4, w[4]),
                    _restored(work, member, mean, k + 5, w[5]),
                    _restored(work, member, mean, k + 6, w[6]),
                    _restored(work, member, mean, k + 7, w[7]),
                )
                at = (plane * height + y) * pitch + x
                for group, values in enumerate(transpose_runs(columns)):
                    add_runs(out, at, corners, member * WIDTH + group, values)


@routine()
def _group_means(values: Any, corners: Any, vector: Any) -> Any:
    for group in range(WIDTH):
        total = np.float32(0)
        for member in range(len(corners)):
            total += values[np.uintp(corners[member, group])]
        vector[group] = total
    return load(vector, 0) / len(corners)


@routine()
def _find_gains(model: Any, members: int, length: int, ridge: Any, work: Workspace) -> None:
    gains = work.gains
    row_products(model, model, members, length, np.bool_(False), gains)
    trace = filled(0)
    for i in range(members):
        trace += get(gains, i, i)
    for i in range(members):
        put(gains, i, i, get(gains, i, i) + ridge + trace * _JITTER)
    invert(gains, members, work.spare)
    mirror(gains, members, ridge * -1, filled(1))


@routine()
def _sharpen(work: Workspace, members: int) -> None:
    """Take each gain g to 3 g^2 - 2 g^3."""
    gains, square, cube = work.gains, work.spare, work.cube
    row_products(gains, gains, members, members, np.bool_(False), square)
    mirror(square, members, filled(1), filled(0))
    row_products(square, gains, members, members, np.bool_(False), cube)
    for i in range(members):
        for j in range(i + 1):
            value = get(square, i, j) * 3 - get(cube, i, j) * 2
            put(gains, i, j, value)
            put(gains, j, i, value)


@routine(inline=True)
def _weight(gains: Any, members: int, member: int) -> Any:
    """The noise variance that a filtered patch keeps, to the power -1.25."""
    kept = filled(1 / members)
    for other in range(members):
        kept += get(gains, member, other) * get(gains, member, other)
    return filled(1) / (kept * square_root(square_root(kept)))


@kernel()
def shrink_groups(planes: Planes, batches: Any, shrinkage: Shrinkage, work: Workspace) -> None:
    """Filter the groups `batches[batch, member, lane]` and add them to the planes' totals."""
    patch, members = shrinkage.patch, batches.shape[1]
    length = len(planes.noisy) * patch * patch
    for batch in range(len(batches)):
        corners = batches[batch]
        _gather(planes.noisy, patch, corners, work.patches)
        _centre(work.patches, members, length)
        model = work.patches
        if shrinkage.guided:
            model = work.model
            _gather(planes.guide, patch, corners, model)
            _centre(model, members, length)
            for column in range(length):
                mean = get(work.patches, members, column)
                mean += (get(model, members, column) - mean) * shrinkage.guide_mean
                put(work.patches, members, column, mean)
        noise = _group_means(planes.noise, corners, work.vectors[0])
        _find_gains(model, members, length, noise * noise * shrinkage.ridge, work)
        for _ in range(shrinkage.sharpenings):
            _sharpen(work, members)
        multiply(work.gains, work.patches, members, length, work.model)
        for member in range(members):
            weight = _weight(work.gains, members, member)
            _scatter(work, patch, corners, member, weight, planes.total)
            store(work.vectors, 0, weight)
            store(work.vectors, WIDTH, weight / noise)
            for group in range(WIDTH):
                at = np.uintp(corners[member, group])
                planes.weights[at] += work.vectors[0, group]
                planes.trust[at] += work.vectors[1, group]


@kernel()
def correlate(values: Any, step: int, taps: Any) -> None:
    """Replace values[i] by the sum of taps[j] * values[i + j * step], while whole vectors last."""
    for at in range(0, values.size - (len(taps) - 1) * step - WIDTH + 1, WIDTH):
        total = filled(0)
        for tap in range(len(taps)):
            total += load(values, at + tap * step) * taps[tap]
        store(values, at, total)
