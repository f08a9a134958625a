"""Judges real noise, which is correlated, uneven and half erased by JPEG, with a small network.

It scores each block, pools the blocks with weights that favour the telling ones, and turns the
pooled statistics into noise levels.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.features import describe_blocks
from pcaimage.denoising.models import load_weights

BLOCKS_AT_ONCE = 256  # as many as it was trained on
SPECTRA = 24  # the leading features, which are pooled as they are


class Judgement(NamedTuple):
    sigmas: (
        np.ndarray
    )  # for each opponent plane, the noise's deviation at its strongest frequencies
    deviation: float  # of the noise in one sample
    white: bool


def judge_noise(blocks: np.ndarray) -> Judgement:
    """The noise in blocks (N, 16, 16, 1 or 3) of whole numbers from 0 to 255, in random order."""
    features = describe_blocks(blocks)
    sets = np.array_split(features, max(1, len(features) // BLOCKS_AT_ONCE))
    outputs = np.mean([_run_network(part) for part in sets], axis=0)
    levels = np.maximum(np.expm1(outputs[:4], dtype=np.float64), 0)
    return Judgement(levels[: blocks.shape[3]], float(levels[3]), bool(outputs[4] > 0))


def _run_network(features: np.ndarray) -> np.ndarray:
    weights = load_weights("estimator")

    def layer(name: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    features = (features - weights["centre"]) / weights["spread"]
    hidden = layer("second", layer("first", features).clip(0)).clip(0)
    scores = layer("attention", hidden)
    attention = np.exp(scores - scores.max(axis=0))
    values = np.hstack([features[:, :SPECTRA], layer("values", hidden)])
    pooled = np.append((attention / attention.sum(axis=0)).T @ values, hidden.mean(axis=0))
    return layer("output", layer("pooled", pooled).clip(0))
