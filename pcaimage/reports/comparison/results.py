"""What a sweep over k finds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pcaimage.pca.layouts import Layout
from pcaimage.reports import text
from pcaimage.reports.display import Box


class View(NamedTuple):
    """What is kept of a picture to show it."""

    whole: Image.Image  # reduced, if the picture is large
    detail: Image.Image | None
    errors: Image.Image | None  # mean squares, in units of the peak


@dataclass
class Point:
    """One result: a k in a series, or a picture to set beside them."""

    name: str
    figures: dict[str, Any] = field(default_factory=dict)
    view: View | None = None
    is_best: bool = False

    @property
    def title(self) -> str:
        return self.name + ", the best k" * self.is_best

    @property
    def spelled(self) -> dict[str, str]:
        """The figures under their names, for tables."""
        figures, spelled = self.figures, {}
        if "psnr" in figures:
            spelled = {"PSNR": text.decibels(figures["psnr"]), "SSIM": f"{figures['ssim']:.4f}"}
        if "bytes" in figures:
            spelled |= {
                "Bytes": f"{figures['bytes']:,}",
                "Ratio": text.ratio(figures["ratio"]),
                "Bits per pixel": f"{figures['bits_per_pixel']:.3f}",
                "Variance kept": f"{figures['variance_kept']:.2%}",
            }
        return spelled

    @property
    def lines(self) -> list[str]:
        """The figures, as captions."""
        figures = self.figures
        lines = []
        if "psnr" in figures:
            lines.append(f"{text.decibels(figures['psnr'])}, SSIM {figures['ssim']:.3f}")
        if "bytes" in figures:
            lines.append(
                f"{text.byte_count(figures['bytes'])}, ratio {text.ratio(figures['ratio'])}"
            )
            lines.append(f"{text.percent(figures['variance_kept'])} of the variance")
        return lines


@dataclass
class Series:
    layout: Layout
    points: list[Point]

    @property
    def name(self) -> str:
        return layout_name(self.layout)

    def column(self, figure: str) -> np.ndarray:
        return np.array([point.figures[figure] for point in self.points])


class Curve(NamedTuple):
    """A codec's real files, by rising size."""

    key: str
    name: str
    bits_per_pixel: np.ndarray
    psnr: np.ndarray

    def psnr_at(self, bits_per_pixel: float) -> float | None:
        """Interpolated between the two nearest files; None outside their range."""
        rates = np.log(self.bits_per_pixel)
        found = np.interp(np.log(bits_per_pixel), rates, self.psnr, left=np.nan, right=np.nan)
        return float(found) if np.isfinite(found) else None


@dataclass
class Comparison:
    summary: str
    whole: Box
    detail: Box
    peak: float
    bands: int
    original: Point  # in a denoising sweep, the clean reference
    series: list[Series]
    peers: list[Curve] = field(default_factory=list)
    noisy: Point | None = None
    automatic: Point | None = None

    def records(self) -> list[dict[str, Any]]:
        """One row for each k of each layout."""
        return [self._record(series, point) for series in self.series for point in series.points]

    def table(self) -> list[str]:
        """The records as lines for a terminal."""
        rows = [self._row(series, point) for series in self.series for point in series.points]
        lines = text.aligned([list(rows[0]), *(list(row.values()) for row in rows)])
        if self.peers:
            lines.append("Peers: PSNR at the same size, interpolated between their real files.")
        for other in filter(None, [self.noisy, self.automatic]):
            psnr, ssim = text.decibels(other.figures["psnr"]), other.figures["ssim"]
            lines.append(f"{other.name}: PSNR {psnr}, SSIM {ssim:.4f}")
        return lines

    def _row(self, series: Series, point: Point) -> dict[str, str]:
        row = {"Layout": series.name} if len(self.series) > 1 else {}
        row |= {"k": str(point.figures["k"])} | point.spelled
        if band := point.figures.get("worst_band"):
            row["Worst band"] = f"{band}: {text.decibels(point.figures['worst_band_psnr'])}"
        for peer in self.peers:
            psnr = peer.psnr_at(point.figures["bits_per_pixel"])
            row[peer.name.removeprefix("pcaimage ")] = "-" if psnr is None else f"{psnr:.2f}"
        return row | ({"": "best" * point.is_best} if self.noisy else {})

    def _record(self, series: Series, point: Point) -> dict[str, Any]:
        layout = series.layout
        patch = layout.patch if layout.method == "patches" else None
        record = {"method": layout.method, "patch": patch} | point.figures
        for peer in self.peers:
            record[f"{peer.key}_psnr"] = peer.psnr_at(point.figures["bits_per_pixel"])
        if self.noisy and self.automatic:
            record |= {"bytes": None, "ratio": None, "peak": self.peak, "best": point.is_best}
            for name, other in (("noisy", self.noisy), ("automatic", self.automatic)):
                record |= {f"{name}_{key}": value for key, value in other.figures.items()}
        return record


def layout_name(layout: Layout) -> str:
    side = layout.patch
    is_patches = layout.method == "patches"
    return f"{side} \N{MULTIPLICATION SIGN} {side} patches" if is_patches else layout.method
