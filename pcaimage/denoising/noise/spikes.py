"""Noise with a long dark tail, as after a dark frame of the wrong temperature was subtracted.

The filter would keep such pixels as detail. Bright ones may be stars, so they stay.
"""

import numpy as np

from pcaimage.denoising.noise.sampling import Sample

_DEEP = 4  # deviations below the neighbours: Gaussian noise goes there 6 times in a million
_COMMON = 5e-4
_DEEPEST_KEPT = 1.5
_PROBED = 128


def has_dark_spikes(sample: Sample, sigma: float) -> bool:
    """Whether blocks of one band that hold little but noise have many such pixels."""
    if not sigma or min(sample.blocks.shape[1:3]) < 8:
        return False
    blocks = sample.blocks[:_PROBED, ..., 0] / sigma
    blocks = blocks[blocks.std(axis=(1, 2)) < 1.6]
    spikes = (blocks < _second_darkest_neighbour(blocks) - _DEEP)[:, 1:-1, 1:-1]
    return int(spikes.sum()) > max(_COMMON * spikes.size, 8)


def without_dark_spikes(planes: np.ndarray) -> np.ndarray:
    """Planes whose noise has a deviation of 1. A dark line has two dark neighbours, and stays."""
    floor = _second_darkest_neighbour(planes)
    return np.where(planes < floor - _DEEPEST_KEPT, floor, planes)


def _second_darkest_neighbour(planes: np.ndarray) -> np.ndarray:
    _, height, width = planes.shape
    padded = np.pad(planes, [(0, 0), (1, 1), (1, 1)], mode="reflect")
    darkest, second = np.full((2, *planes.shape), np.inf, planes.dtype)
    for y, x in np.ndindex(3, 3):
        if (y, x) != (1, 1):
            neighbour = padded[:, y : y + height, x : x + width]
            second = np.minimum(second, np.maximum(darkest, neighbour))
            darkest = np.minimum(darkest, neighbour)
    return second
