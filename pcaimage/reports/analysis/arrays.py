"""Opens `.npy` tables and labels, which need not be pictures or fit in memory."""

from pathlib import Path

import numpy as np

from pcaimage.errors import PictureError
from pcaimage.files.sources import opened


def read_array(path: Path) -> np.ndarray:
    with opened(path) as file:
        if file.read(len(np.lib.format.MAGIC_PREFIX)) != np.lib.format.MAGIC_PREFIX:
            raise PictureError("not a .npy file: save the array with numpy.save")
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy parses the header as Python, which fails in many ways
        raise PictureError(f"cannot read the array: {error}") from error
