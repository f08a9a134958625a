"""What `compare` and `analyze` share: the default page, and the default name of the figure."""

import logging
from pathlib import Path

from pcaimage import files
from pcaimage.api.reporting import beside
from pcaimage.cli import options

page_option = options.page_option(
    "The page of a file that has several, counted from 1.  [default: 1]"
)


def output_path(source: Path, given: Path | None, ending: str) -> Path | None:
    """The figure's path: as given, inside a given folder, or beside the input."""
    usual = beside(source, ending)
    if given is None:
        return usual if usual.parent.is_dir() else None  # the input is missing
    return given / usual.name if given.is_dir() else given


def chosen_page(source: Path, page: int | None, axes: str | None) -> int | None:
    """The first of several, with a notice, unless `--page` chose."""
    if page is None and source.is_file() and (pages := files.count_pages(source, axes=axes)) > 1:
        logging.getLogger("pcaimage").info("took page 1 of %d: --page chooses another", pages)
        return 0
    return page
