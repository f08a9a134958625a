"""Splits each area into the blocks that cost least, leaving them rebuilt in the plane."""

import numpy as np

from pcaimage.codec.planes.choice import choose_class
from pcaimage.codec.planes.context import UNGUIDED, is_copy, read_context, read_copy
from pcaimage.codec.planes.copies import consider_copy
from pcaimage.codec.planes.guidance import consider_guidance
from pcaimage.codec.planes.model import Model
from pcaimage.codec.planes.search import UNAFFORDABLE, Search, adopt
from pcaimage.codec.planes.shapes import COLUMNS, QUARTERS, ROWS, SMALLEST, WHOLE, WIDTH
from pcaimage.codec.planes.state import Block, Coder
from pcaimage.codec.planes.syntax import split_row
from pcaimage.codec.planes.transform import rebuild
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import f32, i64

ANY_SPLIT = -1
COSTLY = 0.15  # for each sample: such a block may hide detail that it could not afford to code


@routine(inline=True)
def _choose_block(
    coder: Coder, model: Model, search: Search, projections: np.ndarray, block: Block
) -> float:
    block.guidance = UNGUIDED
    cost = choose_class(coder, model, search, projections, block)
    if coder.guided:
        cost = consider_guidance(coder, model, search, projections, block, cost)
    return consider_copy(coder, model, search, projections, block, cost) if coder.copies else cost


@routine()
def _place(coder: Coder, model: Model, block: Block) -> None:
    if is_copy(block):
        read_copy(coder, block)
    else:
        read_context(coder, block)
    rebuild(coder, model, block)


@routine(inline=True)
def _earlier_split(coder: Coder, search: Search, depth: int) -> int:
    if not search.follows:
        return ANY_SPLIT
    node = search.nodes[depth]
    shape = search.earlier_shapes[((node.y >> 2) + 1) * coder.cell_stride + (node.x >> 2) + 1]
    return min(shape - QUARTERS * depth, QUARTERS)


@routine(inline=True)
def _worth_splitting(search: Search, block: Block, cost: float) -> bool:
    detailed = block.count > search.split_floor or cost > COSTLY * (
        WIDTH[block.shape] * WIDTH[block.shape]
    )
    return search.spiky or (detailed and cost > 4 * search.split_floor)


@routine(inline=True)
def _open(coder: Coder, model: Model, search: Search, projections: np.ndarray, depth: int) -> None:
    """Cost a square as one block, and decide whether its quarters are worth a search."""
    node, square = search.nodes[depth], QUARTERS * depth
    node.first, node.quarter = search.planned, 0
    node.whole_cost = node.split_cost = UNAFFORDABLE
    earlier, splits = _earlier_split(coder, search, depth), square != SMALLEST
    if splits:
        node.row = split_row(coder, square, node.x, node.y)
    if earlier in (ANY_SPLIT, WHOLE):
        block = node.whole
        block.x, block.y, block.shape = node.x, node.y, square
        node.whole_cost = _choose_block(coder, model, search, projections, block)
        node.whole_cost += search.costs[node.row, WHOLE] if splits else f32(0)
        splits &= earlier == ANY_SPLIT and _worth_splitting(search, block, node.whole_cost)
    if splits and earlier in (ANY_SPLIT, QUARTERS):
        node.split_cost = search.costs[node.row, QUARTERS]


@routine(inline=True)
def _cost_halves(
    coder: Coder,
    model: Model,
    search: Search,
    projections: np.ndarray,
    depth: int,
    split: int,
    to_beat: float,
) -> float:
    node, square = search.nodes[depth], QUARTERS * depth
    cost = search.costs[node.row, split]
    for half in range(2):
        block, offset = search.halves[split - ROWS, half], half * WIDTH[square] // 2
        block.x, block.y = node.x + offset * (split == COLUMNS), node.y + offset * (split == ROWS)
        block.shape = square + split
        if cost >= to_beat:
            break
        if block.x < coder.width and block.y < coder.height:
            if half:
                _place(coder, model, search.halves[split - ROWS, 0])
            cost += _choose_block(coder, model, search, projections, block)
    return cost


@routine(inline=True)
def _close(
    coder: Coder, model: Model, search: Search, projections: np.ndarray, depth: int
) -> float:
    """Settle on the cheapest way to split a square, and return its cost."""
    node, earlier = search.nodes[depth], _earlier_split(coder, search, depth)
    best = WHOLE if node.whole_cost <= node.split_cost else QUARTERS
    cost = min(node.whole_cost, node.split_cost)
    close_call = abs(node.whole_cost - node.split_cost) < search.halving * np.sqrt(cost)
    disturbed = False
    for split in (ROWS, COLUMNS):
        if earlier == split or (earlier == ANY_SPLIT and close_call):
            halves = _cost_halves(coder, model, search, projections, depth, split, cost)
            disturbed = True
            if halves < cost:
                best, cost = split, halves

    if best != QUARTERS:
        search.planned = node.first
        for half in range(1 if best == WHOLE else 2):
            block = node.whole if best == WHOLE else search.halves[best - ROWS, half]
            if block.x < coder.width and block.y < coder.height:
                adopt(search.plan[search.planned], block)
                search.planned += 1
    if best != QUARTERS or disturbed:
        for number in range(node.first, search.planned):
            _place(coder, model, search.plan[number])
    return cost


@routine(inline=True)
def plan_area(
    coder: Coder, model: Model, search: Search, projections: np.ndarray, x: int, y: int
) -> None:
    """Fill `plan` with an area's blocks, searching the quadtree depth first."""
    search.planned = depth = i64(0)
    search.nodes[0].x, search.nodes[0].y = x, y
    opening = True
    while depth >= 0:
        node = search.nodes[depth]
        if opening:
            _open(coder, model, search, projections, depth)
        opening = False
        if node.quarter < 4 and node.split_cost < node.whole_cost:
            child, half = search.nodes[depth + 1], WIDTH[QUARTERS * depth] // 2
            child.x, child.y = (
                node.x + half * (node.quarter & 1),
                node.y + half * (node.quarter >> 1),
            )
            node.quarter += 1
            opening = child.x < coder.width and child.y < coder.height
            depth += opening
        else:
            cost = _close(coder, model, search, projections, depth)
            depth -= 1
            if depth >= 0:
                search.nodes[depth].split_cost += cost
