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
