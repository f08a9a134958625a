"""Trains one network of `denoise --page`: strokes, or layout."""

import argparse
import math
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from pcaimage.denoising.paper.evidence import CLUES
from pcaimage.denoising.paper.ground import CELL
from pcaimage.denoising.paper.network import UNIT
from training.denoising import common
from training.output import output_folder, save_weights
from training.paper import layouts, strokes, writing
from training.paper.damage import Damage
from training.paper.network import UNet

_CROPS = {"strokes": 160, "layout": 128}  # pixels along the side
_PAGES_KEPT = 6000
_CROPS_AT_ONCE = 600  # between two bouts of drawing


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
    parser.add_argument("--resume", type=Path, help="a file of weights to start from")
    options = parser.parse_args()
    sheet_count = 256
    if options.small:
        sheet_count, options.pages, options.steps, options.cache = 4, 16, 50, None
    torch.manual_seed(0)
    cv2.setNumThreads(0)  # its planes are too small to share out
    random, name = np.random.default_rng(options.seed), f"page_{options.network}"

    def draw() -> list[list[torch.Tensor]]:
        sheets = writing.sheets(random, writing.fonts_in(options.fonts), sheet_count)
        return [[*map(torch.from_numpy, sizes)] for sizes in sheets]

    sheets = [[size.numpy() for size in s] for s in common.cached(options.cache, "sheets", draw)]
    if options.network == "strokes":
        network, batch = UNet(2, 2, (16, 32, 48, 64), CLUES), 10
        example = partial(strokes.example, Damage(random, strokes.SIDE), sheets)
    else:
        network, batch = UNet(3, 3, (16, 32, 32, 32)), 8
        photos = layouts.load_photos(options.photos)
        example = partial(layouts.example, Damage(random, layouts.SIDE), sheets, photos)
    network = network.to(memory_format=torch.channels_last)
    if options.resume:
        network.load_state_dict(
            {k: torch.from_numpy(v) for k, v in np.load(options.resume).items()}
        )
    stream = _crops(
        random, example, options.pages / (batch * options.steps), _CROPS[options.network]
    )

    def batch_loss() -> torch.Tensor:
        crops = zip(*islice(stream, batch), strict=True)
        *inputs, labels = (torch.from_numpy(np.stack(parts)) / UNIT for parts in crops)
        with torch.autocast("cpu", torch.bfloat16):
            odds = network(*inputs)
        return binary_cross_entropy_with_logits(odds.float(), labels)

    common.optimise(network, batch_loss, options.steps, options.rate, 0.02)
    save_weights(options.output, name, network)


def _crops(
    random: np.random.Generator, example: Callable[[], list[np.ndarray]], renewal: float, side: int
) -> Iterator[list[np.ndarray]]:
    """Crops of the latest pages, of which `renewal` are drawn for each crop."""
    pages: deque[list[np.ndarray]] = deque(maxlen=_PAGES_KEPT)
    while True:
        pages.extend(example() for _ in range(math.ceil(renewal * _CROPS_AT_ONCE)))
        for index in random.integers(len(pages), size=_CROPS_AT_ONCE):
            whole = pages[index][0].shape[-1]
            top, left = CELL * random.integers((whole - side) // CELL + 1, size=2)
            cells = (whole // part.shape[-1] for part in pages[index])
            yield [
                part[:, top // cell : (top + side) // cell, left // cell : (left + side) // cell]
                for part, cell in zip(pages[index], cells, strict=True)
            ]


if __name__ == "__main__":
    main()
