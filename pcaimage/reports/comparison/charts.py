"""Draws a comparison's curves on its figure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pcaimage.reports.comparison.curves import Chart, charts_of
from pcaimage.reports.comparison.results import Comparison
from pcaimage.reports.palette import MARKERS, MUTED
from pcaimage.reports.sheet import Rect, Sheet, k_axis, log_axis

_KEY_COLUMNS = 7
_DASHES = ("-", "--", "-.", ":")


def draw_charts(sheet: Sheet, comparison: Comparison) -> None:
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


def _draw_chart(sheet: Sheet, cell: Rect, chart: Chart, comparison: Comparison) -> Axes:
    axes = sheet.chart(cell, chart.title, chart.xlabel, chart.ylabel)
    for index, line in enumerate(chart.lines):
        style: dict[str, Any] = {"color": line.colour, "label": line.name}
        if not line.x:
            axes.axhline(line.y[0], linestyle="--", linewidth=1.3, color=line.colour)
            is_top = index == len(comparison.series)
            place = (0.01 if is_top else 0.99, line.y[0])
            _label(
                axes,
                line.name,
                line.colour,
                place,
                4,
                xycoords=axes.get_yaxis_transform(),
                ha="left" if is_top else "right",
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
        log_axis(axes, "y", [y for line in chart.lines for y in line.y], chart.y_unit)
    if not np.isfinite([y for line in own for y in line.y]).all():
        axes.set_title("exact: not drawn", loc="right", size=9, weight="normal", color=MUTED)
    return axes


def _mark_best(axes: Axes, chart: Chart, comparison: Comparison) -> None:
    """A star on each marked k, and a label on the best of them."""
    stars = [
        (point, (x, y), line.colour)
        for series, line in zip(comparison.series, chart.lines, strict=False)
        for point, x, y in zip(series.points, line.x, line.y, strict=True)
        if point.mark and np.isfinite(y)
    ]
    for point, place, colour in sorted(stars, key=lambda star: star[0].merit):
        star = axes.plot(*place, "*", markersize=17, color=colour, mec="white", zorder=4)
        label = f"{'Best ' * point.is_best}{point.name}: {point.score}"
        # A legend finds the place that is freest of curves, and replaces the one before it.
        look: dict[str, Any] = {"labelcolor": colour, "frameon": True, "prop": {"weight": "bold"}}
        axes.legend(star, [label], handletextpad=0.1, **look)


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
