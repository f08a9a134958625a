"""The figures of one encoded result, taken from its real bytes and its decoded pixels."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from pcaimage import metrics
from pcaimage.codec.decoding.decoder import PageDecoder
from pcaimage.codec.encoding.encoder import Encoded, PageReport
from pcaimage.codec.figures import Figures
from pcaimage.metrics.errors import beyond, distances
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import converted, strips


class _Errors(NamedTuple):
    """Of the values that are valid and seen, in the data's own units."""

    rmse: float = 0.0
    largest: float = 0.0
    values: int = 0


class _PageFigures(NamedTuple):
    report: PageReport
    pixels: int
    samples: int
    raw_bytes: int
    peak: float  # in the data's own units
    is_cube: bool
    fidelity: metrics.Fidelity = metrics.Fidelity(math.inf, 0, math.inf)
    ssim: float = 1.0
    errors: _Errors = _Errors()


def measure(
    pages: Iterable[Picture],
    encoded: Encoded,
    *,
    data_range: float | None = None,
    input_bytes: int | None = None,
    keep: Callable[[Picture], object] | None = None,
) -> Figures:
    """Decode `encoded` and compare it with `pages`. `keep` is handed each decoded page."""
    measured, decoder = [], PageDecoder(encoded.data)
    for index, (original, report) in enumerate(zip(pages, encoded.pages, strict=True)):
        decoded = decoder.page(index)
        measured.append(_measure_page(original, decoded, report, data_range))
        if keep:
            keep(decoded)
    # Exact pages would flatter the figures of the others, as would a group's blank frames.
    lossy = [page for page in measured if not page.report.lossless]
    rated = [page for page in lossy if page.errors.largest] or lossy or measured

    def mean(figure: Callable[[_PageFigures], float]) -> float:
        return float(np.average([*map(figure, rated)], weights=[page.samples for page in rated]))

    relative_error = mean(lambda page: 10 ** (-page.fidelity.psnr / 10))
    cubes = [page.fidelity for page in rated if page.is_cube]
    worst = min(cubes, key=lambda fidelity: fidelity.worst_band_psnr, default=None)
    size, promise = len(encoded.data), rated[0].report.promise
    errors = _pooled([page.errors for page in rated])
    return Figures(
        k=max(page.report.k for page in rated),
        method=rated[0].report.method,
        variance_kept=mean(lambda page: page.report.variance_kept),
        bytes=size,
        bits_per_pixel=8 * size / sum(page.pixels for page in measured),
        ratio=sum(page.raw_bytes for page in measured) / size,
        psnr=-10 * math.log10(relative_error) if relative_error else math.inf,
        ssim=mean(lambda page: page.ssim),
        peak=max(page.peak for page in rated),
        worst_band=worst.worst_band + 1 if worst else None,
        worst_band_psnr=worst.worst_band_psnr if worst else None,
        input_bytes=input_bytes,
        lossless=all(page.report.lossless for page in measured),
        pages=len(measured),
        rmse=errors.rmse,
        max_error=errors.largest,
        promise=promise.describe() if promise else None,
    )


def _measure_page(
    original: Picture, decoded: Picture, report: PageReport, data_range: float | None
) -> _PageFigures:
    height, width, channels = np.atleast_3d(original.pixels).shape
    # The decoded page knows of a nodata value that was declared for it.
    original, extent = Picture(original.pixels, original.alpha, decoded.metadata), report.extent
    peak = extent.peak(data_range) if extent else metrics.peak_of(original, data_range)
    figures = _PageFigures(
        report=report,
        pixels=height * width,
        samples=original.pixels.size,
        raw_bytes=sum(
            math.ceil(plane.size / 8) if plane.dtype == bool else plane.nbytes
            for plane in (original.pixels, original.alpha)
            if plane is not None
        ),
        peak=peak * original.metadata.unit,
        is_cube=channels > 4 or (channels > 1 and original.metadata.colour == "bands"),
    )
    if extent is None:
        _check_exact(original.pixels, decoded.pixels)
        return figures
    before, after = original.pixels, decoded.pixels
    low, high = extent.ranges.lows.min(), extent.ranges.highs.max()
    if before.dtype.kind != "f" and abs(int(low)) > max(int(high) - int(low), 2**32):
        # The metrics work in floats, which cannot tell such large neighbours apart.
        before, after = (converted(lambda strip: strip - low, side) for side in (before, after))
    pair = before, after, peak, partial(extent.unused, original)
    errors = []
    for rows in strips(original.pixels, decoded.pixels):
        found = np.atleast_3d(distances(original.pixels[rows], decoded.pixels[rows]))
        unused = extent.unused(original, rows, slice(None))
        errors.append(_errors(found if unused is None else found[~unused], original.metadata.unit))
    return figures._replace(
        fidelity=metrics.fidelity(*pair), ssim=metrics.ssim(*pair), errors=_pooled(errors)
    )


def _check_exact(original: np.ndarray, decoded: np.ndarray) -> None:
    """A page is called lossless only once it has been seen to be."""
    for rows in strips(original, decoded):
        before = original[rows].astype(decoded.dtype, copy=False)
        if (
            before != decoded[rows] if before.dtype == bool else beyond(before, decoded[rows], 0)
        ).any():
            raise RuntimeError("a lossless page did not decode to its own values")


def _errors(found: np.ndarray, unit: float) -> _Errors:
    if not (largest := float(found.max(initial=0))):
        return _Errors(values=found.size)
    shares = found.ravel() / largest  # whose squares cannot overflow
    rmse = largest * math.sqrt(shares @ shares / found.size)
    return _Errors(rmse * unit, largest * unit, found.size)


def _pooled(parts: list[_Errors]) -> _Errors:
    count = sum(part.values for part in parts)
    rmse = math.hypot(*(part.rmse * math.sqrt(part.values / max(count, 1)) for part in parts))
    return _Errors(rmse, max(part.largest for part in parts), count)
