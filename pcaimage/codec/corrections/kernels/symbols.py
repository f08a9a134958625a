"""Codes symbols by asymmetric numeral systems (Duda, 2013), which read without a division.

Each `code_*` takes the value to write, ignores it when reading, and returns the value coded.
"""

import numpy as np

from pcaimage.codec.corrections.kernels.state import (
    CERTAIN,
    LEAST_STATE,
    ODDS_BITS,
    REPEAT_ROWS,
    RUN,
    SYMBOLS,
    Coder,
)
from pcaimage.compiled.jit import kernel, routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import (
    LANE_NUMBERS,
    LANES,
    bit_length,
    count_at_most,
    load,
    splat,
    store,
    where_less,
)

# How many symbols a row's first odds count for.
ERROR_TRUST, HINT_TRUST, REPEAT_TRUST = 128, 16, 2
SLOWEST_RATE = 11
PIECE_BITS = 16


@routine()
def flush(coder: Coder, stream: np.ndarray) -> None:
    """Write the symbols so far. The stream is of 32-bit words, and has room for them."""
    state, spilt = i64(LEAST_STATE), 0
    for number in range(coder.count - 1, -1, -1):
        size = i64(coder.sizes[u64(number)])
        if state >> (63 - ODDS_BITS) >= size:
            coder.spill[u64(spilt)] = state & 0xFFFFFFFF
            state, spilt = state >> 32, spilt + 1
        whole = i64(u64(state) // u64(size))
        state += whole * (CERTAIN - size) + coder.starts[u64(number)]
    at = coder.position
    stream[at], stream[at + 1] = state >> 32, state & 0xFFFFFFFF
    for number in range(spilt):
        stream[at + 2 + number] = coder.spill[spilt - 1 - number]
    coder.position, coder.count = at + 2 + spilt, 0


@routine(inline=True)
def _next_word(coder: Coder, stream: np.ndarray) -> int:
    coder.position += 1
    return i64(stream[u64(coder.position - 1)]) if coder.position <= len(stream) else 0


@routine()
def restart(coder: Coder, stream: np.ndarray) -> None:
    """Begin a run of symbols. A reader that has kept step ends each one at the least state."""
    if coder.writing:
        flush(coder, stream)
    else:
        coder.damaged |= coder.state != LEAST_STATE
        high = _next_word(coder, stream) & 0x7FFFFFFF
        coder.state, coder.count = high << 32 | _next_word(coder, stream), 0


@routine(inline=True)
def _advance(coder: Coder, stream: np.ndarray, start: int, size: int) -> None:
    if coder.writing:
        coder.starts[u64(coder.count)], coder.sizes[u64(coder.count)] = start, size
    else:
        state = size * (coder.state >> ODDS_BITS) + (coder.state & (CERTAIN - 1)) - start
        coder.state = state if state >= LEAST_STATE else state << 32 | _next_word(coder, stream)
    coder.count += 1


@routine(inline=True)
def _learn(coder: Coder, row: int, symbol: int, trust: int) -> None:
    odds, lanes, uses = coder.odds[u64(row)], load(LANE_NUMBERS, 0), coder.uses[u64(row)]
    coder.uses[u64(row)] = min(uses + 1, 1 << SLOWEST_RATE)
    rate = min(bit_length(uses + trust) - 1, SLOWEST_RATE)
    for at in (0, LANES):
        aim = where_less(lanes, symbol - at, splat(np.int32(0)), CERTAIN - SYMBOLS)
        store(odds, at, load(odds, at) + ((aim - load(odds, at)) >> rate))


@routine(inline=True)
def code_symbol(coder: Coder, stream: np.ndarray, row: int, other: int, symbol: int) -> int:
    """Code one of 32 symbols by a blend of two rows of odds, and move both towards it."""
    if coder.count == RUN:
        restart(coder, stream)
    first, second, lanes = coder.odds[u64(row)], coder.odds[u64(other)], load(LANE_NUMBERS, 0)
    if not coder.uses[u64(other)]:  # a hint's row starts as a copy
        store(second, 0, load(first, 0))
        store(second, LANES, load(first, LANES))
    share = coder.hint_share
    low = ((load(first, 0) * (4 - share) + load(second, 0) * share) >> 2) + lanes + 1
    high = (
        ((load(first, LANES) * (4 - share) + load(second, LANES) * share) >> 2)
        + lanes
        + (LANES + 1)
    )
    if not coder.writing:
        slot = coder.state & (CERTAIN - 1)
        symbol = count_at_most(low, slot) + count_at_most(high, slot)
    store(coder.ends, 1, low)
    store(coder.ends, 1 + LANES, high)
    start = coder.ends[u64(symbol)]
    _advance(coder, stream, start, coder.ends[u64(symbol + 1)] - start)
    _learn(coder, row, symbol, ERROR_TRUST if row < REPEAT_ROWS else REPEAT_TRUST)
    if other != row:
        _learn(coder, other, symbol, HINT_TRUST)
    return symbol


@routine(inline=True)
def code_bits(coder: Coder, stream: np.ndarray, bits: int, value: int) -> int:
    """Code the low bits of a value, 1 to 24 of them, with every value equally likely."""
    if coder.count == RUN:
        restart(coder, stream)
    spare = ODDS_BITS - bits
    value = (value if coder.writing else coder.state >> spare) & ((1 << bits) - 1)
    _advance(coder, stream, value << spare, 1 << spare)
    return value


@routine()
def code_wide(coder: Coder, stream: np.ndarray, bits: int, value: int) -> int:
    """`code_bits` for 0 to 63 bits, in pieces from the lowest up."""
    coded = 0
    for done in range(0, bits, PIECE_BITS):
        coded |= code_bits(coder, stream, min(bits - done, PIECE_BITS), value >> done) << done
    return coded


@kernel()
def code_tails(
    coders: np.ndarray, stream: np.ndarray, widths: np.ndarray, tails: np.ndarray
) -> None:
    """Code the bits that lie below the words, and end the stream."""
    coder = coders[0]
    for number in range(len(widths)):
        tails[number] = code_wide(coder, stream, i64(widths[number]), tails[number])
    if coder.writing and coder.count:
        flush(coder, stream)
