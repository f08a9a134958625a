"""Arrays that may be larger than memory: they live in files, and are worked on in strips."""

import errno
import math
import mmap
import os
import pickle
import weakref
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from pcaimage.errors import FileError

Value = TypeVar("Value")
LARGEST_IN_MEMORY = 128 * 2**20
STRIP_BYTES = 4 * 2**20


def new_pixels(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """A zeroed array; a large one is backed by a nameless file in the temporary folder."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    if nbytes <= LARGEST_IN_MEMORY:
        return np.zeros(shape, dtype)
    import shutil
    import tempfile

    try:
        # Reserving too much would fill the disk for everyone before it failed.
        if nbytes > shutil.disk_usage(tempfile.gettempdir()).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with tempfile.TemporaryFile() as file:
            _reserve(file.fileno(), nbytes)
            return np.memmap(file, dtype, "w+", shape=shape)
    except OSError as error:
        raise FileError(
            f"no room for {nbytes:,} bytes of pixels in {tempfile.gettempdir()} "
            f"({error.strerror}): TMPDIR chooses the folder"
        ) from error


def _reserve(descriptor: int, nbytes: int) -> None:
    """Where the file system can. Otherwise a disk that fills up shows only later, as SIGBUS."""
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, 0, nbytes)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP, errno.ENOSYS):
            raise


def parked(value: Value) -> Callable[[], Value]:
    """Put arrays aside in a nameless temporary file. The function that is returned fetches them."""
    import tempfile

    def fetch() -> Value:
        file.seek(0)
        return pickle.load(file)

    file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as `fetch`)
    weakref.finalize(fetch, file.close)
    pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
    return fetch


def release(array: np.ndarray) -> None:
    """Hand a file-backed array's pages back to the system. Its values stay in the file."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    # A copy-on-write map would lose its changes.
    shared = isinstance(array, np.memmap) and array.mode != "c"
    if shared and isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.base.madvise(mmap.MADV_DONTNEED)


def strips(array: np.ndarray, *others: np.ndarray) -> Iterator[slice]:
    """Slices of a few megabytes of `array`'s rows. All the arrays are released after each."""
    rows = max(1, STRIP_BYTES * len(array) // max(1, array.nbytes))
    for top in range(0, len(array), rows):
        yield slice(top, min(top + rows, len(array)))
        for used in (array, *others):
            release(used)


def converted(convert: Callable[..., np.ndarray], *sources: np.ndarray) -> np.ndarray:
    """`convert(*sources)` as a contiguous array, strip by strip. It must treat each row alone."""
    sample = convert(*(source[:1] for source in sources))
    result = new_pixels((len(sources[0]), *sample.shape[1:]), sample.dtype.newbyteorder("="))
    for rows in strips(result, *sources):
        result[rows] = convert(*(source[rows] for source in sources))
    return result


def contiguous(array: np.ndarray) -> np.ndarray:
    """The array in C order and this machine's byte order, copied only if it is not."""
    return (
        array if array.flags.c_contiguous and array.dtype.isnative else converted(np.asarray, array)
    )


def detached(mapped: np.ndarray) -> np.ndarray:
    """Pixels mapped from an input file, made contiguous; only large ones stay in that file."""
    usable = mapped.flags.c_contiguous and mapped.flags.aligned and mapped.dtype.isnative
    return mapped if usable and mapped.nbytes > LARGEST_IN_MEMORY else converted(np.asarray, mapped)
