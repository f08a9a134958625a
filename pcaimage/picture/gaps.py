"""Keeps NaN and nodata samples from disturbing the valid ones, and the two kinds apart."""

from typing import Any

import numpy as np


def fill_gaps(
    values: np.ndarray, valid: np.ndarray, backdrop: np.ndarray | float = 0.0
) -> np.ndarray:
    """Give each gap in (H, W, C) the mean of the smallest aligned square that has valid values.

    Such squares are the plane coder's own blocks, so the filling costs it almost nothing. A band
    with no valid value takes `backdrop`.
    """
    height, width, bands = values.shape
    if valid.all() or max(height, width) == 1:
        return np.where(valid, values, backdrop)
    padding, quads = ((0, height % 2), (0, width % 2), (0, 0)), (-(-height // 2), 2, -1, 2, bands)
    # Summing quarters keeps the largest floats finite.
    quarters = np.pad(np.where(valid, values, 0.0) / 4, padding).reshape(quads).sum(axis=(1, 3))
    counts = np.pad(valid, padding).reshape(quads).sum(axis=(1, 3), dtype=quarters.dtype)
    coarse = fill_gaps(quarters / np.maximum(counts, 1) * 4, counts > 0, backdrop)
    return np.where(valid, values, coarse.repeat(2, 0).repeat(2, 1)[:height, :width])


def step_off_nodata(pixels: np.ndarray, nodata: Any) -> None:
    """Move samples that equal `Picture.nodata` to the next value towards 0, or from 0 upwards.

    This rule is part of the `.pcai` format.
    """
    if nodata is None:
        return
    if nodata.dtype.kind == "f":
        beside = np.nextafter(nodata, nodata.dtype.type(nodata == 0))
    else:
        beside = nodata - 1 if nodata > 0 else nodata + 1
    pixels[pixels == nodata] = beside
