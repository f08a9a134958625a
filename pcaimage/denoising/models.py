"""The trained weights that ship with the package. `training/denoising` makes them."""

from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "weights"


@cache
def load_weights(name: str) -> dict[str, np.ndarray]:
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return {key: array.astype(np.float32) for key, array in arrays.items()}
