"""Tries many values of k on one picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.api import reporting
from pcaimage.api.reporting import FIGURE_SUFFIXES, listed
from pcaimage.api.results import Record, Result, records_table
from pcaimage.checks import DEFAULT_PATCH, checked
from pcaimage.codec.settings import Settings
from pcaimage.errors import UsageError
from pcaimage.files.sources import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pcaimage.reports.comparison.results import Comparison
    from pcaimage.reports.sheet import Drawing

SUFFIXES = (*FIGURE_SUFFIXES, ".html")


class Row(dict[str, Any]):
    """One k of one layout. Its keys, which depend on what was compared, are attributes too."""

    method: str
    patch: int | None
    k: int
    psnr: float
    ssim: float
    bytes: int | None
    ratio: float | None

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass(frozen=True, kw_only=True)
class Compared(Result):
    """A sweep over k. Each of its `rows` is a line of `--json`."""

    input: str | None
    output: Path | None
    summary: str
    rows: list[Row] = field(repr=False)
    _table: list[str] = field(repr=False)
    _title: str = field(repr=False)
    _inputs: list[Path] = field(repr=False)
    # A figure and a page keep different views of each result, so the other one sweeps again.
    _sweep: Callable[[str], "Comparison"] = field(repr=False)

    def records(self) -> list[Record]:
        return [*self.rows]

    def table(self) -> list[str]:
        """The rows as lines for a terminal."""
        return self._table

    def figure(self) -> "Figure":
        """The results with their details, errors and curves, as a matplotlib figure."""
        return self._drawing().figure()

    def save(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the figure (.png, .svg, .pdf), or a page with a k slider (.html)."""
        output = reporting.checked_output("output", path, SUFFIXES)
        if _kind_for(output) == "page":
            from pcaimage.reports.comparison.page import page

            report = page(self._sweep("page"), self._title)
        else:
            report = self._drawing().rendered(output.suffix.lower())
        files.write_bytes(output, report, force=force, inputs=self._inputs)
        return output

    def _drawing(self) -> "Drawing":
        from pcaimage.reports.comparison.figure import draw
        from pcaimage.reports.sheet import Drawing

        return Drawing(self._title, self.summary, partial(draw, comparison=self._sweep("figure")))

    def _repr_html_(self) -> str:
        shown = [
            {key: row[key] for key in row if key not in ("input", "output")} for row in self.rows
        ]
        return reporting.html_figure(self._drawing()) + records_table(shown)


def compare(
    image_or_path: Any,
    k: int | Sequence[int] | None = None,
    *,
    output: PathLike | None = None,
    method: str | Sequence[str] | None = None,
    patch: int | Sequence[int] | None = None,
    peers: bool = False,
    reference: Any = None,
    crop: tuple[int, int, int, int] | None = None,
    page: int | None = None,
    axes: str | None = None,
    effort: str = "default",
    data_range: float | None = None,
    strip: bool = False,
    force: bool = False,
    draw: bool = True,
) -> Compared:
    """Compress a picture with each k, and measure the real files.

    Without `k`, a spread suits the picture. `method` and `patch` may list several layouts. `peers`
    adds JPEG, WebP, AVIF and `compress(psnr=)`. With a clean `reference`, the picture is denoised
    with each k instead. `crop` is the box to enlarge, and `page` counts from 0. `output` is saved
    at once, as by `Compared.save`. `draw=False` saves time where only the rows are wanted.
    """
    from pcaimage.pca.layouts import Layout
    from pcaimage.reports.comparison import sweeps
    from pcaimage.reports.display import Box

    ks, methods, patches = (
        [checked(name, value) for value in listed(values)]
        for name, values in (("k", k), ("method", method), ("patch", patch))
    )
    if peers and reference is not None:
        raise UsageError("`peers=True` and `reference=` conflict: give one of them")
    if patches and methods and "patches" not in methods:
        raise UsageError("`patch=` needs patches among the layouts of `method=`")
    settings = Settings(effort=effort, data_range=data_range)
    target = None if output is None else reporting.checked_output("output", output, SUFFIXES)
    source, twin = reporting.path_of(image_or_path), reporting.path_of(reference)
    picture = reporting.read_page(image_or_path, page, axes)
    picture = picture.stripped() if strip else picture
    with reporting.naming(twin):
        clean = None if reference is None else reporting.read_page(reference, page, axes)
    layouts = [
        Layout.for_k(picture.bands, name, side)
        for name in methods or ["patches" if patches else ""]
        for side in (patches if patches and name == "patches" else [DEFAULT_PATCH])
    ]
    input_bytes = source.stat().st_size if source and source.is_file() else None

    @cache
    def sweep(kind: str) -> "Comparison":
        request = sweeps.Request(layouts, ks or None, settings, crop and Box(*crop), kind)
        if clean:
            return sweeps.sweep_denoising(picture, clean, request)
        comparison = sweeps.sweep_compression(picture, request, input_bytes)
        if peers:
            from pcaimage.reports.comparison.peers import peer_curves

            comparison.peers = peer_curves(picture, comparison, settings)
        return comparison

    comparison = sweep(_kind_for(target) if draw or target else "none")
    job = "denoised" if clean else "compressed"
    names = {"input": str(source) if source else None, "output": str(target) if target else None}
    result = Compared(
        input=names["input"],
        output=target,
        summary=comparison.summary,
        rows=[Row(names | record) for record in comparison.records()],
        _table=comparison.table(),
        _title=f"{reporting.title_of(source)}, {job} with k components",
        _inputs=[*filter(None, [source, twin])],
        _sweep=sweep,
    )
    if target:
        result.save(target, force=force)
    return result


def _kind_for(output: Path | None) -> str:
    return "page" if output and output.suffix.lower() == ".html" else "figure"
