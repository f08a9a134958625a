"""The polishing network, as PyTorch trains it."""

import torch
from torch import nn

from pcaimage.denoising.kernels.convolution import LEAK
from pcaimage.denoising.non_local.polish import PLANES

WIDTHS = (48, 96, 96)  # channels at a half, a quarter and an eighth of the picture's size
Blocks = tuple[tuple[int, int], ...]  # residual blocks before and after the next smaller size
DEEP: Blocks = ((2, 2), (1, 2), (2, 0))
SHALLOW: Blocks = ((0, 1), (1, 1), (2, 0))  # takes half the arithmetic


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.second.weight.data *= 0.3

    def forward(self, trunk: torch.Tensor) -> torch.Tensor:
        return trunk + self.second(nn.functional.leaky_relu_(self.first(trunk), LEAK))


class Level(nn.Module):
    def __init__(self, blocks: Blocks, depth: int) -> None:
        super().__init__()
        width = WIDTHS[depth]
        self.before, self.after = (
            nn.Sequential(*(Block(width) for _ in range(count))) for count in blocks[depth]
        )
        self.inner = None
        if depth + 1 < len(WIDTHS):
            self.down = nn.Conv2d(width, WIDTHS[depth + 1], 2, 2, bias=False)
            self.inner = Level(blocks, depth + 1)
            self.up = nn.ConvTranspose2d(WIDTHS[depth + 1], width, 2, 2, bias=False)

    def forward(self, trunk: torch.Tensor) -> torch.Tensor:
        trunk = self.before(trunk)
        if self.inner:
            trunk = trunk + self.up(self.inner(self.down(trunk)))
        return self.after(trunk)


class Polisher(nn.Module):
    """`pcaimage.denoising.non_local.polish` runs the same steps on its own kernel."""

    def __init__(self, blocks: Blocks, inputs: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(inputs, WIDTHS[0], 3, padding=1)
        self.inner = Level(blocks, 0)
        self.exit = nn.Conv2d(WIDTHS[0], 4 * PLANES, 3, padding=1)
        nn.init.zeros_(self.exit.weight)
        nn.init.zeros_(self.exit.bias)

    def start_from(self, weights: dict[str, torch.Tensor]) -> None:
        """Take another polisher's weights for the blocks and inputs that the two share."""
        entry = weights["entry.weight"]
        wider = nn.functional.pad(entry, (0, 0, 0, 0, 0, self.entry.in_channels - entry.shape[1]))
        self.load_state_dict(weights | {"entry.weight": wider}, strict=False)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return nn.functional.pixel_shuffle(self.exit(self.inner(self.entry(inputs))), 2)
