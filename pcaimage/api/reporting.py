"""What `compare` and `analyze` share: pictures in, rows and a report out."""

import base64
import html
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pcaimage import files
from pcaimage.api.results import Record, Result, records_table
from pcaimage.errors import FileError, SettingError, UsageError
from pcaimage.files.atomic import check_writable
from pcaimage.files.sources import PathLike, stem_of
from pcaimage.reports.commands import Recommendation
from pcaimage.wording import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pcaimage.picture.model import Picture
    from pcaimage.reports.sheet import Drawing

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
REPORT_SUFFIXES = (*FIGURE_SUFFIXES, ".html")
Found = TypeVar("Found")


class Row(dict[str, Any]):
    """A line of `--json`. Its keys, which depend on what was compared, are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Views(Generic[Found]):
    """Results with their pictures. If those were not kept, they are made again when first shown."""

    def __init__(self, make: Callable[[bool], Found], found: Found, has_pictures: bool) -> None:
        self._make, self._found = None if has_pictures else make, found

    def __call__(self) -> Found:
        if self._make:
            self._found, self._make = self._make(True), None
        return self._found


@dataclass(frozen=True, kw_only=True)
class Report(Result, ABC):
    """What `compare` found."""

    input: str | None
    output: Path | None
    summary: str
    recommendation: Recommendation
    rows: list[Row] = field(repr=False)
    _table: list[str] = field(repr=False)
    _title: str = field(repr=False)
    _inputs: list[Path] = field(repr=False)

    def records(self) -> list[Record]:
        return [*self.rows]

    def table(self) -> list[str]:
        """The rows as lines for a terminal."""
        return self._table

    def figure(self) -> "Figure":
        """The results as a matplotlib figure."""
        return self._drawing().figure()

    def save(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the figure (.png, .svg, .pdf), or a page to explore (.html)."""
        output = checked_output("output", path, REPORT_SUFFIXES)
        suffix = output.suffix.lower()
        report = self._page() if suffix == ".html" else self._drawing().rendered(suffix)
        files.write_bytes(output, report, force=force, inputs=self._inputs)
        return output

    @abstractmethod
    def _page(self) -> bytes: ...

    @abstractmethod
    def _drawing(self) -> "Drawing": ...

    def _repr_html_(self) -> str:
        shown = [{key: row[key] for key in row if key != "output"} for row in self.rows]
        return (
            html_figure(self._drawing()) + records_table(shown) + html_advice(self.recommendation)
        )


def path_of(subject: Any) -> Path | None:
    """None for an array or a Pillow image."""
    return Path(subject) if isinstance(subject, str | os.PathLike) else None


def title_of(source: Path | None) -> str:
    if source is None:
        return "the array"
    return printable(source.name if source.name not in ("", "..") else source.resolve().name)


def beside(source: Path, ending: str) -> Path:
    """The path next to a file or folder that has its name with this ending."""
    named = source.resolve() if source.name in ("", "..") else source
    return named.parent / f"{named.name if source.is_dir() else stem_of(named)}{ending}"


def listed(values: Any) -> list[Any]:
    """A setting that takes none, one or several values."""
    is_one = isinstance(values, str) or not hasattr(values, "__iter__")
    return [] if values is None else [values] if is_one else [*dict.fromkeys(values)]


def read_page(subject: Any, page: int | None, axes: str | None) -> "Picture":
    """The only page of a file or array, or the one with this number, counted from 0."""
    from pcaimage.picture.intake import as_pages

    if path := path_of(subject):
        return files.read_picture(path, page, axes=axes)
    chosen = [
        *islice(as_pages(subject, axes), max(page or 0, 0), 2 if page is None else max(page + 1, 0))
    ]
    if len(chosen) != 1:
        raise SettingError(
            "it has several pages: `page=` chooses one" if chosen else "there is no such page"
        )
    return chosen[0].alone()


def checked_output(
    setting: str, given: PathLike, suffixes: Sequence[str], inputs: Sequence[Path] = ()
) -> Path:
    """Refuse before the work what could not be written after it."""
    path = Path(given)
    if path.suffix.lower() not in suffixes:
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise UsageError(f"`{setting}=` must end in {choices}, but is {path}")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {path}: its folder does not exist")
    check_writable(path, inputs)
    return path


def html_advice(recommendation: Recommendation) -> str:
    reason, command = html.escape(recommendation.reason), html.escape(recommendation.command or "")
    return f"<p>{reason}</p><pre>{command}</pre>"


def html_figure(drawing: "Drawing") -> str:
    encoded = base64.b64encode(drawing.rendered(".png")).decode()
    return f'<img style="max-width:100%" alt="figure" src="data:image/png;base64,{encoded}">'
