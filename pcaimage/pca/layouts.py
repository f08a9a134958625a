"""The ways to cut a picture into the samples of a matrix, and to put it back together."""

from dataclasses import dataclass

import numpy as np

Shape = tuple[int, ...]  # (H, W) or (H, W, C)


@dataclass(frozen=True)
class Layout:
    """One sample is a square patch (`patches`), an image row (`rows`) or a pixel (`bands`).

    Each is a rectangle of pixels with all their channels, flattened in the order y, x, channel.
    """

    method: str = "patches"
    patch: int = 8

    @classmethod
    def for_k(cls, channels: int, method: str | None = None, patch: int = 8) -> "Layout":
        """The layout in which k counts components: by default patches, or bands for a cube."""
        return cls(method or ("patches" if channels <= 4 else "bands"), patch)

    def sample_shape(self, shape: Shape) -> tuple[int, int, int]:
        """The height, width and channels of one sample."""
        sides = {"patches": (self.patch, self.patch), "rows": (1, shape[1]), "bands": (1, 1)}
        return (*sides[self.method], shape[2] if len(shape) == 3 else 1)

    def sample_length(self, shape: Shape) -> int:
        height, width, channels = self.sample_shape(shape)
        return height * width * channels

    def grid(self, shape: Shape) -> tuple[int, int]:
        """How many rows and columns of samples cover the picture."""
        height, width, _ = self.sample_shape(shape)
        return -(-shape[0] // height), -(-shape[1] // width)

    def to_matrix(self, pixels: np.ndarray) -> np.ndarray:
        """One sample a row, in the pixels' own type; a view where no copy is needed.

        Patches that overhang the picture repeat its last row and column.
        """
        height, width, channels = self.sample_shape(pixels.shape)
        rows, cols = self.grid(pixels.shape)
        pixels = pixels.reshape(*pixels.shape[:2], channels)
        below, right = rows * height - pixels.shape[0], cols * width - pixels.shape[1]
        if below or right:
            pixels = np.pad(pixels, ((0, below), (0, right), (0, 0)), mode="edge")
        blocks = pixels.reshape(rows, height, cols, width * channels)
        return blocks.swapaxes(1, 2).reshape(rows * cols, -1)

    def from_matrix(self, matrix: np.ndarray, shape: Shape) -> np.ndarray:
        """The picture of this shape whose samples are the matrix's rows."""
        height, width, channels = self.sample_shape(shape)
        rows, cols = self.grid(shape)
        blocks = matrix.reshape(rows, cols, height, width * channels)
        padded = blocks.swapaxes(1, 2).reshape(rows * height, cols * width, channels)
        return padded[: shape[0], : shape[1]].reshape(shape)
