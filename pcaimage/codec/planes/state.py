"""The records that hold one tile's coding state."""

from typing import Any

import numpy as np

from pcaimage.codec.planes.model import (
    CLASS_HINTS,
    LEVEL_HINTS,
    LOGITS,
    PRIOR_HIDDEN,
    ROWS,
    SYMBOLS,
)
from pcaimage.codec.planes.shapes import (
    AREA,
    CELL,
    LARGEST_TILE,
    MOST_CLASSES,
    MOST_CONTEXT,
    MOST_TERMS,
    SHAPES,
)
from pcaimage.compiled.records import record_type
from pcaimage.compiled.scalars import i64
from pcaimage.compiled.simd import LANES

Block = Any  # one BLOCK record
Coder = Any  # one CODER record

SAMPLE_LIMIT = 1 << 25  # twice what the encoder lets a source sample reach
SCORE_LIMIT = (1 << 31) - 1
NO_SHAPE = SHAPES  # marks the cells beyond the top and left edges, and planes that do not exist
THIS_PLANE, FIRST_PLANE, PREVIOUS_PLANE = map(i64, range(3))

# The spare vector per row lets whole vectors be read and written at the right edge.
PLANE_SAMPLES = (LARGEST_TILE + 1) * (LARGEST_TILE + LANES)
PLANE_CELLS = (LARGEST_TILE // CELL + 1) ** 2
PLANE_AREAS = (LARGEST_TILE // AREA) ** 2

# What later blocks may know about the block that covers a 4x4 cell.
CELL_STATE = np.dtype(
    [
        ("shape", "i1"),
        ("label", "i1"),
        ("guidance", "i2"),
        ("dx", "i2"),
        ("dy", "i2"),
        ("activity", "i4"),
    ],
    align=True,
)

BLOCK = record_type(
    ("x", "i8"),
    ("y", "i8"),
    ("shape", "i4"),
    ("label", "i4"),  # its class among those of the shape
    ("count", "i4"),  # components kept; the last has a level other than 0
    ("dx", "i4"),  # (dx, dy) other than (0, 0) copies earlier samples
    ("dy", "i4"),
    ("guidance", "i4"),  # which multiple of the first plane it subtracts
    ("levels", "i4", MOST_TERMS),
)

CODER = record_type(
    # The plane.
    ("width", "i8"),
    ("height", "i8"),
    ("stride", "i8"),
    ("cell_stride", "i8"),
    ("plane_number", "i8"),
    ("guided", "i8"),  # whether blocks may subtract a multiple of the first plane
    ("copies", "i8"),  # whether blocks may copy
    ("varies", "i8"),  # whether areas have their own step
    ("plane_step", "i8"),
    ("step", "i8"),  # of the current area
    ("last_dx", "i8"),
    ("last_dy", "i8"),
    # The range coder.
    ("low", "i8"),
    ("range", "i8"),
    ("position", "i8"),
    ("damaged", "i8"),
    ("counts", "i4", (ROWS, SYMBOLS)),
    ("drift", "i4", (2, SHAPES, LOGITS)),  # learnt corrections to the prior: first, later planes
    # The current block.
    ("scale", "i8"),  # what 1.0 in `context` stands for
    ("border", "i4", (2, MOST_CONTEXT + LANES)),
    ("context", "i2", MOST_CONTEXT + LANES),
    ("base", "i4", AREA * AREA + LANES),
    ("hints", "i4", CLASS_HINTS + LEVEL_HINTS),
    ("hidden", "i2", PRIOR_HIDDEN),
    ("logits", "i4", LOGITS),
    ("odds", "i4", LOGITS),
    ("cumulative", "i4", MOST_CLASSES),
    ("vectors", "i4", (4, 2)),
    ("expected", "i4", MOST_TERMS),
    ("sums", "i4", MOST_TERMS),
    ("kept", "i4", (2, MOST_TERMS)),  # offset and score of each component that is not 0
    ("terms", "i4", MOST_TERMS),
    ("waves", "f8", (2, AREA * AREA)),  # the model's `dct`
    ("spectrum", "f8", (AREA, 2, LANES)),
    ("step_offsets", "i1", PLANE_AREAS),
    ("cells", CELL_STATE, (3, PLANE_CELLS)),
    ("plane", "i4", PLANE_SAMPLES),
    ("guide", "i4", PLANE_SAMPLES),
)
