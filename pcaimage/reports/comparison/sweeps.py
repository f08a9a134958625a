"""Runs the codec or the textbook denoiser over many k, with one fit for each layout."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from pcaimage import metrics
from pcaimage.codec.settings import Settings
from pcaimage.errors import PictureError, SettingError
from pcaimage.metrics.reference import Reference
from pcaimage.pca.layouts import Layout
from pcaimage.picture.model import Picture
from pcaimage.reports.comparison.results import Comparison, Point, Series, View, layout_name
from pcaimage.reports.display import Box, Display, checked_box, describe, detailed_box
from pcaimage.reports.text import evenly

_ROUND_KS = (1, 2, 5, 10, 20, 50, 100, 200)
_FIGURE_PANELS = 12
_FIGURE_PIXELS = 1_000_000  # of one panel, before it is fitted to the sheet
_PAGE_FRAMES = 96
_PAGE_PIXELS = 30_000_000  # of all frames, which keeps a page to some tens of megabytes
_FRAME_PIXELS = 2_000_000
_PAGE_DETAIL = 640


@dataclass(frozen=True)
class Request:
    layouts: list[Layout]
    ks: list[int] | None
    settings: Settings
    crop: Box | None = None
    output: str = "figure"  # or "page", or "none"

    def ks_by_layout(self, picture: Picture, dense: bool) -> dict[Layout, list[int]]:
        """The k to try. Among several layouts, each takes those that its samples allow."""
        if picture.pixels.dtype == bool:
            raise PictureError("a 1-bit page is never cut to k components, so has none to compare")
        plan = {}
        for layout in self.layouts:
            length = layout.sample_length(picture.pixels.shape)
            ks = sorted(self.ks or _spread(layout, _most_components(picture, layout), dense))
            plan[layout] = [k for k in ks if k <= length]
            if ks[-1] > length:
                cause = f"k can be at most {length} for {layout_name(layout)}, not {ks[-1]}"
                if len(self.layouts) == 1 or not plan[layout]:
                    raise SettingError(cause)
                logging.getLogger("pcaimage").info("left out some: %s", cause)
        return plan


def sweep_compression(picture: Picture, request: Request, input_bytes: int | None) -> Comparison:
    """Every figure is that of a real file, measured as `compress` measures it."""
    from pcaimage.codec.encoding.encoder import encode_sweep
    from pcaimage.codec.measuring import measure

    plan = request.ks_by_layout(picture, dense=request.output == "page")
    viewer = _Viewer(picture, request, sum(map(len, plan.values())))
    data_range = request.settings.data_range
    series = []
    for layout, ks in plan.items():
        settings = replace(request.settings, k=ks[-1], method=layout.method, patch=layout.patch)
        shown = _by_ratio(ks, viewer.room(len(ks), beside=1))
        points = []
        for k, encoded in zip(ks, encode_sweep(picture, settings, ks), strict=True):
            decoded: list[Picture] = []
            figures = measure(
                [picture],
                encoded,
                data_range=data_range,
                input_bytes=input_bytes,
                keep=decoded.append,
            )
            view = viewer.view(decoded[0]) if k in shown else None
            points.append(Point(f"k = {figures.k}", asdict(figures), view))
        series.append(Series(layout, points))
    return viewer.comparison("Original", series)


def sweep_denoising(noisy: Picture, clean: Picture, request: Request) -> Comparison:
    """The textbook method at each k, and the automatic denoiser, against the clean picture."""
    from pcaimage.denoising import textbook
    from pcaimage.denoising.pictures import denoise_picture
    from pcaimage.denoising.settings import DenoiseSettings

    reference = Reference(clean, noisy, request.settings.data_range)
    plan = request.ks_by_layout(noisy, dense=True)
    viewer = _Viewer(reference.clean, request, sum(map(len, plan.values())) + 2)

    def rated(name: str, result: Picture, **figures: object) -> Point:
        psnr, ssim = reference.scores(result)
        return Point(name, figures | {"psnr": psnr, "ssim": ssim})

    def rebuilt(layout: Layout, ks: list[int]) -> Iterator[tuple[int, Picture]]:
        results = textbook.sweep(noisy, ks, method=layout.method, patch=layout.patch) if ks else []
        return zip(ks, results, strict=True)

    series = []
    for layout, ks in plan.items():
        points: dict[int, Point] = {}
        most = _most_components(noisy, layout)
        while ks:
            points |= {k: rated(f"k = {k}", result, k=k) for k, result in rebuilt(layout, ks)}
            tried = sorted(points)
            best = max(tried, key=lambda k: points[k].figures["psnr"])
            ks = [] if request.ks else _around(best, tried, most)
        points[best].is_best = True
        room = viewer.room(len(tried), beside=3)
        if request.output == "figure" and not request.ks:  # too few, the best, and too many
            shown = [min(tried, key=lambda k: abs(k - best * factor)) for factor in (0.25, 1, 3)]
        else:
            shown = _by_ratio(tried, room)
            if shown:
                shown[int(np.abs(np.subtract(shown, best)).argmin())] = best
        for k, result in rebuilt(layout, sorted(set(shown))):
            points[k].view = viewer.view(result)
        series.append(Series(layout, [points[k] for k in tried]))
    automatic = denoise_picture(noisy, DenoiseSettings(effort=request.settings.effort)).picture
    return replace(
        viewer.comparison("Clean reference", series),
        noisy=replace(rated("Noisy input", noisy), view=viewer.view(noisy)),
        automatic=replace(rated("Automatic denoiser", automatic), view=viewer.view(automatic)),
    )


def _most_components(picture: Picture, layout: Layout) -> int:
    rows, cols = layout.grid(picture.pixels.shape)
    return max(1, min(layout.sample_length(picture.pixels.shape), rows * cols - 1))


def _spread(layout: Layout, most: int, dense: bool) -> list[int]:
    """Values of k from too few to plenty, when `most` components exist."""
    round_ks = [k for k in _ROUND_KS if 3 * k <= most]
    if layout.method == "bands":  # spectra need few components, however many bands they have
        round_ks = round_ks[:5]
    if not dense and len(round_ks) >= 5:
        return round_ks[-5:]
    return sorted(
        {round(k) for k in np.geomspace(1, most // 2 if most > 32 else most, 16 if dense else 5)}
    )


def _by_ratio(ks: list[int], most: int) -> list[int]:
    """So many of the k, spaced by ratio: 1 and 5 differ more than 41 and 45."""
    left, chosen = list(ks), []
    for aim in np.geomspace(ks[0], ks[-1], min(most, len(ks))):
        chosen.append(left.pop(int(np.abs(np.log(left / aim)).argmin())))
    return sorted(chosen)


def _around(best: int, tried: list[int], most: int) -> list[int]:
    """Untried k between the best one's neighbours."""
    index = tried.index(best)
    above = tried[index + 1] if index + 1 < len(tried) else min(2 * best, most) + 1
    between = range(tried[max(index - 1, 0)], above)
    return evenly([k for k in between if k not in tried], 8)


