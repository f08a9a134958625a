"""NumPy records as the structs of kernels: passed as one pointer, with fixed offsets."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64  # a vector that straddles two lines loads at half the speed


def record_type(*fields: tuple[Any, ...]) -> np.dtype:
    """A structured dtype whose array fields each start on a cache line."""
    layout: Any = {"names": [], "formats": [], "offsets": []}
    end = 0
    for name, *kind in fields:
        dtype = np.dtype(tuple(kind) if len(kind) > 1 else kind[0])
        start = end + -end % (CACHE_LINE if dtype.itemsize >= CACHE_LINE else dtype.itemsize)
        for column, value in zip(layout.values(), (name, dtype, start), strict=True):
            column.append(value)
        end = start + dtype.itemsize
    layout["itemsize"] = end + -end % CACHE_LINE
    return np.dtype(layout, align=True)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line. Untouched pages cost no memory."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Any, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = allocate(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def new_record(dtype: np.dtype, unset_from: str | None = None) -> np.ndarray:
    """One zeroed record, as an array of length 1. Large last fields may be left unset."""
    if unset_from is None:
        return aligned_zeros((1,), dtype)
    record = aligned_empty((1,), dtype)
    record.view(np.uint8)[: record[unset_from].ctypes.data - record.ctypes.data] = 0
    return record
