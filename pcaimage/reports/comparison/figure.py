"""The figure of a comparison: a card for each picture, then the charts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from PIL import Image

from pcaimage.reports import text
from pcaimage.reports.comparison.curves import Chart, charts_of
from pcaimage.reports.comparison.results import Comparison, Point
from pcaimage.reports.palette import COLOURS, INK, MARKERS, MUTED
from pcaimage.reports.sheet import GAP, INNER, THINNEST, Rect, Sheet, k_axis, log_axis

_ACROSS = 6
_WIDE, _VERY_WIDE, _TALL = 2.2, 5.5, 0.5  # width over height
_KEY_COLUMNS = 7
_LINE = 0.19
_NAME = 0.26
_ERROR_COLOURS = "magma"
_ERROR_PERCENTILE = 99.0
_ERROR_GAMMA = 0.6  # below 1, so that the small errors of a large k still show
_DASHES = ("-", "--", "-.", ":")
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
    is_wide = comparison.whole.width > _WIDE * comparison.whole.height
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
    shown = sum(point.view is not None for one in comparison.series for point in one.points)
    swept = sum(len(one.points) for one in comparison.series)
    if shown < swept:
        band = sheet.take(0.2)
        note = f"The pictures show {shown} of the {swept} results on the curves."
        sheet.text(band.right, band.y - 0.05, note, size=10, color=MUTED, ha="right")
    charts = charts_of(comparison)
    cells = sheet.take(3.5).columns(len(charts), 0.25)
    drawn = [_draw_chart(sheet, *pair, comparison) for pair in zip(cells, charts, strict=True)]
    _mark_best(drawn[0], charts[0], comparison)
    handles, names = drawn[-1].get_legend_handles_labels()
    if len(names) > 1:  # one key for all the charts, clear of their curves
        key = sheet.take(0.1 + 0.25 * -(-len(names) // _KEY_COLUMNS))
        anchor: dict[str, Any] = {
            "bbox_to_anchor": (key.middle, key.y),
            "bbox_transform": sheet.place,
        }
        sheet.figure.legend(handles, names, loc="upper center", ncols=_KEY_COLUMNS, **anchor)


def _blocks(comparison: Comparison) -> Iterator[tuple[str, list[Point]]]:
    """Rows of cards. Each layout has its own, and starts with the pictures to judge it by."""
    for series in comparison.series:
        ends = comparison.original, comparison.noisy, *series.points, comparison.automatic
        points = [point for point in ends if point and point.view]
        across = len(points) if len(points) <= _ACROSS else -(-len(points) // 2)
        for start in range(0, len(points), across):
            titled = len(comparison.series) > 1 and not start
            yield series.name.capitalize() * titled, points[start : start + across]


def _upright_cards(
    sheet: Sheet, comparison: Comparison, across: int, lines: int, compact: bool
) -> list[_Card]:
    """Columns: the picture over its detail and its errors, which `compact` sets side by side."""
    aspect = comparison.whole.width / comparison.whole.height
    detail_aspect = comparison.detail.width / comparison.detail.height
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
    for rect, name in names:
        middle = rect.y + rect.height / 2
        style = {"rotation": 90, "ha": "center", "va": "center", "size": 10, "color": MUTED}
        sheet.text(row.x + 0.1, middle, name, **style)
    sheet.take(max(detail.bottom, errors.bottom) - row.y + 0.18)
    parts = caption, whole, detail, errors
    return [_Card(*(rect._replace(x=rect.x + cell.x) for rect in parts)) for cell in cells]


def _wide_card(sheet: Sheet, comparison: Comparison) -> _Card:
    """A row: the caption, the picture with its errors beside or below it, and the detail."""
    aspect = comparison.whole.width / comparison.whole.height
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
    detail_aspect = comparison.detail.width / comparison.detail.height
    return _Card(caption, whole, detail.fitted(detail_aspect), errors)


def _draw_card(
    sheet: Sheet, comparison: Comparison, point: Point, card: _Card, top: float, align: str
) -> None:
    assert point.view and point.view.detail
    x, y = card.caption.x if align == "left" else card.caption.middle, card.caption.y
    sheet.text(x, y, point.title, size=12, weight="bold", ha=align)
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
    sheet.picture(card.detail, point.view.detail, _CROP_COLOUR)
    if point.view.errors:
        levels = 255 * np.minimum(np.asarray(point.view.errors) / top**2, 1) ** (_ERROR_GAMMA / 2)
        image = Image.fromarray(levels.astype(np.uint8))
        sheet.picture(card.errors, image, colours=_ERROR_COLOURS)
        return
    whole, box = comparison.whole, comparison.detail
    across, down = card.whole.width / whole.width, card.whole.height / whole.height
    corner = card.whole.x + box.x * across, card.whole.y + box.y * down
    sheet.frame(Rect(*corner, box.width * across, box.height * down), _CROP_COLOUR, 1.6)
    _draw_scale(sheet, card, top * comparison.peak, comparison.bands, is_wide=align == "left")


def _draw_scale(sheet: Sheet, card: _Card, top: float, bands: int, is_wide: bool) -> None:
    """The error maps' colour bar, where the original's own map would be."""
    slot = card.errors
    label = "Absolute error" if bands == 1 else "RMS error"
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


def _draw_chart(sheet: Sheet, cell: Rect, chart: Chart, comparison: Comparison) -> Axes:
    axes = sheet.chart(cell, chart.title, chart.xlabel, chart.ylabel)
    for index, line in enumerate(chart.lines):
        style: dict[str, Any] = {"color": line.colour, "label": line.name}
        if not line.x:
            axes.axhline(line.y[0], linestyle="--", linewidth=1.3, color=line.colour)
            is_top = index == len(comparison.series)
            place = (0.01 if is_top else 0.5, line.y[0])
            _label(
                axes,
                line.name,
                line.colour,
                place,
                4,
                xycoords=axes.get_yaxis_transform(),
                ha="left" if is_top else "center",
            )
            axes.margins(y=0.14)
        elif line.dashed:
            dashes = _DASHES[(index - len(comparison.series)) % len(_DASHES)]
            axes.plot(line.x, line.y, dashes if len(line.x) > 1 else "x", linewidth=1.4, **style)
        else:
            marker = MARKERS[index % len(MARKERS)]
            size = 5 if len(line.x) <= 12 else 3 if len(line.x) <= 64 else 0
            axes.plot(line.x, line.y, marker=marker, markersize=size, zorder=3, **style)
    own = chart.lines[: len(comparison.series)]
    xs = [x for line in own for x in line.x]
    if chart.x_is_k:
        k_axis(axes, xs)
    else:
        _frame_rates(axes, chart, xs)
    if chart.log_y:
        log_axis(axes, "y", [y for line in own for y in line.y], chart.y_unit)
    if not np.isfinite([y for line in own for y in line.y]).all():
        axes.set_title("exact: not drawn", loc="right", size=9, weight="normal", color=MUTED)
    return axes


def _mark_best(axes: Axes, chart: Chart, comparison: Comparison) -> None:
    """A star on each layout's best k, and a label on the best of them."""
    stars = [
        (point.figures["psnr"], point.figures["k"], line.colour)
        for series, line in zip(comparison.series, chart.lines, strict=False)
        for point in series.points
        if point.is_best and np.isfinite(point.figures["psnr"])
    ]
    for psnr, k, colour in stars:
        axes.plot(k, psnr, "*", markersize=17, color=colour, markeredgecolor="white", zorder=4)
    if stars:
        psnr, k, colour = max(stars)
        axes.autoscale_view()
        across, up = (axes.transScale + axes.transLimits).transform((k, psnr))
        align = "left" if across < 0.2 else "right" if across > 0.8 else "center"
        label = f"Best k = {k}: {text.decibels(psnr)}"
        _label(axes, label, colour, (k, psnr), 10 if up < 0.75 else -24, ha=align, weight="bold")


def _label(
    axes: Axes, words: str, colour: str, place: tuple[float, float], rise: int, **look: Any
) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    look |= {"color": colour, "size": 10, "va": "bottom", "bbox": backing}
    axes.annotate(words, place, (0, rise), textcoords="offset points", **look)


def _frame_rates(axes: Axes, chart: Chart, own_rates: list[float]) -> None:
    """Peers are shown around the sizes of our own files, and cut off beyond."""
    low, high = min(own_rates) / 1.3, max(own_rates) * 1.3
    log_axis(axes, "x", [low, high])
    axes.set_xlim(low, high)
    edges = np.log([low, high])
    reached = np.concatenate([np.interp(edges, np.log(line.x), line.y) for line in chart.lines])
    if np.isfinite(reached).all() and np.ptp(reached):
        margin = np.ptp(reached) / 15
        axes.set_ylim(reached.min() - margin, reached.max() + margin)
