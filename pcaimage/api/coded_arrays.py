"""`compress` and `decompress` for arrays and bytes."""

from typing import Any

import numpy as np

from pcaimage.codec.bitstream.faults import Survey
from pcaimage.codec.decoding.decoder import Region, decode_pages
from pcaimage.codec.decoding.salvage import salvage_pages
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.settings import Settings
from pcaimage.picture.calibration import in_own_units
from pcaimage.picture.intake import as_pages
from pcaimage.picture.model import Picture
from pcaimage.picture.stacks import gather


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
    axes: str | None = None,
    lossless: bool = False,
    max_error: float | None = None,
    rmse: float | None = None,
    nodata: float | None = None,
) -> bytes:
    """Compress an (H, W) or (H, W, C) array, or a Pillow image, to the bytes of a `.pcai` file.

    If nothing is asked, an ordinary 8-bit picture gets quality 80, and all else is lossless: deeper
    data, floats, more than four bands, stacks, masks and palettes.

    Give one target, and each block keeps as many components as pay: `quality` (1 to 100, like
    JPEG's), `psnr` in dB, `size` in bytes, `rmse` or `max_error` in the data's own units, or
    `lossless`. Or give `k` components or a share of `variance` to keep exactly those, within 0.5 dB
    of the exact reconstruction. With both, k fixes the components and the target is met as well.
    `nodata` declares a fill value, which comes back exactly and takes no part in the rest. A
    masked array's gaps get that value, or else NaN or an integer that the array does not use.

    `method` says what one sample is: `"patches"` of side `patch` (the default with k, for up to
    four channels), `"rows"` or `"bands"`. `effort` is `"fast"`, `"default"` or `"best"`. `tune` is
    `"visual"` or `"psnr"`. The peak behind PSNR and quality is 255 for 8-bit data. Otherwise it is
    the range of the values for PSNR, and each band's span from its 1st to its 99th percentile for
    quality, unless `data_range` gives it.

    `axes`, such as `"TYX"`, says what up to five dimensions mean: Y, X, C or S for bands, and Z
    and T for a stack. A Pillow image gives all its frames, unless `seek` has chosen a later one.

    Every channel of an array is data; a Pillow image's alpha and metadata are kept exactly, as are
    NaN and infinity. Raises `SettingError` or `PictureError`.
    """
    targets = quality, psnr, size, method, patch, effort, tune, data_range
    settings = Settings(k, variance, *targets, lossless, max_error, rmse, nodata)
    return encode(as_pages(image, axes, settings.nodata), settings).data


def decompress(
    data: bytes,
    *,
    k: int | None = None,
    page: int | None = None,
    region: Region | None = None,
    salvage: bool = False,
    masked: bool = False,
) -> np.ndarray:
    """The pixels of a `.pcai` file, in the shape and dtype that went in; alpha comes last.

    Several pages come back as one array: a stack with its own axes, and loose pages with a
    dimension in front. `page` takes one, counted from 0. `k` uses only the first k stored
    components, and `region` is (x, y, width, height). Raises `DamagedFileError` if the bytes are
    not as they were written. With `salvage`, all that is intact comes back, the rest is blank, and
    each fault is logged as a warning. `masked` gives a masked array, which hides NaN and nodata.
    """
    if salvage:
        count, pages = salvage_pages(Survey(data), page=page, k=k, region=region)
    else:
        count, pages = decode_pages(data, page=page, k=k, region=region)
    if not masked:
        return np.asarray(gather(map(in_own_units, pages), count))
    held = [*map(in_own_units, pages)]
    mask = gather(map(_gaps_of, held), count)
    return np.ma.MaskedArray(gather(held, count), mask, fill_value=held[0].nodata)


def _gaps_of(page: Picture) -> Picture:
    gaps, alpha = page.invalid(), page.alpha
    return Picture(
        np.zeros(page.pixels.shape, bool) if gaps is None else gaps,
        None if alpha is None else np.zeros(alpha.shape, bool),
        page.metadata,
    )
