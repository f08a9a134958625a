"""The bare paper as a smooth, low-rank surface, fitted where it shows and continued elsewhere.

In logarithms, a lamp's fall-off, a gutter's shadow and a fold each add about one component. So the
leading components of the visible paper carry them on behind a photograph, as no blur could.
"""

import numpy as np
from scipy import ndimage

from pcaimage.pca.estimator import PCA

_RANK = 2
_ROUNDS = 6
_GRID_SIDE = 96


def fit_paper(cells: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """The paper's level at all `cells` (channels, rows, columns), from those that are `bare`."""
    step = -(-max(bare.shape) // _GRID_SIDE)
    weights = _summed(bare.astype(np.float32), step)
    fitted = np.empty(cells.shape, np.float32)
    for channel, levels in enumerate(cells):
        logs = np.log(np.maximum(levels, 1), dtype=np.float32)
        seen = _summed(logs * bare, step) / np.maximum(weights, 1)
        fitted[channel] = np.exp(_enlarged(_complete(seen, weights > 0), step, bare.shape))
    return fitted


def _complete(seen: np.ndarray, known: np.ndarray) -> np.ndarray:
    surface = _smoothly_filled(seen, known)
    if known.all() or min(seen.shape) <= _RANK:
        return surface
    # With all its components from the start, the model would learn the first guess at the gaps.
    for rank in range(1, _RANK + 1):
        for _ in range(_ROUNDS):
            pca = PCA(rank).fit(surface)
            low_rank = pca.inverse_transform(pca.scores(surface))
            surface = np.where(known, seen, low_rank)
    surface = low_rank + _smoothly_filled(seen - low_rank, known)
    return surface.clip(seen[known].min(), seen[known].max())


def _smoothly_filled(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fill each gap from a half-size copy, whose own gaps are filled in the same way."""
    if known.all():
        return values
    counts = _summed(known.astype(np.float32), 2)
    coarse = _smoothly_filled(_summed(values * known, 2) / np.maximum(counts, 1), counts > 0)
    return np.where(known, values, _enlarged(coarse, 2, values.shape))


def _summed(values: np.ndarray, step: int) -> np.ndarray:
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], step), axis)
    return values


def _enlarged(values: np.ndarray, step: int, shape: tuple[int, ...]) -> np.ndarray:
    blocks = values.repeat(step, 0).repeat(step, 1)[: shape[0], : shape[1]]
    return ndimage.uniform_filter(blocks, step | 1, mode="nearest")
