"""From stored samples to the values that they stand for."""

from dataclasses import replace

import numpy as np

from pcaimage.picture import storage
from pcaimage.picture.model import Picture


def in_own_units(picture: Picture) -> Picture:
    """A scaled page as floats, with NaN for nodata. Any other page is returned as it is."""
    if picture.metadata.scaling is None:
        return picture
    (scale, offset), nodata, stored = picture.metadata.scaling, picture.nodata, picture.pixels.dtype
    # Single precision serves while it tells neighbouring samples well apart.
    is_narrow = stored == np.float32 or (stored.itemsize <= 2 and abs(offset) < 2**17 * abs(scale))

    def convert(strip: np.ndarray) -> np.ndarray:
        values = strip.astype(np.float64) * scale + offset
        if nodata is not None:
            values[strip == nodata] = np.nan
        return values.astype(np.float32) if is_narrow else values

    metadata = replace(picture.metadata, scaling=None, nodata=None, bits=None)
    return Picture(storage.converted(convert, picture.pixels), picture.alpha, metadata)


def stored_like(picture: Picture, other: Picture) -> Picture:
    """The same values under the other's scaling, so that the two can be compared as stored."""
    if picture.metadata.scaling == other.metadata.scaling:
        return picture
    if other.metadata.scaling is None:
        return in_own_units(picture)
    (scale, offset), (wanted, zero) = picture.metadata.scaling or (1, 0), other.metadata.scaling
    between = replace(picture.metadata, scaling=(scale / wanted, (offset - zero) / wanted))
    moved = in_own_units(replace(picture, metadata=between))
    return replace(moved, metadata=replace(moved.metadata, scaling=other.metadata.scaling))
