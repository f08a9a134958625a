"""The usual rules for choosing k from a spectrum of variances."""

import numpy as np


def count_for_share(spectrum: np.ndarray, share: float) -> int:
    """The fewest components that keep this share of the variance."""
    kept = np.cumsum(spectrum)
    return int(np.searchsorted(kept, share * kept[-1])) + 1


def count_for_kaiser(spectrum: np.ndarray) -> int:
    """How many eigenvalues of standardised data exceed 1; at least one component is kept."""
    return max(1, int(np.count_nonzero(spectrum > 1 + 1e-9)))


def share_kept(spectrum: np.ndarray, k: int) -> float:
    """The share of the variance in the first k components; all, if there is none."""
    return min(float(spectrum[:k].sum() / spectrum.sum()), 1.0) if spectrum.any() else 1.0
