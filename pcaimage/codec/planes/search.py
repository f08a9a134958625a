"""The encoder's own state: the source plane, how hard to search, and what symbols cost."""

from typing import Any, NamedTuple

import numpy as np

from pcaimage.codec.planes.model import RANKER_INPUTS, ROWS, SYMBOLS
from pcaimage.codec.planes.shapes import AREA, CELL, MOST_CLASSES, MOST_TERMS
from pcaimage.codec.planes.state import BLOCK, PLANE_CELLS, PLANE_SAMPLES, Block, Coder
from pcaimage.compiled.jit import routine
from pcaimage.compiled.records import record_type
from pcaimage.compiled.scalars import f32
from pcaimage.compiled.simd import LANES, Vector, convert, load, reinterpret, splat, store

Search = Any  # one SEARCH record
UNAFFORDABLE = f32(1e30)
HASH_BITS = 18


class Effort(NamedTuple):
    """How much the encoder tries. Costs are squared errors in steps, plus `price` times bits."""

    tried: int  # classes whose scores are computed
    quantised: int  # of those, the most that go through the trellis
    margin: float  # and only those whose rough cost is within this many roots of the best
    passes: int  # through the trellis, each then costed exactly; 0 is one, costed by estimate
    split_floor: float  # a square is split only if it keeps more components than this, or is costly
    halving: float  # halves are tried if whole and quarters differ by less than this many roots
    matches: int  # earlier places that are compared for a copy


NODE = record_type(
    ("x", "i8"),
    ("y", "i8"),
    ("first", "i4"),  # where its blocks begin in the plan
    ("quarter", "i4"),  # the next to search
    ("row", "i4"),
    ("whole_cost", "f4"),
    ("split_cost", "f4"),
    ("whole", BLOCK),
)

SEARCH = record_type(
    *((name, "i8" if kind is int else "f4") for name, kind in Effort.__annotations__.items()),
    ("price", "f4"),  # of a bit
    ("follows", "i8"),  # whether to keep the partition in `earlier_shapes`
    ("rival", BLOCK),
    ("planned", "i8"),
    ("spiky", "i8"),  # whether the block last read has a spike, which only small blocks can code
    ("plan", BLOCK, (AREA // CELL) ** 2 + 1),
    ("halves", BLOCK, (2, 2)),
    ("nodes", NODE, 4),
    ("trial", BLOCK),
    ("path", BLOCK),
    ("costs", "f4", (ROWS, SYMBOLS)),  # in bits times `price`
    ("costed_totals", "i4", ROWS),
    ("dct", "f4", (2, 2, AREA * AREA)),  # [side][transposed]
    ("samples", "f4", (2, AREA * AREA + LANES)),
    ("terms", "f4", MOST_TERMS + LANES),
    ("residual", "f4", MOST_TERMS),
    ("narrow", "i2", RANKER_INPUTS + 2 * LANES),
    ("ranks", "i4", MOST_CLASSES),
    ("scores", "f4", (MOST_CLASSES, MOST_TERMS)),
    ("labels", "i4", MOST_CLASSES),
    ("class_costs", "f4", MOST_CLASSES),
    ("rough_costs", "f4", MOST_CLASSES),
    ("bucket_costs", "f4", SYMBOLS),
    ("branch_costs", "f4", (6, MOST_TERMS)),
    ("branch_sizes", "i4", (6, MOST_TERMS)),
    ("branches_taken", "i4", (MOST_TERMS, LANES)),
    ("earlier_shapes", "i1", PLANE_CELLS),
    ("source", "i4", PLANE_SAMPLES),
    ("latest", "i4", (2, 1 << HASH_BITS)),  # by hash, for windows of 4 and 8; 0 is none
    ("hashes", "i4", (2, PLANE_SAMPLES)),
    ("chains", "i4", (2, PLANE_SAMPLES)),
)


@routine(inline=True)
def log2(values: Vector) -> Vector:
    """Base-2 logarithms of positive float32 values, to 0.008."""
    bits = reinterpret(values, np.int32)
    part = convert(bits & 0x7FFFFF, np.float32) * 2.0**-23
    return convert(bits - (127 << 23), np.float32) * 2.0**-23 + (part - part * part) * 0.346


@routine(inline=True)
def cost_of_odds(odds: Vector, whole: int, price: float) -> Vector:
    return log2(splat(f32(whole)) / convert(odds, np.float32)) * price


@routine()
def update_costs(coder: Coder, search: Search) -> None:
    """Bring `costs` up to date for the rows of counts that have changed."""
    for row in range(ROWS):
        whole = coder.counts[row, SYMBOLS - 1]
        if whole != search.costed_totals[row]:
            search.costed_totals[row] = whole
            search.ranks[0] = 0
            store(search.ranks, 1, load(coder.counts, row * SYMBOLS))
            odds = load(coder.counts, row * SYMBOLS) - load(search.ranks, 0)
            store(search.costs, row * SYMBOLS, cost_of_odds(odds, whole, search.price))


@routine(inline=True)
def adopt(block: Block, other: Block) -> None:
    """Copy a block, but for the levels past its count."""
    block.x, block.y, block.shape, block.label = other.x, other.y, other.shape, other.label
    block.count, block.guidance = other.count, other.guidance
    block.dx, block.dy = other.dx, other.dy
    for at in range(0, other.count, LANES):
        store(block.levels, at, load(other.levels, at))
