"""Trains the networks that polish an estimate: for white and correlated noise, and guided runs."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from pcaimage.denoising.noise import curve
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.passes import denoise_planes
from pcaimage.denoising.non_local.plans import mirrored, run_plan
from pcaimage.denoising.non_local.polish import GUIDED_INPUTS, INPUTS, PLANES, network_inputs
from pcaimage.denoising.non_local.scales import denoise_scales
from pcaimage.picture.model import Picture
from training.denoising import common, scenes
from training.denoising.network import DEEP, SHALLOW, Blocks, Polisher
from training.denoising.simulate import SIDE, Simulator

CROP, BATCH = 80, 12
POOL, FIRST_EXAMPLES, STEPS_PER_EXAMPLE = 500, 100, 6
Case = tuple[np.ndarray, np.ndarray, Noise]  # planes that are noisy and true, and their noise
# An estimate, its error and the differences that the network sees; the weight of each plane's error
Example = tuple[np.ndarray, np.ndarray]


class Recipe(NamedTuple):
    example: Callable[[Simulator], Example]
    steps: int
    rate: float
    blocks: Blocks = DEEP
    inputs: int = INPUTS
    # There is so little to gain on PCA's estimate that a new network's units die before they find
    # it. So for this share of the steps it is given, ever less often, a mere blur to correct.
    unaided: float = 0


def white_case(simulator: Simulator) -> Case:
    if simulator.chance(0.1):
        noisy, truth = scenes.photon_counts(simulator)
        return in_planes(noisy, truth, find_noise(Picture(noisy), 1))
    if simulator.chance(0.03):
        truth = simulator.document()[:SIDE, :SIDE]
    else:
        truth = (scenes.leaves if simulator.chance(0.12) else scenes.photo)(simulator)
    if simulator.chance(0.25):
        truth = simulator.sharpener()(truth)
    if simulator.chance(0.35):
        truth = truth @ simulator.random.dirichlet([2, 4, 1], 1).T.astype(np.float32)
    elif simulator.chance(0.6):
        truth = scenes.with_soft_colour(simulator, truth)
    if simulator.chance(0.5):  # most pictures that pass for clean have some grain
        truth = truth + simulator.normal((SIDE, SIDE, 1)) * simulator.between(0.7, 3)
    sigma = simulator.between(14, 40) if simulator.chance(0.7) else simulator.between(3, 120)
    noisy = truth + sigma * simulator.normal(truth.shape)
    return in_planes(noisy, truth, find_noise(Picture(noisy), sigma))


def correlated_case(simulator: Simulator) -> Case:
    while True:
        strength = simulator.between(0.7, 1.1)  # the estimator reads real cameras low
        if simulator.chance(0.12):  # a microscope whose camera mixes neighbouring pixels
            counts, radius = scenes.fluorescence(simulator), simulator.between(0.45, 1)
            noisy, truth = (
                cv2.GaussianBlur(np.float32(each), (0, 0), radius)[..., None] * 255 / counts.max()
                for each in (simulator.random.poisson(counts), counts)
            )
        elif (kind := simulator.kind()) == "white jpeg" or simulator.chance(0.12):
            textured = scenes.Textured(simulator.photos, int(simulator.random.integers(2**31)))
            (noisy, truth), strength = textured.pair("white jpeg"), simulator.between(0.9, 1.2)
        else:
            noisy, truth = simulator.pair(kind)
        noise = find_noise(Picture(noisy), strength=strength)
        if not noise.white and noise.sigma > 0.7:
            return in_planes(noisy, truth, noise)


def in_planes(noisy: np.ndarray, truth: np.ndarray, noise: Noise) -> Case:
    noisy, truth = (curve.evened(noise.curves, each.astype(float)) for each in (noisy, truth))
    middle = noisy.mean(axis=(0, 1))
    noisy, truth = (np.tensordot(noise.analysis, p - middle, (0, 2)) for p in (noisy, truth))
    return noisy.astype(np.float32), truth.astype(np.float32), noise


def white_example(simulator: Simulator) -> Example:
    plan = efforts.WHITE["best" if simulator.chance(0.35) else "default"]
    return unguided_example(white_case(simulator), plan.runs[0])


def correlated_example(simulator: Simulator) -> Example:
    return unguided_example(
        correlated_case(simulator), efforts.CORRELATED_COLOUR["default"].runs[0]
    )


def unguided_example(case: Case, run: efforts.Run) -> Example:
    noisy, truth, noise = case
    estimate = denoise_scales(noisy, run.scales, run.trust)
    error = truth - estimate
    return np.array([estimate, error, noisy - estimate]), plane_weights(error, noise)


def guided_example(simulator: Simulator) -> Example:
    """The pilot is two runs of `default`, which is nearly as good as `best`'s and far quicker."""
    noisy, truth, noise = white_case(simulator)
    pilot = run_plan(noise, "default", noisy, None) / 2
    pilot += mirrored(run_plan(noise, "default", mirrored(noisy, 3), None), 3) / 2
    choices = efforts.WHITE["best"].guided
    (passes,) = choices[simulator.random.integers(len(choices))].scales
    estimate = denoise_planes(noisy, passes, None, pilot)
    error = 2 * truth - pilot - estimate  # twice that of their average
    planes = np.array([estimate, error, noisy - estimate, pilot - estimate])
    return planes, plane_weights(error / 2, noise) / 4


