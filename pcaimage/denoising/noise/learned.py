"""Judges real noise, which is correlated, uneven and half erased by JPEG, with a small network.

It scores each block, pools the blocks with weights that favour the telling ones, and turns the
pooled statistics into noise levels.
"""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.models import load_weights
from pcaimage.denoising.noise.features import describe_blocks, luma_spectra

BLOCKS_AT_ONCE = 256  # as many as it was trained on
SPECTRA = 24  # the leading features, which are pooled as they are


class Judgement(NamedTuple):
    sigmas: (
        np.ndarray
    )  # for each opponent plane, the noise's deviation at its strongest frequencies
    deviation: float  # of the noise in one sample
    white: bool
    caution: float  # the share of `sigmas` that it is safe to remove, where not white


def judge_noise(blocks: np.ndarray) -> Judgement:
    """The noise in blocks (N, 16, 16, 1 or 3) of whole numbers from 0 to 255, in random order."""
    features = describe_blocks(blocks)
    sets = np.array_split(features, max(1, len(features) // BLOCKS_AT_ONCE))
    outputs = np.mean([_run_network(part) for part in sets], axis=0)
    levels = np.maximum(np.expm1(outputs[:4], dtype=np.float64), 0)
    caution = _caution(luma_spectra(features), levels[0])
    return Judgement(levels[: blocks.shape[3]], float(levels[3]), bool(outputs[4] > 0), caution)


def _caution(spectra: np.ndarray, sigma: float) -> float:
    """A sharp picture has more to lose than a soft one, and most of all if nothing in it is flat.

    Its finest detail then looks like noise, so the judgement is likelier to be too high as well.
    """
    texture = spectra[:, 1:].mean(axis=1)
    flattest = spectra[texture <= np.quantile(texture, 0.15)].mean(axis=0)
    coarse, middle, fine = (flattest[rings].mean() ** 0.5 for rings in np.s_[2:5, 3:5, 5:7])
    sigma = max(sigma, 1)
    sharp = min(_ramp(fine / sigma, 0.5, 0.75), _ramp(fine / middle, 0.5, 0.62))
    rough = _ramp(coarse / sigma, 1, 1.3)
    return 1 - sharp * (0.1 + 0.27 * rough)


def _ramp(value: float, start: float, end: float) -> float:
    return float(np.interp(value, [start, end], [0, 1]))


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
