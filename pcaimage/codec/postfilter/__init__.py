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
from pcaimage.compiled.records import aligned_zeros, new_record

__all__ = ["FULL_STRENGTH", "MARGIN", "PLANES", "features_of", "filter_planes"]

PATH = Path(__file__).with_name("network.npy")
FULL_STRENGTH = 1 << network.STRENGTH_BITS


@cache
def _network() -> np.ndarray:
    stored, used = np.load(PATH).view(network.NETWORK)[0], new_record(network.TRANSFORMED)
    used["bias"] = stored["bias"]
    for layer, weights in enumerate(stored["weights"]):
        inputs = weights[..., : CHANNELS if layer else INPUTS].transpose(0, 3, 1, 2)
        spread = (WEIGHT_TRANSFORM @ inputs @ WEIGHT_TRANSFORM.T).transpose(0, 2, 3, 1)
        used["weights"][0, layer, : spread.size] = interleave(spread.reshape(CHANNELS, -1))
    return used


def features_of(planes: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """The network's input, with LAYERS quads of margin and room for a last run on the right."""
    down, across = ((side - 2 * MARGIN) // 2 + 2 * LAYERS for side in planes.shape[1:])
    features = aligned_zeros((down, across + 2 * RUN, INPUTS), np.int16)
    read_features(planes, notes, aligned_zeros((4, across + 2, INPUTS), np.int32), features)
    return features


def filter_planes(planes: np.ndarray, notes: np.ndarray, strength: int) -> np.ndarray:
    """Filter in place three planes that come with MARGIN samples all round; return their middle.

    Sides are multiples of 4. `notes` has what `features` wants of each 4x4 cell.
    """
    features, scratch = features_of(planes, notes), new_record(network.SCRATCH)
    rings = aligned_zeros((LAYERS, 4, features.shape[1], CHANNELS), np.int16)
    network.run_network(_network(), scratch, features, rings, notes, strength, planes)
    return planes[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
