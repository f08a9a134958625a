"""A comparison as a page with a k slider."""

import math
from typing import Any

from pcaimage import parallel
from pcaimage.reports import pages
from pcaimage.reports.comparison.curves import charts_of
from pcaimage.reports.comparison.results import AGAINST_INPUT, Comparison, Point, Series


def page(comparison: Comparison, title: str) -> bytes:
    others = {
        "original": comparison.original,
        "noisy": comparison.noisy,
        "automatic": comparison.automatic,
    }
    if comparison.original is comparison.noisy:
        del others["original"]
    entries: list[tuple[str, Series | None, Point]] = [
        *((key, None, point) for key, point in others.items() if point),
        *((f"{one.key}-{p.figures['k']}", one, p) for one in comparison.series for p in one.points),
    ]
    frames = list(parallel.map_tiles(lambda entry: _frame(comparison, *entry), entries))
    recommended = next((key for key, _, point in entries if point.is_recommended), None)
    scene, advice = comparison.scene, comparison.recommendation
    opening = max(comparison.series, key=lambda one: (one.top.is_recommended, one.top.merit))
    data = {
        "scene": {
            "whole": scene.whole._asdict(),
            "detail": scene.detail._asdict(),
            "reduction": scene.reduction,
        },
        "others": [frame for frame in frames if not frame["series"]],
        "series": [
            {
                "key": one.key,
                "name": one.name,
                "frames": [f for f in frames if f["series"] == one.key],
            }
            for one in comparison.series
        ],
        "charts": [
            chart._asdict()
            | {"lines": [line._asdict() | {"y": _finite(line.y)} for line in chart.lines]}
            for chart in charts_of(comparison)
        ],
        "left": "noisy" if comparison.noisy else "original",
        "opening": {"right": opening.key, "k": opening.top.figures["k"]},
        "advice": advice.reason if recommended else " Run:".join(advice.lines()),
        "recommended": recommended,
        "notes": [comparison.summary, *comparison.notes()],
    }
    return pages.assembled("sweep", title, comparison.summary, data)


def _frame(comparison: Comparison, key: str, series: Series | None, point: Point) -> dict[str, Any]:
    view, figures = point.view, point.figures
    is_reduced = comparison.scene.reduction > 1
    address = pages.preview_address if is_reduced else pages.exact_address
    layout = f", {series.name}" if series and len(comparison.series) > 1 else ""
    return {
        "key": key,
        "series": series and series.key,
        "name": point.name + layout,
        "k": figures.get("k"),
        "mark": point.mark,
        "figures": point.spelled,
        "alarming": AGAINST_INPUT
        if figures.get("bytes", 0) > (figures.get("input_bytes") or math.inf)
        else None,
        "row": comparison.cells(point),
        "command": point.command,
        "whole": view and address(view.whole),
        "detail": view and view.detail and pages.exact_address(view.detail),
    }


def _finite(values: list[float]) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values]
