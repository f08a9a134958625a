"""The post filter: a small integer network that predicts the plane coder's error.

It sees the first three planes together, in steps, and so serves any bit depth.
"""

from functools import cache
from pathlib import Path

import numpy as np

from pcaimage.codec.postfilter import kernels
from pcaimage.codec.postfilter.kernels import (
    CHANNELS,
    FULL_STRENGTH,
    INPUTS,
    LAYERS,
    MARGIN,
    NETWORK,
    PLANES,
    RUN,
)
from pcaimage.compiled.records import aligned_zeros

__all__ = ["FULL_STRENGTH", "MARGIN", "PLANES", "features_of", "filter_planes"]

PATH = Path(__file__).with_name("network.npy")


@cache
def _network() -> np.ndarray:
    return np.asarray(np.load(PATH, mmap_mode="r")).view(NETWORK)


def features_of(planes: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """The network's input: 16 numbers for each 2x2 samples, with LAYERS cells of margin."""
    down, across = ((side - 2 * MARGIN) // 2 + 2 * LAYERS for side in planes.shape[1:])
    features = aligned_zeros((down, across + RUN, INPUTS), np.int16)
    kernels.read_features(planes, notes, aligned_zeros((4, across + 2, INPUTS), np.int32), features)
    return features


def filter_planes(planes: np.ndarray, notes: np.ndarray, strength: int) -> np.ndarray:
    """The filtered middle of three planes that come with MARGIN samples all round.

    Sides are multiples of 4. `notes` has the values of `kernels.NOTES` for each 4x4 samples.
    """
    features = features_of(planes, notes)
    rows = aligned_zeros((LAYERS, 4, features.shape[1], CHANNELS), np.int16)
    filtered = np.empty((PLANES, *(side - 2 * MARGIN for side in planes.shape[1:])), np.int32)
    kernels.run_network(_network(), features, rows, planes, notes, strength, filtered)
    return filtered
