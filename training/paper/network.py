"""The network that `pcaimage.denoising.paper.network` runs, in PyTorch."""

import torch
from torch import nn
from torch.nn.functional import interpolate, pixel_shuffle, pixel_unshuffle, relu

FINE, COARSE = 16, 32


class UNet(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(4 * inputs, FINE, 3, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(wide, COARSE, 2, 2) for wide in (FINE, COARSE, COARSE))
        self.before = nn.ModuleList(nn.Conv2d(COARSE, COARSE, 3, padding=1) for _ in range(3))
        self.after = nn.ModuleList(
            nn.Conv2d(COARSE, COARSE, side, padding=side // 2) for side in (1, 3, 3)
        )
        self.up = nn.ModuleList(nn.Conv2d(COARSE, wide, 1) for wide in (FINE, COARSE, COARSE))
        self.mix = nn.Conv2d(FINE, FINE, 3, padding=1)
        self.exit = nn.Conv2d(FINE, 4 * outputs, 1)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        folded = pixel_unshuffle(planes, 2).contiguous(memory_format=torch.channels_last)
        fine = relu(self.entry(folded))
        return pixel_shuffle(self.exit(relu(self.mix(self._with_context(fine, 0)))), 2)

    def _with_context(self, features: torch.Tensor, level: int) -> torch.Tensor:
        coarse = relu(self.before[level](relu(self.down[level](features))))
        if level + 1 < len(self.down):
            coarse = self._with_context(coarse, level + 1)
        context = self.up[level](relu(self.after[level](coarse)))
        return relu(features + interpolate(context, scale_factor=2))
