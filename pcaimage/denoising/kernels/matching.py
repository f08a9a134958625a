"""Finds the patches that are most like each reference patch."""

from typing import Any, NamedTuple

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    count_at_most,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
)
from pcaimage.denoising.kernels.vectors import filled, pack_below

STRIP = 8  # rows of candidates measured at once
# A key is a distance's float bits, which sort as the distance does, with the candidate's place
# in the window as its lowest bits. That makes every key different.
PLACE_BITS = 6
LARGEST_WINDOW = 1 << PLACE_BITS
_DISTANCE_MASK = -(1 << 2 * PLACE_BITS)
_LEAST_DISTANCE = 1e-2  # far below the noise, whose variance is 1
_OWN_DISTANCE = int(np.float32(_LEAST_DISTANCE / 2).view(np.int32)) & _DISTANCE_MASK
_NO_KEY = np.iinfo(np.int32).max


class Window(NamedTuple):
    """The block of candidates around a reference, and the last corner where a patch fits."""

    rows: int  # a multiple of STRIP
    columns: int  # a multiple of LANES
    last_row: int
    last_column: int


@routine(inline=True)
def _add_square(total: Any, candidates: Any, value: Any) -> Any:
    difference = candidates - value
    return total + difference * difference


@routine(inline=True)
def _distances(guide: Any, patch: int, reference: int, corner: int) -> Any:
    """Squared distances to STRIP x LANES candidates. Each loaded row serves the whole strip."""
    planes, height, pitch = guide.shape
    d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = filled(_LEAST_DISTANCE)
    for plane in range(planes):
        for x in range(plane * height * pitch, plane * height * pitch + patch):
            at = corner + x
            r0, r1, r2 = load(guide, at), load(guide, at + pitch), load(guide, at + 2 * pitch)
            r3, r4 = load(guide, at + 3 * pitch), load(guide, at + 4 * pitch)
            r5, r6 = load(guide, at + 5 * pitch), load(guide, at + 6 * pitch)
            for y in range(patch):
                r7 = load(guide, at + (y + 7) * pitch)
                value = guide.flat[np.uintp(reference + x + y * pitch)]
                d0, d1 = _add_square(d0, r0, value), _add_square(d1, r1, value)
                d2, d3 = _add_square(d2, r2, value), _add_square(d3, r3, value)
                d4, d5 = _add_square(d4, r4, value), _add_square(d5, r5, value)
                d6, d7 = _add_square(d6, r6, value), _add_square(d7, r7, value)
                r0, r1, r2, r3, r4, r5, r6 = r1, r2, r3, r4, r5, r6, r7
    return d0, d1, d2, d3, d4, d5, d6, d7


@routine()
def _bound(keys: Any, length: int, fewest: int, most: int) -> int:
    """A value that between `fewest` and `most` of the keys are below, by bisection."""
    smallest = largest = load(keys, 0)
    for at in range(LANES, length, LANES):
        smallest, largest = minimum(smallest, load(keys, at)), maximum(largest, load(keys, at))
    low, high = lowest(smallest) - 1, highest(largest) + 1
    while high - low > 1:
        middle = (low + high) >> 1
        count = 0
        for at in range(0, length, LANES):
            count += count_at_most(load(keys, at), np.int32(middle - 1))
        if fewest <= count <= most:
            return middle
        low, high = (middle, high) if count < fewest else (low, middle)
    return high


@routine()
def _keep_below(keys: Any, length: int, bound: int) -> int:
    """Move the keys below `bound` to the front, fill up their last vector, and count them."""
    bounds, count = splat(np.int32(bound)), 0
    for at in range(0, length, LANES):
        vector = load(keys, at)
        store(keys, count, pack_below(vector, bounds))
        count += count_at_most(vector, np.int32(bound - 1))
    store(keys, count, bounds)
    return count


@kernel()
def match(
    guide: Any, patch: int, window: Window, references: Any, corners: Any, scratch: Any
) -> None:
    """Fill `corners[batch, member, lane]` with the nearest patches to `references[batch, lane]`.

    Places are flat indices into a plane. A reference is always in its own group. `scratch` is
    two int32 rows, each one vector longer than the window has candidates.
    """
    pitch, members = guide.shape[2], corners.shape[1]
    keys, strip_minima = scratch[0], scratch[1]
    for group in range(references.size):
        reference = references.flat[group]
        y, x = divmod(reference, pitch)
        top = max(min(y - window.rows // 2, window.last_row + 1 - window.rows), 0)
        left = max(min(x - window.columns // 2, window.last_column + 1 - window.columns), 0)
        strips = 0
        for row in range(0, window.rows, STRIP):
            for column in range(0, window.columns, LANES):
                corner = (top + row) * pitch + left + column
                places = load(LANE_NUMBERS, 0) + ((row << PLACE_BITS) + column)
                least = splat(np.int32(_NO_KEY))
                at = row * window.columns + column
                for distances in _distances(guide, patch, reference, corner):
                    vector = reinterpret(distances, np.int32) & _DISTANCE_MASK | places
                    store(keys, at, vector)
                    least = minimum(least, vector)
                    places += LARGEST_WINDOW
                    at += window.columns
                store(strip_minima, strips, least)
                strips += LANES
        # Among equal patches the reference must win, or its pixels might get no estimate.
        own = (y - top) * window.columns + x - left
        keys[own] = keys[own] & ~_DISTANCE_MASK | _OWN_DISTANCE
        count = window.rows * window.columns
        if strips >= members:  # a bound that holds for the minima thins the keys cheaply
            count = _keep_below(keys, count, _bound(strip_minima, strips, members, members + 8))
        _keep_below(keys, count, _bound(keys, count, members, members))
        for member in range(members):
            row, column = divmod(keys[member] & ~_DISTANCE_MASK, LARGEST_WINDOW)
            corners[group // LANES, member, group % LANES] = (top + row) * pitch + left + column
