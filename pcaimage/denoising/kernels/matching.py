"""Finds the patches that are most like each reference patch."""

from typing import Any, NamedTuple

import numpy as np

from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    count_at_most,
    highest,
    lowest,
    maximum,
    minimum,
    reinterpret,
    store,
    where_less,
)
from pcaimage.denoising.kernels.vectors import WIDTH, filled, load, pack_below, splat

STRIP = 8  # rows of candidates measured at once
SPAN = 16  # columns come in multiples of this on every processor, so that results agree
BUCKETS = STRIP * SPAN  # and a group has at most this many members
# A key is a distance's float bits, which sort as the distance does, with the candidate's place
# in the window as its lowest bits. That makes every key different.
PLACE_BITS = 6
LARGEST_WINDOW = 1 << PLACE_BITS
_DISTANCE_MASK = -(1 << 2 * PLACE_BITS)
_LEAST_DISTANCE = 1e-2  # far below the noise, whose variance is 1
_OWN_DISTANCE = int(np.float32(_LEAST_DISTANCE / 2).view(np.int32)) & _DISTANCE_MASK
_SLACK = 6  # keys beyond those wanted that are cheaper to sort than to bisect away
_NO_KEY = np.iinfo(np.int32).max


class Window(NamedTuple):
    """The block of candidates around a reference, and the last corner where a patch fits."""

    rows: int  # a multiple of STRIP
    columns: int  # a multiple of SPAN
    last_row: int
    last_column: int


class Samples(NamedTuple):
    """Where patches are compared, as offsets in the guide from a patch's corner."""

    pairs: Any  # each stands for itself and the place below
    singles: Any


@routine(inline=True)
def _add_square(total: Any, candidates: Any, value: Any) -> Any:
    difference = candidates - value
    return total + difference * difference


@routine(inline=True)
def _add_squares(totals: Any, guide: Any, reference: int, corner: int) -> Any:
    """Add what one sample gives to the distance of each candidate in a strip."""
    pitch, value = guide.shape[2], guide.flat[np.uintp(reference)]
    return (
        _add_square(totals[0], load(guide, corner), value),
        _add_square(totals[1], load(guide, corner + pitch), value),
        _add_square(totals[2], load(guide, corner + 2 * pitch), value),
        _add_square(totals[3], load(guide, corner + 3 * pitch), value),
        _add_square(totals[4], load(guide, corner + 4 * pitch), value),
        _add_square(totals[5], load(guide, corner + 5 * pitch), value),
        _add_square(totals[6], load(guide, corner + 6 * pitch), value),
        _add_square(totals[7], load(guide, corner + 7 * pitch), value),
    )


@routine(inline=True)
def _distances(guide: Any, samples: Samples, reference: int, corner: int) -> Any:
    """Squared distances to STRIP x WIDTH candidates."""
    pitch, least = guide.shape[2], filled(_LEAST_DISTANCE)
    totals = (least, least, least, least, least, least, least, least)
    for at in samples.pairs:  # loading is the limit, and LLVM shares the rows between these two
        totals = _add_squares(totals, guide, reference + at, corner + at)
        totals = _add_squares(totals, guide, reference + at + pitch, corner + at + pitch)
    for at in samples.singles:
        totals = _add_squares(totals, guide, reference + at, corner + at)
    return totals


@routine()
def _bound(keys: Any, length: Any, fewest: int, most: int) -> int:
    """A value that between `fewest` and `most` of the keys are below, by bisection."""
    smallest = largest = load(keys, 0)
    for at in range(WIDTH, length, WIDTH):
        smallest, largest = minimum(smallest, load(keys, at)), maximum(largest, load(keys, at))
    low, high = lowest(smallest) - 1, highest(largest) + 1
    while high - low > 1:
        middle = (low + high) >> 1
        count = 0
        for at in range(0, length, WIDTH):
            count += count_at_most(load(keys, at), np.int32(middle - 1))
        if fewest <= count <= most:
            return middle
        low, high = (middle, high) if count < fewest else (low, middle)
    return high


@routine()
def _keep_below(keys: Any, length: int, bound: int) -> int:
    """Move the keys below `bound` to the front, fill up their last vector, and count them."""
    bounds, count = splat(np.int32(bound)), 0
    for at in range(0, length, WIDTH):
        vector = load(keys, at)
        store(keys, count, pack_below(vector, bounds))
        count += count_at_most(vector, np.int32(bound - 1))
    store(keys, count, bounds)
    return count


@routine()
def _sort(keys: Any, count: int, ranks: Any, out: Any) -> None:
    """Sort a few keys by counting those below each, which takes no branch that could be missed."""
    for at in range(0, count, WIDTH):
        vector, below, one = load(keys, at), splat(np.int32(0)), splat(np.int32(1))
        for other in range(count):
            below += where_less(splat(keys[other]), vector, one, 0)
        store(ranks, at, below)
    for at in range(count):
        out[np.uintp(ranks[at])] = keys[at]


@kernel(compact=True)
def match(
    guide: Any, samples: Samples, window: Window, references: Any, corners: Any, scratch: Any
) -> None:
    """Fill `corners[batch, member, lane]` with the nearest patches to `references[batch, lane]`.

    Places are flat indices into a plane. The reference comes first, and then the nearest.
    `scratch` is four int32 rows, each SPAN longer than the window has candidates.
    """
    pitch, members = guide.shape[2], corners.shape[1]
    keys, minima, ranks, nearest = scratch[0], scratch[1], scratch[2], scratch[3]
    for group in range(references.size):
        reference = references.flat[group]
        y, x = divmod(reference, pitch)
        top = max(min(y - window.rows // 2, window.last_row + 1 - window.rows), 0)
        left = max(min(x - window.columns // 2, window.last_column + 1 - window.columns), 0)
        for at in range(0, BUCKETS, WIDTH):
            store(minima, at, splat(np.int32(_NO_KEY)))
        for row in range(0, window.rows, STRIP):
            for column in range(0, window.columns, WIDTH):
                corner = (top + row) * pitch + left + column
                places = load(LANE_NUMBERS, 0) + ((row << PLACE_BITS) + column)
                at, bucket = row * window.columns + column, column % SPAN
                for distances in _distances(guide, samples, reference, corner):
                    vector = reinterpret(distances, np.int32) & _DISTANCE_MASK | places
                    store(keys, at, vector)
                    store(minima, bucket, minimum(load(minima, bucket), vector))
                    places += LARGEST_WINDOW
                    at += window.columns
                    bucket += SPAN
        # Among equal patches the reference must win, or its pixels might get no estimate.
        own = (y - top) * window.columns + x - left
        keys[own] = keys[own] & ~_DISTANCE_MASK | _OWN_DISTANCE
        # A bound that enough of the buckets' minima are below thins the keys cheaply.
        bound = _bound(minima, np.intp(BUCKETS), members, members + _SLACK)
        count = _keep_below(keys, window.rows * window.columns, bound)
        if count > 2 * members + _SLACK:
            count = _keep_below(keys, count, _bound(keys, count, members, members + _SLACK))
        _sort(keys, count, ranks, nearest)
        for member in range(members):
            row, column = divmod(nearest[member] & ~_DISTANCE_MASK, LARGEST_WINDOW)
            corners[group // WIDTH, member, group % WIDTH] = (top + row) * pitch + left + column
