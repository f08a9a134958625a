"""How far values are from each other, exactly, for every type."""

import numpy as np


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Unsigned for integers, so that the widest lose nothing; float64 for floats."""
    if first.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.abs(np.subtract(first, second, dtype=np.float64))
    unsigned = f"u{first.itemsize}"
    return np.maximum(first, second).view(unsigned) - np.minimum(first, second).view(unsigned)


def beyond(first: np.ndarray, second: np.ndarray, bound: float) -> np.ndarray:
    """Marks the values that differ by more than `bound`; for 0, those that differ in any bit."""
    if not bound:
        return first.view(f"u{first.itemsize}") != second.view(f"u{first.itemsize}")
    if first.dtype.kind == "f":
        return ~(distances(first, second) <= bound)
    return distances(first, second) > min(int(bound), 256**first.itemsize - 1)
