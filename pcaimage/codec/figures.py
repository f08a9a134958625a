"""What is reported of an encoded file. `measuring` fills it in."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Sizes are those of the whole file. The rest describe its lossy pages, if it has any."""

    k: int
    method: str
    variance_kept: float
    bytes: int
    bits_per_pixel: float
    ratio: float  # raw pixel bytes over `bytes`
    psnr: float  # infinite where the pixels come back exactly
    ssim: float
    peak: float
    worst_band: int | None  # counted from 1; given for cubes only
    worst_band_psnr: float | None
    input_bytes: int | None
    lossless: bool
    pages: int
    rmse: float = 0.0  # in the data's own units, like the next
    max_error: float = 0.0
    promise: str | None = None  # None for the default quality
