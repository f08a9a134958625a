"""What `compare` and `analyze` share: one page in, one figure out."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcaimage.codec.settings import Settings
from pcaimage.errors import FileError
from pcaimage.reports.text import printable

if TYPE_CHECKING:
    from pcaimage.layouts import Layout
    from pcaimage.picture import Picture

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")

page_option = click.option(
    "--page",
    type=click.IntRange(min=1),
    metavar="N",
    help="The page of a file that has several, counted from 1.  [default: 1]",
)


def output_path(source: Path, given: Path | None, ending: str, suffixes: Sequence[str]) -> Path:
    """The figure's path: as given, inside a given folder, or beside the input."""
    named = source.resolve() if source.name in ("", "..") else source
    name = f"{named.name if source.is_dir() else named.stem}{ending}{suffixes[0]}"
    path = named.parent / name if given is None else given / name if given.is_dir() else given
    if source.exists() or given:  # a missing input is the error to report
        check_output("-o", path, suffixes)
    return path


def check_output(option: str, path: Path, suffixes: Sequence[str]) -> None:
    """Refuse before the work what could not be written after it."""
    if path.suffix.lower() not in suffixes:
        listed = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise click.UsageError(f"{option} must end in {listed}, but is {path}")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {path}: its folder does not exist")


def title_of(source: Path) -> str:
    return printable(source.name if source.name not in ("", "..") else source.resolve().name)


def read_page(source: Path, page: int | None) -> "Picture":
    from pcaimage import files

    if page is None and source.is_file() and (pages := files.count_pages(source)) > 1:
        logging.getLogger("pcaimage").info("took page 1 of %d: --page chooses another", pages)
    return files.read_picture(source, (page or 1) - 1)


def layout_for(picture: "Picture", method: str | None, patch: int) -> "Layout":
    """The layout that `compress -k` would use."""
    from pcaimage.layouts import Layout

    Settings(patch=patch)  # checks its range
    return Layout.for_k(picture.bands, method, patch)
