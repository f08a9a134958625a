"""Codes one band of a tile. Writing and reading are the same steps.

A sample is guessed by stored weights, the guess is refined, and the error is coded in steps by odds
that suit its likely size. `docs/format-corrections.md` specifies all of it.
"""

import numpy as np

from pcaimage.codec.corrections.kernels.learning import (
    inputs_at,
    learn_mixing,
    learn_scaling,
    mixer_for,
    refinement,
    scale_from,
    unit_for,
)
from pcaimage.codec.corrections.kernels.state import (
    FIRST_BAND,
    FRACTION_BITS,
    PAD,
    REACH,
    WEIGHT_BITS,
    Band,
    Coder,
)
from pcaimage.codec.corrections.kernels.syntax import (
    code_height,
    code_repeat,
    code_steps,
    is_near_floor,
)
from pcaimage.codec.corrections.kernels.vectors import at, clamped, within
from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import LANES, Vector, convert, lanes_of, load, maximum, splat, store

LARGEST_SIZE = 1 << 19  # sums of 32 such sizes stay exact in `logarithms`
MOST_STEPS = 1 << 27
LEFT_TAPS = 3  # they come first; the others are known a whole row at a time
HALF = 1 << (FRACTION_BITS - 1)
# The rows of the work space: what is known of a row's sizes before it is coded.
COLUMNS, WIDE, BEHIND, AROUND, SLOPE, WORK_ROWS = range(6)


@routine(inline=True)
def _gap(planes: np.ndarray, first: int, second: int) -> Vector:
    difference = load(planes, first) - load(planes, second)
    return clamped(maximum(difference, difference * -1), LARGEST_SIZE)


@routine(inline=True)
def _in_steps(words: int, per_step: int) -> int:
    return (words * per_step + (1 << 31)) >> 32


@routine(inline=True)
def _prepare_row(
    coder: Coder,
    band: Band,
    planes: np.ndarray,
    taps: np.ndarray,
    start: int,
    sums: np.ndarray,
    work: np.ndarray,
) -> None:
    """All that does not depend on the row itself, 16 samples at a time."""
    down, across = coder.stride, len(sums)
    for x in range(0, coder.width, LANES):
        place, partial = start + x, splat(i64(1 << (WEIGHT_BITS - FRACTION_BITS - 1)))
        for tap in range(LEFT_TAPS, band.taps):
            partial += convert(load(planes, place + taps[0, tap]), np.int64) * taps[1, tap]
        store(sums, x, partial)
        above, before = place + band.sizes - down, place + band.sizes_1
        columns = load(work, COLUMNS * across + x)
        store(work, COLUMNS * across + x, columns + load(planes, above) * 2 - (columns >> 3))
        wide = load(planes, above - 2) + load(planes, above + 2) + load(planes, above - down)
        wide += load(planes, above - down - 1) + load(planes, above - down + 1)
        store(work, WIDE * across + x, wide)
        behind = load(planes, before - down - 1) + load(planes, before - down + 1)
        behind += (load(planes, before - 1) + load(planes, before - down)) * 2
        ahead = load(planes, before + down - 1) + load(planes, before + down + 1)
        ahead += (load(planes, before + 1) + load(planes, before + down)) * 2
        store(work, BEHIND * across + x, behind)
        store(work, AROUND * across + x, behind + ahead)
        middle = place + band.base if band.base else place + band.own - down
        slope = _gap(planes, middle - 1, middle) + _gap(planes, middle + 1, middle)
        slope += _gap(planes, middle - down, middle)
        if band.base:
            slope += _gap(planes, middle + down, middle)
        store(work, SLOPE * across + x, slope)


