"""The figure of a comparison: a card for each picture, then the charts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from PIL import Image

from pcaimage.reports.comparison.charts import draw_charts
from pcaimage.reports.comparison.planning import by_ratio
from pcaimage.reports.comparison.results import Comparison, Point, Series
from pcaimage.reports.palette import COLOURS, INK, MUTED
from pcaimage.reports.sheet import DPI, GAP, INNER, THINNEST, Rect, Sheet

_ACROSS = 6
_WIDE, _VERY_WIDE, _TALL = 2.2, 5.5, 0.5  # width over height
_LINE = 0.19
_NAME = 0.26
_ERROR_COLOURS = "magma"
_ERROR_PERCENTILE = 99.0
_ERROR_GAMMA = 0.6  # below 1, so that the small errors of a large k still show
_CROP_COLOUR = COLOURS[4]


class _Card(NamedTuple):
    caption: Rect
    whole: Rect
    detail: Rect
    errors: Rect


def draw(sheet: Sheet, comparison: Comparison) -> None:
    blocks = list(_blocks(comparison))
    squares = [p.view.errors for _, points in blocks for p in points if p.view and p.view.errors]
    # One scale for all, which only the worst hundredth of all their pixels exceeds.
    pooled = np.concatenate([np.asarray(errors).ravel()[::7] for errors in squares])
    top = float(np.sqrt(np.percentile(pooled, _ERROR_PERCENTILE) or pooled.max())) or 1 / 255
    is_wide = comparison.scene.whole.width > _WIDE * comparison.scene.whole.height
    across = max(len(points) for _, points in blocks)
    for title, points in blocks:
        if title:
            sheet.heading(title)
        lines = max(len(point.lines) for point in points)
        if is_wide:
            cards = [_wide_card(sheet, comparison) for _ in points]
        else:
            cards = _upright_cards(sheet, comparison, across, lines, compact=len(blocks) > 1)
        for point, card in zip(points, cards, strict=False):
            _draw_card(sheet, comparison, point, card, top, "left" if is_wide else "center")
    shown = sum("k" in point.figures for _, points in blocks for point in points)
    swept = sum(len(one.points) for one in comparison.series)
    if shown < swept:
        band = sheet.take(0.2)
        note = f"The pictures show {shown} of the {swept} results on the curves."
        sheet.text(band.right, band.y - 0.05, note, size=10, color=MUTED, ha="right")
    draw_charts(sheet, comparison)


def _blocks(comparison: Comparison) -> Iterator[tuple[str, list[Point]]]:
    """Rows of cards. Each layout has its own, and starts with the pictures to judge it by."""
    first = [comparison.original]
    first += [comparison.noisy] if comparison.noisy and comparison.noisy is not first[0] else []
    last = [comparison.automatic] if comparison.automatic else []
    for series in comparison.series:
        points = [*first, *_chosen(comparison, series, len(first + last)), *last]
        across = len(points) if len(points) <= _ACROSS else -(-len(points) // 2)
        for start in range(0, len(points), across):
            titled = len(comparison.series) > 1 and not start
            yield series.name.capitalize() * titled, points[start : start + across]


def _chosen(comparison: Comparison, series: Series, beside: int) -> list[Point]:
    """The user's k if two rows hold them, and otherwise one row from too few to plenty."""
    points = {point.figures["k"]: point for point in series.points if point.view}
    ks, top = list(points), series.top.figures["k"]
    if not comparison.has_chosen_ks:
        factors = (0.25, 1, 3) if comparison.noisy else (0.12, 0.25, 0.55, 1, 2)
        ks = sorted({min(ks, key=lambda k: abs(k - top * factor)) for factor in factors})
    elif len(comparison.series) > 1 or len(ks) + beside > 2 * _ACROSS:
        ks = by_ratio(ks, _ACROSS - beside, top)
    return [points[k] for k in ks]


def _upright_cards(
    sheet: Sheet, comparison: Comparison, across: int, lines: int, compact: bool
) -> list[_Card]:
    """Columns: the picture over its detail and its errors, which `compact` sets side by side."""
    aspect = comparison.scene.whole.width / comparison.scene.whole.height
    detail_aspect = comparison.scene.focus.width / comparison.scene.focus.height
    row = sheet.take(0)
    cells = row._replace(x=row.x + 0.3, width=row.width - 0.3).columns(max(across, 4 + compact))
    width = cells[0].width
    caption = Rect(0, row.y, width, _NAME + lines * _LINE + 0.06)
    whole = Rect(0, caption.bottom, width, 3.6).fitted(aspect)
    if aspect < _TALL:
        left, right = Rect(0, caption.bottom, width, 4.4).columns(2, 0.06)
        errors = right.fitted(aspect)._replace(x=right.x)
        whole = errors._replace(x=left.right - errors.width)
        detail = Rect(0, whole.bottom + GAP, width, width).fitted(detail_aspect)
        names = [(whole, "Picture, error"), (detail, "Detail")]
    elif compact:
        height = (whole.width - 0.06) / (detail_aspect + aspect)
        detail = Rect(whole.x, whole.bottom + 0.06, height * detail_aspect, height)
        errors = detail._replace(x=detail.right + 0.06, width=height * aspect)
        names = [(whole, "Picture"), (detail, "Detail, error")]
    else:
        detail = Rect(whole.x, whole.bottom + GAP, whole.width, width).fitted(detail_aspect)
        errors = whole._replace(y=detail.bottom + GAP)
        names = [(whole, "Picture"), (detail, "Detail"), (errors, "Error")]
    if comparison.original is comparison.noisy:  # the truth is unknown
        names = [
            (rect, name.replace("Error", "Removed").replace("error", "removed"))
            for rect, name in names
        ]
    if comparison.scene.focus.width > 2 * DPI * detail.width:
        names = [(rect, name.replace("Detail", "Reduced crop")) for rect, name in names]
    for rect, name in names:
        middle = rect.y + rect.height / 2
        style = {"rotation": 90, "ha": "center", "va": "center", "size": 10, "color": MUTED}
        sheet.text(row.x + 0.1, middle, name, **style)
    sheet.take(max(detail.bottom, errors.bottom) - row.y + 0.18)
    parts = caption, whole, detail, errors
    return [_Card(*(rect._replace(x=rect.x + cell.x) for rect in parts)) for cell in cells]


