"""A comparison as one HTML file that needs no network."""

import base64
import hashlib
import html
import io
import json
import math
from importlib.resources import files
from string import Template
from typing import Any

from PIL import Image

from pcaimage import parallel
from pcaimage.reports.comparison.curves import charts_of
from pcaimage.reports.comparison.results import Comparison, Point

_WEBP_SIDE = 16383


def page(comparison: Comparison, title: str) -> bytes:
    others = [p for p in (comparison.original, comparison.noisy, comparison.automatic) if p]
    swept = [point for series in comparison.series for point in series.points]
    frames = list(parallel.map_tiles(_frame, others + swept))
    remaining = iter(frames[len(others) :])
    data = {
        "whole": comparison.whole._asdict(),
        "detail": comparison.detail._asdict(),
        "others": frames[: len(others)],
        "series": [
            {"name": series.name, "frames": [next(remaining) for _ in series.points]}
            for series in comparison.series
        ],
        "charts": [
            chart._asdict()
            | {"lines": [line._asdict() | {"y": _finite(line.y)} for line in chart.lines]}
            for chart in charts_of(comparison)
        ],
    }
    markup, style, script = (
        files(__package__).joinpath(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    return (
        Template(markup)
        .substitute(
            title=html.escape(title),
            summary=html.escape(comparison.summary),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
        )
        .encode()
    )


def _frame(point: Point) -> dict[str, Any]:
    return {
        "name": point.title,
        "k": point.figures.get("k"),
        "best": point.is_best,
        "figures": point.spelled,
        "whole": point.view and _address(point.view.whole),
        "detail": point.view and point.view.detail and _address(point.view.detail),
    }


def _address(image: Image.Image) -> str:
    """Lossless, so that every flaw on the page is the result's own."""
    file = io.BytesIO()
    kind = "webp" if max(image.size) <= _WEBP_SIDE else "png"
    image.save(file, kind, lossless=True, method=1, quality=0)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _finite(values: list[float]) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values]
