"""Finds the principal components of a picture, a set of pictures or a table."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.api import reporting
from pcaimage.api.reporting import FIGURE_SUFFIXES
from pcaimage.api.results import Record, Result, html_table
from pcaimage.checks import DEFAULT_PATCH, checked
from pcaimage.errors import PictureError, UsageError
from pcaimage.files.atomic import writing
from pcaimage.files.sources import PathLike

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import Figure

    from pcaimage.pca.estimator import PCA
    from pcaimage.reports.analysis.subjects import Analysis
    from pcaimage.reports.sheet import Drawing

_SCORE_SUFFIXES = (".csv", ".npy")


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
    _analysis: Analysis = field(repr=False)
    _draw: Callable[[Analysis], Drawing] = field(repr=False)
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

    @cached_property
    def scores(self) -> np.ndarray:
        """One row for each sample, with as many columns as the largest k."""
        return self._analysis.scores()

    def as_record(self) -> Record:
        """In JSON, `scores` is the file that they were written to."""
        return super().as_record() | {"scores": self._scores_file}

    def table(self) -> list[str]:
        """The leading components and the rules, as lines for a terminal."""
        return self._analysis.spectrum.table()

    def figure(self) -> Figure:
        """The spectrum, components and scores, as a matplotlib figure."""
        return self._draw(self._analysis).figure()

    def save(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the figure as .png, .svg or .pdf."""
        output = reporting.checked_output("output", path, FIGURE_SUFFIXES)
        figure = self._draw(self._analysis).rendered(output.suffix.lower())
        files.write_bytes(output, figure, force=force, inputs=self._inputs)
        return output

    def save_scores(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the scores as .csv or .npy."""
        from pcaimage.reports.analysis.export import write_scores

        output = reporting.checked_output("scores", path, _SCORE_SUFFIXES)
        with writing(output, force=force, inputs=self._inputs) as file:
            write_scores(file, output.suffix.lower(), self._analysis)
        return output

    def _repr_html_(self) -> str:
        figure = reporting.html_figure(self._draw(self._analysis))
        return figure + html_table(self.rules.items(), ("rule", "k"))


def analyze(
    image_table_or_path: Any,
    k: int | Sequence[int] | None = None,
    *,
    output: PathLike | None = None,
    method: str | None = None,
    patch: int = DEFAULT_PATCH,
    standardize: bool = False,
    table: bool = False,
    labels: PathLike | Sequence[Any] | None = None,
    label_column: str | None = None,
    dims: int = 2,
    scores: PathLike | None = None,
    page: int | None = None,
    axes: str | None = None,
    force: bool = False,
) -> Analyzed:
    """Find the principal components of a picture, a folder of equal-sized pictures, or a table.

    An array or `.npy` file is a picture, unless `table` says that it has one sample a row; a
    DataFrame always is a table. `labels` colour a table's scatter, which has `dims` dimensions. A
    set is rebuilt with each `k`, and the largest is the number of scores. `page` counts from 0.
    `output` and `scores` are saved at once, as by `Analyzed.save` and `Analyzed.save_scores`.
    """
    from pcaimage.pca.layouts import Layout
    from pcaimage.reports.analysis import subjects

    subject, source = image_table_or_path, reporting.path_of(image_table_or_path)
    ks = [checked("k", each) for each in reporting.listed(k)] or None
    table, is_set = table or hasattr(subject, "columns"), bool(source and source.is_dir())
    if (labels is not None and not table) or (label_column and labels is None):
        raise UsageError("`labels=` goes with `table=True`, and `label_column=` with `labels=`")
    if (table or is_set) and (method or page is not None or patch != DEFAULT_PATCH):
        raise UsageError("`method=`, `patch=` and `page=` are for a single picture")
    if dims not in (1, 2, 3):
        raise UsageError(f"dims must be 1, 2 or 3, not {dims!r}")
    target = None if output is None else reporting.checked_output("output", output, FIGURE_SUFFIXES)
    export = None if scores is None else reporting.checked_output("scores", scores, _SCORE_SUFFIXES)
    inputs = [*filter(None, [source, reporting.path_of(labels)])]
    extras: dict[str, Any] = {"dimensions": dims}
    if table:
        kind, analysis = "table", _analyze_table(subject, ks, standardize, labels, label_column)
    elif source and is_set:
        kind, inputs = "set", subjects.members(source, [*filter(None, [target, export])])
        analysis, extras["first"] = subjects.analyze_set(source, inputs, ks, standardize)
    else:
        picture = reporting.read_page(subject, page, axes)
        layout = Layout.for_k(picture.bands, checked("method", method), checked("patch", patch))
        kind, extras = "picture", {"cut": subjects.cut_picture(picture, layout)}
        analysis = subjects.analyze_picture(extras["cut"], ks, standardize)
    result = Analyzed(
        input=source,
        output=target,
        **analysis.spectrum.as_record(),
        _analysis=analysis,
        _draw=partial(
            _drawing, kind, f"Principal components of {reporting.title_of(source)}", extras
        ),
        _inputs=inputs,
        _scores_file=export,
    )
    if target:
        result.save(target, force=force)
    if export:
        result.save_scores(export, force=force)
    return result


def _analyze_table(
    subject: Any, ks: list[int] | None, standardize: bool, labels: Any, column: str | None
) -> Analysis:
    from pcaimage.pca.tables import as_table
    from pcaimage.reports.analysis.arrays import read_array
    from pcaimage.reports.analysis.labels import read_labels
    from pcaimage.reports.analysis.subjects import analyze_table

    source = reporting.path_of(subject)
    analysis = analyze_table(read_array(source) if source else as_table(subject), ks, standardize)
    if labels is None:
        return analysis
    if isinstance(labels, str | os.PathLike):
        with reporting.naming(Path(labels)):
            return replace(analysis, labels=read_labels(Path(labels), len(analysis.matrix), column))
    if len(labels) != len(analysis.matrix):
        raise PictureError(f"there are {len(labels):,} labels for {len(analysis.matrix):,} rows")
    return replace(analysis, labels=[*map(str, labels)])


def _drawing(kind: str, title: str, extras: dict[str, Any], analysis: Analysis) -> Drawing:
    from pcaimage.reports.analysis import figures
    from pcaimage.reports.sheet import Drawing

    draw = partial(getattr(figures, f"draw_{kind}"), analysis=analysis, **extras)
    return Drawing(title, analysis.summary, draw)
