"""Finds the principal components of a picture, a set of pictures or a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.api import reporting
from pcaimage.api.reporting import FIGURE_SUFFIXES
from pcaimage.api.results import Record, Result, html_table
from pcaimage.checks import DEFAULT_PATCH, checked
from pcaimage.errors import PictureError, UsageError, naming
from pcaimage.files.atomic import writing
from pcaimage.files.catalogue import report_dropped
from pcaimage.files.sources import PathLike
from pcaimage.reports.commands import Commands, Recommendation, layout_settings

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure

    from pcaimage.pca.estimator import PCA
    from pcaimage.picture.model import Picture
    from pcaimage.reports.analysis.subjects import Analysis, Cut
    from pcaimage.reports.analysis.tables import Table
    from pcaimage.reports.sheet import Drawing

DECIMALS = ("point", "comma")
_CUBE_SUFFIXES = (".tif", ".tiff")
_SCORE_SUFFIXES = (".csv", ".npy", *_CUBE_SUFFIXES)
_TABLE_SUFFIXES = (".csv", ".tsv")


@dataclass(frozen=True, kw_only=True, eq=False)
class Analyzed(Result):
    """A spectrum, and the k that each usual rule gives; None is beyond the eigenvalues found."""

    input: Path | None
    output: Path | None
    samples: int
    variables: int
    standardized: bool
    k_90: int | None
    k_95: int | None
    k_99: int | None
    k_kaiser: int | None
    k_noise: int | None
    noise_edge: float
    total_variance: float
    explained_variance: np.ndarray = field(repr=False)
    explained_variance_ratio: np.ndarray = field(repr=False)
    loadings: dict[str, list[float]] | None = field(repr=False)  # where the variables have names
    recommendation: Recommendation
    _analysis: Analysis = field(repr=False)
    _cut: Cut | None = field(repr=False)
    _drawing: Callable[[], Drawing] = field(repr=False)
    _inputs: list[Path] = field(repr=False)
    _scores_file: Path | None = field(repr=False)

    @property
    def summary(self) -> str:
        return self._analysis.summary

    @property
    def rules(self) -> dict[str, int | None]:
        """Each rule's name and its k."""
        return self._analysis.spectrum.rules

    @property
    def spectrum(self) -> np.ndarray:
        """The variance of each component, largest first."""
        return self.explained_variance

    @property
    def pca(self) -> PCA:
        """The fitted estimator, whose `components_` are the loadings."""
        return self._analysis.pca

    @property
    def labels(self) -> list[str] | None:
        return self._analysis.labels

    @cached_property
    def scores(self) -> np.ndarray:
        """One row for each sample, with as many columns as the largest k."""
        return self._analysis.scores()

    def as_record(self) -> Record:
        """In JSON, `scores` is the file that they were written to."""
        return super().as_record() | {
            "scores": self._scores_file,
            "recommendation": self.recommendation._asdict(),
        }

    def table(self) -> list[str]:
        """The leading components and the rules, as lines for a terminal."""
        return self._analysis.spectrum.table() + self._analysis.heaviest()

    def figure(self) -> Figure:
        """The spectrum, components and scores, as a matplotlib figure."""
        return self._drawing().figure()

    def save(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the figure as .png, .svg or .pdf."""
        output = reporting.checked_output("output", path, FIGURE_SUFFIXES)
        figure = self._drawing().rendered(output.suffix.lower())
        files.write_bytes(output, figure, force=force, inputs=self._inputs)
        return output

    def save_scores(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the scores as .csv or .npy, or a picture's score images as a .tif cube."""
        from pcaimage.reports.analysis.export import score_cube, write_scores

        output = reporting.checked_output("scores", path, _SCORE_SUFFIXES)
        if output.suffix.lower() in _CUBE_SUFFIXES:
            _require_pixels(self._cut is not None and self._cut.layout.method == "bands")
            assert self._cut
            if self._cut.picture.metadata.home_suffix not in (None, ".tif", ".hdr"):
                report_dropped(["the header's coordinates from the score images"])
            cube = score_cube(self._analysis, self._cut)
            files.write_pages(output, [cube], force=force, inputs=self._inputs)
            return output
        with writing(output, force=force, inputs=self._inputs) as file:
            write_scores(file, output.suffix.lower(), self._analysis)
        return output

    def _repr_html_(self) -> str:
        figure = reporting.html_figure(self._drawing())
        return (
            figure
            + html_table(self.rules.items(), ("rule", "k"))
            + reporting.html_advice(self.recommendation)
        )


def analyze(
    image_table_or_path: Any,
    k: int | Sequence[int] | None = None,
    *,
    output: PathLike | None = None,
    method: str | None = None,
    patch: int = DEFAULT_PATCH,
    standardize: bool = False,
    noise_weighted: bool = False,
    table: bool = False,
    labels: PathLike | Sequence[Any] | None = None,
    label_column: str | None = None,
    decimal: str | None = None,
    dims: int = 2,
    scores: PathLike | None = None,
    page: int | None = None,
    axes: str | None = None,
    force: bool = False,
) -> Analyzed:
    """Find the principal components of a picture, a folder of equal-sized pictures, or a table.

    An array or `.npy` file is a picture, unless `table` says that it has one sample a row; a
    DataFrame or CSV file always is a table, and `decimal` is its mark, "point" or "comma". `labels`
    or a `label_column` colour a table's scatter, which has `dims` dimensions. `noise_weighted`
    orders components by signal to noise. A set is rebuilt with each `k`, and the largest is the
    number of scores. `page` counts from 0. `output` and `scores` are saved at once, as by
    `Analyzed.save` and `Analyzed.save_scores`.
    """
    from pcaimage.pca.layouts import Layout
    from pcaimage.picture.calibration import in_own_units
    from pcaimage.reports.analysis import sets, subjects

    subject, source = image_table_or_path, reporting.path_of(image_table_or_path)
    ks = [checked("k", each) for each in reporting.listed(k)] or None
    table = table or hasattr(subject, "columns") or names_a_table(source)
    is_set = bool(source and source.is_dir()) and not table
    if not table and (labels is not None or label_column or decimal):
        raise UsageError("each of `labels=`, `label_column=` and `decimal=` goes with `table=True`")
    if (table or is_set) and (method or page is not None or patch != DEFAULT_PATCH):
        raise UsageError("`method=`, `patch=` and `page=` are for a single picture")
    if noise_weighted and (standardize or is_set or method not in (None, "bands")):
        raise UsageError(
            "`noise_weighted=True` is for a table, or a picture's bands, without `standardize=True`"
        )
    if dims not in (1, 2, 3):
        raise UsageError(f"dims must be 1, 2 or 3, not {dims!r}")
    if decimal not in (None, *DECIMALS):
        raise UsageError(f"decimal must be point or comma, not {decimal!r}")
    inputs = [*filter(None, [source, reporting.path_of(labels)])]
    target, export = (
        None if given is None else reporting.checked_output(setting, given, suffixes, inputs)
        for setting, given, suffixes in (
            ("output", output, FIGURE_SUFFIXES),
            ("scores", scores, _SCORE_SUFFIXES),
        )
    )
    if export and export.suffix.lower() in _CUBE_SUFFIXES:
        _require_pixels(not table and not is_set and method in (None, "bands"))
        method = "bands"
    repeated: dict[str, Any] = {"standardize": standardize, "noise_weighted": noise_weighted}
    cut = first = None
    if table:
        from pcaimage.reports.analysis.labels import warn_of_near_twins

        found = _labelled_table(source or subject, labels, label_column, decimal)
        warn_of_near_twins(found.labels or [])
        analysis = subjects.analyze_table(found, ks, standardize, noise_weighted)
        repeated |= {"table": True, "decimal": decimal, "label_column": label_column}
        repeated["labels"] = reporting.path_of(labels) if source else None
    elif source and is_set:
        inputs = sets.members(source, [*filter(None, [target, export])])
        analysis, first = sets.analyze_set(source, inputs, ks, standardize)
    else:
        picture = in_own_units(reporting.read_page(subject, page, axes))
        method = "bands" if noise_weighted else checked("method", method)
        layout = Layout.for_k(picture.bands, method, checked("patch", patch))
        cut = subjects.cut_picture(picture, layout, noise_weighted)
        analysis = subjects.analyze_picture(cut, ks, standardize)
        repeated["page"] = page + 1 if page is not None and source else page
    recommendation = _recommendation(analysis, cut, Commands(source, {"axes": axes}), repeated)
    title = f"Principal components of {reporting.title_of(source)}"
    result = Analyzed(
        input=source,
        output=target,
        **analysis.spectrum.as_record(),
        loadings=analysis.loadings(),
        recommendation=recommendation,
        _analysis=analysis,
        _cut=cut,
        _drawing=partial(_drawing, title, analysis, cut, first, dims, recommendation.reason),
        _inputs=inputs,
        _scores_file=export,
    )
    if target:
        result.save(target, force=force)
    if export:
        result.save_scores(export, force=force)
    return result


def names_a_table(source: Path | None) -> bool:
    return source is not None and source.suffix.lower() in _TABLE_SUFFIXES


def _require_pixels(are_samples: bool) -> None:
    if not are_samples:
        raise UsageError("only a single picture with `method=bands` has score images for a .tif")


def _labelled_table(subject: Any, labels: Any, column: str | None, decimal: str | None) -> Table:
    from pcaimage.reports.analysis.labels import read_labels
    from pcaimage.reports.analysis.tables import read_table

    column = None if column is None else str(column)
    table = read_table(subject, column if labels is None else None, decimal)
    if labels is None:
        return table
    rows = len(table.values if table.whole is None else table.whole)
    if path := reporting.path_of(labels):
        with naming(path):
            labels = read_labels(path, rows, column)
    if len(labels) != rows:
        raise PictureError(f"there are {len(labels):,} labels for {rows:,} rows")
    kept = labels if table.whole is None else compress(labels, table.whole)
    return replace(table, labels=[*map(str, kept)])


def _recommendation(
    analysis: Analysis, cut: Cut | None, commands: Commands, repeated: dict[str, Any]
) -> Recommendation:
    """A picture is compressed with its k. Of a cube, a set or a table, the scores are kept."""
    from pcaimage import metrics
    from pcaimage.reports.analysis import advice

    if cut:
        advised = advice.for_picture(analysis, cut, metrics.peak_of(cut.picture))
        repeated = layout_settings(cut.layout, cut.picture.bands) | repeated
    else:
        advised = advice.for_samples(analysis, is_table="table" in repeated)
    repeated["standardize"] |= advised.standardize
    has_score_images = cut is not None and cut.layout.method == "bands"
    is_scaled = repeated["standardize"] or repeated["noise_weighted"]
    if cut and not is_scaled and not has_score_images and cut.picture.pixels.dtype != bool:
        command = commands.spelled("compress", k=advised.k, **repeated | {"page": None})
    else:
        if commands.source:
            repeated["scores"] = reporting.beside(
                commands.source, ".scores.tif" if has_score_images else ".scores.csv"
            )
            repeated["output"] = reporting.beside(commands.source, f".k{advised.k}.analysis.png")
        command = commands.spelled("analyze", k=advised.k, **repeated)
    return Recommendation(advised.k, f"Recommended: k = {advised.k}, {advised.reason}.", command)


def _drawing(
    title: str, analysis: Analysis, cut: Cut | None, first: Picture | None, dims: int, advice: str
) -> Drawing:
    """A picture has a `cut`, a set has a `first` member, and a table has neither."""
    from pcaimage.reports.analysis import figures
    from pcaimage.reports.sheet import Drawing

    if cut:
        draw = partial(figures.draw_picture, analysis=analysis, cut=cut)
    elif first:
        draw = partial(figures.draw_set, analysis=analysis, first=first, dimensions=dims)
    else:
        draw = partial(figures.draw_table, analysis=analysis, dimensions=dims)
    return Drawing(title, analysis.summary, draw, advice)
