"""Trains a polishing network: python -m training.denoising.polisher white|correlated

`correlated` starts from `white` and learns from the estimator's judgements, so train those first.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from pcaimage.denoising.kernels.convolution import CHANNELS
from pcaimage.denoising.models import load_weights
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.polish import PLANES, SPACINGS, mirrored, network_inputs
from pcaimage.denoising.non_local.scales import denoise_scales
from pcaimage.picture.model import Picture
from training.denoising import common
from training.denoising.simulate import SIDE, Simulator, load_photos

CROP, BATCH = 80, 10
Case = tuple[np.ndarray, np.ndarray, Noise, Any]  # noisy, truth, its noise, the passes to run
Example = tuple[torch.Tensor, torch.Tensor]


class Polisher(nn.Module):
    """`pcaimage.denoising.non_local.polish` runs the same steps on its own kernel."""

    def __init__(self) -> None:
        super().__init__()

        def layer(outputs: int = CHANNELS, spacing: int = 1) -> nn.Conv2d:
            return nn.Conv2d(CHANNELS, outputs, 3, padding=spacing, dilation=spacing)

        self.entry, self.exit = layer(), layer(4 * PLANES)
        self.firsts = nn.ModuleList(layer(spacing=spacing) for spacing in SPACINGS)
        self.seconds = nn.ModuleList(layer() for _ in SPACINGS)
        nn.init.zeros_(self.exit.weight)
        nn.init.zeros_(self.exit.bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        trunk = self.entry(inputs)
        for first, second in zip(self.firsts, self.seconds, strict=True):
            trunk = trunk + second(first(trunk).relu())
        return nn.functional.pixel_shuffle(self.exit(trunk), 2)


def white_case(simulator: Simulator) -> Case:
    truth = simulator.scene(sharp=simulator.chance(0.8), collage=False)[:SIDE, :SIDE]
    if simulator.chance(0.5):
        truth = truth.mean(axis=2, keepdims=True)
    if simulator.chance(0.5):  # most pictures that pass for clean have some grain
        truth = truth + simulator.normal((SIDE, SIDE, 1)) * simulator.between(0.7, 3)
    sigma = simulator.between(7, 60)
    noisy = truth + sigma * simulator.normal(truth.shape)
    return noisy, truth, find_noise(Picture(noisy), sigma), efforts.WHITE["default"]


def correlated_case(simulator: Simulator) -> Case:
    while True:
        noisy, truth = simulator.pair(simulator.kind())
        # On real cameras the estimator reads lower than on simulated ones.
        noise = find_noise(Picture(noisy), strength=simulator.between(0.65, 1.1))
        if not noise.white and noise.sigma > 0.7:
            return noisy, truth, noise, efforts.CORRELATED["fast"]


# How to draw an example, how many to draw, and the steps to train for.
RECIPES = {"white": (white_case, 750, 9000), "correlated": (correlated_case, 1400, 5000)}


def make_examples(photos: Path, case: Callable[[Simulator], Case], count: int) -> list[Example]:
    """For each picture: removed, estimate and its error; and the weight of each plane's error."""
    simulator, examples = Simulator(load_photos(photos), seed=2), []
    for _ in range(count):
        noisy, truth, noise, plan = case(simulator)
        middle = noisy.mean(axis=(0, 1))
        noisy, truth = (np.tensordot(noise.analysis, p - middle, (0, 2)) for p in (noisy, truth))
        estimate = denoise_scales(noisy, plan.scales, plan.trust)
        planes = np.asarray([noisy - estimate, estimate, truth - estimate], np.float16)
        variances = np.square(noise.synthesis).sum(axis=1) / len(noisy)
        # Relative to the picture's own error, as PSNR is; errors under 1 are not worth chasing.
        weights = variances / (np.square(truth - estimate).mean(axis=(1, 2)) @ variances + 1)
        examples.append((torch.from_numpy(planes), torch.tensor(np.asarray(weights, np.float32))))
    return examples


def draw_batch(
    examples: list[Example], random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    inputs = torch.empty(BATCH, CHANNELS, CROP // 2, CROP // 2, memory_format=torch.channels_last)
    errors, weights = torch.zeros(BATCH, PLANES, CROP, CROP), torch.zeros(BATCH, PLANES, 1, 1)
    for row, index in enumerate(random.integers(len(examples), size=BATCH)):
        planes, weight = examples[index]
        y, x = random.integers(SIDE - CROP + 1, size=2)
        crop = planes[..., y : y + CROP, x : x + CROP].float().numpy()
        if len(weight) == PLANES and random.random() < 0.5:
            crop[:, 1] *= -1  # swaps red and blue
        removed, estimate, error = mirrored(crop, int(random.integers(8)))
        inputs[row] = torch.from_numpy(network_inputs(removed, estimate))
        errors[row, : len(weight)] = torch.from_numpy(error.copy())
        weights[row, : len(weight), 0, 0] = weight
    return inputs, errors, weights


def main() -> None:
    parser = common.arguments(__doc__)
    parser.add_argument("noise", choices=RECIPES)
    options = parser.parse_args()
    case, pictures, steps = RECIPES[options.noise]
    examples = common.cached(
        options.cache, options.noise, lambda: make_examples(options.photos, case, pictures)
    )
    network, random = Polisher(), np.random.default_rng(steps)
    if options.noise == "correlated":
        start = load_weights("white")
        network.load_state_dict({name: torch.tensor(value) for name, value in start.items()})
    network.to(memory_format=torch.channels_last)

    def batch_loss() -> torch.Tensor:
        """The change in dB, to first order."""
        inputs, errors, weights = draw_batch(examples, random)
        with torch.autocast("cpu", torch.bfloat16):
            corrections = network(inputs)
        change = (errors - corrections.float()).square() - errors.square()
        return 4.34 * (change * weights).sum(1).mean()

    common.optimise(network, batch_loss, steps, rate=3e-3, decay=0.03)
    common.save(options.noise, network)


if __name__ == "__main__":
    main()
