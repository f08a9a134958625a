"""An endless, seeded supply of score planes to train on, each with a step to code it at."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from pcaimage.pca.layouts import Layout
from training.drawing import draw_screen

SIDE = 384
UNITS = 2**12  # per grey level
DRAWN_SHARE, PATCH_SHARE, FINE_SHARE, GREY_SHARE = 0.08, 0.03, 0.01, 0.06
# Least, likeliest and most, in grey levels. Fine steps give many more blocks, so they come seldom.
STEPS, FINE_STEPS = (2.5, 20, 55), (0.2, 1.5, 3)


class Example(NamedTuple):
    planes: np.ndarray  # (planes, height, width), int32
    step: int
    drawn: bool
    guided: bool


def load_photos(folder: Path) -> list[Image.Image]:
    return [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.png"))]


def _crop(rng: np.random.Generator, photo: Image.Image) -> Image.Image:
    """A square at a random scale and orientation, sometimes sharpened or grainy like a camera's."""
    side = min(int(SIDE * rng.choice([1, 1, rng.uniform(1, 3)])), *photo.size)
    x, y = (int(rng.integers(length - side + 1)) for length in photo.size)
    crop = photo.crop((x, y, x + side, y + side)).resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    if rng.random() < 0.2:
        crop = crop.filter(
            ImageFilter.UnsharpMask(rng.uniform(0.5, 1.2), int(rng.integers(30, 90)), 0)
        )
    pixels: np.ndarray = np.rot90(np.asarray(crop, np.float32), int(rng.integers(4)))[
        :: rng.choice([-1, 1])
    ]
    if rng.random() < 0.25:
        pixels = pixels + rng.normal(0, rng.uniform(0.5, 3), (SIDE, SIDE, 1))
    return Image.fromarray(np.rint(pixels).clip(0, 255).astype(np.uint8))


def examples(photos: list[Image.Image], count: int, seed: int) -> Iterator[Example]:
    rng = np.random.default_rng(seed)
    for _ in range(count):
        drawn, patches, fine, grey = rng.random(4) < (
            DRAWN_SHARE,
            PATCH_SHARE,
            FINE_SHARE,
            GREY_SHARE,
        )
        image = draw_screen(rng, SIDE) if drawn else _crop(rng, photos[rng.integers(len(photos))])
        pixels = np.asarray(image.convert("L") if grey else image, np.float32)
        layout = Layout("patches" if patches else "bands")
        matrix = layout.to_matrix(pixels)
        matrix = matrix - matrix.mean(axis=0)
        varying = matrix[::7] if patches else np.diff(matrix, axis=0)[::7]
        basis = np.linalg.eigh(varying.T @ varying)[1][:, ::-1][:, :32]
        basis[:, 0] *= np.sign(basis[:, 0].sum())
        planes = (basis.T @ matrix.T).reshape(-1, *layout.grid(pixels.shape))
        step = np.exp(rng.triangular(*np.log(FINE_STEPS if fine else STEPS)))
        planes = np.rint(planes * UNITS).astype(np.int32)
        yield Example(planes, int(step * UNITS), bool(drawn), not patches)
