"""Judges noise that cannot simply be measured: correlated, uneven, or hidden by texture."""

from typing import NamedTuple

import numpy as np

from pcaimage.denoising.models import load_weights
from pcaimage.denoising.noise.clipping import UNCLIPPED, Bounds
from pcaimage.denoising.noise.curve import Curve
from pcaimage.denoising.noise.features import ENOUGH_BLOCKS, describe_blocks
from pcaimage.denoising.noise.network import run_network
from pcaimage.denoising.noise.sampling import Sample

_KNOTS = np.array([0.01, 0.05, 0.12, 0.25, 0.4, 0.55, 0.7, 0.82, 0.9, 0.96, 0.99])  # by rank
_CLIPPED = 0.05  # a block with this share of its values at a bound shows too little noise
_SURE = (-2, 0)  # log-odds of a clean picture, between which less and less is removed
# Two things add to those odds. Real texture fills a small picture more often than it did in
# training. And the grey photos that count as clean have white grain of up to three steps.
_FEW_BLOCKS = (9, 128), (1.2, 0)
_OWN_GRAIN = (1, 1.3, 2.4, 3.2), (0, 2.5, 2.5, 0)


class Judgement(NamedTuple):
    deviation: float  # of the noise in one sample: the root mean square
    sigmas: np.ndarray  # of each opponent plane, at its strongest frequencies
    white: bool
    caution: float  # the share of `sigmas` that is likely to be there; 0 if the picture is clean
    strength: float  # the share of them that the filter does best with, where not white
    brightness: np.ndarray  # of the knots, rising
    variances: np.ndarray  # at those
    unevenness: float  # the ratio of the strongest noise to the faintest, but for clipping

    def curve(self) -> Curve:
        return Curve(self.brightness, self.variances, self.deviation)


def judge_noise(sample: Sample, bounds: Bounds = UNCLIPPED) -> Judgement | None:
    """The noise in blocks (N, 16, 16, 1 or 3). None if they do not vary."""
    sample = sample.part(np.s_[: max(len(sample.blocks) // 2, ENOUGH_BLOCKS)])
    described = describe_blocks(sample.blocks)
    if described is None:
        return None
    features, groups, shapes = (each[None] for each in described[:3])
    outputs = run_network(load_weights("estimator"), features, groups, shapes, np)
    levels, ratios, shortfalls, strength, white, clean = (each[0].astype(float) for each in outputs)
    variances = np.exp(2 * (levels + ratios[3])) * described.unit**2 / (sample.valid.mean() or 1)
    deviation = float(variances.mean() ** 0.5)
    sigmas = deviation * np.exp(ratios[: sample.blocks.shape[3]] - ratios[3])
    clean += np.interp(len(sample.blocks), *_FEW_BLOCKS)
    if white > 0 and len(sigmas) == 1:
        clean += np.interp(deviation / described.step, *_OWN_GRAIN)
    if bounds != UNCLIPPED:
        cut = ((sample.blocks == bounds[0]) | (sample.blocks == bounds[1])).mean(axis=(1, 2, 3))
        cut = cut[described.chosen]
        levels = levels[cut <= max(_CLIPPED, np.sort(cut)[len(cut) // 2])]
    knots = np.argsort(described.brightness)[(_KNOTS * len(variances)).astype(int)]
    knots = knots[np.diff(described.brightness[knots], prepend=-np.inf) > deviation / 20]
    spread = np.ptp(np.sort(levels)[[len(levels) // 20, -1 - len(levels) // 20]])
    return Judgement(
        deviation,
        sigmas,
        white=bool(white > 0),
        caution=float(np.exp(min(shortfalls[1:].mean(), 0)) * np.interp(clean, _SURE, (1, 0))),
        strength=float(np.exp(strength)),
        brightness=described.brightness[knots],
        variances=variances[knots],
        unevenness=float(np.exp(spread)) if len(knots) > 2 else 1,
    )
