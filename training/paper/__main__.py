"""Trains one network of `denoise --page`: strokes, or layout."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from pcaimage.denoising.models import load_weights
from pcaimage.denoising.paper.network import UNIT
from training.denoising import common
from training.output import output_folder, save_weights
from training.paper import layouts, strokes, writing
from training.paper.damage import Damage
from training.paper.network import UNet

_BATCH = 8
_CROP = 128


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.paper", description=__doc__)
    parser.add_argument("network", choices=["strokes", "layout"])
    parser.add_argument("photos", type=Path, help="PNG photos, which the layouts show as figures")
    parser.add_argument("output", type=output_folder, help="the folder for the weights")
    parser.add_argument("--small", action="store_true", help="try every stage, in a few seconds")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the sheets between runs")
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"))
    parser.add_argument("--pages", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--rate", type=float, default=0.005)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", action="store_true", help="start from the shipped weights")
    options = parser.parse_args()
    sheet_count = 120
    if options.small:
        sheet_count, options.pages, options.steps, options.cache = 4, 16, 50, None
    torch.manual_seed(0)
    random, name = np.random.default_rng(options.seed), f"page_{options.network}"

    def draw() -> list[list[torch.Tensor]]:
        sheets = writing.sheets(random, writing.fonts_in(options.fonts), sheet_count)
        return [[*map(torch.from_numpy, sizes)] for sizes in sheets]

    sheets = [[size.numpy() for size in s] for s in common.cached(options.cache, "sheets", draw)]
    if options.network == "strokes":
        inputs, damage = 1, Damage(random, strokes.SIDE)
        pages = [strokes.example(damage, sheets) for _ in range(options.pages)]
    else:
        inputs, damage = 3, Damage(random, layouts.SIDE)
        photos = layouts.load_photos(options.photos)
        pages = [layouts.example(damage, sheets, photos) for _ in range(options.pages)]
    network = UNet(inputs, len(pages[0]) - inputs).to(memory_format=torch.channels_last)
    if options.resume:
        network.load_state_dict({k: torch.from_numpy(v) for k, v in load_weights(name).items()})

    def crop() -> np.ndarray:
        top, left = random.integers(damage.side - _CROP + 1, size=2)
        return pages[random.integers(len(pages))][:, top : top + _CROP, left : left + _CROP]

    def batch_loss() -> torch.Tensor:
        batch = torch.from_numpy(np.stack([crop() for _ in range(_BATCH)])) / UNIT
        with torch.autocast("cpu", torch.bfloat16):
            odds = network(batch[:, :inputs])
        return binary_cross_entropy_with_logits(odds.float(), batch[:, inputs:])

    common.optimise(network, batch_loss, options.steps, options.rate, 0.02)
    save_weights(options.output, name, network)


if __name__ == "__main__":
    main()
