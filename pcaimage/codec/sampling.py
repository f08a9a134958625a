"""Cheap looks at many values, for the encoder's choices."""

import numpy as np

GOLDEN = 0.6180339887


def scattered(count: int, length: int) -> np.ndarray:
    """One place in each of `count` equal stretches, so that no period in the data can hide."""
    numbers = np.arange(count)
    jitter = numbers * numbers * GOLDEN
    return ((numbers + 0.999 * (jitter - np.floor(jitter))) * (length / count)).astype(np.intp)


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which for integers is many times faster than its hashing."""
    ordered = np.sort(values, axis=None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
