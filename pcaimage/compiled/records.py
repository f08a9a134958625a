"""NumPy records as the structs of kernels: passed as one pointer, with fixed offsets."""

from typing import Any

import numpy as np

CACHE_LINE = 64  # a vector that straddles two lines loads at half the speed


def record_type(*fields: tuple[Any, ...]) -> np.dtype:
    """A structured dtype whose array fields each start on a cache line."""
    layout: dict[str, Any] = {"names": [], "formats": [], "offsets": []}
    end = 0
    for name, *kind in fields:
        dtype = np.dtype(tuple(kind) if len(kind) > 1 else kind[0])
        start = end + -end % (CACHE_LINE if dtype.itemsize >= CACHE_LINE else dtype.itemsize)
        for column, value in zip(layout.values(), (name, dtype, start), strict=True):
            column.append(value)
        end = start + dtype.itemsize
    return np.dtype({**layout, "itemsize": end + -end % CACHE_LINE}, align=True)


def new_record(dtype: np.dtype) -> np.ndarray:
    """One zeroed, aligned record, as an array of length 1. Untouched pages cost no memory."""
    memory = np.zeros(dtype.itemsize + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + dtype.itemsize].view(dtype)
