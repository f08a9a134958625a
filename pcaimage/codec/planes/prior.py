"""How likely each class, count and level is, given what is already decoded."""

import numpy as np

from pcaimage.codec.planes.context import cell_at
from pcaimage.codec.planes.fixed import multiply, quarter_octaves
from pcaimage.codec.planes.model import (
    CLASS_HINTS,
    CONTEXT_BITS,
    COUNT_LOGITS,
    EXPECTED_BITS,
    LEVEL_HINT_START,
    LEVEL_HINTS,
    LEVEL_ROWS,
    LOGIT_BITS,
    LOGITS,
    NETWORK_BITS,
    NO_CLASS,
    PRIOR_HIDDEN,
    SCALES,
    SYMBOLS,
    Model,
)
from pcaimage.codec.planes.shapes import (
    CLASS_START,
    CLASSES,
    HEIGHT,
    INFLUENCE_START,
    PADDED_CONTEXT,
    TERMS,
    WIDTH,
)
from pcaimage.codec.planes.state import (
    FIRST_PLANE,
    NO_SHAPE,
    PREVIOUS_PLANE,
    THIS_PLANE,
    Block,
    Coder,
)
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i32, i64, u64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    convert,
    highest,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    total,
    where_less,
)

ODDS_BITS = 15
DRIFT_BITS = 6  # extra fractional bits of the learnt corrections
DRIFT_RATE = 400
DRIFT_LIMIT = 12 << (LOGIT_BITS + DRIFT_BITS)
LARGEST_INFLUENCE = 8191  # a larger level counts as this, which keeps the sums within int32
LEAST_EXPECTED, MOST_EXPECTED = 1 << (EXPECTED_BITS - 4), 1 << 29
SHIFTED_OCTAVE = EXPECTED_BITS + 2  # levels expected to reach 4 send their low bits raw


