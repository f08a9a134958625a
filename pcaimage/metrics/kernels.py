"""The inner loops of PSNR and SSIM. A tile is (rows, width * channels); NaN marks no data."""

import numpy as np

from pcaimage.compiled.jit import kernel

WINDOW = 7
AREA = WINDOW * WINDOW
# Wang, Bovik, Sheikh and Simoncelli's (2004) stabilisers, as shares of the peak.
LUMINANCE_FLOOR = 0.01
CONTRAST_FLOOR = 0.03


@kernel()
def add_squared_errors(
    original: np.ndarray, changed: np.ndarray, errors: np.ndarray, counts: np.ndarray
) -> None:
    """Add each column's squared error and its number of valid samples."""
    for y in range(original.shape[0]):
        for x in range(original.shape[1]):
            a = np.float64(original[y, x])
            difference = a - np.float64(changed[y, x])
            errors[x] += difference * difference if a == a else 0.0
            counts[x] += 1.0 if a == a else 0.0


@kernel()
def add_similarities(
    original: np.ndarray,
    changed: np.ndarray,
    channels: int,
    peak: float,
    offset: float,
    moments: np.ndarray,
    totals: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the SSIM of each whole, valid window to its first column's total.

    The samples have had `offset` taken off. `moments` is scratch, shaped (4, columns).
    """
    luminance_floor = (LUMINANCE_FLOOR * peak * AREA) ** 2
    contrast_floor = (CONTRAST_FLOOR * peak) ** 2 * AREA * (AREA - 1)
    step = np.uint64(channels)  # unsigned indices need no wrap-around, which would stop SIMD
    for top in range(original.shape[0] - WINDOW + 1):
        # Each window is summed afresh, so that a NaN or a huge value touches only its own.
        for x in range(original.shape[1]):
            sum_a = sum_b = squares = products = 0.0
            for y in range(WINDOW):
                a, b = np.float64(original[top + y, x]), np.float64(changed[top + y, x])
                sum_a += a
                sum_b += b
                squares += a * a + b * b
                products += a * b
            moments[0, x], moments[1, x] = sum_a, sum_b
            moments[2, x], moments[3, x] = squares, products
        for x in range(len(totals)):
            sum_a = sum_b = squares = products = 0.0
            for tap in range(WINDOW):
                column = np.uint64(x) + np.uint64(tap) * step
                sum_a += moments[0, column]
                sum_b += moments[1, column]
                squares += moments[2, column]
                products += moments[3, column]
            covariance = AREA * products - sum_a * sum_b
            variances = AREA * squares - (sum_a * sum_a + sum_b * sum_b)
            sum_a += AREA * offset
            sum_b += AREA * offset
            above = (2 * sum_a * sum_b + luminance_floor) * (2 * covariance + contrast_floor)
            below = (sum_a * sum_a + sum_b * sum_b + luminance_floor) * (variances + contrast_floor)
            totals[x] += above / below if sum_a == sum_a else 0.0
            counts[x] += 1.0 if sum_a == sum_a else 0.0
