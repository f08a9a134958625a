"""Trains the network that tells noise from detail, on whole pictures and on small parts of them."""

import math

import cv2
import numpy as np
import torch
from torch import nn

from pcaimage.denoising.noise.features import GROUPS, OPPONENT, SHAPES, describe_blocks
from pcaimage.denoising.noise.network import DOUBTS, POOLED, Outputs, run_network
from pcaimage.denoising.noise.sampling import cosine_transform, sample_blocks
from pcaimage.denoising.non_local import efforts
from pcaimage.denoising.non_local.scales import denoise_scales
from pcaimage.picture.model import Picture
from training.denoising import common, sensors
from training.denoising.simulate import Simulator

PICTURES, STEPS = 40_000, 33_000
HEADS, WIDTH, VALUES, WHOLE = 4, 64, 20, 96
# For each part of a picture that is shown: its side, its blocks, and how many are in a batch.
PARTS = ((256, 192, 24), (112, 96, 32), (72, 56, 40), (32, 9, 96), (24, 4, 96))
_TURNS = (0, 1, 0, 2, 3, 0, 1, 0, 2, 4, 0, 1)
_STRENGTHS = np.log([0.6, 0.9, 1.35])
_TRIED = 0.35  # the share of pictures on which they are, since that is slow
Example = tuple[np.ndarray, np.ndarray]  # a row for each block; the picture's ratios and kind