def _wide_card(sheet: Sheet, comparison: Comparison) -> _Card:
    """A row: the caption, the picture with its errors beside or below it, and the detail."""
    aspect = comparison.scene.whole.width / comparison.scene.whole.height
    row = sheet.take(0)
    caption = row._replace(width=2.05)
    room = Rect(caption.right, row.y, INNER - caption.width, 0)
    if aspect > _VERY_WIDE:
        side = max((room.width - GAP + 0.03 * aspect) / (1 + aspect / 2), 1.2)
        width = room.width - side - GAP
        whole = Rect(room.x, row.y, width, max(width / aspect, THINNEST))
        errors = whole._replace(y=whole.bottom + 0.06)
    else:
        side = (room.width - 2 * GAP) / (2 * aspect + 1)
        whole = Rect(room.x, row.y, side * aspect, side)
        errors = whole._replace(x=whole.right + GAP)
    detail = Rect(room.right - side, row.y, side, side)
    sheet.take(max(side, 0.9) + 0.18)
    detail_aspect = comparison.scene.focus.width / comparison.scene.focus.height
    return _Card(caption, whole, detail.fitted(detail_aspect), errors)


def _draw_card(
    sheet: Sheet, comparison: Comparison, point: Point, card: _Card, top: float, align: str
) -> None:
    assert point.view
    x, y = card.caption.x if align == "left" else card.caption.middle, card.caption.y
    title = f"{point.name}, {point.mark}" if point.mark and "k" in point.figures else point.name
    colour = COLOURS[0] if point.is_recommended else INK
    sheet.text(x, y, title, size=11, weight="bold", color=colour, ha=align)
    for index, line in enumerate(point.lines):
        colour = MUTED if index else INK
        sheet.text(
            x,
            y + _NAME + (index + 0.7) * _LINE,
            line,
            size=10,
            color=colour,
            ha=align,
            va="baseline",
        )
    sheet.picture(card.whole, point.view.whole)
    sheet.picture(card.detail, point.view.focus(comparison.scene), _CROP_COLOUR)
    if point.view.errors:
        levels = 255 * np.minimum(np.asarray(point.view.errors) / top**2, 1) ** (_ERROR_GAMMA / 2)
        image = Image.fromarray(levels.astype(np.uint8))
        sheet.picture(card.errors, image, colours=_ERROR_COLOURS)
        return
    whole, box = comparison.scene.whole, comparison.scene.focus
    across, down = card.whole.width / whole.width, card.whole.height / whole.height
    corner = card.whole.x + box.x * across, card.whole.y + box.y * down
    sheet.frame(Rect(*corner, box.width * across, box.height * down), _CROP_COLOUR, 1.6)
    label = "Absolute " if comparison.scene.bands == 1 else "RMS "
    label += "change" if comparison.original is comparison.noisy else "error"
    _draw_scale(sheet, card, top * comparison.scene.peak, label, is_wide=align == "left")


def _draw_scale(sheet: Sheet, card: _Card, top: float, label: str, is_wide: bool) -> None:
    """The error maps' colour bar, where the original's own map would be."""
    slot = card.errors
    upright = not is_wide and slot.y == card.whole.y
    if upright:
        length = min(slot.height, 2.4)
        rect = Rect(slot.x + 0.06, slot.y + (slot.height - length) / 2, 0.1, length)
    else:
        length = min(slot.width - 0.2, 3.2)
        y = slot.y + max(slot.height / 2 - 0.25, 0.05)
        rect = Rect(slot.middle - length / 2, y, length, 0.12)
    is_short = length < 1.4
    bar = sheet.figure.colorbar(
        ScalarMappable(PowerNorm(_ERROR_GAMMA, 0, top), colormaps[_ERROR_COLOURS]),
        cax=sheet.axes(rect),
        orientation="vertical" if upright else "horizontal",
        extend="max",
        ticks=ticker.MaxNLocator(2 if is_short or not 0.1 < top < 1000 else 4, steps=[1, 2, 5, 10]),
        format="{x:g}",
    )
    bar.set_label(label, size=10, color=MUTED, labelpad=2)
    bar.outline.set_visible(False)