@routine()
def read_hints(coder: Coder, model: Model, block: Block) -> None:
    """Set the `hints` of the neighbours' classes and activity, and start to fetch their rows."""
    x, y = block.x, block.y
    middle_x, middle_y = x + WIDTH[block.shape] // 2, y + HEIGHT[block.shape] // 2
    neighbours = (
        cell_at(coder, THIS_PLANE, x - 1, middle_y),
        cell_at(coder, THIS_PLANE, middle_x, y - 1),
        cell_at(coder, FIRST_PLANE, middle_x, middle_y),
        cell_at(coder, PREVIOUS_PLANE, middle_x, middle_y),
    )
    for number in range(len(neighbours)):
        cell = neighbours[number]
        missing = cell.shape == NO_SHAPE
        if number < CLASS_HINTS:
            label = NO_CLASS if missing else CLASS_START[cell.shape] + cell.label
            coder.hints[number] = number * (NO_CLASS + 1) + label
        level = SYMBOLS - 1 if missing else min(quarter_octaves(cell.activity + 1) // 3, 14)
        coder.hints[CLASS_HINTS + number] = LEVEL_HINT_START + number * SYMBOLS + level
    for hint in range(CLASS_HINTS + LEVEL_HINTS - 1):
        prefetch(model.prior_hints[u64(block.shape)], coder.hints[hint] * PRIOR_HIDDEN)


@routine(inline=True)
def read_contrast(coder: Coder) -> None:
    """Set the last of the `hints`, which needs the context."""
    contrast = min((quarter_octaves(coder.scale) - quarter_octaves(coder.step)) >> 1, SYMBOLS - 1)
    coder.hints[-1] = LEVEL_HINT_START + (LEVEL_HINTS - 1) * SYMBOLS + contrast


@routine()
def predict_logits(coder: Coder, model: Model, block: Block) -> None:
    """Set `logits` of the class and of the count's bucket, by a network with one hidden layer."""
    shape, start = block.shape, i64(0)
    read_contrast(coder)
    width = i64(PRIOR_HIDDEN)
    multiply(
        model.prior_in[shape], start, coder.context[:], PADDED_CONTEXT[shape], coder.sums, width
    )
    for at in range(0, PRIOR_HIDDEN, LANES):
        hidden = load(coder.sums, at) >> (CONTEXT_BITS + NETWORK_BITS - LOGIT_BITS)
        for hint in range(CLASS_HINTS + LEVEL_HINTS):
            hidden += convert(load(model.prior_hints[shape, coder.hints[hint]], at), np.int32)
        store(coder.hidden, at, convert(minimum(maximum(hidden, 0), 32767), np.int16))
    multiply(model.prior_out[shape], start, coder.hidden[:], width, coder.sums, i64(LOGITS))
    drift = coder.drift[min(coder.plane_number, 1), shape]
    for at in range(0, LOGITS, LANES):
        bias = convert(load(model.prior_bias[shape], at), np.int32) + (
            load(drift, at) >> DRIFT_BITS
        )
        store(coder.logits, at, (load(coder.sums, at) >> NETWORK_BITS) + bias)


@routine(inline=True)
def _softmax(logits: np.ndarray, odds: np.ndarray, start: int, length: int) -> int:
    """Set `length` odds from `start` on, each at least 1, with zeros after; return their sum."""
    lanes, top = load(LANE_NUMBERS, 0), splat(i32(-(1 << 30)))
    for at in range(0, length, LANES):
        top = where_less(lanes, length - at, maximum(top, load(logits, start + at)), top)
    top, sums = splat(highest(top)), splat(i32(0))
    for at in range(0, length, LANES):
        below = maximum(minimum(top - load(logits, start + at), 16 << LOGIT_BITS), 0)
        part = below & 255
        power = splat(i32(1 << ODDS_BITS)) - ((part * (part * -20 + 21504)) >> 8)  # 2^-part
        shares = where_less(lanes, length - at, (power >> (below >> LOGIT_BITS)) + 1, 0)
        store(odds, start + at, shares)
        sums += shares
    return total(sums)


@routine()
def class_odds(coder: Coder, shape: int) -> int:
    """Set the classes' `odds` and return their sum."""
    return _softmax(coder.logits, coder.odds, i64(0), CLASSES[shape])


@routine()
def count_odds(coder: Coder, model: Model, block: Block) -> int:
    """Set the `odds` of the count's buckets for the block's class and return their sum."""
    bias = convert(load(model.count_bias[CLASS_START[block.shape] + block.label], 0), np.int32)
    store(coder.odds, COUNT_LOGITS, load(coder.logits, COUNT_LOGITS) + bias)
    return _softmax(coder.odds, coder.odds, i64(COUNT_LOGITS), i64(SYMBOLS))


@routine(inline=True)
def learn(coder: Coder, shape: int, start: int, length: int, whole: int, symbol: int) -> None:
    """Move the logits one gradient step towards the symbol just coded."""
    drift = coder.drift[min(coder.plane_number, 1), shape]
    rate = (DRIFT_RATE << 16) // whole
    drift[start + symbol] = min(drift[start + symbol] + DRIFT_RATE, DRIFT_LIMIT)
    for at in range(start, start + length, LANES):
        fall = (load(coder.odds, at) * rate + (1 << 15)) >> 16
        store(drift, at, maximum(load(drift, at) - fall, -DRIFT_LIMIT))


@routine(inline=True)
def neighbour_activity(coder: Coder, block: Block) -> int:
    """The mean activity of the cells to the left and above."""
    left = cell_at(coder, THIS_PLANE, block.x - 1, block.y)
    above = cell_at(coder, THIS_PLANE, block.x, block.y - 1)
    return (left.activity + above.activity) >> 1


@routine(inline=True)
def influence_start(block: Block) -> int:
    terms = TERMS[block.shape]
    return INFLUENCE_START[block.shape] + block.label * terms * (terms + 2)


@routine(inline=True)
def prefetch_class(model: Model, block: Block) -> None:
    """Start to fetch what `start_expecting` reads first."""
    terms = TERMS[block.shape]
    start = influence_start(block) + terms * terms
    prefetch(model.influence, start)
    prefetch(model.influence, start + terms)


@routine()
def start_expecting(coder: Coder, model: Model, block: Block, count: int) -> None:
    """Set the `expected` size of the first `count` levels before any of them is known."""
    terms = TERMS[block.shape]
    start = influence_start(block) + terms * terms
    activity = min(neighbour_activity(coder, block) >> 2, LARGEST_INFLUENCE * 8)
    for at in range(0, count, LANES):
        constant = convert(load(model.influence, start + at), np.int32)
        nearby = convert(load(model.influence, start + terms + at), np.int32)
        store(coder.expected, at, constant * constant + ((nearby * nearby * activity) >> 6))


@routine(inline=True)
def expect_after(coder: Coder, model: Model, start: int, component: int, size: int) -> None:
    """Raise the `expected` size of the levels still to come by this one's influence row."""
    for at in range(0, component, LANES):
        root = convert(load(model.influence, start + at), np.int32)
        raised = load(coder.expected, at) + root * root * min(size, LARGEST_INFLUENCE)
        store(coder.expected, at, minimum(raised, MOST_EXPECTED))


@routine(inline=True)
def expected_next(coder: Coder, model: Model, start: int, component: int, size: int) -> int:
    """What `expect_after` is about to give the next level, which then need not wait for it."""
    following = max(component - 1, 0)
    root = i64(model.influence[u64(start + following)])
    raised = coder.expected[u64(following)] + root * root * min(size, LARGEST_INFLUENCE)
    return min(raised, MOST_EXPECTED)


@routine(inline=True)
def first_level_row(shape: int) -> int:
    return LEVEL_ROWS + (3 * SCALES if TERMS[shape] <= 64 else 0)


@routine(inline=True)
def level_scale(expected: int) -> tuple[int, int]:
    """A level's context by its expected size, and how many of its low bits are sent raw."""
    quarters = quarter_octaves(max(expected, LEAST_EXPECTED))
    shift = max((quarters >> 2) - SHIFTED_OCTAVE, 0)
    return quarters - 4 * (shift + EXPECTED_BITS - 4), shift