@routine(inline=True)
def _code_row(
    coder: Coder,
    band: Band,
    stream: np.ndarray,
    planes: np.ndarray,
    taps: np.ndarray,
    skipped: np.ndarray,
    start: int,
    sums: np.ndarray,
    work: np.ndarray,
) -> None:
    down, across, tolerance = coder.stride, len(sums), coder.tolerance
    step = 2 * tolerance + 1
    per_step, region = (1 << 32) // step, at(work, COLUMNS * across)
    for x in range(coder.width):
        place = start + x
        here, sizes, misses = place + band.own, place + band.sizes, place + band.misses
        least = -(band.level + at(planes, place + band.base))
        most = least + coder.top
        west, north = at(planes, here - 1), at(planes, here - down)
        size_west, size_north = at(planes, sizes - 1), at(planes, sizes - down)
        is_gap = skipped[u64(x)]
        if is_gap:
            planes[u64(here)] = within((west + north) >> 1, least, most)
        if is_gap or (coder.repeats and code_repeat(coder, band, stream, planes, place)):
            planes[u64(sizes)], planes[u64(misses)] = (size_west + size_north) >> 1, 0
            continue

        guess = at(sums, x) + west * taps[1, 0] + at(planes, here - 2) * taps[1, 1]
        guess = (guess + at(planes, here - 3) * taps[1, 2]) >> (WEIGHT_BITS - FRACTION_BITS)
        guess = within(guess, least << FRACTION_BITS, most << FRACTION_BITS)
        whole, corner = guess >> FRACTION_BITS, at(planes, here - down - 1)

        near = 2 * (size_west + size_north)
        near += at(planes, sizes - down - 1) + at(planes, sizes - down + 1)
        wide = at(work, WIDE * across + x) + at(planes, sizes - 2)
        region += (at(work, COLUMNS * across + min(x + 2, coder.width - 1)) - region) >> 2
        typical = (near + wide + (region >> 1)) >> 2
        floor = (typical >> 3) + 4  # a lone size of 0 says little
        around = (
            typical + 6,
            near + 12,
            wide + 12,
            region + 8,
            at(work, AROUND * across + x) + 24,
            at(work, BEHIND * across + x) + 12,
            at(planes, place + band.sizes_1) + floor,
            at(planes, place + band.sizes_2) + floor,
            at(planes, place + band.usual) + 16,
            whole - least + step,  # the noise of light grows with its level
            at(work, SLOPE * across + x) + abs(west - corner) + step,
            size_west + floor,
            size_north + floor,
            abs(whole - west) + abs(whole - north) + step,
        )
        scale, clues = scale_from(band, lanes_of(around))

        # Each neighbour points to the value that would repeat its change from the last band.
        before, unit = place + band.previous, unit_for(typical, step)
        same = at(planes, before)
        by_west = west - at(planes, before - 1) + same
        by_north = north - at(planes, before - down) + same
        by_corner = corner - at(planes, before - down - 1) + same
        by_east = at(planes, here - down + 1) - at(planes, before - down + 1) + same
        gaps = by_west - whole, by_north - whole, by_corner - whole, by_east - whole
        mixer = mixer_for(typical)
        inputs, refined = splat(np.int32(0)), guess
        if coder.predicts:
            inputs = inputs_at(band, planes, place, down, gaps, unit)
            refined += refinement(band, mixer, inputs, unit)
        refined = within(refined, least << FRACTION_BITS, most << FRACTION_BITS)

        centre = (refined + HALF) >> FRACTION_BITS
        fraction = 0 if tolerance else refined - (centre << FRACTION_BITS)
        steps, room = at(planes, here) - centre, (centre - least, most - centre)
        hint = at(planes, place + band.hits) if band.previous else FIRST_BAND
        hint_west, hint_north = by_west - centre, by_north - centre
        if tolerance:
            room = _in_steps(room[0], per_step), _in_steps(room[1], per_step)
            hint = min(room[0], FIRST_BAND)
            if band.base:
                hint = within(_in_steps(at(planes, place + band.misses_1), per_step), -2, 2) + 2
            hint_west = _in_steps(at(planes, misses - 1), per_step)
            hint_north = _in_steps(at(planes, misses - down), per_step)
            if coder.writing:
                count = i64(np.uint32(abs(steps) + tolerance) // np.uint32(step))
                steps = count if steps > 0 else -count
        hint = hint * (2 * REACH + 1) + within(hint_west, -REACH, REACH) + REACH
        hint = hint * (2 * REACH + 1) + within(hint_north, -REACH, REACH) + REACH
        height = refined - (least << FRACTION_BITS)
        if not tolerance and is_near_floor(scale, height):
            steps = code_height(coder, stream, scale, height, steps + room[0]) - room[0]
        else:
            steps = code_steps(coder, stream, scale, fraction, hint, room, steps)
        steps = within(steps, -MOST_STEPS, MOST_STEPS)

        value = within(centre + steps * step, least, most)
        size = min(abs((steps << FRACTION_BITS) - fraction), LARGEST_SIZE)
        planes[u64(here)], planes[u64(sizes)] = value, size
        planes[u64(misses)] = value - ((guess + HALF) >> FRACTION_BITS)
        planes[u64(place + band.hits)] = (value == by_west) + 2 * (value == by_north)
        if coder.predicts:
            learn_mixing(band, mixer, inputs, ((value << FRACTION_BITS) - refined) >> unit)
        learn_scaling(band, clues, scale, size)


@kernel()
def code_band(
    coders: np.ndarray,
    bands: np.ndarray,
    stream: np.ndarray,
    planes: np.ndarray,
    taps: np.ndarray,
    skipped: np.ndarray,
    sums: np.ndarray,
    work: np.ndarray,
) -> None:
    """`taps` holds offsets and weights. A writer's planes hold each word until it is coded."""
    coder, band = coders[0], bands[0]
    down, width, start = coder.stride, coder.width, PAD * coder.stride + PAD
    for y in range(coder.height):
        for row in (band.own + start, band.sizes + start):
            for beyond in range(PAD):
                planes[row - 1 - beyond] = planes[row - down]
        _prepare_row(coder, band, planes, taps, start, sums, work)
        _code_row(coder, band, stream, planes, taps, skipped[y], start, sums, work)
        for row in (band.own + start, band.sizes + start):
            for beyond in range(PAD):
                planes[row + width + beyond] = planes[row + width - 1]
        for place in range(start, start + width):
            usual = at(planes, band.usual + place)
            planes[u64(band.usual + place)] = usual + at(planes, band.sizes + place) - (usual >> 4)
        start += down
    for place in range(band.own + start - PAD, band.own + start - PAD + down):
        planes[u64(place)] = planes[u64(place - down)]
