"""What the stream says of a sample: that it repeats a neighbour, its height, or its error."""

import numpy as np

from pcaimage.codec.corrections.kernels.state import (
    CANDIDATES,
    CLASS_BITS,
    END_ROWS,
    ENDS,
    ESCAPE,
    FRACTION_BITS,
    FRACTIONS,
    HEIGHT_ROWS,
    HINTS,
    LEAST_OCTAVE,
    LOG_BITS,
    MIDDLE,
    NO_REPEAT,
    PATTERNS,
    PLAIN_CLASSES,
    REPEAT_ROWS,
    SET_ROWS,
    SHIFTED_HEIGHT,
    SHIFTED_OCTAVE,
    SPREAD_ROWS,
    SPREADS,
    Band,
    Coder,
)
from pcaimage.codec.corrections.kernels.symbols import code_bits, code_symbol, code_wide
from pcaimage.codec.corrections.kernels.vectors import at, within
from pcaimage.compiled.jit import routine
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import bit_length

LONGEST_ESCAPE = 28  # bits
NOISY_SCALE = 3 << LOG_BITS  # a mean error of half a word
BUSY_SIZE = 3 << FRACTION_BITS  # an error of three steps
FLOOR_REACH = 6  # in mean errors, rounded down to a power of two


@routine()
def code_repeat(
    coder: Coder, band: Band, stream: np.ndarray, planes: np.ndarray, place: int
) -> int:
    """Code which neighbour, if any, the sample repeats, and put that in its place."""
    down, here, frame = coder.stride, place + band.own, place + band.frame
    west, north = at(planes, here - 1), at(planes, here - down)
    corner, east = at(planes, here - down - 1), at(planes, here - down + 1)
    pattern = (west == corner) + 2 * (north == corner) + 4 * (north == east) + 8 * (west == north)
    pattern += 16 * (west == at(planes, here - 2)) + 32 * (north == at(planes, here - 2 * down))
    if band.frame:
        pattern += 64 * (west == at(planes, frame - 1)) + 128 * (north == at(planes, frame - down))
    last = at(planes, place + band.outcomes)
    if not pattern and last == NO_REPEAT:
        return NO_REPEAT
    earlier, outcome = frame if band.frame else here - 1, NO_REPEAT
    sources = here, earlier, here - 1, here - down, here - down + 1, here - down - 1
    if coder.writing:
        # Where errors are small beside the step, a repeat by chance would cost more than it saves.
        value, sizes = at(planes, here), place + band.sizes
        is_flat = value == at(planes, here + 1) == at(planes, here + down)
        is_busy = at(planes, sizes - 1) + at(planes, sizes - down) >= 2 * BUSY_SIZE
        for number in range(CANDIDATES if is_flat or is_busy or not coder.tolerance else 0, 0, -1):
            if abs(at(planes, sources[number]) - value) <= coder.tolerance:
                outcome = number
    row = REPEAT_ROWS + last * PATTERNS + pattern
    outcome = code_symbol(coder, stream, row, row, outcome)
    if outcome > CANDIDATES:
        coder.damaged, outcome = True, NO_REPEAT
    planes[u64(here)], planes[u64(place + band.outcomes)] = at(planes, sources[outcome]), outcome
    return outcome


@routine()
def _code_escape(coder: Coder, stream: np.ndarray, value: int) -> int:
    """A value beyond the symbols' reach, as its length in unary and then its bits."""
    folded, length = 2 * (abs(value) - MIDDLE) + (value < 0), 1
    while length < LONGEST_ESCAPE and code_wide(coder, stream, i64(1), i64(folded >> length > 1)):
        length += 1
    folded = code_wide(coder, stream, length, folded) | 1 << length
    return ((folded >> 1) + MIDDLE) * (1 - 2 * (folded & 1))


@routine(inline=True)
def is_near_floor(scale: int, guess: int) -> bool:
    """Whether noise reaches from the guess, in 16ths above the lowest word, down to that word."""
    return scale >= NOISY_SCALE and guess >> (scale >> LOG_BITS) < FLOOR_REACH


@routine()
def code_height(coder: Coder, stream: np.ndarray, scale: int, guess: int, height: int) -> int:
    """Code a word itself. Where photons are few, a dark level stays put while the guess moves."""
    raised = guess + (1 << FRACTION_BITS)
    octave = bit_length(raised) - 1
    logarithm = ((octave - 1) << LOG_BITS) + (raised << LOG_BITS >> octave)
    kind = (logarithm >> (LOG_BITS - CLASS_BITS)) - (FRACTION_BITS << CLASS_BITS)
    spread = within((logarithm - scale) >> (LOG_BITS - 1), 0, SPREADS - 1)
    rows = HEIGHT_ROWS + kind, SPREAD_ROWS + (kind >> 1) * SPREADS + spread
    shift = max((kind >> CLASS_BITS) - SHIFTED_HEIGHT, 0)
    high = height >> shift
    extra = max(bit_length(high) - 3, 0)  # from 8 on, four symbols share each octave
    symbol = code_symbol(coder, stream, rows[0], rows[1], min(4 * extra + (high >> extra), ESCAPE))
    if symbol == ESCAPE:
        high = _code_escape(coder, stream, high)
    else:
        extra = max((symbol >> 2) - 1, 0)
        high, shift = symbol - 4 * extra, shift + extra
    return (high << shift) + code_wide(coder, stream, shift, height)


@routine(inline=True)
def code_steps(
    coder: Coder,
    stream: np.ndarray,
    scale: int,
    fraction: int,
    hint: int,
    room: tuple[int, int],
    steps: int,
) -> int:
    """Code a whole number of steps, whose mean size in 16ths has the logarithm `scale`."""
    kind = (scale >> (LOG_BITS - CLASS_BITS)) - (LEAST_OCTAVE << CLASS_BITS)
    shift = max((scale >> LOG_BITS) - SHIFTED_OCTAVE + 1, 0)
    row = kind * FRACTIONS + ((fraction + 8) >> 1)
    other = SET_ROWS + (kind >> CLASS_BITS) * HINTS + hint
    if shift:
        # Near either end of the range, errors are lopsided.
        octave, below, above = kind & ((1 << CLASS_BITS) - 1), room[0] >> shift, room[1] >> shift
        row = PLAIN_CLASSES * FRACTIONS + octave
        other = (
            END_ROWS + octave * ENDS + (below if below < MIDDLE else MIDDLE + min(above, MIDDLE))
        )
    half = (1 << shift) >> 1
    high = (steps + half) >> shift
    symbol = code_symbol(
        coder, stream, row, other, high + MIDDLE if abs(high) <= MIDDLE else ESCAPE
    )
    high = _code_escape(coder, stream, high) if symbol == ESCAPE else symbol - MIDDLE
    low = code_bits(coder, stream, shift, steps + half) if shift else 0
    return (high << shift) + low - half
