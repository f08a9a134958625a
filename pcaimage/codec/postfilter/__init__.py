"""The post filter: a small integer network that predicts the plane coder's error.

It sees the first three planes together, in steps, and so serves any bit depth.
"""

from functools import cache
from pathlib import Path

import numpy as np

from pcaimage.codec.planes.model import interleave
from pcaimage.codec.postfilter import network
from pcaimage.codec.postfilter.features import INPUTS, LAYERS, MARGIN, PLANES, read_features
from pcaimage.codec.postfilter.network import CHANNELS, RUN, WEIGHT_TRANSFORM
from pcaimage.compiled.records import aligned_empty, aligned_zeros, new_record
from pcaimage.compiled.simd import LANES

__all__ = ["FULL_STRENGTH", "MARGIN", "PLANES", "features_of", "filter_planes"]

PATH = Path(__file__).with_name("network.npy")
FULL_STRENGTH = 1 << network.STRENGTH_BITS


@cache
def _network() -> np.ndarray:
    stored, used = np.load(PATH).view(network.NETWORK)[0], new_record(network.TRANSFORMED)
    order = np.arange(INPUTS)
    for layer in range(LAYERS):
        weights, bias = stored["weights"][layer][..., order], stored["bias"][layer]
        used["inputs"][0, layer], outputs = len(order), np.arange(CHANNELS)
        if layer < LAYERS - 1:  # training leaves some channels unused, and those go last
            is_read = stored["weights"][layer + 1].any(axis=(0, 1, 2))
            outputs = np.argsort(~is_read, kind="stable")
            order = outputs[: is_read.sum() + is_read.sum() % 2]
        inputs = weights[outputs].transpose(0, 3, 1, 2)
        spread = (WEIGHT_TRANSFORM @ inputs @ WEIGHT_TRANSFORM.T).transpose(0, 2, 3, 1)
        used["weights"][0, layer, : spread.size] = interleave(spread.reshape(CHANNELS, -1))
        used["bias"][0, layer] = bias[outputs]
    return used


def features_of(planes: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """The network's input, with LAYERS quads of margin and room for a last run on the right."""
    down, across = ((side - 2 * MARGIN) // 2 + 2 * LAYERS for side in planes.shape[1:])
    features = aligned_empty((down, across + 2 * RUN, INPUTS), np.int16)
    features[:, across:] = 0
    sums, scales, noted = (
        np.empty((3, planes.shape[2]), kind) for kind in (np.int32, np.int64, np.int16)
    )
    read_features(planes, notes, sums, scales, noted, features)
    return features


def filter_planes(planes: np.ndarray, notes: np.ndarray, strength: int) -> np.ndarray:
    """The filtered middle of three planes that come with MARGIN samples all round.

    Sides are multiples of 4. `notes` has what `features` wants of each 4x4 cell.
    """
    features, scratch = features_of(planes, notes), new_record(network.SCRATCH)
    rings = aligned_zeros((LAYERS, 4, features.shape[1], CHANNELS), np.int16)
    height, width = (side - 2 * MARGIN for side in planes.shape[1:])
    filtered = aligned_empty((PLANES, height, width + -width % LANES), np.int32)
    network.run_network(_network(), scratch, features, rings, notes, strength, planes, filtered)
    return filtered[..., :width]
