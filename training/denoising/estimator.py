"""Trains the network that judges correlated noise."""

import math

import numpy as np
import torch
from torch import nn

from pcaimage.denoising.noise.features import OPPONENT, describe_blocks
from pcaimage.denoising.noise.learned import SPECTRA
from pcaimage.denoising.noise.sampling import SIDE, cosine_transform
from training.denoising import common
from training.denoising.simulate import Simulator

PICTURES = STEPS = 15000
HEADS, WIDTH, VALUES = 4, 64, 24


class Estimator(nn.Module):
    """`pcaimage.denoising.noise.learned` runs the same steps in NumPy."""

    def __init__(self, examples: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", examples.mean((0, 1)))
        self.register_buffer("spread", examples.std((0, 1)))
        self.first, self.second = nn.Linear(examples.shape[2], WIDTH), nn.Linear(WIDTH, WIDTH)
        self.attention, self.values = nn.Linear(WIDTH, HEADS), nn.Linear(WIDTH, VALUES)
        self.pooled = nn.Linear(HEADS * (SPECTRA + VALUES) + WIDTH, 2 * WIDTH)
        self.output = nn.Linear(2 * WIDTH, 5)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        features = (features - self.centre) / self.spread
        hidden = self.second(self.first(features).relu()).relu()
        values = torch.cat([features[..., :SPECTRA], self.values(hidden)], 2)
        pooled = (self.attention(hidden).softmax(1).mT @ values).flatten(1)
        return self.output(self.pooled(torch.cat([pooled, hidden.mean(1)], 1)).relu())


def cut_blocks(picture: np.ndarray) -> np.ndarray:
    count = len(picture) // SIDE
    return (
        picture.reshape(count, SIDE, count, SIDE, -1)
        .swapaxes(1, 2)
        .reshape(count**2, SIDE, SIDE, -1)
    )


def noise_levels(noise: np.ndarray) -> list[float]:
    """Each plane's deviation where its spectrum is strongest, then the plain deviation."""
    planes = cut_blocks(
        noise @ np.asarray(OPPONENT.T, np.float32) if noise.shape[2] == 3 else noise
    )
    power = np.square(cosine_transform(np.moveaxis(planes, 3, 1))).mean(axis=0)[:, 1:]
    sigmas = np.sqrt((power**3).sum(axis=1) / ((power**2).sum(axis=1) + 1e-9))
    return [*np.pad(sigmas, (0, 3 - len(sigmas))), noise.std()]


def make_examples(simulator: Simulator, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    features, targets = [], []
    for _ in range(count):
        kind = simulator.kind()
        noisy, truth = simulator.pair(kind)
        features.append(describe_blocks(cut_blocks(noisy)).astype(np.float16))
        targets.append([*np.log1p(noise_levels(noisy - truth)), kind == "white"])
    return torch.from_numpy(np.stack(features)), torch.tensor(np.asarray(targets, np.float32))


def train(simulator: Simulator, share: float) -> Estimator:
    """Train on this share of the pictures and steps."""
    features, targets = make_examples(simulator, math.ceil(PICTURES * share))
    network = Estimator(features[:500].float())
    importance = torch.tensor([1, 0.3, 0.3, 0.4])

    def batch_loss() -> torch.Tensor:
        chosen = torch.randint(len(features), (32, 1))
        blocks = torch.randperm(features.shape[1])[: torch.randint(48, 257, ())]
        outputs, wanted = network(features[chosen, blocks].float()), targets[chosen[:, 0]]
        levels = nn.functional.smooth_l1_loss(outputs, wanted, beta=0.03, reduction="none")
        white = nn.functional.binary_cross_entropy_with_logits(outputs[:, 4], wanted[:, 4])
        return (levels[:, :4] @ importance).mean() + 0.2 * white

    common.optimise(network, batch_loss, math.ceil(STEPS * share), rate=3e-3, decay=0.1)
    return network
