"""The ten block shapes, and the sizes of everything that depends on the shape."""

import numpy as np

AREA = 32  # the side of the largest block, and of the squares that share a step
CELL = 4  # the side of the smallest
LARGEST_TILE = 1024

# Each square is followed by its top half and its left half.
WIDTH = np.array([32, 32, 16, 16, 16, 8, 8, 8, 4, 4])
HEIGHT = np.array([32, 16, 32, 16, 8, 16, 8, 4, 8, 4])
SHAPES = len(WIDTH)
SMALLEST = SHAPES - 1
WHOLE, ROWS, COLUMNS, QUARTERS = range(4)  # how a square splits; add it to the square's shape

# Shapes before FIRST_DIRECT are described by a trained choice of DCT terms, the rest by samples.
FIRST_DIRECT = 4
TERMS = np.array([160, 128, 128, 160, 128, 128, 64, 32, 32, 16])
CLASSES = np.array([16, 16, 16, 32, 24, 24, 64, 32, 32, 32])
MOST_TERMS = int(TERMS.max())
MOST_CLASSES = int(CLASSES.max())

# The context is two rows above and two columns to the left, each reaching past the block.
REACH_RIGHT = np.minimum(HEIGHT, 16)
REACH_DOWN = np.minimum(WIDTH, 16) // 2
CONTEXT = 2 * (2 + WIDTH + REACH_RIGHT + HEIGHT + REACH_DOWN)
PADDED_CONTEXT = (CONTEXT + 7) // 8 * 8
MOST_CONTEXT = 192


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)])


# Where each shape's classes begin in the model's flat arrays; the last entry is the total.
CLASS_START = _starts(CLASSES)
PREDICTION_START = _starts(CLASSES * TERMS * PADDED_CONTEXT)
BASIS_START = _starts(CLASSES * TERMS * TERMS)
INFLUENCE_START = _starts(CLASSES * TERMS * (TERMS + 2))