class _Viewer:
    """Keeps of each result only what the figure or the page will show."""

    def __init__(self, truth: Picture, request: Request, frames: int) -> None:
        self._truth, self._request = truth, request
        self._display, self._whole = Display(truth), Box.around(truth)
        self.peak = metrics.peak_of(truth, request.settings.data_range)
        self._detail = checked_box(truth, request.crop) if request.crop else detailed_box(truth)
        pixels = _FIGURE_PIXELS
        if request.output == "page":
            pixels = min(_FRAME_PIXELS, _PAGE_PIXELS // min(frames + 1, _PAGE_FRAMES))
        self._factor = self._whole.reduction(pixels)
        if request.output == "page" and self._factor > 1 and not request.crop:
            self._detail = self._detail.grown(_PAGE_DETAIL, self._whole)
        self._detail_factor = self._detail.reduction(pixels) if request.crop else 1

    def room(self, wanted: int, beside: int) -> int:
        """How many of a layout's k are shown, next to so many other pictures."""
        layouts = len(self._request.layouts)
        if self._request.output != "figure":
            return 0 if self._request.output == "none" else max(_PAGE_FRAMES // layouts, 2)
        fits = layouts == 1 and wanted + beside <= _FIGURE_PANELS
        return wanted if fits else _FIGURE_PANELS // 2 - beside

    def view(self, picture: Picture) -> View | None:
        output, display, pixels = self._request.output, self._display, picture.pixels
        if output == "none":
            return None
        whole = display.render(pixels, self._whole, self._factor)
        if output == "page" and self._factor == 1:  # the page can zoom into this itself
            return View(whole, None, None)
        is_changed = output == "figure" and picture is not self._truth
        errors = display.errors(pixels, self.peak, self._factor) if is_changed else None
        return View(whole, display.render(pixels, self._detail, self._detail_factor), errors)

    def comparison(self, name: str, series: list[Series]) -> Comparison:
        remarks = [
            describe(self._truth),
            self._display.note,
            "" if self.peak == 255 else f"PSNR against a peak of {self.peak:g}",
            f"{series[0].name} as samples".replace("bands", "pixels") if len(series) == 1 else "",
        ]
        return Comparison(
            summary="; ".join(filter(None, remarks)),
            whole=self._whole,
            detail=self._detail,
            peak=self.peak,
            bands=self._truth.bands,
            original=Point(name, view=self.view(self._truth)),
            series=series,
        )
