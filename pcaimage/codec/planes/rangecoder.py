"""A range coder that writes or reads through the same calls, so that the syntax is stated once.

Each `code_*` takes the value to write, ignores it when reading, and returns the value coded.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.planes.model import SYMBOLS
from pcaimage.codec.planes.state import Coder
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    count_at_most,
    load,
    store,
    where_less,
)

WINDOW_BYTES = 7
SHIFT_BYTES = 3  # moved at once, which spares a mispredicted branch for each
FULL_RANGE = 1 << 8 * WINDOW_BYTES
LEAST_RANGE = FULL_RANGE >> 8 * SHIFT_BYTES
INCREMENT = 32
COUNT_LIMIT = 1 << 15  # counts are halved here, so a row remembers some 1000 symbols


class Stream(NamedTuple):
    data: np.ndarray
    writing: bool  # a constant in each kernel, so that LLVM drops the other direction


@routine(inline=True)
def _narrow(coder: Coder, stream: Stream, start: int, size: int) -> None:
    """Keep `size` of the range from `start` on. A reader's `low` is its code less the low end."""
    low, position = coder.low + (start if stream.writing else -start), coder.position
    if stream.writing and low >= FULL_RANGE:
        low -= FULL_RANGE
        carry = position - 1
        while stream.data[carry] == 255:
            stream.data[carry] = 0
            carry -= 1
        stream.data[carry] += 1
    while size < LEAST_RANGE:
        for _ in range(SHIFT_BYTES):
            if stream.writing:
                stream.data[position] = low >> 8 * (WINDOW_BYTES - 1)
                low = (low << 8) & (FULL_RANGE - 1)
            else:
                low = (low << 8) | (
                    stream.data[u64(position)] if position < len(stream.data) else 0
                )
            position += 1
        size <<= 8 * SHIFT_BYTES
    coder.low, coder.range, coder.position = low, size, position


@routine(inline=True)
def code_cumulative(
    coder: Coder, stream: Stream, cumulative: np.ndarray, length: int, symbol: int, common: int
) -> int:
    """Code a symbol by cumulative frequencies, whose length is a whole number of vectors.

    The first few `common` symbols are found with no second division.
    """
    whole = cumulative[u64(length - 1)]
    unit = i64(u64(coder.range) // u64(whole))
    if not stream.writing:
        symbol = 0
        if coder.low >= unit * cumulative[0]:  # the first symbol is common, and so is quick
            if coder.low < unit * cumulative[u64(common - 1)]:
                for earlier in range(common - 1):
                    symbol += coder.low >= unit * cumulative[u64(earlier)]
            else:
                if coder.low >= unit * whole:
                    coder.damaged, coder.low = 1, 0
                place = i64(u64(coder.low) // u64(unit))
                for at in range(0, length, LANES):
                    symbol += count_at_most(load(cumulative, at), place)
    start = cumulative[u64(symbol - 1)] if symbol else 0
    _narrow(coder, stream, start * unit, (cumulative[u64(symbol)] - start) * unit)
    return symbol


@routine(inline=True)
def code_level_symbol(coder: Coder, stream: Stream, row: int, symbol: int) -> int:
    """Code one of 16 symbols by a row of adaptive counts, and count it."""
    counts = coder.counts[u64(row)]
    symbol = code_cumulative(coder, stream, counts, i64(SYMBOLS), symbol, i64(4))
    lanes, updated = load(LANE_NUMBERS, 0), load(counts, 0)
    if counts[SYMBOLS - 1] >= COUNT_LIMIT:
        updated = (updated >> 1) + lanes + 1
    store(counts, 0, where_less(lanes, symbol, updated, updated + INCREMENT))
    return symbol


@routine()
def code_symbol(coder: Coder, stream: Stream, row: int, symbol: int) -> int:
    """The same as a call, which is quicker to compile, for all but the innermost loop."""
    return code_level_symbol(coder, stream, row, symbol)


@routine()
def code_bits(coder: Coder, stream: Stream, bits: int, value: int) -> int:
    """Code the low `bits` bits of a value, at most 31, with every value equally likely."""
    unit, mask = coder.range >> bits, (1 << bits) - 1
    value = value & mask if stream.writing else i64(u64(coder.low) // u64(unit))
    if value > mask:
        coder.damaged, coder.low, value = 1, 0, 0
    _narrow(coder, stream, value * unit, unit)
    return value


@routine(inline=True)
def code_bit(coder: Coder, stream: Stream, value: bool) -> bool:
    """`code_bits` for one bit, without its division."""
    unit = coder.range >> 1
    value = value if stream.writing else coder.low >= unit
    _narrow(coder, stream, value * unit, unit)
    if not stream.writing and coder.low >= coder.range:
        coder.damaged, coder.low = 1, 0
    return value
