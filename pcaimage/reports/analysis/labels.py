"""Reads the file that gives each row of a table its label."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pcaimage.errors import PictureError, SettingError
from pcaimage.reports.analysis.arrays import read_array
from pcaimage.reports.analysis.delimited import Row, read_rows
from pcaimage.reports.text import is_number

LABEL_HEADERS = {"label", "labels", "class", "group", "target", "category", "name", "y"}


def read_labels(path: Path, samples: int, column: str | None = None) -> list[str]:
    """One label for each sample, from a `.npy` array, a CSV file or lines of text."""
    if path.suffix.lower() == ".npy":
        array = read_array(path).squeeze()
        if array.shape != (samples,):
            raise PictureError(f"the labels have shape {array.shape}, for {samples:,} rows")
        return array.astype(str).tolist()
    # In a plain list a comma is part of the label.
    rows, _ = read_rows(path, "\t;," if path.suffix.lower() == ".csv" else "\t")
    if not rows:
        raise PictureError("the file holds no labels")
    name = column.casefold() if column and not column.isdecimal() else None
    named = (index for index, row in enumerate(rows) if name in [*map(str.casefold, row.cells)])
    rows = rows[next(named, 0) :]  # less any title above the header
    index = column_index(rows[0].cells, column) if column else _only_column(rows)
    for line, cells in rows:
        if len(cells) != len(rows[0].cells):
            raise PictureError(
                f"line {line} has {len(cells)} columns, "
                f"but line {rows[0].line} has {len(rows[0].cells)}"
            )
    first, *rest = labels = [row.cells[index] for row in rows]
    is_unique = first not in rest
    is_header = bool(name) or (is_unique and first.lower() in LABEL_HEADERS)
    if is_header or (is_unique and len(rest) == samples):
        if not is_header:
            logging.getLogger("pcaimage").info("took %r for a header", first)
        labels = rest
    elif len(labels) == samples and _form(first) not in map(_form, rest):
        # Either reading fits the count, and the wrong one would shift labels onto other rows.
        raise PictureError(
            f"cannot tell whether {first!r} is a label, or a header above one label too few: "
            "add the missing label, or a first line that says label"
        )
    if len(labels) != samples:
        raise PictureError(
            f"there are {len(labels):,} labels for {samples:,} rows: "
            "give one label a line, under at most one header line"
        )
    return labels


def warn_of_near_twins(labels: Sequence[str]) -> None:
    """Labels that differ only as typing slips do stay apart, since they may be meant to."""
    first_spelling: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        bare = unicodedata.normalize("NFKC", label).casefold().rstrip(". ")
        if (other := first_spelling.setdefault(bare, label)) != label:
            logging.getLogger("pcaimage").warning("%r and %r count as two labels", other, label)
            return


def column_index(header: Sequence[str], column: str | None) -> int:
    """The place of the column with this name, or else with this number, counted from 1."""
    names = [name.casefold() for name in header]
    if column and column.isdecimal() and 1 <= int(column) <= len(header):
        return int(column) - 1
    if column and names.count(column.casefold()) == 1:
        return names.index(column.casefold())
    raise SettingError(
        f"`label_column=` must name one column, or give its number from 1 to {len(header)}; "
        f"the first line holds {', '.join(map(repr, header[:20]))}"
    )


def _only_column(rows: list[Row]) -> int:
    used = {index for row in rows for index, cell in enumerate(row.cells) if cell}
    return used.pop() if len(used) == 1 else column_index(rows[0].cells, None)


def _form(label: str) -> str:
    """What labels of one series, such as "s1" and "s20", have in common."""
    return "0" if is_number(label) else re.sub(r"\d+", "0", label)
