"""The charts of an analysis: scree, cumulative variance, loadings and the scatter of scores."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from pcaimage.reports.analysis.spectrum import Spectrum
from pcaimage.reports.analysis.subjects import Analysis
from pcaimage.reports.palette import COLOURS, MARKERS, MUTED
from pcaimage.reports.sheet import Rect, Sheet, k_axis, log_axis, shortened
from pcaimage.reports.text import is_number, percent
from pcaimage.wording import printable

_MOST_POINTS = 20_000
_MOST_GROUPS = 40
_MOST_BARS = 16
_GAP_STEPS = 4  # of the usual spacing between wavelengths
_MOST_NAMES = 24  # of samples that have no labels


def component_name(spectrum: Spectrum, index: int) -> str:
    share = spectrum.shares[index]
    spelled = percent(share) if share > 0.01 else f"{share:.{2 if share > 0.001 else 3}%}"
    return f"PC{index + 1}: {spelled if share >= 1e-5 else '<0.001%'}"


def draw_scree(sheet: Sheet, cell: Rect, spectrum: Spectrum) -> None:
    ylabel = "Eigenvalue" if spectrum.standardized else "Variance"
    axes = sheet.chart(cell, "Scree", "Component", ylabel)
    _draw_series(axes, spectrum.variances)
    levels = spectrum.variances
    if spectrum.noise_edge:
        label = f"Noise edge: {spectrum.spelled(spectrum.k_noise)}"
        axes.axhline(spectrum.noise_edge, color=COLOURS[1], linestyle="--", lw=1.3, label=label)
        levels = np.append(levels, spectrum.noise_edge)
    kaiser: dict[str, Any] = {"color": COLOURS[2]}
    kaiser["label"] = f"Kaiser's rule: {spectrum.spelled(spectrum.k_kaiser)}"
    if spectrum.standardized:
        axes.axhline(1, linestyle=":", **kaiser)
    else:
        marked = [k for k in [spectrum.k_kaiser] if k and k <= len(spectrum.variances)]
        axes.plot(marked, [spectrum.variances[k - 1] for k in marked], "D", markersize=7, **kaiser)
    log_axis(axes, "y", levels)
    axes.legend(loc="best")


def draw_cumulative(sheet: Sheet, cell: Rect, spectrum: Spectrum) -> None:
    axes = sheet.chart(cell, "Cumulative variance", "Components kept, k", "Variance kept")
    kept = 100 * np.cumsum(spectrum.shares)
    _draw_series(axes, kept)
    for index, (share, k) in enumerate(spectrum.k_for_share.items()):
        # Rules that agree stay visible, as each ring is wider than the last.
        axes.plot(
            *(([k], [kept[k - 1]]) if k else ([], [])),
            marker="o",
            markersize=7 + 3.5 * list(spectrum.k_for_share.values())[:index].count(k or 0),
            color=COLOURS[(4, 3, 6)[index]],
            linestyle="",
            zorder=5 - index / 10,
            label=f"{share:.0%}: {spectrum.spelled(k)}",
        )
    floor = 10 * (min(kept[0], 85) // 10)
    axes.set_ylim(floor, 100 + (100 - floor) / 20)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(decimals=0))
    axes.legend(loc="best", handletextpad=0.2)


def _draw_series(axes: Axes, values: np.ndarray) -> None:
    numbers = np.arange(1, len(values) + 1)
    axes.plot(numbers, values, color=COLOURS[0])
    axes.plot(numbers[:20], values[:20], "o", color=COLOURS[0], markersize=3.5)
    k_axis(axes, numbers)


def draw_named_loadings(
    sheet: Sheet, rects: list[Rect], loadings: np.ndarray, names: Sequence[str]
) -> None:
    """A bar for each named variable, in a chart for each row of `loadings`."""
    reach = 1.1 * np.abs(loadings).max()
    for rect, values in zip(rects, loadings, strict=True):
        axes = sheet.axes(
            rect, xlabel="Loading", xlim=(-reach, reach), ylim=(len(names) - 0.4, -0.6)
        )
        axes.barh(range(len(names)), values, 0.65, color=[COLOURS[int(v > 0)] for v in values])
        axes.axvline(0, color=MUTED, linewidth=0.8)
        axes.set_yticks(range(len(names)), names if rect is rects[0] else [""] * len(names))
        axes.tick_params(left=False)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))


def draw_spectral_loadings(
    sheet: Sheet, rects: list[Rect], loadings: np.ndarray, wavelengths: np.ndarray, xlabel: str
) -> None:
    """The line breaks where bands are missing, and where the loading is NaN."""
    order = np.argsort(wavelengths)
    steps = np.diff(wavelengths[order])
    is_dense = len(order) > _MOST_BARS
    breaks = np.flatnonzero(is_dense & (steps > _GAP_STEPS * np.median(steps))) + 1
    for axes, values in zip(_loading_axes(sheet, rects, loadings, xlabel), loadings, strict=True):
        points = (np.insert(each[order], breaks, np.nan) for each in (wavelengths, values))
        axes.plot(*points, "-" if is_dense else "o-", color=COLOURS[0], linewidth=1.1, markersize=4)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10]))


def _loading_axes(
    sheet: Sheet, rects: list[Rect], loadings: np.ndarray, xlabel: str
) -> Iterator[Axes]:
    reach = 1.1 * np.nanmax(np.abs(loadings))
    for rect in rects:
        starts_row = rect.x == rects[0].x
        axes = sheet.axes(rect, xlabel=xlabel, ylabel="Loading" * starts_row, ylim=(-reach, reach))
        axes.axhline(0, color=MUTED, linewidth=0.8)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(4, symmetric=True, steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=starts_row, left=starts_row)
        yield axes


def draw_loadings(sheet: Sheet, rects: list[Rect], loadings: np.ndarray, xlabel: str) -> None:
    """A small chart for each of `loadings`, shaped (components, positions, series)."""
    numbers = np.arange(1, loadings.shape[1] + 1)
    colours = [COLOURS[1], COLOURS[2], COLOURS[0]] if loadings.shape[2] == 3 else COLOURS
    for axes, series in zip(_loading_axes(sheet, rects, loadings, xlabel), loadings, strict=True):
        if len(numbers) <= _MOST_BARS and series.shape[1] == 1:
            axes.bar(numbers, series[:, 0], color=COLOURS[0], width=0.6)
            axes.set_xlim(0.4, len(numbers) + 0.6)
        elif xlabel == "Variable" and len(numbers) <= 200:  # a line would suggest an order
            axes.vlines(numbers, 0, series[:, 0], COLOURS[0], linewidth=min(120 / len(numbers), 4))
        else:
            axes.set_prop_cycle(color=colours)
            axes.plot(numbers, series, linewidth=1.1)
        axes.xaxis.set_major_locator(
            ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )


def draw_scatter(sheet: Sheet, cell: Rect, analysis: Analysis, dimensions: int) -> None:
    """Each sample's leading scores, coloured by its label."""
    spectrum = analysis.spectrum
    dimensions = min(dimensions, len(spectrum.variances))
    rng = np.random.default_rng(0)
    shown = np.sort(rng.permutation(spectrum.samples)[:_MOST_POINTS])
    scores = analysis.pca.scores(analysis.matrix)[shown, :dimensions]
    labels = np.array(analysis.labels)[shown] if analysis.labels else np.full(len(shown), "")
    groups = sorted(set(labels.tolist()), key=_natural_order)
    graded = len(groups) > _MOST_GROUPS and all(map(is_number, groups))
    title = "Scores" + (f" of {len(shown):,} random samples" * (len(shown) < spectrum.samples))
    if len(groups) > _MOST_GROUPS and not graded:
        title += f" ({len(groups):,} groups, so colours repeat)"
    named = 1 < len(groups) <= _MOST_GROUPS
    names = [shortened(printable(group), 22) or "(none)" for group in groups[:_MOST_GROUPS]]
    key_columns = 1 + (len(groups) > 20 and dimensions > 1)
    key_width = key_columns * (0.6 + 0.085 * max(map(len, names))) if named else 0.9 * graded
    plot = cell._replace(width=cell.width - key_width)
    titles = [component_name(spectrum, index) + " of the variance" for index in range(dimensions)]
    axes = _scatter_axes(sheet, plot, title, titles)
    size = float(np.clip(9000 / len(shown), 3, 36))
    style: dict[str, Any] = {"s": size, "linewidths": 0, "rasterized": len(shown) > 2000}
    style |= {"alpha": 0.85 if len(shown) <= 2000 else 0.55}
    style |= {"depthshade": False} if dimensions == 3 else {}
    ranks = {group: rank for rank, group in enumerate(groups)}
    members = np.array([ranks[label] for label in labels.tolist()])
    if dimensions == 1:  # each group gets a strip, over which its points are spread at random
        scores = np.column_stack([scores, rng.uniform(-0.3, 0.3, len(shown)) + members * named])
        axes.set_yticks(range(len(groups)) if named else [], names if named else [])
        axes.yaxis.tick_right()
        axes.tick_params(right=False)
        axes.invert_yaxis()
    if graded:
        style["c"] = labels.astype(float)
        points = axes.scatter(*scores.T, **style)
        bar = sheet.axes(Rect(plot.right + 0.1, cell.y + 0.45, 0.14, cell.height - 1))
        sheet.figure.colorbar(points, cax=bar, label="Label").outline.set_visible(False)
        return
    looks = len(COLOURS) * len(MARKERS)
    handles = [
        axes.scatter(
            *scores[members % looks == look].T,
            color=COLOURS[look % len(COLOURS)],
            marker=MARKERS[look // len(COLOURS)],
            **style,
        )
        for look in range(min(looks, len(groups)))
    ]
    if not analysis.labels and dimensions < 3 and len(shown) <= _MOST_NAMES:
        axes.margins(0.12)
        for name, place in zip(next(iter(analysis.names().values())), scores, strict=True):
            words = shortened(printable(str(name)), 20)
            axes.annotate(words, place, (0, 6), textcoords="offset points", ha="center", size=9)
    if named and dimensions > 1:
        axes.legend(
            handles,
            names,
            loc="upper left",
            bbox_to_anchor=(plot.right - 0.05, cell.y + 0.4),
            bbox_transform=sheet.place,
            ncols=key_columns,
            markerscale=math.sqrt(36 / size),
            handletextpad=0.1,
            columnspacing=0.4,
        )


def _scatter_axes(sheet: Sheet, cell: Rect, title: str, labels: list[str]) -> Axes:
    if len(labels) < 3:
        return sheet.chart(cell, title, labels[0], labels[1] if len(labels) == 2 else "")
    sheet.text(cell.x + 0.8, cell.y + 0.19, title, size=12, weight="bold")
    axes: Any = sheet.axes(cell._replace(y=cell.y + 0.2, height=cell.height - 0.2), projection="3d")
    axes.set_facecolor("none")
    axes.set_box_aspect(None, zoom=0.88)
    axes.view_init(elev=22, azim=-58)
    for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), labels, strict=True):
        axis.set_label_text(label.removesuffix(" of the variance"))
        axis.labelpad = 16
        axis.set_tick_params(pad=7 if axis is axes.zaxis else 3)
        axis.set_major_locator(ticker.MaxNLocator(4))
        axis.set_pane_color("#f6f7f9")
    return axes


def _natural_order(label: str) -> tuple[float, list[str]]:
    """Numbers by value, and "s2" before "s10"."""
    padded = [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", label)]
    return float(label) if is_number(label) else math.inf, padded
