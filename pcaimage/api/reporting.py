"""What `compare` and `analyze` share: one page in, one figure out."""

import base64
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.errors import FileError, SettingError, UsageError
from pcaimage.files.sources import PathLike
from pcaimage.wording import printable

if TYPE_CHECKING:
    from pcaimage.picture.model import Picture
    from pcaimage.reports.sheet import Drawing

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")


def path_of(subject: Any) -> Path | None:
    """None for an array or a Pillow image."""
    return Path(subject) if isinstance(subject, str | os.PathLike) else None


def title_of(source: Path | None) -> str:
    if source is None:
        return "the array"
    return printable(source.name if source.name not in ("", "..") else source.resolve().name)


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


def checked_output(setting: str, given: PathLike, suffixes: Sequence[str]) -> Path:
    """Refuse before the work what could not be written after it."""
    path = Path(given)
    if path.suffix.lower() not in suffixes:
        choices = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise UsageError(f"`{setting}=` must end in {choices}, but is {path}")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {path}: its folder does not exist")
    return path


@contextmanager
def naming(path: Path | None) -> Iterator[None]:
    """Note on an error which file it is about, unless an inner block has."""
    try:
        yield
    except Exception as error:
        if path and not hasattr(error, "__notes__"):
            error.add_note(os.fspath(path))
        raise


def html_figure(drawing: "Drawing") -> str:
    encoded = base64.b64encode(drawing.rendered(".png")).decode()
    return f'<img style="max-width:100%" alt="figure" src="data:image/png;base64,{encoded}">'
