"""The charts under a comparison, described once for both the figure and the page."""

import math
from collections.abc import Callable
from typing import NamedTuple

from pcaimage.reports import text
from pcaimage.reports.comparison.results import Comparison
from pcaimage.reports.palette import COLOURS

_PEER_COLOURS = {"psnr_mode": "#222222", "jpeg": "#8a939e", "webp": "#8c6d31", "avif": "#7b4fbf"}
_K = "Components kept, k"
_PSNR = "PSNR (dB)"
_DENOISING_CHARTS: dict[str, tuple[str, str, Callable[[float], str]]] = {
    "psnr": ("PSNR against k", _PSNR, text.decibels),
    "ssim": ("SSIM against k", "SSIM", "{:.3f}".format),
    "estimated_rmse": ("Estimated error against k", "RMS error", text.amount),
}


class Line(NamedTuple):
    """A layout's results, or with `dashed` a peer's. One with no x is a level across the chart."""

    name: str
    colour: str
    x: list[float]
    y: list[float]
    dashed: bool = False


class Chart(NamedTuple):
    title: str
    xlabel: str
    ylabel: str
    lines: list[Line]  # one for each layout first, with a point for each k
    x_is_k: bool = True
    log_y: bool = False
    y_unit: str = ""


def charts_of(comparison: Comparison) -> list[Chart]:
    def lines(x: str, y: str) -> list[Line]:
        return [
            Line(
                one.name, COLOURS[i % len(COLOURS)], one.column(x).tolist(), one.column(y).tolist()
            )
            for i, one in enumerate(comparison.series)
        ]

    if comparison.noisy and comparison.automatic:
        levels = (comparison.automatic, "#222222"), (comparison.noisy, "#8c6d31")
        charts = []
        for key in comparison.noisy.figures:
            title, label, spell = _DENOISING_CHARTS[key]
            others = [
                Line(f"{point.name}: {spell(level)}", colour, [], [level], dashed=True)
                for point, colour in levels
                if math.isfinite(level := point.figures[key])
            ]
            drawn = lines("k", key) + others
            is_log = key == "estimated_rmse" and all(min(line.y) > 0 for line in drawn)
            charts.append(Chart(title, _K, label, drawn, log_y=is_log))
        return charts
    peers = [
        Line(
            peer.name,
            _PEER_COLOURS[peer.key],
            peer.bits_per_pixel.tolist(),
            peer.psnr.tolist(),
            True,
        )
        for peer in comparison.peers
    ]
    rates = lines("bits_per_pixel", "psnr") + peers
    ratios = lines("k", "ratio")
    figures = comparison.series[0].points[0].figures
    if figures["input_bytes"]:  # a file below this line is larger than the input
        own_ratio = figures["ratio"] * figures["bytes"] / figures["input_bytes"]
        ratios.append(Line(f"The input: {text.ratio(own_ratio)}", "#8c6d31", [], [own_ratio], True))
    return [
        Chart("Quality", _K, _PSNR, lines("k", "psnr")),
        Chart("Compression", _K, "Ratio", ratios, log_y=True, y_unit=":1"),
        Chart("Quality for the size", "Bits per pixel", _PSNR, rates, x_is_k=False),
    ]
