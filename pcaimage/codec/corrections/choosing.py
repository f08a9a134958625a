"""Chooses how a tile's values become words, by trying each way on a sample."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcaimage.codec.corrections.kernels.state import WORD_BITS
from pcaimage.codec.corrections.scales import (
    FLOATING,
    MOST_ENTRIES,
    NO_TAILS,
    ORDINAL,
    TABLE,
    Scale,
)
from pcaimage.codec.corrections.stream import Setup, WordWriter
from pcaimage.codec.sampling import distinct, scattered
from pcaimage.metrics.errors import beyond, distances

FEWEST_RUNS, MOST_RUNS = 768, 3072  # of three values in a row, which are the sample
CHANGE_BITS = 11  # words differ from their neighbours by about this many bits, at most
FINE_BITS = 8  # a bound spans about 2^8 words, so that rounding takes little of it
PENALTIES = {TABLE: 0.3, ORDINAL: 0.5}  # in bits: such words are less regular than the values
REPEATS_OVER_NEAR_MISSES = 8
TRIED_ROWS, TRIED_EVERY, TRIED_BANDS = 12, 8, 16
MOST_MISSES = 0.1
LEAST_REPEATS = 0.01


class Choice(NamedTuple):
    scale: Scale
    tolerance: int  # in words


class Words(NamedTuple):
    words: np.ndarray
    tails: np.ndarray | int
    strays: np.ndarray  # values that the words cannot stand for


def choose(valid: np.ndarray, bound: float) -> Choice:
    """For the values that count, in reading order."""
    count = min(int(np.clip(len(valid) // 128, FEWEST_RUNS, MOST_RUNS)), len(valid))
    starts = scattered(count, len(valid))
    runs = valid[np.minimum(starts + np.arange(3)[:, None], len(valid) - 1)]
    options = [
        Choice(scale, 0 if scale.has_tails else min(tolerance, 2 ** (WORD_BITS - 1)))
        for scale, tolerance in _candidates(runs, valid, bound)
    ]
    if len(options) == 1:
        return options[0]
    return min(options, key=lambda option: _cost(option, runs, bound, len(valid)))


def to_words(scale: Scale, values: np.ndarray, bound: float) -> Words:
    numbers = scale.numbers(values)
    words = scale.words(numbers)
    tails = scale.tails(values, numbers, words) if scale.has_tails else 0
    return Words(words, tails, beyond(values, scale.values(words, tails), bound))


def tightened(scale: Scale, valid: np.ndarray) -> Scale:
    """With its window cut down to the numbers in it."""
    if scale.table is not None:
        return scale
    offsets = scale.numbers(np.array([valid.min(), valid.max()])) - scale.origin
    if not 0 <= offsets[0] <= offsets[1] or offsets[1] >> scale.shift > scale.top:
        offsets = scale.numbers(valid) - scale.origin
        offsets = offsets[(offsets >= 0) & (offsets >> scale.shift <= scale.top)]
    low, high = int(offsets.min()), int(offsets.max())
    return replace(scale, origin=_wrapped(scale.origin + low), top=(high - low) >> scale.shift)


def _has_repeats(words: np.ndarray, period: int, tolerance: int) -> bool:
    """Whether values repeat a neighbour exactly far more often than noise would have them."""
    rows, odds = np.arange(1, words.shape[1], 5), REPEATS_OVER_NEAR_MISSES / (2 * tolerance + 1)
    here, north = words[:, rows], words[:, rows - 1]
    is_flat = here[..., :-1] == north[..., 1:]
    for changes in (here[..., 1:] - north[..., 1:])[is_flat], here[period:] - here[:-period]:
        equal = changes.size - np.count_nonzero(changes)
        near = np.count_nonzero(np.abs(changes) <= 2 * tolerance + 1) - equal
        if equal > max(LEAST_REPEATS * here.size, max(odds, 1) * near):
            return True
    return False


def repeats_pay(words: np.ndarray, setup: Setup) -> bool:
    """In a photo with a blank sky they do not, nor under a wide bound: some rows try both."""
    if not _has_repeats(words, setup.period, setup.tolerance):
        return False
    strips = np.arange(words.shape[1]) // TRIED_ROWS
    part = np.s_[
        : max(2 * setup.period, TRIED_BANDS), strips % TRIED_EVERY == min(strips[-1] // 2, 3)
    ]
    sample = np.ascontiguousarray(words[part])
    skipped = None if setup.skipped is None else setup.skipped[part]

    def size(repeats: bool) -> int:
        writer = WordWriter(setup._replace(shape=sample.shape, repeats=repeats, skipped=skipped))
        writer.write(sample)
        return len(writer.finish(*NO_TAILS))

    return size(True) <= size(False)


def base_falls_short(words: np.ndarray, base: np.ndarray, tolerance: int) -> bool:
    """Where few values need correcting, their neighbours tell little, and would only add noise."""
    misses = np.abs(words[:, ::3] - base[:, ::3]) > tolerance
    return not tolerance or bool(misses.mean() > MOST_MISSES)


def _candidates(runs: np.ndarray, valid: np.ndarray, bound: float) -> Iterator[Choice]:
    dtype, values = runs.dtype, distinct(runs)
    if dtype.kind == "f":
        yield from _for_floats(runs, values, bound)
    else:
        yield from _for_integers(runs, valid, bound)
    gaps = np.sort(distances(values[1:], values[:-1]))
    is_sparse = len(gaps) and float(gaps[len(gaps) // 2]) > max(bound, dtype.kind != "f")
    if is_sparse and len(values) < 0.995 * runs.size:
        table = distinct(valid) + dtype.type(0)  # -0.0 becomes 0.0
        if len(table) <= MOST_ENTRIES:
            yield Choice(Scale(dtype, TABLE, top=len(table) - 1, table=table), 0)


def _for_integers(runs: np.ndarray, valid: np.ndarray, bound: float) -> Iterator[Choice]:
    width, whole = 8 * runs.itemsize, int(bound)
    exponent = min(_low_zeros(valid), width - 1)
    scale = _windowed(Scale(runs.dtype, exponent=exponent), runs, whole >> exponent)
    yield Choice(scale, whole >> exponent)
    # Tails are exact, so a bound is better served by coarser words.
    coarsest = min(whole.bit_length() - 1, width - 1)
    for coarser in min(exponent + scale.shift, coarsest), coarsest:
        if scale.shift and coarser > exponent:
            tolerance = (whole + 1 >> coarser) - 1
            scale = _windowed(Scale(runs.dtype, exponent=coarser), runs, tolerance)
            yield Choice(scale, tolerance)


def _for_floats(runs: np.ndarray, values: np.ndarray, bound: float) -> Iterator[Choice]:
    dtype, precision = runs.dtype, np.finfo(runs.dtype).nmant + 1
    fractions, exponents = np.frexp(values[values != 0].astype(np.float64))
    mantissas = np.ldexp(np.abs(fractions), 53).astype(np.int64)
    lowest_bits = exponents - 54 + np.frexp(mantissas & -mantissas)[1]
    # The coarsest power of two of which nearly all values are multiples.
    lattice = int(np.sort(lowest_bits)[len(lowest_bits) // 500]) if len(lowest_bits) else 0
    if bound:
        coarsest = math.frexp(bound)[1]
        largest = int(np.sort(exponents)[len(exponents) * 99 // 100]) if len(exponents) else 0
        # Below the floats' own spacing, decoded values would be rounded again.
        finest = min(max(coarsest - FINE_BITS, largest - precision), coarsest)

        def rounded(exponent: int) -> Choice:
            tolerance = math.floor(math.ldexp(bound, -exponent) - 0.5)
            return Choice(_windowed(Scale(dtype, exponent=exponent), runs, tolerance), tolerance)

        # Steps of whole multiples of the values' own spacing may be wider still.
        is_wider = lattice >= finest and math.ldexp(bound, -lattice) % 1 <= 0.5
        if not is_wider or lattice >= coarsest:
            choice = rounded(finest)
            for exponent in min(finest + choice.scale.shift, coarsest), coarsest:
                choice = rounded(exponent) if choice.scale.shift else choice
            yield choice
        if not is_wider:
            return
    tolerance = int(math.ldexp(bound, -lattice)) if bound else 0
    yield Choice(whole := _windowed(Scale(dtype, exponent=lattice), runs, tolerance), tolerance)
    if bound and not whole.has_tails:
        return
    zeros = min(_low_zeros(runs.view(f"u{runs.itemsize}")), precision - 1)
    yield Choice(_windowed(Scale(dtype, ORDINAL, zeros=zeros), runs), 0)
    change, span = _change_and_span(runs.astype(np.float64) / 4)
    exponent = max(math.frexp(change)[1] + 2 - CHANGE_BITS, math.frexp(span)[1] + 4 - WORD_BITS)
    yield Choice(_windowed(Scale(dtype, FLOATING, exponent, zeros), runs), 0)


def _windowed(scale: Scale, runs: np.ndarray, tolerance: int = 0) -> Scale:
    """With as many bits in tails as it takes, and the words' window about the middle value."""
    numbers = scale.numbers(runs)
    ordered, shift = distinct(numbers), 0
    if scale.kind != FLOATING and (scale.dtype.itemsize > 2 or scale.dtype.kind == "f"):
        change, span = _change_and_span(numbers.astype(np.float64))
        # Tails keep a bounded tile exact, so they are worth their bits only where words would fail.
        shift = max(
            math.frexp(change / (2 * tolerance + 1))[1] - CHANGE_BITS - 4,
            math.frexp(span)[1] + 2 - WORD_BITS,
            0,
        )
    half = min(1 << (WORD_BITS - 1 + shift), 1 << 62)
    origin = _wrapped(int(ordered[len(ordered) // 2]) - half)
    return replace(scale, origin=origin, shift=shift, top=(2 * half - 1) >> shift)


def _change_and_span(runs: np.ndarray) -> tuple[float, float]:
    """How far a straight line usually misses, and the span of all but the oddest values."""
    changes, ordered = np.abs(np.diff(runs, 2, axis=0)[0]), distinct(runs)
    changes, odd = np.sort(changes[changes > 0]), len(ordered) // 100 + (len(ordered) > 8)
    change = changes[len(changes) // 2] if len(changes) else 0
    return float(change), float(ordered[-1 - odd] - ordered[odd])


def _cost(choice: Choice, runs: np.ndarray, bound: float, count: int) -> float:
    """Roughly the bits for each value."""
    scale, tolerance = choice
    words, _, strays = to_words(scale, runs, bound)
    bits = np.log2(1 + 2 * np.abs(words[1] - words[0]) / (2 * tolerance + 1)) + scale.widths(
        words[0]
    )
    cost = float(np.where(strays.any(axis=0), 8 * runs.itemsize + 4, bits).mean())
    if scale.kind == TABLE:
        cost += 8 * len(scale.to_bytes()) / count
    return cost + PENALTIES.get(scale.kind, 0)


def _low_zeros(values: np.ndarray) -> int:
    bits = int(np.bitwise_or.reduce(values, axis=None))
    return max((bits & -bits).bit_length() - 1, 0)


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63
