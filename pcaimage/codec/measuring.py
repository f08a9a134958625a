"""The figures of one encoded result, taken from its real bytes and its decoded pixels."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from pcaimage import metrics
from pcaimage.codec.decoding.decoder import decode
from pcaimage.codec.encoding.encoder import Encoded, PageReport
from pcaimage.codec.figures import Figures
from pcaimage.picture.model import Picture


class _PageFigures(NamedTuple):
    report: PageReport
    pixels: int
    samples: int
    raw_bytes: int
    peak: float
    fidelity: metrics.Fidelity
    ssim: float
    is_cube: bool


def measure(
    pages: Iterable[Picture],
    encoded: Encoded,
    *,
    data_range: float | None = None,
    input_bytes: int | None = None,
    keep: Callable[[Picture], object] | None = None,
) -> Figures:
    """Decode `encoded` and compare it with `pages`. `keep` is handed each decoded page."""
    measured = []
    for index, (original, report) in enumerate(zip(pages, encoded.pages, strict=True)):
        decoded = decode(encoded.data, page=index)
        measured.append(_measure_page(original, decoded, report, data_range))
        if keep:
            keep(decoded)
    # Exact pages would flatter the figures of the others.
    rated = [page for page in measured if not page.report.lossless] or measured

    def mean(figure: Callable[[_PageFigures], float]) -> float:
        return float(np.average([*map(figure, rated)], weights=[page.samples for page in rated]))

    relative_error = mean(lambda page: 10 ** (-page.fidelity.psnr / 10))
    cubes = [page.fidelity for page in rated if page.is_cube]
    worst = min(cubes, key=lambda fidelity: fidelity.worst_band_psnr, default=None)
    size = len(encoded.data)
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
    )


def _measure_page(
    original: Picture, decoded: Picture, report: PageReport, data_range: float | None
) -> _PageFigures:
    height, width, channels = np.atleast_3d(original.pixels).shape
    peak = metrics.peak_of(original, data_range)
    pair = original.pixels, decoded.pixels, peak, original.invalid
    return _PageFigures(
        report=report,
        pixels=height * width,
        samples=original.pixels.size,
        raw_bytes=sum(
            math.ceil(plane.size / 8) if plane.dtype == bool else plane.nbytes
            for plane in (original.pixels, original.alpha)
            if plane is not None
        ),
        peak=peak,
        fidelity=metrics.fidelity(*pair),
        ssim=metrics.ssim(*pair),
        is_cube=channels > 4 or (channels > 1 and original.metadata.colour == "bands"),
    )
