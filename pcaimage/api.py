"""`compress` and `decompress` for arrays and bytes."""

from typing import Any

import numpy as np

from pcaimage.codec.decoder import Region, decode
from pcaimage.codec.encoder import encode
from pcaimage.codec.settings import Settings


def compress(
    image: Any,
    *,
    k: int | None = None,
    variance: float | None = None,
    quality: float | None = None,
    psnr: float | None = None,
    size: int | None = None,
    method: str | None = None,
    patch: int = 8,
    effort: str = "default",
    tune: str | None = None,
    data_range: float | None = None,
) -> bytes:
    """Compress an (H, W) or (H, W, C) array, or a Pillow image, to the bytes of a `.pcai` file.

    Give `k` components or a share of `variance` to keep exactly those, within 0.5 dB of the exact
    reconstruction. Or give one target, and each block keeps as many as pay: `quality` (1 to 100,
    like JPEG's; 80 if nothing is given), `psnr` in dB, or `size` in bytes. With both, k fixes the
    components and the target sets how finely they are coded.

    `method` says what one sample is: `"patches"` of side `patch` (the default with k, for up to
    four channels), `"rows"` or `"bands"`. `effort` is `"fast"`, `"default"` or `"best"`. `tune` is
    `"visual"` or `"psnr"`. The peak behind PSNR and quality is 255 for 8-bit data and otherwise the
    range of the values, unless `data_range` gives it.

    Every channel of an array is data; a Pillow image's alpha and metadata are kept exactly, as are
    NaN and infinity. Raises `SettingError` or `PictureError`.
    """
    settings = Settings(k, variance, quality, psnr, size, method, patch, effort, tune, data_range)
    return encode([image], settings).data


def decompress(
    data: bytes, *, k: int | None = None, page: int = 0, region: Region | None = None
) -> np.ndarray:
    """The pixels of a `.pcai` file, in the shape and dtype that went in; alpha comes last.

    `k` uses only the first k stored components, `page` counts from 0, and `region` is
    (x, y, width, height). Raises `DamagedFileError` if the bytes are not as they were written.
    """
    picture = decode(data, page=page, k=k, region=region)
    if picture.alpha is None:
        return np.asarray(picture.pixels)
    pixels = picture.pixels * np.uint8(255) if picture.pixels.dtype == bool else picture.pixels
    return np.dstack([pixels, picture.alpha])
