"""Keeps of each result only what the figure and the page will show."""

from pcaimage import metrics
from pcaimage.picture.model import Picture
from pcaimage.reports.comparison.planning import Plan, Request, by_ratio
from pcaimage.reports.comparison.results import Scene, View
from pcaimage.reports.display import Box, Display, checked_box, describe, detailed_box

_MOST_VIEWS = 96
_ALL_PIXELS = 36_000_000  # of all views, which keeps a page to some tens of megabytes
_REDUCED_PIXELS = 600_000
_DETAIL_SIDE = 1000  # fills a laptop's screen at 100%


class Viewer:
    """Keeps pictures whole while all fit the budget, else reduced with a part in true pixels."""

    def __init__(self, truth: Picture, request: Request, plan: Plan, others: int) -> None:
        self._truth, self._request, self._display = truth, request, Display(truth)
        whole = Box.around(truth)
        focus = checked_box(truth, request.crop) if request.crop else detailed_box(truth)
        swept = min(sum(map(len, plan.values())), _MOST_VIEWS)
        share = _ALL_PIXELS // (swept + others)
        self._error_reduction = whole.reduction(min(_REDUCED_PIXELS, share))
        if whole.area <= share:
            reduction, detail, room = 1, focus, swept
        else:
            reduction = self._error_reduction
            detail = focus.grown(min(_DETAIL_SIDE, int(share**0.5)), whole)
            room = min(swept, _ALL_PIXELS // detail.area - others)  # a crop is never reduced
        self._stored_peak = metrics.peak_of(truth, request.settings.data_range)
        peak = self._stored_peak * truth.metadata.unit
        self.scene = Scene(whole, focus, detail, reduction, peak, truth.bands)
        self._each = max(room // len(plan), 2) if room < sum(map(len, plan.values())) else None

    def shown(self, ks: list[int], including: int | None = None) -> list[int]:
        return by_ratio(ks, self._each, including) if self._each else ks

    def view(self, picture: Picture) -> View | None:
        if not self._request.keeps_views:
            return None
        scene, display, pixels = self.scene, self._display, picture.pixels
        is_changed = picture is not self._truth
        return View(
            display.render(pixels, scene.whole, scene.reduction),
            display.render(pixels, scene.detail) if scene.reduction > 1 else None,
            display.errors(pixels, self._stored_peak, self._error_reduction)
            if is_changed
            else None,
        )

    def summary(self, *remarks: str, rates_psnr: bool = True) -> str:
        peak = (
            ""
            if self.scene.peak == 255 or not rates_psnr
            else f"PSNR against a peak of {self.scene.peak:g}"
        )
        return "; ".join(filter(None, [describe(self._truth), *remarks, self._display.note, peak]))
