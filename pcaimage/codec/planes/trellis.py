"""Chooses a block's count and levels by the Viterbi algorithm, one state per vector lane."""

import numpy as np

from pcaimage.codec.planes import prior
from pcaimage.codec.planes.fixed import floor_log2
from pcaimage.codec.planes.model import COUNT_ROWS, EXPECTED_BITS, LAST_LEVEL, SYMBOLS, Model
from pcaimage.codec.planes.search import UNAFFORDABLE, Search, adopt, log2
from pcaimage.codec.planes.shapes import TERMS
from pcaimage.codec.planes.state import Block, Coder
from pcaimage.codec.planes.syntax import BUCKET_OF, BUCKET_START, ESCAPE
from pcaimage.codec.planes.transform import NEXT_STATE, STATES
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import f32, i32, i64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    convert,
    gather,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    reinterpret,
    shuffler,
    splat,
    store,
    total,
    where_less,
)

LEAST_LAST_SCORE = 1.1  # a smaller score never pays for becoming the last one kept
LEAST_GUESSED_SCORE = 0.95  # a smaller one is not likely to get a level
LARGEST_SCORE = 1e8

# A branch is 2 * kind + parity, the kind being the state's quantiser set or LAST_LEVEL.
PREVIOUS_STATE = np.argsort(NEXT_STATE, axis=0)
_after_even, _after_odd = (shuffler(PREVIOUS_STATE[:, parity].tolist()) for parity in (0, 1))
ARRIVING_SET = (PREVIOUS_STATE[:, 0] & 1).astype(np.int32)  # the same for either parity
START_PARITY = np.array(
    [NEXT_STATE[0].tolist().index(s) if s in NEXT_STATE[0] else 2 for s in range(STATES)], np.int32
)


@routine(inline=True)
def _guess_expectations(
    coder: Coder, model: Model, block: Block, scores: np.ndarray, count: int
) -> None:
    """Set `expected` from plainly rounded scores, so that it is the same on every path."""
    prior.start_expecting(coder, model, block, count)
    terms, influence = TERMS[block.shape], prior.influence_start(block)
    kept = 0
    for component in range(count):
        coder.kept[0, kept] = component
        kept += abs(scores[component]) > LEAST_GUESSED_SCORE
    for number in range(kept):
        component = i64(coder.kept[0, number])
        size = max(i64(min(abs(scores[component]), LARGEST_SCORE) * 0.5 + 0.65), 1)
        prior.expect_after(coder, model, influence + component * terms, component, size)


@routine(inline=True)
def _cost_branches(coder: Coder, search: Search, shape: int, scores: np.ndarray, at: int) -> None:
    """For 16 components, the nearest level of each branch and its cost."""
    values = load(scores, at)
    sizes = minimum(maximum(values, values * -1), LARGEST_SCORE)
    # `prior.level_scale` for a vector: a float's top bits count its quarter octaves.
    expected = convert(maximum(load(coder.expected, at), prior.LEAST_EXPECTED), np.float32)
    quarters = (reinterpret(expected, np.int32) >> 21) - 4 * 127
    shift = maximum((quarters >> 2) - prior.SHIFTED_OCTAVE, 0)
    rows = (quarters - shift * 4 - 4 * (EXPECTED_BITS - 4)) * 3 + prior.first_level_row(shape)
    for branch in range(6):
        kind, parity = branch >> 1, branch & 1
        odd_set, last = kind & 1, i32(kind == LAST_LEVEL)
        # The level of this parity that is nearest, leaning towards 0, which is cheaper.
        pairs = convert(sizes * 0.25 + (0.47 + 0.25 * odd_set - 0.5 * parity), np.int32)
        pairs = where_less(sizes, 1.6, splat(i32(0)), pairs)
        levels = maximum(pairs, last * (1 - parity)) * 2 + parity
        error = sizes - convert(maximum(levels * 2 - odd_set, 0), np.float32)
        high = (levels - last) >> shift
        escape = log2(convert(maximum(high - (ESCAPE - 1), 1), np.float32)) * 1.5
        raw_bits = convert(shift + minimum(levels, 1), np.float32) + escape
        symbols = gather(search.costs, (rows + kind) * SYMBOLS + minimum(high, ESCAPE))
        store(search.branch_costs[branch], at, error * error + raw_bits * search.price + symbols)
        store(search.branch_sizes[branch], at, levels)


@routine(inline=True)
def _count_cost(search: Search, shape: int, count: int) -> float:
    bucket = BUCKET_OF[count]
    cost, size = search.bucket_costs[bucket], BUCKET_START[bucket + 1] - BUCKET_START[bucket]
    if size > 1:
        raw, place = i64(size > SYMBOLS), count - BUCKET_START[bucket]
        cost += search.costs[COUNT_ROWS + shape * SYMBOLS + bucket, place >> raw]
        cost += f32(raw) * search.price
    return cost


