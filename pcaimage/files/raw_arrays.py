"""What FITS, NIfTI and ENVI share: a header, then an array's samples as they lie in memory."""

import gzip
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from pcaimage import limits
from pcaimage.picture import stacks, storage
from pcaimage.picture.axes import Stack
from pcaimage.picture.metadata import Cut
from pcaimage.picture.model import check_array

_GZIP_LEVEL = 1  # as in nibabel


def unzipped(file: BinaryIO) -> Any:
    """The file itself, or a reader of its content if it is gzipped."""
    is_zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    return gzip.GzipFile(fileobj=file, mode="rb") if is_zipped else file


@contextmanager
def zipped(file: BinaryIO) -> Iterator[Any]:
    """A file that can seek, whose content ends up gzipped in `file`, with no name or date."""
    with tempfile.TemporaryFile() as plain:
        yield plain
        plain.seek(0)
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
            shutil.copyfileobj(plain, packed)


def check(stack: Stack, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse, from the header alone, an array that is no stack of pictures or is too large."""
    check_array(tuple(shape[i] for i in stack.order if not stack.counts[i]), dtype)
    limits.check_pages(stack.pages)
    limits.check_total(math.prod(shape) * dtype.itemsize)


def read(file: Any, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Mapped where it lies, or else inflated into a file-backed array."""
    if not isinstance(file, gzip.GzipFile):
        if offset + math.prod(shape) * dtype.itemsize > os.fstat(file.fileno()).st_size:
            raise EOFError("it ends early")
        return np.memmap(file, dtype, "r", offset, shape)
    file.seek(offset)
    data = storage.new_pixels((math.prod(shape) * dtype.itemsize,), np.uint8)
    for part in storage.strips(data):
        if file.readinto(data[part].data) < part.stop - part.start:
            raise EOFError("it ends early")
    file.read(1)  # at the end, this checks the checksum
    return data.view(dtype).reshape(shape)


def rows_of(array: np.ndarray) -> Iterator[np.ndarray]:
    """The array in C order, a few megabytes at a time."""
    array = array.squeeze()
    if array.ndim > 2 and array.strides[0] < max(array.strides):
        # Each of its first slices would touch all of a file-backed array: copy it in one pass.
        order = np.argsort(array.strides)[::-1]
        source, array = array.transpose(order), storage.new_pixels(array.shape, array.dtype)
        for rows in storage.strips(source, array):
            array.transpose(order)[rows] = source[rows]
    if array.flags.c_contiguous:
        array = array.reshape(-1, *array.shape[-1:])
    return (array[rows] for rows in storage.strips(array))


def as_first_read(gatherer: stacks.Gatherer, cut: Cut | None) -> tuple[np.ndarray, list[int]]:
    """The pages as an array with all the dimensions of their header, and its start along each."""
    cut, array, axes = cut or Cut(), gatherer.array, gatherer.stack.axes
    place = (0,) * len(axes)
    if {*axes} < {*cut.axes}:
        array = np.expand_dims(array, [i for i, axis in enumerate(cut.axes) if axis not in axes])
        axes, place = cut.axes, cut.place
    corner = {"X": cut.left, "Y": cut.top}
    return array, [corner.get(axis, index) for axis, index in zip(axes, place, strict=True)]


def in_order(gatherer: stacks.Gatherer, last_axes: str) -> np.ndarray:
    """The pages as an array that ends in those of `last_axes` that it has."""
    axes = gatherer.stack.axes
    return gatherer.array.transpose(sorted(range(len(axes)), key=lambda i: last_axes.find(axes[i])))
