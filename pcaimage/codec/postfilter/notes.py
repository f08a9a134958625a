"""What the post filter is told of how each 4x4 cell was coded."""

import numpy as np

from pcaimage.codec.postfilter.features import (
    ACTIVITIES,
    EDGE_WEIGHTS,
    MARGIN,
    SIDES,
    STEPS,
    VALUE_BITS,
)
from pcaimage.compiled.jit import kernel
from pcaimage.compiled.scalars import i64, u64
from pcaimage.compiled.simd import bit_length

MOST_OCTAVES = 12
CELLS_IN_AREA = 8  # along each side
RIM = MARGIN // 4  # cells


@kernel(compact=True)
def note_plane(
    cells: np.ndarray, is_first: bool, sides: np.ndarray, steps: np.ndarray, notes: np.ndarray
) -> None:
    """Note the cells of the first plane, or add those of the second.

    `cells` has a row above and a column to the left, and `notes` has RIM cells all round.
    `sides` is by shape, and `steps` by area.
    """
    down, across = notes.shape[0] - 2 * RIM, notes.shape[1] - 2 * RIM
    for y in range(down):
        for x in range(across):
            cell, note = cells[u64(y + 1), u64(x + 1)], notes[u64(y + RIM), u64(x + RIM)]
            octaves = min(bit_length(i64(cell.activity)), MOST_OCTAVES)
            if is_first:
                area, block = (
                    steps[u64(y // CELLS_IN_AREA), u64(x // CELLS_IN_AREA)],
                    sides[cell.shape],
                )
                note[STEPS], note[STEPS + 1] = area[0], area[1]
                note[SIDES], note[SIDES + 1] = block[0], block[1]
                note[ACTIVITIES], note[ACTIVITIES + 1] = octaves << (VALUE_BITS - 2), 0
                note[EDGE_WEIGHTS] = 1 + (x == 0 or x == across - 1)
                note[EDGE_WEIGHTS + 1] = 1 + (y == 0 or y == down - 1)
            else:
                note[ACTIVITIES + 1] = octaves << (VALUE_BITS - 2)
