"""What a sweep over k finds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pcaimage.pca.layouts import Layout
from pcaimage.reports import text
from pcaimage.reports.commands import Recommendation
from pcaimage.reports.display import Box

AGAINST_INPUT = "Of the input"


class Scene(NamedTuple):
    """What all the views of a comparison share."""

    whole: Box
    focus: Box  # what the figure enlarges
    detail: Box  # holds the focus, and is kept in true pixels where the whole is reduced
    reduction: int
    peak: float  # in the data's own units
    bands: int


class View(NamedTuple):
    """What is kept of a picture to show it."""

    whole: Image.Image
    detail: Image.Image | None  # only where the whole is reduced
    errors: Image.Image | None  # mean squares, in units of the peak

    def focus(self, scene: Scene) -> Image.Image:
        held, origin = (self.detail, scene.detail) if self.detail else (self.whole, scene.whole)
        left, top = scene.focus.x - origin.x, scene.focus.y - origin.y
        return held.crop((left, top, left + scene.focus.width, top + scene.focus.height))


@dataclass
class Point:
    """One result: a k in a series, or a picture to set beside them."""

    name: str
    figures: dict[str, Any] = field(default_factory=dict)
    view: View | None = None
    command: str | None = None
    is_best: bool = False  # of a layout's k for denoising, with worse ones on both sides
    is_recommended: bool = False

    @property
    def mark(self) -> str:
        return "recommended" if self.is_recommended else "best k" * self.is_best

    @property
    def merit(self) -> float:
        """Higher for a result that is nearer the truth."""
        return self.figures["psnr"] if "psnr" in self.figures else -self.figures["estimated_rmse"]

    @property
    def score(self) -> str:
        return text.decibels(self.merit) if "psnr" in self.figures else text.amount(-self.merit)

    @property
    def spelled(self) -> dict[str, str]:
        """The main figures under their names."""
        figures, spelled = self.figures, {}
        if "estimated_rmse" in figures:
            spelled = {"Estimated error": self.score}
        if "psnr" in figures:
            spelled = {"PSNR": self.score, "SSIM": f"{figures['ssim']:.4f}"}
        if "bytes" in figures:
            spelled |= {
                "Variance kept": text.percent(figures["variance_kept"], least_digits=2),
                "Bytes": f"{figures['bytes']:,}",
                "Ratio": text.ratio(figures["ratio"]),
            }
            if figures["input_bytes"]:
                share = text.share(figures["bytes"] / figures["input_bytes"])
                spelled[AGAINST_INPUT] = f"{share} of {text.byte_count(figures['input_bytes'])}"
        return spelled

    @property
    def lines(self) -> list[str]:
        """The figures, as captions."""
        figures = self.figures
        lines = []
        if "estimated_rmse" in figures:
            lines.append(f"estimated error {self.score}")
        if "psnr" in figures:
            lines.append(f"{self.score}, SSIM {figures['ssim']:.3f}")
        if "bytes" in figures:
            lines.append(
                f"{text.byte_count(figures['bytes'])}, ratio {text.ratio(figures['ratio'])}"
            )
            if figures["input_bytes"]:
                lines.append(
                    f"{text.share(figures['bytes'] / figures['input_bytes'])} of the input"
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

    @property
    def key(self) -> str:
        return self.layout.method + str(self.layout.patch) * (self.layout.method == "patches")

    @property
    def top(self) -> Point:
        """The recommended result, or else the one nearest the truth."""
        return max(self.points, key=lambda point: (point.is_recommended, point.merit))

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
    scene: Scene
    original: Point  # in a denoising sweep, the clean reference or else the noisy input
    series: list[Series]
    recommendation: Recommendation
    has_chosen_ks: bool  # whether the user named them
    peers: list[Curve] = field(default_factory=list)
    noisy: Point | None = None
    automatic: Point | None = None

    def records(self) -> list[dict[str, Any]]:
        """One row for each k of each layout."""
        return [self._record(series, point) for series in self.series for point in series.points]

    def table(self) -> list[str]:
        """The records as lines for a terminal."""
        rows = list(self._rows())
        names = [*dict.fromkeys(name for row in rows for name in row if name), ""]
        lines = text.aligned([names, *([row.get(name, "") for name in names] for row in rows)])
        for other in filter(None, [self.noisy, self.automatic]):
            figures = ", ".join(f"{name} {value}" for name, value in other.spelled.items())
            lines.append(f"{other.name}: {figures.replace('Estimated', 'estimated')}")
        return lines + self.notes()

    def notes(self) -> list[str]:
        """What a reader of the table must know."""
        notes = ["Peers: PSNR at the same size, interpolated between their real files."] * bool(
            self.peers
        )
        if self.original is self.noisy:
            notes.append(
                "Errors are RMS, estimated by way of the automatic result; the true ones are "
                "often larger."
            )
        for series in self.series if self.noisy else []:
            if not series.top.is_best and len(series.points) > 1:
                side = "larger" if series.top is series.points[-1] else "smaller"
                notes.append(
                    f"{series.name.capitalize()}: still improving at {series.top.name}, "
                    f"so try a {side} k."
                )
        return notes

    def cells(self, point: Point) -> dict[str, str]:
        """A result's line in a table, by column."""
        figures, cells = point.figures, point.spelled
        if "bytes" in figures:
            cells["Bits per pixel"] = f"{figures['bits_per_pixel']:.3f}"
        if AGAINST_INPUT in cells:
            cells[AGAINST_INPUT] = text.share(figures["bytes"] / figures["input_bytes"])
        if self.scene.peak != 255 and figures.get("max_error") is not None:
            cells |= {
                "RMSE": text.amount(figures["rmse"]),
                "Largest error": text.amount(figures["max_error"]),
            }
        if band := figures.get("worst_band"):
            cells["Worst band"] = f"{band}: {text.decibels(figures['worst_band_psnr'])}"
        for peer in self.peers if "bytes" in figures else []:
            psnr = peer.psnr_at(figures["bits_per_pixel"])
            cells[peer.name.removeprefix("pcaimage ")] = "-" if psnr is None else f"{psnr:.2f}"
        return cells

    def _rows(self) -> Iterator[dict[str, str]]:
        for series in self.series:
            layout = {"Layout": series.name} if len(self.series) > 1 else {}
            for point in series.points:
                yield layout | {"k": str(point.figures["k"])} | self.cells(point) | {"": point.mark}

    def _record(self, series: Series, point: Point) -> dict[str, Any]:
        layout = series.layout
        patch = layout.patch if layout.method == "patches" else None
        record = {"method": layout.method, "patch": patch} | point.figures
        for peer in self.peers:
            record[f"{peer.key}_psnr"] = peer.psnr_at(point.figures["bits_per_pixel"])
        if self.noisy and self.automatic:
            record |= {"bytes": None, "ratio": None, "peak": self.scene.peak, "best": point.is_best}
            for name, other in (("noisy", self.noisy), ("automatic", self.automatic)):
                record |= {f"{name}_{key}": value for key, value in other.figures.items()}
        return record | {"recommended": point.is_recommended, "command": point.command}


def samples_of(layouts: list[Layout]) -> str:
    """For a summary; several layouts are named in the table instead."""
    return f"{layout_name(layouts[0])} as samples".replace("bands", "pixels") * (len(layouts) == 1)


def layout_name(layout: Layout) -> str:
    side = layout.patch
    is_patches = layout.method == "patches"
    return f"{side} \N{MULTIPLICATION SIGN} {side} patches" if is_patches else layout.method
