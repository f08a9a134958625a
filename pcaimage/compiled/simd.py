"""Vectors of 16 numbers for kernels whose inner loops must stay in registers.

The operations are generic LLVM vector instructions, which LLVM splits to fit any processor.
`instructions` defines and describes them.
Vectors take `+ - *` and, by element type, `/` or `& | >> <<`; the right operand may be a scalar.
Indices count elements of the flattened, C-contiguous array; NUMBA_BOUNDSCHECK=1 checks
them, but for those of `gather`.
"""

from functools import partial
from typing import Any

import numpy as np

from pcaimage.compiled.jit import instruction
from pcaimage.compiled.machine import LANES, NATIVE_LANES

__all__ = ["LANES", "NATIVE_LANES"]

LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
Vector = Any  # what kernels annotate a vector as
_named = partial(instruction, "pcaimage.compiled.instructions")


def vector_makers(lanes: int) -> tuple[Any, Any]:
    """`load` and `splat` for vectors of this length. Other operations follow their operands."""
    return _named("loader", lanes), _named("splatter", lanes)


def shuffler(order: list[int]) -> Any:
    """Make `shuffle(a, b)`: lane i takes lane `order[i]` of a and b laid end to end."""
    return _named("shuffler", order)


load, splat = vector_makers(LANES)
store, gather, prefetch = map(_named, ("store", "gather", "prefetch"))
lane, lanes_of, convert, reinterpret = map(_named, ("lane", "lanes_of", "convert", "reinterpret"))
minimum, maximum, where_less = map(_named, ("minimum", "maximum", "where_less"))
total, lowest, highest, count_at_most = map(_named, ("total", "lowest", "highest", "count_at_most"))
pair_products, bit_length = map(_named, ("pair_products", "bit_length"))
