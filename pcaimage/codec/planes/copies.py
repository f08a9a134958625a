"""Finds earlier samples that a block can copy, which pays for text and graphics."""

import numpy as np

from pcaimage.codec.planes.context import UNGUIDED, can_copy, read_copy
from pcaimage.codec.planes.model import COPY_COUNT_ROWS, SYMBOLS, VECTOR_ROWS, Model
from pcaimage.codec.planes.scores import project, read_residual, read_terms
from pcaimage.codec.planes.search import HASH_BITS, UNAFFORDABLE, Search, adopt
from pcaimage.codec.planes.shapes import AREA, HEIGHT, WIDTH
from pcaimage.codec.planes.state import Block, Coder
from pcaimage.codec.planes.syntax import NEW_VECTOR, NO_COPY, list_vectors, offset_symbol
from pcaimage.codec.planes.trellis import choose_levels
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import f32, i32, i64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    convert,
    load,
    splat,
    store,
    total,
    where_less,
)

WINDOWS = np.array([4, 8])  # the sides of the squares of source samples that are hashed
MULTIPLIER = 0x2C1B3C6D
PLAIN = -1  # stands for the hash of a flat window, which prediction handles better
ERROR_WEIGHT = 0.25  # a copy's squared error costs this much at most, as levels can mend it


@routine()
def hash_windows(coder: Coder, search: Search) -> None:
    """Hash the window at every position, and forget the previous plane's."""
    source, stride = search.source, coder.stride
    for table in range(len(WINDOWS)):
        side, hashes = WINDOWS[table], search.hashes[table]
        search.latest[table, :] = 0
        for y in range(coder.height):
            for at in range(y * stride, y * stride + coder.width, LANES):
                corner = load(source, at)
                mixed = varied = splat(i32(0))
                for row in range(min(side, coder.height - y)):
                    line = splat(i32(0))
                    for column in range(side):
                        samples = load(source, at + row * stride + column)
                        line = (line << 5) - line + samples
                        varied |= samples - corner
                    mixed = (mixed + line + (mixed >> 15)) * MULTIPLIER
                mixed = (mixed >> (32 - HASH_BITS)) & ((1 << HASH_BITS) - 1)
                flat = where_less(varied, 0, mixed, PLAIN)
                store(hashes, at, where_less(varied, 1, flat, mixed))


@routine()
def offer_area(coder: Coder, search: Search, area_x: int, area_y: int) -> None:
    """Chain the windows whose last sample lies in a finished area, newest first."""
    for table in range(len(WINDOWS)):
        back = WINDOWS[table] - 1
        for y in range(max(area_y - back, 0), min(area_y + AREA, coder.height) - back):
            for x in range(max(area_x - back, 0), min(area_x + AREA, coder.width) - back):
                at = y * coder.stride + x
                key = search.hashes[table, at]
                if key != PLAIN:
                    search.chains[table, at] = search.latest[table, key]
                    search.latest[table, key] = at + 1


@routine()
def _copy_error(coder: Coder, search: Search, block: Block, offset: int, enough: float) -> float:
    """The weighted squared error of a copy from `offset` samples away, or `enough` or more."""
    width, weight = WIDTH[block.shape], f32(ERROR_WEIGHT / (coder.step * coder.step))
    lanes, error = load(LANE_NUMBERS, 0), f32(0)
    for y in range(block.y, block.y + HEIGHT[block.shape], 4):
        sums = splat(f32(0))
        for row in range(y, y + 4):
            for at in range(
                row * coder.stride + block.x, row * coder.stride + block.x + width, LANES
            ):
                missed = convert(
                    load(search.source, at) - load(coder.plane, at + offset), np.float32
                )
                sums += missed * missed
        error += total(where_less(lanes, width, sums, 0)) * weight
        if error >= enough:
            break
    return error


@routine(inline=True)
def _vector_cost(search: Search, dx: int, dy: int) -> float:
    across, down = offset_symbol(dx), offset_symbol(dy)
    symbols = search.costs[VECTOR_ROWS, down] + search.costs[VECTOR_ROWS + 1 + (dy != 0), across]
    return symbols + f32(across + down) * search.price


@routine(inline=True)
def _first_match(coder: Coder, search: Search, block: Block, table: int) -> tuple[int, int]:
    """The position of a window of the block that is not flat, and the latest one like it."""
    side, place, match = WINDOWS[table], 0, 0
    for y in range(block.y, min(block.y + HEIGHT[block.shape], coder.height), side):
        for x in range(block.x, min(block.x + WIDTH[block.shape], coder.width), side):
            key = search.hashes[table, y * coder.stride + x]
            if key != PLAIN:
                found = search.latest[table, key]
                # The window seen longest ago is likely the rarest, with the shortest chain.
                if found and (match == 0 or found < match):
                    place, match = y * coder.stride + x, found
    return place, match


@routine()
def consider_copy(
    coder: Coder, model: Model, search: Search, projections: np.ndarray, block: Block, cost: float
) -> float:
    """Turn a block of the given cost into a copy if that is cheaper; return the cost then."""
    trial, row = search.trial, list_vectors(coder, block)
    cost += search.costs[row, NO_COPY]
    best, vector_cost = cost, UNAFFORDABLE
    table = i64(min(WIDTH[block.shape], HEIGHT[block.shape]) >= WINDOWS[1])
    place, match = _first_match(coder, search, block, table)
    for number in range(NEW_VECTOR - 1 + search.matches):
        if number < NEW_VECTOR - 1:
            dx, dy = i64(coder.vectors[number, 0]), i64(coder.vectors[number, 1])
            naming = search.costs[row, number + 1]
        elif match:
            dx = (match - 1) % coder.stride - place % coder.stride
            dy = (match - 1) // coder.stride - place // coder.stride
            naming = search.costs[row, NEW_VECTOR] + _vector_cost(search, dx, dy)
            match = search.chains[table, match - 1]
        else:
            break
        if naming < best and can_copy(coder, block, dx, dy):
            error = _copy_error(coder, search, block, dy * coder.stride + dx, best - naming)
            if naming + error < best:
                best, vector_cost, trial.dx, trial.dy = naming + error, naming, dx, dy
    if vector_cost == UNAFFORDABLE:
        return cost

    trial.label, trial.guidance = 0, UNGUIDED
    read_copy(coder, trial)
    left_out = read_terms(coder, model, search, trial)
    energy = read_residual(coder, model, search, trial)
    project(coder, model, search, projections, trial, energy, search.scores[0])
    store(search.bucket_costs, 0, load(search.costs, (COPY_COUNT_ROWS + block.shape) * SYMBOLS))
    copying = vector_cost + left_out + choose_levels(coder, model, search, trial, search.scores[0])
    if copying >= cost:
        return cost
    adopt(block, trial)
    return copying
