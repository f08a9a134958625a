"""The post filter: a small integer network that predicts the plane coder's error.

It sees the first three planes together, in steps, and so serves any bit depth.
"""

from functools import cache
from pathlib import Path

import numpy as np

from pcaimage.codec.planes.model import interleave
from pcaimage.codec.postfilter import network
from pcaimage.codec.postfilter.features import INPUTS, LAYERS, MARGIN, PLANES, work_for
from pcaimage.codec.postfilter.network import CHANNELS, RUN, WEIGHT_TRANSFORM
from pcaimage.compiled.records import aligned_zeros, new_record

__all__ = ["FULL_STRENGTH", "MARGIN", "PLANES", "filter_planes"]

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


def filter_planes(planes: np.ndarray, notes: np.ndarray, strength: int) -> np.ndarray:
    """Filter three planes in place, but for the MARGIN samples all round; return that middle.

    Sides are multiples of 4. `notes` has what `features` wants of each 4x4 cell.
    """
    across = planes.shape[2] // 2 + 2 * RUN  # with room for a last run on the right
    features = aligned_zeros((4, across, INPUTS), np.int16)
    rings = aligned_zeros((LAYERS, 4, across, CHANNELS), np.int16)
    space = new_record(network.SCRATCH), work_for(planes), features, rings
    network.run_network(_network(), *space, notes, strength, planes)
    return planes[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
