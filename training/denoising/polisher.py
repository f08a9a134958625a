"""Trains the networks that polish an estimate, one for white noise and one for correlated."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.plans import mirrored
from pcaimage.denoising.non_local.polish import INPUTS, PLANES, network_inputs
from pcaimage.denoising.non_local.scales import denoise_scales
from pcaimage.picture.model import Picture
from training.denoising import common, scenes
from training.denoising.network import Polisher
from training.denoising.simulate import SIDE, Simulator

CROP, BATCH = 80, 12
POOL, FIRST_EXAMPLES, STEPS_PER_EXAMPLE = 500, 100, 6
Case = tuple[np.ndarray, np.ndarray, Noise, efforts.Plan]  # noisy, truth, its noise, the passes
Example = tuple[np.ndarray, np.ndarray]


class Recipe(NamedTuple):
    case: Callable[[Simulator], Case]
    steps: int
    rate: float
    # There is so little to gain on PCA's estimate that a new network's units die before they find
    # it. So for this share of the steps it is given, ever less often, a mere blur to correct.
    unaided: float = 0


def white_case(simulator: Simulator) -> Case:
    plan = efforts.WHITE["best" if simulator.chance(0.45) else "default"]
    if simulator.chance(0.07):
        counts = scenes.fluorescence(simulator)[..., None]
        noisy = 2 * np.sqrt(simulator.random.poisson(counts) + 3 / 8, dtype=np.float32)
        truth = 2 * np.sqrt(counts + 1 / 8)  # the mean of `noisy`
        return noisy, truth, find_noise(Picture(noisy), 1), plan
    if simulator.chance(0.03):
        truth = simulator.document()[:SIDE, :SIDE]
    else:
        truth = (scenes.leaves if simulator.chance(0.12) else scenes.photo)(simulator)
    if simulator.chance(0.25):
        truth = simulator.sharpener()(truth)
    if simulator.chance(0.55):
        truth = truth @ simulator.random.dirichlet([2, 4, 1], 1).T.astype(np.float32)
    if simulator.chance(0.5):  # most pictures that pass for clean have some grain
        truth = truth + simulator.normal((SIDE, SIDE, 1)) * simulator.between(0.7, 3)
    sigma = simulator.between(14, 40) if simulator.chance(0.7) else simulator.between(3, 120)
    noisy = truth + sigma * simulator.normal(truth.shape)
    return noisy, truth, find_noise(Picture(noisy), sigma), plan


def correlated_case(simulator: Simulator) -> Case:
    while True:
        if simulator.chance(0.08):  # a microscope whose camera mixes neighbouring pixels
            counts, radius = scenes.fluorescence(simulator), simulator.between(0.45, 1)
            noisy, truth = (
                cv2.GaussianBlur(np.float32(each), (0, 0), radius)[..., None] * 255 / counts.max()
                for each in (simulator.random.poisson(counts), counts)
            )
        else:
            noisy, truth = simulator.pair(simulator.kind())
        # On real cameras the estimator reads lower than on simulated ones.
        noise = find_noise(Picture(noisy), strength=simulator.between(0.65, 1.1))
        if not noise.white and noise.sigma > 0.7:
            return noisy, truth, noise, efforts.CORRELATED["fast"]


WHITE = Recipe(white_case, 14_000, 1.1e-3, unaided=0.17)
CORRELATED = Recipe(correlated_case, 1300, 8e-4)  # goes on from the white network


def make_example(noisy: np.ndarray, truth: np.ndarray, noise: Noise, plan: efforts.Plan) -> Example:
    """Removed, estimate and its error; and the weight of each plane's error."""
    middle = noisy.mean(axis=(0, 1))
    noisy, truth = (np.tensordot(noise.analysis, p - middle, (0, 2)) for p in (noisy, truth))
    estimate = denoise_scales(noisy, plan.scales, plan.trust)
    variances = np.square(noise.synthesis).sum(axis=1) / len(noisy)
    # Relative to the picture's own error, as PSNR is, unless that is too small to be worth chasing.
    floor = 0.03 * variances.sum() if noise.white else 1
    weights = variances / (np.square(truth - estimate).mean(axis=(1, 2)) @ variances + floor)
    planes = np.array([noisy - estimate, estimate, truth - estimate], np.float32)
    return planes, weights.astype(np.float32)


def draw_batch(
    examples: Sequence[Example], random: np.random.Generator, unaided: float
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    inputs = torch.empty(BATCH, INPUTS, CROP // 2, CROP // 2, memory_format=torch.channels_last)
    errors, weights = torch.zeros(BATCH, PLANES, CROP, CROP), torch.zeros(BATCH, PLANES, 1, 1)
    for row, index in enumerate(random.integers(len(examples), size=BATCH)):
        planes, weight = examples[index]
        y, x = random.integers(SIDE - CROP + 1, size=2)
        crop = planes[..., y : y + CROP, x : x + CROP].copy()
        if len(weight) == PLANES and random.random() < 0.5:
            crop[:, 1] *= -1  # swaps red and blue
        removed, estimate, error = mirrored(crop, int(random.integers(8)))
        if random.random() < unaided:
            noisy = removed + estimate
            blurred = np.array([cv2.GaussianBlur(plane, (0, 0), 1.2) for plane in noisy])
            removed, estimate, error = noisy - blurred, blurred, error + estimate - blurred
        inputs[row] = torch.from_numpy(network_inputs(removed, estimate))
        errors[row, : len(weight)] = torch.from_numpy(error.copy())
        weights[row, : len(weight), 0, 0] = torch.from_numpy(weight)
    return inputs, errors, weights


def train(network: Polisher, simulator: Simulator, recipe: Recipe, share: float) -> None:
    """Take this share of the recipe's steps. New examples keep coming, so that none is learnt."""

    def example() -> Example:
        return make_example(*recipe.case(simulator))

    examples = deque((example() for _ in range(math.ceil(FIRST_EXAMPLES * share))), POOL)
    steps, counter = math.ceil(recipe.steps * share), itertools.count()
    network.to(memory_format=torch.channels_last)

    def batch_loss() -> torch.Tensor:
        """The change in dB, to first order."""
        step = next(counter)
        if step % STEPS_PER_EXAMPLE == 0:
            examples.append(example())
        unaided = np.interp(step / steps, (recipe.unaided / 2, recipe.unaided), (1, 0))
        inputs, errors, weights = draw_batch(examples, simulator.random, unaided)
        with torch.autocast("cpu", torch.bfloat16):
            corrections = network(inputs)
        change = (errors - corrections.float()).square() - errors.square()
        return 4.34 * (change * weights).sum(1).mean()

    common.optimise(network, batch_loss, steps, recipe.rate, decay=0.05)
