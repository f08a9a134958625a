"""What `compare` and `analyze` share: the default page, and the default name of the figure."""

import logging
from pathlib import Path

from pcaimage import files
from pcaimage.cli import options

page_option = options.page_option(
    "The page of a file that has several, counted from 1.  [default: 1]"
)


def output_path(source: Path, given: Path | None, ending: str) -> Path | None:
    """The figure's path: as given, inside a given folder, or beside the input."""
    named = source.resolve() if source.name in ("", "..") else source
    name = f"{named.name if source.is_dir() else named.stem}{ending}"
    if given is None:
        return named.parent / name if named.parent.is_dir() else None  # the input is missing
    return given / name if given.is_dir() else given


def chosen_page(source: Path, page: int | None, axes: str | None) -> int | None:
    """The first of several, with a notice, unless `--page` chose."""
    if page is None and source.is_file() and (pages := files.count_pages(source, axes=axes)) > 1:
        logging.getLogger("pcaimage").info("took page 1 of %d: --page chooses another", pages)
        return 0
    return page
