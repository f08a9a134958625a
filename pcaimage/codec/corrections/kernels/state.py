"""What the corrections coder remembers within a tile, and the odds that it starts from."""

from functools import cache
from typing import Any

import numpy as np

from pcaimage.compiled.records import new_record, record_type
from pcaimage.compiled.simd import LANES

Coder = Any  # a record of type CODER
Band = Any  # a record of type BAND

WORD_BITS = 26  # words run from 0 to below 2^26, so that sums of a few fit 32 bits
FRACTION_BITS = 4  # of predictions and of the sizes of errors
WEIGHT_BITS = 20
PAD = 3  # samples round each plane: the furthest that a tap reaches

ODDS_BITS = 24
CERTAIN = 1 << ODDS_BITS
LEAST_STATE = 1 << 31
RUN = 1 << 17  # symbols that share one state of the coder

SYMBOLS = 2 * LANES
ESCAPE = SYMBOLS - 1  # the others stand for -15 to 15
MIDDLE = 15
LOG_BITS = 8  # logarithms count 256ths of an octave
CLASS_BITS = 2  # four classes of scale to the octave
LEAST_OCTAVE = -4  # a mean error of 1/256 step
SHIFTED_OCTAVE = 6  # from a mean error of 4 steps on, low bits are sent as they are
PLAIN_CLASSES = (SHIFTED_OCTAVE - LEAST_OCTAVE) << CLASS_BITS
FRACTIONS = 8  # classes of a prediction's distance from a whole word
# A word near the lowest is coded as its height above that, in ranges that widen as they rise.
HEIGHT_ROWS = PLAIN_CLASSES * FRACTIONS + (1 << CLASS_BITS)
HEIGHT_CLASSES = 18 << CLASS_BITS
SHIFTED_HEIGHT = 5  # the octave of the guess beyond which all the ranges widen with it
REPEAT_ROWS = HEIGHT_ROWS + HEIGHT_CLASSES

NO_REPEAT, CANDIDATES = 0, 5
PATTERNS = 1 << 8
SET_ROWS = REPEAT_ROWS + PATTERNS * (1 + CANDIDATES)
# Then come rows for hints: where two neighbours point, and which did so rightly in the last band.
REACH = 3
FIRST_BAND = 4  # stands for the hits of a band that does not exist
HINTS = (FIRST_BAND + 1) * (2 * REACH + 1) ** 2
END_ROWS = SET_ROWS + HINTS * (PLAIN_CLASSES >> CLASS_BITS)
ENDS = 2 * MIDDLE + 1
SPREAD_ROWS = END_ROWS + (ENDS << CLASS_BITS)
SPREADS = 6  # classes of a guessed height over its likely error, two to the octave
ROWS = SPREAD_ROWS + HEIGHT_CLASSES // 2 * SPREADS

CODER = record_type(
    ("odds", np.int32, (ROWS, SYMBOLS)),  # cumulative, each less its symbol's number plus 1
    ("uses", np.int32, ROWS),
    ("ends", np.int32, 1 + SYMBOLS),
    ("starts", np.int32, RUN),  # a writer's symbols, which it codes last to first
    ("sizes", np.int32, RUN),
    ("spill", np.uint32, RUN),
    ("count", np.int64),
    ("state", np.int64),
    ("position", np.int64),
    ("writing", np.bool_),
    ("damaged", np.bool_),
    ("predicts", np.bool_),  # if not, the base is the only guess
    ("repeats", np.bool_),
    ("height", np.int64),
    ("width", np.int64),
    ("stride", np.int64),
    ("tolerance", np.int64),
    ("hint_share", np.int64),  # of the odds, in quarters
    ("top", np.int64),  # the highest word
)

MIXERS = 20  # noise wants other weights than detail does, so each size of error has its own

# Where the planes that one band needs begin, in the array that holds them all.
PLANE_NAMES = (
    *("own", "previous", "frame", "base"),  # words; those that do not exist are at 0
    *("sizes", "sizes_1", "sizes_2", "usual"),  # of errors: here, in earlier bands, and over all
    *("misses", "misses_1", "hits", "outcomes"),
)
BAND = record_type(
    *((name, np.int64) for name in (*PLANE_NAMES, "level", "taps", "coded")),
    ("mixing", np.int32, MIXERS * LANES),  # the weights that refine the prediction
    ("scaling", np.int32, LANES),  # the weights that give the scale
    ("centres", np.int32, LANES),  # the running means of what those weigh
)


def new_coder() -> np.ndarray:
    coder = new_record(CODER)
    coder["odds"][0, :SET_ROWS] = _first_odds()
    return coder


@cache
def _first_odds() -> np.ndarray:
    """Errors start as Student's t, and repeats as even odds."""
    weights = np.zeros((SET_ROWS, SYMBOLS), np.int64)
    rows = np.arange(HEIGHT_ROWS)
    is_plain = rows < PLAIN_CLASSES * FRACTIONS
    classes = np.where(is_plain, rows // FRACTIONS, rows - PLAIN_CLASSES * (FRACTIONS - 1) - 4)
    scales = ((9 + 2 * (classes & 3)) << (classes >> 2))[:, None]  # in 2048ths of a step
    scales = np.where(scales < 512, (scales + 512) // 2, scales)
    centres = np.where(is_plain, 256 * (rows % FRACTIONS) - 896, 0)[:, None]
    distances = 2048 * (np.arange(ESCAPE) - MIDDLE) - centres
    bell = (10 * scales**2 << 15) // (10 * scales**2 + distances**2)
    weights[:HEIGHT_ROWS, :ESCAPE] = bell**4 >> 30
    weights[:HEIGHT_ROWS, ESCAPE] = 4 * weights[:HEIGHT_ROWS, 0]
    weights[HEIGHT_ROWS:REPEAT_ROWS] = _height_weights()
    weights[REPEAT_ROWS:, : 1 + CANDIDATES] = 1
    sums = weights.cumsum(axis=1)
    return sums * (CERTAIN - SYMBOLS) // sums[:, -1:]


def _height_weights() -> np.ndarray:
    """A wide bell a little below the guess, times the width of each symbol's range."""
    classes, symbols = np.arange(HEIGHT_CLASSES)[:, None], np.arange(SYMBOLS)
    extras = np.maximum((symbols >> 2) - 1, 0)
    middles = (8 * (symbols - 4 * extras) + 4) << extras  # in 8ths, as the guesses are
    guesses = ((9 + 2 * (classes & 3)) << np.minimum(classes >> 2, SHIFTED_HEIGHT)) - 4
    bell = (3 * guesses**2 << 15) // (3 * guesses**2 + (middles - 3 * guesses // 4) ** 2)
    return (bell**4 >> 36) << extras