@routine(inline=True)
def _find_path(
    coder: Coder, search: Search, block: Block, scores: np.ndarray, count: int, zeroed: float
) -> float:
    """Set the cheapest levels under `expected`; `zeroed` is the error of those past `count`."""
    shape, lanes, block.count = i64(block.shape), load(LANE_NUMBERS, 0), 0
    for at in range(0, count, LANES):
        _cost_branches(coder, search, shape, scores, at)

    branches, sets, starts = search.branch_costs, load(ARRIVING_SET, 0), load(START_PARITY, 0)
    costs = splat(UNAFFORDABLE)
    for n in range(count - 1, -1, -1):
        even = _after_even(costs, costs) + where_less(
            sets, 1, splat(branches[0, n]), branches[2, n]
        )
        odd = _after_odd(costs, costs) + where_less(sets, 1, splat(branches[1, n]), branches[3, n])
        opening = zeroed + _count_cost(search, shape, n + 1)
        first = where_less(starts, 1, splat(branches[4, n]), branches[5, n]) + opening
        first = where_less(starts, 2, first, UNAFFORDABLE)
        costs = minimum(even, odd)
        taken = sets * 2 + where_less(odd, even, splat(i32(1)), 0)
        store(search.branches_taken, n * LANES, where_less(first, costs, starts + 4, taken))
        costs = minimum(first, costs)
        zeroed += scores[n] * scores[n]

    cheapest = lowest(costs)
    if zeroed + search.bucket_costs[0] <= cheapest:
        return zeroed + search.bucket_costs[0]
    state = lowest(where_less(splat(cheapest), costs, splat(i32(STATES - 1)), lanes))
    for n in range(count):
        branch = search.branches_taken[n, state]
        size = search.branch_sizes[branch, n]
        block.levels[n] = -size if scores[n] < 0 else size
        if branch >> 1 == LAST_LEVEL:
            block.count = n + 1
            break
        state = PREVIOUS_STATE[state, branch & 1]
    return cheapest


@routine(inline=True)
def _true_cost(
    coder: Coder, model: Model, search: Search, block: Block, scores: np.ndarray, count: int
) -> float:
    """What the block's levels really cost, with the error up to `count`; also sets `expected`."""
    prior.start_expecting(coder, model, block, count)
    terms, influence = TERMS[block.shape], prior.influence_start(block)
    first_row, cost = (
        prior.first_level_row(block.shape),
        _count_cost(search, i64(block.shape), i64(block.count)),
    )
    for component in range(block.count, count):
        cost += scores[component] * scores[component]
    state = raw_bits = 0
    for component in range(block.count - 1, -1, -1):
        size, last = abs(i64(block.levels[component])), i64(component == block.count - 1)
        scale, shift = prior.level_scale(i64(coder.expected[component]))
        row, high = (
            first_row + 3 * scale + (LAST_LEVEL if last else state & 1),
            (size - last) >> shift,
        )
        error = abs(scores[component]) - f32(max(2 * size - (state & 1), 0))
        cost += error * error + search.costs[row, min(high, ESCAPE)]
        raw_bits += shift + (size > 0) + 2 * floor_log2(max(high - ESCAPE, 0) + 1)
        if size:
            prior.expect_after(coder, model, influence + component * terms, component, size)
        state = NEXT_STATE[state, size & 1]
    return cost + f32(raw_bits) * search.price


@routine()
def choose_levels(
    coder: Coder, model: Model, search: Search, block: Block, scores: np.ndarray
) -> float:
    """Set the block's count and levels; return the cost of those, given `bucket_costs`."""
    shape, lanes = block.shape, load(LANE_NUMBERS, 0)
    ends, dropped = splat(i32(0)), splat(f32(0))
    for at in range(0, TERMS[shape], LANES):
        values = load(scores, at)
        ends = where_less(values * values, LEAST_LAST_SCORE**2, ends, lanes + (at + 1))
    count = i64(highest(ends))
    for at in range(0, TERMS[shape], LANES):
        values = load(scores, at)
        dropped = where_less(lanes, count - at, dropped, dropped + values * values)
    zeroed = total(dropped)
    block.count = 0
    if count == 0:
        return zeroed + search.bucket_costs[0]

    _guess_expectations(coder, model, block, scores, count)
    cheapest = UNAFFORDABLE
    adopt(search.path, block)
    for _ in range(max(search.passes, 1)):  # each pass expects the levels of the one before
        cost = _find_path(coder, search, search.path, scores, count, zeroed)
        if search.passes:
            cost = zeroed + _true_cost(coder, model, search, search.path, scores, count)
        if cost >= cheapest:
            break
        cheapest = cost
        adopt(block, search.path)
    return cheapest
