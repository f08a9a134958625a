"""NumPy's `.npy`, mapped and not loaded, so that a cube may be larger than memory."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from pcaimage import limits
from pcaimage.files import raw_arrays
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.picture import stacks, storage
from pcaimage.picture.axes import Stack
from pcaimage.picture.model import Picture, check_array

_RUN_BYTES = 64 * 2**20


@contextmanager
def pages(file: BinaryIO, axes: str | None = None) -> Iterator[list[Loader]]:
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(file)
    stack = Stack.for_array(axes, shape) if axes else None
    check_array(
        tuple(shape[i] for i in stack.order if not stack.counts[i]) if stack else shape, dtype
    )
    limits.check_total(math.prod(shape) * dtype.itemsize)
    offset = file.tell()
    if offset + math.prod(shape) * dtype.itemsize > file.seek(0, os.SEEK_END):
        raise EOFError("it ends early")
    mapped = np.memmap(file, dtype, "r", offset, shape, "F" if fortran_order else "C")
    if stack:
        yield stacks.Pages(mapped, stack).loaders()
    else:
        yield [lambda: Picture((_in_row_order if fortran_order else storage.detached)(mapped))]


def _in_row_order(mapped: np.ndarray) -> np.ndarray:
    """Copied by wide runs of columns: each strip of rows would touch the whole file."""
    pixels = storage.new_pixels(mapped.shape, mapped.dtype.newbyteorder("="))
    step = max(1, _RUN_BYTES // mapped[:, 0].nbytes)
    for left in range(0, mapped.shape[1], step):
        run = np.array(mapped[:, left : left + step])
        storage.release(mapped)
        for rows in storage.strips(pixels):
            pixels[rows, left : left + step] = run[rows]
    return pixels


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    gatherer = stacks.Gatherer(count)
    yield gatherer.add
    array = gatherer.array
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    npy.write_array_header_1_0(file, header)
    for rows in raw_arrays.rows_of(array):
        file.write(rows.tobytes())
