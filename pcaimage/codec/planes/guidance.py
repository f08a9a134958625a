"""Chooses how much of the first plane a block of a later one subtracts."""

import numpy as np

from pcaimage.codec.planes.choice import choose_class
from pcaimage.codec.planes.context import GAIN_BITS, GAINS, UNGUIDED
from pcaimage.codec.planes.model import Model
from pcaimage.codec.planes.search import Search, adopt
from pcaimage.codec.planes.shapes import HEIGHT, WIDTH
from pcaimage.codec.planes.state import Block, Coder
from pcaimage.codec.planes.syntax import gain_row
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import f32, i64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    Vector,
    convert,
    load,
    splat,
    total,
    where_less,
)

LAG = 3  # samples between the two of a difference
SAVING = 0.25  # the cost that is saved for each squared step of difference explained
BENEFIT_OF_DOUBT = 1.0  # the estimate is rough, so a gain that seems to just miss is tried


@routine(inline=True)
def _difference(plane: np.ndarray, at: int, offset: int) -> Vector:
    return convert(load(plane, at + offset) - load(plane, at), np.float32)


@routine()
def _likely_guidance(coder: Coder, search: Search, block: Block, row: int) -> int:
    """The gain that best explains the block's differences by the guide's, if any is worth a try."""
    width, height, stride = WIDTH[block.shape], HEIGHT[block.shape], coder.stride
    product = energy = splat(f32(0))
    for y in range(height):
        for x in range(0, width, LANES):
            at, columns = (block.y + y) * stride + block.x + x, load(LANE_NUMBERS, 0) + x
            guiding = where_less(columns, width - LAG, _difference(coder.guide, at, i64(LAG)), 0)
            product += guiding * _difference(search.source, at, i64(LAG))
            energy += guiding * guiding
            if y + LAG < height:
                guiding = where_less(columns, width, _difference(coder.guide, at, LAG * stride), 0)
                product += guiding * _difference(search.source, at, LAG * stride)
                energy += guiding * guiding
    ideal = total(product) / (total(energy) + 1) * (1 << GAIN_BITS)
    weight = SAVING * total(energy) / (coder.step * float(1 << GAIN_BITS)) ** 2
    best, least = UNGUIDED, search.costs[row, UNGUIDED] + weight * ideal**2 + BENEFIT_OF_DOUBT
    for guidance in range(1, len(GAINS)):
        cost = search.costs[row, guidance] + weight * (ideal - GAINS[guidance]) ** 2
        if cost < least:
            best, least = guidance, cost
    return best


@routine(inline=True)
def consider_guidance(
    coder: Coder, model: Model, search: Search, projections: np.ndarray, block: Block, cost: float
) -> float:
    """Give an unguided block of this cost a gain if that is cheaper; return the cost then."""
    rival, row = search.rival, gain_row(coder, block)
    cost += search.costs[row, UNGUIDED]
    rival.x, rival.y, rival.shape = block.x, block.y, block.shape
    rival.guidance = _likely_guidance(coder, search, block, row)
    if rival.guidance != UNGUIDED:
        guided = choose_class(coder, model, search, projections, rival)
        guided += search.costs[row, rival.guidance]
        if guided < cost:
            cost = guided
            adopt(block, rival)
    return cost
