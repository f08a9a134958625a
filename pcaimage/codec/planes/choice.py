"""Chooses the class of one block: rank all, score a few, quantise the best of those."""

import numpy as np

from pcaimage.codec.planes import prior
from pcaimage.codec.planes.context import read_context
from pcaimage.codec.planes.fixed import multiply
from pcaimage.codec.planes.model import (
    CONTEXT_BITS,
    COUNT_LOGITS,
    LOGIT_BITS,
    NETWORK_BITS,
    RANKER_HIDDEN,
    Model,
)
from pcaimage.codec.planes.scores import project, read_residual, read_terms, to_int16
from pcaimage.codec.planes.search import UNAFFORDABLE, Search, adopt, cost_of_odds, log2
from pcaimage.codec.planes.shapes import CLASSES, MOST_CLASSES, MOST_TERMS, PADDED_CONTEXT, TERMS
from pcaimage.codec.planes.state import Block, Coder
from pcaimage.codec.planes.trellis import choose_levels
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import f32, i32, i64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    convert,
    highest,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_less,
)

# A score s costs about ROUGH_GAIN * log2(1 + ROUGH_KNEE * s^2), and more the later it comes.
ROUGH_KNEE = 3.5
ROUGH_GAIN = (0.28 + 0.035 * np.log2(1 + np.arange(MOST_TERMS))).astype(np.float32)
RANKER_CONTEXT_SHARE = 0.5  # how much the context's scale counts beside the residual's
RANKER_FLOOR = 4.0  # in squared steps; it lets the ranker see how faint a block is
CLASS_WEIGHT = f32(1.4)  # rough costs exaggerate the differences between classes
PRIOR_WEIGHT = 0.8  # of the prior's logits beside the ranker's
STRUCK_OFF = -(1 << 30)


@routine(inline=True)
def _rank_classes(coder: Coder, model: Model, search: Search, shape: int, energy: float) -> None:
    """Set `ranks` from class 0's residual and the context; a rank's low bits are its class."""
    terms, length, hidden = TERMS[shape], PADDED_CONTEXT[shape], RANKER_HIDDEN[shape]
    contrast = f32(coder.scale / coder.step)
    size = np.sqrt(energy + RANKER_CONTEXT_SHARE * contrast * contrast + RANKER_FLOOR)
    for at in range(0, terms, LANES):
        store(search.narrow, at, to_int16(load(search.residual, at) * ((1 << CONTEXT_BITS) / size)))
    for at in range(0, length, LANES):
        context = convert(load(coder.context, at), np.float32)
        store(search.narrow, terms + at, to_int16(context * (contrast / size)))

    start, middle = i64(0), i64(64)
    multiply(model.ranker_in[shape], start, search.narrow[:], terms + length, coder.sums, hidden)
    for at in range(0, hidden, LANES):
        sums = load(coder.sums, at) >> (CONTEXT_BITS + NETWORK_BITS - LOGIT_BITS)
        store(search.narrow, at, convert(maximum(sums, sums * -1), np.int16))
    multiply(model.ranker_middle[shape], start, search.narrow[:], hidden, coder.sums, middle)
    for at in range(0, middle, LANES):
        bias = convert(load(model.ranker_bias[shape, 0], at), np.int32)
        sums = (load(coder.sums, at) >> NETWORK_BITS) + bias
        store(search.narrow, at, convert(minimum(maximum(sums, 0), 32767), np.int16))
    multiply(model.ranker_out[shape], start, search.narrow[:], middle, coder.sums, CLASSES[shape])
    for at in range(0, CLASSES[shape], LANES):
        labels = load(LANE_NUMBERS, 0) + at
        ranks = (load(coder.sums, at) >> NETWORK_BITS) + convert(
            load(model.ranker_bias[shape, 1], at), np.int32
        )
        ranks += convert(convert(load(coder.logits, at), np.float32) * PRIOR_WEIGHT, np.int32)
        ranks = ranks * MOST_CLASSES + labels
        store(search.ranks, at, where_less(labels, CLASSES[shape], ranks, STRUCK_OFF))


@routine(inline=True)
def _take_best_ranked(search: Search, shape: int) -> int:
    best = splat(i32(STRUCK_OFF))
    for at in range(0, CLASSES[shape], LANES):
        best = maximum(best, load(search.ranks, at))
    label = highest(best) & (MOST_CLASSES - 1)
    search.ranks[label] = STRUCK_OFF
    return label


@routine(inline=True)
def rough_cost(scores: np.ndarray, terms: int) -> float:
    sums = splat(f32(0))
    for at in range(0, terms, LANES):
        squares = load(scores, at) * load(scores, at)
        sums += minimum(log2(squares * ROUGH_KNEE + 1) * load(ROUGH_GAIN, at), squares)
    return total(sums)


@routine()
def choose_class(
    coder: Coder, model: Model, search: Search, projections: np.ndarray, block: Block
) -> float:
    """Set the class, count and levels of a block that does not copy; return its cost."""
    shape, trial = i64(block.shape), search.trial
    trial.x, trial.y, trial.shape, trial.label = block.x, block.y, shape, 0
    trial.dx, trial.dy, trial.guidance = 0, 0, block.guidance
    prior.read_hints(coder, model, trial)
    read_context(coder, trial)
    left_out = read_terms(coder, model, search, trial)
    prior.predict_logits(coder, model, trial)
    whole = prior.class_odds(coder, shape)
    for at in range(0, CLASSES[shape], LANES):
        store(search.class_costs, at, cost_of_odds(load(coder.odds, at), whole, search.price))
    _rank_classes(coder, model, search, shape, read_residual(coder, model, search, trial))

    tried = min(search.tried, CLASSES[shape])
    for number in range(tried):
        trial.label = search.labels[number] = _take_best_ranked(search, shape)
        energy = read_residual(coder, model, search, trial)
        project(coder, model, search, projections, trial, energy, search.scores[number])
        rough = rough_cost(search.scores[number], TERMS[shape])
        search.rough_costs[number] = rough + CLASS_WEIGHT * search.class_costs[trial.label]

    cheapest = worth_trying = UNAFFORDABLE
    for _ in range(min(search.quantised, tried)):
        number = 0
        for other in range(1, tried):
            number = other if search.rough_costs[other] < search.rough_costs[number] else number
        rough, search.rough_costs[number] = search.rough_costs[number], UNAFFORDABLE
        if rough > worth_trying:
            break
        worth_trying = min(worth_trying, rough + search.margin * np.sqrt(rough))
        trial.label = search.labels[number]
        whole = prior.count_odds(coder, model, trial)
        odds = load(coder.odds, COUNT_LOGITS)
        store(search.bucket_costs, 0, cost_of_odds(odds, whole, search.price))
        cost = choose_levels(coder, model, search, trial, search.scores[number])
        cost += search.class_costs[trial.label]
        if cost < cheapest:
            cheapest = cost
            adopt(block, trial)
    return cheapest + left_out
