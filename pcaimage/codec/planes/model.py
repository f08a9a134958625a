"""The trained model that every file depends on. `training/` rebuilds it."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pcaimage.codec.planes import shapes
from pcaimage.codec.planes.shapes import MOST_CLASSES, MOST_CONTEXT, MOST_TERMS, SHAPES
from pcaimage.compiled.records import aligned_zeros, record_type

Model = Any  # one MODEL record
PATH = Path(__file__).with_name("model.npy")

# Fractional bits of the fixed-point numbers.
CONTEXT_BITS = 11
PREDICTION_BITS = 12
BASIS_BITS = 14
DCT_BITS = 20
NETWORK_BITS = 10
LOGIT_BITS = 8  # logits are base-2 logarithms
EXPECTED_BITS = 12

SYMBOLS = 16
COUNT_LOGITS = MOST_CLASSES  # where the logits of the count's bucket follow those of the class
LOGITS = MOST_CLASSES + SYMBOLS
PRIOR_HIDDEN = 32

# The prior's embedding has one row per value of each hint.
NO_CLASS = int(shapes.CLASS_START[-1])
CLASS_HINTS, LEVEL_HINTS = 3, 5
LEVEL_HINT_START = CLASS_HINTS * (NO_CLASS + 1)
HINT_ROWS = LEVEL_HINT_START + LEVEL_HINTS * SYMBOLS

RANKER_HIDDEN = np.where(shapes.TERMS > 32, 128, 64)
RANKER_INPUTS = MOST_TERMS + MOST_CONTEXT

# Rows of the adaptive symbol counts.
SCALES = 28  # contexts by a level's expected size
EVEN_SET, ODD_SET, LAST_LEVEL = range(3)
LEVEL_ROWS = 0  # [large or small block][scale][quantiser set, or the last level]
SPLIT_ROWS = LEVEL_ROWS + 2 * SCALES * 3  # [square][finer neighbours][first plane's block]
COUNT_ROWS = SPLIT_ROWS + 3 * 5 * 4  # [shape][bucket]
COPY_COUNT_ROWS = COUNT_ROWS + SHAPES * SYMBOLS  # [shape]
COPY_ROWS = COPY_COUNT_ROWS + SHAPES  # [neighbours that copy][first plane's block]
VECTOR_ROWS = COPY_ROWS + 3 * 3  # [dy, dx when dy is 0, other dx]
ESCAPE_ROW = VECTOR_ROWS + 3
STEP_ROWS = ESCAPE_ROW + 1  # [rounded mean offset of the neighbours]
GAIN_ROWS = STEP_ROWS + SYMBOLS  # [the neighbours' choice][whether the first plane is busy]
ROWS = GAIN_ROWS + 2 * SYMBOLS

# Matrices that `fixed.multiply` reads are stored as [16 outputs][pair of inputs][output][input].
MODEL = record_type(
    ("dct", "<i4", (2, 32, 32)),  # for sides 16 and 32: [frequency][position]
    ("terms", "<i2", (shapes.FIRST_DIRECT, MOST_TERMS)),  # 32 * vertical + horizontal frequency
    ("prediction", "<i2", shapes.PREDICTION_START[-1]),
    ("basis", "<i2", shapes.BASIS_START[-1]),  # [component][term]
    ("influence", "i1", shapes.INFLUENCE_START[-1]),  # [level, 1 or neighbours][level]; roots
    ("prior_in", "<i2", (SHAPES, PRIOR_HIDDEN * MOST_CONTEXT)),
    ("prior_hints", "<i2", (SHAPES, HINT_ROWS, PRIOR_HIDDEN)),
    ("prior_out", "<i2", (SHAPES, LOGITS * PRIOR_HIDDEN)),
    ("prior_bias", "<i2", (SHAPES, LOGITS)),
    ("count_bias", "<i2", (NO_CLASS, SYMBOLS)),
    ("counts", "<i4", (ROWS, SYMBOLS)),  # cumulative
    # Only the encoder reads the ranker, which guesses the classes worth trying.
    ("ranker_in", "<i2", (SHAPES, 128 * RANKER_INPUTS)),
    ("ranker_middle", "<i2", (SHAPES, 64 * 128)),
    ("ranker_out", "<i2", (SHAPES, MOST_CLASSES * 64)),
    ("ranker_bias", "<i2", (SHAPES, 2, 64)),
)


@cache
def load_model() -> np.ndarray:
    """The shipped model as one read-only record, mapped so that processes share it."""
    return np.asarray(np.load(PATH, mmap_mode="r")).view(MODEL)


def interleave(matrices: np.ndarray) -> np.ndarray:
    """Flatten (..., outputs, inputs) int16 matrices in the order that `fixed.multiply` reads."""
    pairs = np.ascontiguousarray(matrices, np.int16).view(np.int32)
    return pairs.reshape(-1, 16, pairs.shape[-1]).transpose(0, 2, 1).ravel().view(np.int16)


def projections_of(model: np.ndarray) -> np.ndarray:
    """Every class's basis laid out for the encoder, which multiplies by it, not its transpose."""
    projections = aligned_zeros((shapes.BASIS_START[-1],), np.int16)
    for shape, terms in enumerate(shapes.TERMS):
        span = slice(*shapes.BASIS_START[shape : shape + 2])
        projections[span] = interleave(model["basis"][0, span].reshape(-1, terms))
    return projections
