"""Planes of even, white noise, as most of a cube's components are.

Searching them takes longest of all and finds nothing, since no block suits them better than
another. For the same reason, their bytes and error follow from the step alone.
"""

import numpy as np

from pcaimage.codec.planes.shapes import CELL, COLUMNS, FIRST_DIRECT, QUARTERS, ROWS, SMALLEST

FEWEST_SAMPLES = 1000
MOST_CORRELATION = 0.05  # between neighbours, beyond what chance gives
MOST_KURTOSIS, HIGHEST_PEAK = 4.0, 7.0  # Gaussian noise has 3, and stays within 6 deviations
# In deviations. At a coarser step nothing is coded, and the largest blocks say so in fewest bytes.
# At a finer one, the largest blocks that can hold all their samples are best.
CODED_STEP = 1.5
# Measured on Gaussian noise: the error rises with the step's square, and then steeply to all of it.
STEPS, ERROR_SHARES = (0, 1.25, 1.45, CODED_STEP), (0, 0.43, 0.91, 1)
SPARE_BITS = 0.18  # for each sample, beyond the least that such an error can cost


def deviations(planes: np.ndarray) -> np.ndarray:
    """The deviation of each plane that is just noise, and 0 for the others."""
    count, height, width = planes.shape
    size = height * width
    if size < FEWEST_SAMPLES or min(height, width) < 2:
        return np.zeros(count)
    values = planes.reshape(count, size).astype(np.float32)
    values -= values.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.vecdot(values, values) / size)
    values /= np.where(spreads, spreads, 1)[:, None]
    passes, most = np.ones(count, bool), MOST_CORRELATION + 3 / size**0.5
    for lag in 1, width:
        passes &= np.abs(np.vecdot(values[:, lag:], values[:, :-lag])) < most * size
    squares = np.square(values, out=values)
    passes &= np.vecdot(squares, squares) < MOST_KURTOSIS * size
    return spreads * (passes & (squares.max(axis=1) < HIGHEST_PEAK**2))


def partition(size: tuple[int, int], cells: tuple[int, int], step: float) -> np.ndarray:
    """Each cell's shape, as a writer with so many cells follows it. The step is in deviations."""
    shapes = np.full(cells, FIRST_DIRECT if step < CODED_STEP else 0, np.int8)
    if step < CODED_STEP:  # what overhangs the edge costs as much as the rest, so blocks shrink
        inner, (down, across) = shapes[1:, 1:], (-(-side // CELL) for side in size)
        square = SMALLEST - QUARTERS
        inner[down // 4 * 4 :] = inner[:, across // 4 * 4 :] = square
        inner[down // 2 * 2 :], inner[:, across // 2 * 2 :] = square + ROWS, square + COLUMNS
        inner[down // 2 * 2 :, across // 2 * 2 :] = SMALLEST
    return shapes.ravel()


def bits_and_errors(variances: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the sums over such planes for one sample."""
    squares = steps[:, None] ** 2 / variances
    shares = np.interp(squares, np.square(STEPS), ERROR_SHARES)
    bits = -np.log2(shares) / 2 + SPARE_BITS * np.minimum(3 * (1 - shares), 1)
    return bits.sum(axis=1), shares @ variances