class Estimator(nn.Module):
    def __init__(self, examples: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", examples.mean((0, 1)))
        self.register_buffer("spread", examples.std((0, 1)) + 0.01)
        sizes = {
            "first": (examples.shape[2], WHOLE),
            "second": (WHOLE, WIDTH),
            "attention": (WIDTH, HEADS),
            "values": (WIDTH, VALUES),
            "whole": (HEADS * (POOLED + VALUES) + WIDTH, WHOLE),
            "block": (WIDTH + POOLED + VALUES, WIDTH),
            "context": (WHOLE, WIDTH),
            "verdicts": (WIDTH, 2),
            "summary": (WHOLE + 2 * WIDTH, WHOLE),
            "likely": (WHOLE, SHAPES),
            "firmness": (WHOLE, SHAPES),
            "output": (WHOLE, 8 + len(DOUBTS)),
        }
        for name, size in sizes.items():
            scale = (1 if size[1] >= WIDTH else 0.2) / size[0] ** 0.5
            setattr(self, f"{name}_weight", nn.Parameter(torch.randn(size) * scale))
            setattr(self, f"{name}_bias", nn.Parameter(torch.zeros(size[1])))

    def forward(self, rows: torch.Tensor) -> Outputs:
        inputs = rows.split([rows.shape[2] - GROUPS - SHAPES, GROUPS, SHAPES], dim=2)
        weights = dict(self.named_parameters()) | dict(self.named_buffers())
        return run_network(weights, inputs[0], inputs[1], inputs[2], torch)


def make_example(picture: np.ndarray, noise: np.ndarray | None, count: int) -> Example | None:
    """A block's row ends with its noise. The ratios are as in `Outputs`, and 0 for no noise."""
    described = describe_blocks(sample_blocks(Picture(picture), most=count).blocks)
    if described is None:
        return None
    levels, ratios = np.zeros(len(described.chosen)), np.zeros(4)
    if noise is not None:
        blocks = sample_blocks(Picture(noise), most=count).blocks[described.chosen]
        planes = blocks @ OPPONENT.T if noise.shape[2] == 3 else blocks
        power = np.square(cosine_transform(np.moveaxis(planes, 3, 1)))[..., 1:]
        variances = power[:, 0].mean(axis=1) + (described.unit / 100) ** 2
        levels = np.log(variances**0.5 / described.unit)
        power = (power / variances[:, None, None]).mean(axis=0) + 1e-4
        # Few blocks show the spectrum with an error, which would pass for peaks.
        peaks = (power**3).sum(axis=1) / (power**2).sum(axis=1) / (1 + 4 / len(levels))
        ratios[: len(peaks)], ratios[3] = np.log(peaks) / 2, np.log(power.mean()) / 2
    rows = np.column_stack([*described[:3], levels]).astype(np.float16)
    return np.resize(rows, (count, rows.shape[1])), ratios


def best_strength(picture: np.ndarray, noise: np.ndarray, ratio: float) -> float:
    """By trying the filter on luma. Fine detail is worth keeping some of the noise for."""
    luma, noise = (each.sum(axis=2, dtype=np.float32) for each in (picture, noise))
    level = cv2.GaussianBlur(noise**2, (0, 0), 8) ** 0.5 + noise.std() / 20 + 1e-12
    unit, (run,) = level.mean(), efforts.CORRELATED["fast"].runs
    noisy, errors = (luma - luma.mean())[None], []
    for scale in unit * np.exp(ratio + _STRENGTHS):
        estimate = denoise_scales(noisy / float(scale), run.scales, run.trust, level / unit)
        errors.append(np.log(np.square(estimate * scale - noisy + noise).mean() + 1e-24))
    tried = np.linspace(-0.9, 0.4, 27)
    return tried[np.polyval(np.polyfit(_STRENGTHS, errors, 2), tried).argmin()]


def make_examples(simulator: Simulator, count: int) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """For each of `PARTS`. The ratios are followed by white, clean, colour and strength."""
    found: list[list[Example]] = [[] for _ in PARTS]
    for _ in range(count):
        picture, noise, white, by_camera = sensors.exposure(simulator)
        # Real cameras do best at the whole of the level judged, though simulated ones do not.
        is_tried = not white and not by_camera and simulator.chance(_TRIED)
        kind, made = [white, noise is None, picture.shape[2] == 3, 0 if by_camera else np.nan], []
        for part in (0, 1, 2, simulator.random.integers(3, len(PARTS))):
            side, blocks, _ = PARTS[part]
            y, x = simulator.random.integers((len(picture) - side) // 8 + 1, size=2) * 8
            at = np.s_[y : y + side, x : x + side]
            picture, noise = picture[at], None if noise is None else noise[at]
            if example := make_example(picture, noise, blocks):
                made.append((part, *example))
                if part == 1 and noise is not None and is_tried:
                    kind[3] = best_strength(picture, noise, example[1][0])
        for part, rows, ratios in made:
            found[part].append((rows, np.r_[ratios, kind].astype(np.float32)))
    stacked = ([np.stack(each) for each in zip(*examples, strict=True)] for examples in found)
    return [(torch.from_numpy(rows), torch.from_numpy(kinds)) for rows, kinds in stacked]


def loss_of(outputs: Outputs, levels: torch.Tensor, kinds: torch.Tensor) -> torch.Tensor:
    def distance(errors: torch.Tensor) -> torch.Tensor:
        """Grows slowly, so that what cannot be known does not drown what can."""
        return torch.log1p(torch.sqrt(errors.square() + 0.03**2) * 2) / 2

    def surprise(odds: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        return nn.functional.binary_cross_entropy_with_logits(odds, truth, reduction="none")

    white, clean, colour, strength = kinds[:, 4:].T
    errors = levels - outputs.levels
    overall = errors.mean(1, keepdim=True)
    # The filter is told the deviation times its ratio, so the product matters most.
    ratios = distance(kinds[:, :4] + overall - outputs.ratios)
    known = distance(errors - overall).mean(1) + 0.5 * distance(overall[:, 0]) + 0.6 * ratios[:, 0]
    known = known + colour * 0.2 * ratios[:, 1:3].sum(1) + 0.1 * ratios[:, 3]
    known = known + 0.1 * surprise(outputs.white, white)
    known = known + 0.4 * ~strength.isnan() * distance(strength.nan_to_num() - outputs.strength)
    shortfall = (kinds[:, :1] + overall - outputs.ratios[:, :1]).detach()
    missed = shortfall - outputs.shortfalls
    doubts = torch.tensor(DOUBTS)
    known = known + 0.25 * torch.maximum(missed * doubts, missed * (doubts - 1)).mean(1)
    return (known * (1 - clean) + 0.25 * surprise(outputs.clean, clean)).mean()


def fit(examples: list[tuple[torch.Tensor, torch.Tensor]], steps: int) -> Estimator:
    network = Estimator(examples[0][0][:500, :, : -GROUPS - SHAPES - 1].float())
    turns = iter(np.resize(_TURNS, steps))

    def batch_loss() -> torch.Tensor:
        turn = next(turns)
        rows, kinds = examples[turn]
        chosen = torch.randint(len(rows), (PARTS[turn][2],))
        batch = rows[chosen].float()
        return loss_of(network(batch[..., :-1]), batch[..., -1], kinds[chosen])

    common.optimise(network, batch_loss, steps, rate=3e-3, decay=0.1)
    return network


def train(simulator: Simulator, share: float) -> Estimator:
    """Train on this share of the pictures and steps."""
    return fit(make_examples(simulator, math.ceil(PICTURES * share)), math.ceil(STEPS * share))
