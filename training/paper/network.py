"""The network that `pcaimage.denoising.paper.network` runs, in PyTorch."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate, pixel_shuffle, pixel_unshuffle, relu

from pcaimage.denoising.paper.network import PASSAGE_REACH


class UNet(nn.Module):
    """`widths` run from the finest level to the coarsest. With `clues`, it also judges passages."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...], clues: int = 0) -> None:
        super().__init__()
        fine, coarsest, steps = widths[0], widths[-1], [*pairwise(widths)]
        self.entry = nn.Conv2d(4 * inputs, fine, 3, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(narrow, wide, 2, 2) for narrow, wide in steps)
        self.before = nn.ModuleList(nn.Conv2d(wide, wide, 3, padding=1) for wide in widths[1:])
        self.after = nn.ModuleList(
            nn.Conv2d(wide, wide, side, padding=side // 2)
            for wide, side in zip(widths[1:], (1, 3, 3), strict=True)
        )
        self.up = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in steps)
        self.mix = nn.Conv2d(fine, fine, 3, padding=1)
        self.exit = nn.Conv2d(fine, 4 * outputs, 1)
        if clues:
            self.clues = nn.Conv2d(clues, widths[1], 1)
            self.votes, self.passage, self.verdict = (
                nn.Conv2d(coarsest, coarsest, 1) for _ in range(3)
            )

    def forward(self, planes: torch.Tensor, clues: torch.Tensor | None = None) -> torch.Tensor:
        folded = pixel_unshuffle(planes, 2).contiguous(memory_format=torch.channels_last)
        fine = self._with_context(relu(self.entry(folded)), 0, clues)
        return pixel_shuffle(self.exit(relu(self.mix(fine))), 2)

    def _with_context(
        self, features: torch.Tensor, level: int, clues: torch.Tensor | None
    ) -> torch.Tensor:
        coarse = self.down[level](features)
        if clues is not None and level == 0:
            coarse = coarse + self.clues(clues)
        coarse = relu(self.before[level](relu(coarse)))
        if level + 1 < len(self.down):
            coarse = self._with_context(coarse, level + 1, clues)
        elif clues is not None:
            votes, side = relu(self.votes(coarse)), 2 * PASSAGE_REACH + 1
            passage = avg_pool2d(votes, side, 1, PASSAGE_REACH, count_include_pad=False)
            coarse = relu(coarse + self.verdict(relu(self.passage(passage))))
        context = self.up[level](relu(self.after[level](coarse)))
        return relu(features + interpolate(context, scale_factor=2))
