"""Keeps many pages at hand without keeping them in memory."""

import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import numpy as np

from pcaimage.errors import FileError
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import strips

Place = tuple[tuple[int, ...], np.dtype, int]  # shape, dtype and offset in the file
ALIGNMENT = 64


def spooled(pages: Iterator[Picture]) -> list[Picture]:
    """The pages, mapped from one nameless temporary file; a lone page stays as it is."""
    first = list(islice(pages, 2))
    if len(first) == 1:
        return first
    with tempfile.TemporaryFile() as file:
        written = [
            (
                _write(file, page.pixels),
                None if page.alpha is None else _write(file, page.alpha),
                page.metadata,
            )
            for page in chain(first, pages)
        ]
        mapped = np.memmap(file, np.uint8, "r")

    def view(place: Place) -> np.ndarray:
        shape, dtype, offset = place
        return np.ndarray(shape, dtype, mapped, offset)

    return [
        Picture(view(pixels), view(alpha) if alpha else None, tags)
        for pixels, alpha, tags in written
    ]


def _write(file: IO[bytes], array: np.ndarray) -> Place:
    try:
        offset = file.seek(file.tell() + -file.tell() % ALIGNMENT)
        for rows in strips(array):
            file.write(array[rows].tobytes())
        file.flush()
    except OSError as error:
        raise FileError(
            f"no room for the pages in {tempfile.gettempdir()} ({error.strerror}): "
            "TMPDIR chooses the folder"
        ) from error
    return array.shape, array.dtype, offset