def plane_weights(error: np.ndarray, noise: Noise) -> np.ndarray:
    """Relative to the picture's own error, as PSNR is, unless that is too small to chase."""
    variances = np.square(noise.synthesis).sum(axis=1) / len(error)
    floor = 0.03 * variances.sum() if noise.white else 1
    total = np.square(error).mean(axis=(1, 2)) @ variances
    return (variances / (total + floor)).astype(np.float32)


# The others go on from the white network.
RECIPES = {
    "white": Recipe(white_example, 22_000, 1.1e-3, unaided=0.11),
    "correlated": Recipe(correlated_example, 5800, 9e-4, blocks=SHALLOW),
    "guided": Recipe(guided_example, 3500, 6e-4, inputs=GUIDED_INPUTS),
}


def draw_batch(
    examples: Sequence[Example], random: np.random.Generator, unaided: float
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    inputs = []
    errors, weights = torch.zeros(BATCH, PLANES, CROP, CROP), torch.zeros(BATCH, PLANES, 1, 1)
    for row, index in enumerate(random.integers(len(examples), size=BATCH)):
        planes, weight = examples[index]
        y, x = random.integers(SIDE - CROP + 1, size=2)
        crop = planes[..., y : y + CROP, x : x + CROP].copy()
        if len(weight) == PLANES and random.random() < 0.5:
            crop[:, 1] *= -1  # swaps red and blue
        estimate, error, removed, *to_pilot = mirrored(crop, int(random.integers(8)))
        if random.random() < unaided:
            noisy = removed + estimate
            blurred = np.array([cv2.GaussianBlur(plane, (0, 0), 1.2) for plane in noisy])
            removed, estimate, error = noisy - blurred, blurred, error + estimate - blurred
        inputs.append(torch.from_numpy(network_inputs(estimate, [removed, *to_pilot])))
        errors[row, : len(weight)] = torch.from_numpy(error.copy())
        weights[row, : len(weight), 0, 0] = torch.from_numpy(weight)
    return torch.stack(inputs).contiguous(memory_format=torch.channels_last), errors, weights


def train(network: Polisher, simulator: Simulator, recipe: Recipe, share: float) -> None:
    """Take this share of the recipe's steps. New examples keep coming, so that none is learnt."""
    first = math.ceil(FIRST_EXAMPLES * share)
    examples = deque((recipe.example(simulator) for _ in range(first)), POOL)
    steps, counter = math.ceil(recipe.steps * share), itertools.count()
    network.to(memory_format=torch.channels_last)

    def batch_loss() -> torch.Tensor:
        """The change in dB, to first order."""
        step = next(counter)
        if step % STEPS_PER_EXAMPLE == 0:
            examples.append(recipe.example(simulator))
        unaided = np.interp(step / steps, (recipe.unaided / 2, recipe.unaided), (1, 0))
        inputs, errors, weights = draw_batch(examples, simulator.random, unaided)
        with torch.autocast("cpu", torch.bfloat16):
            corrections = network(inputs)
        change = (errors - corrections.float()).square() - errors.square()
        return 4.34 * (change * weights).sum(1).mean()

    common.optimise(network, batch_loss, steps, recipe.rate, decay=0.05)
