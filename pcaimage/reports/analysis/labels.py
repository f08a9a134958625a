"""Reads the file that gives each row of a table its label."""

import csv
import io
import logging
import re
from collections import Counter
from pathlib import Path

from pcaimage.errors import PictureError, SettingError
from pcaimage.files.sources import opened
from pcaimage.reports.analysis.arrays import read_array

_USUAL_HEADERS = {"label", "labels", "class", "group", "target", "category", "name", "y"}
_CELL_EDGES = r'[ "]*(?:[\t;,]|^|$)[ "]*'

Row = tuple[int, list[str]]  # the line's number, and its cells


def read_labels(path: Path, samples: int, column: str | None = None) -> list[str]:
    """One label for each sample, from a `.npy` array, a CSV file or lines of text."""
    if path.suffix.lower() == ".npy":
        array = read_array(path).squeeze()
        if array.shape != (samples,):
            raise PictureError(f"the labels have shape {array.shape}, for {samples:,} rows")
        return array.astype(str).tolist()
    name = column.casefold() if column and not column.isdecimal() else None
    rows = _read_rows(path, name)
    if not rows:
        raise PictureError("the file holds no labels")
    index = _column_index(rows, column)
    for line, cells in rows:
        if len(cells) != len(rows[0][1]):
            raise PictureError(
                f"line {line} has {len(cells)} columns, but line {rows[0][0]} has {len(rows[0][1])}"
            )
    labels = [cells[index] for _, cells in rows]
    is_unique = Counter(labels)[labels[0]] == 1
    is_header = bool(name) or (is_unique and labels[0].lower() in _USUAL_HEADERS)
    if is_header or (is_unique and len(labels) == samples + 1):
        if not is_header:
            logging.getLogger("pcaimage").info("took %r for a header", labels[0])
        labels = labels[1:]
    elif is_unique and len(labels) == samples and rows[-1][0] - rows[0][0] == samples:
        # Either reading fits the count, and the wrong one would shift labels onto other rows.
        raise PictureError(
            f"cannot tell whether {labels[0]!r} is a header and the empty line a missing label: "
            "fill that line or remove it"
        )
    if len(labels) != samples:
        raise PictureError(
            f"there are {len(labels):,} labels for {samples:,} rows: "
            "give one label a line, under at most one header line"
        )
    return labels


def _read_rows(path: Path, name: str | None) -> list[Row]:
    """The lines that are not empty, less any title above the header that holds `name`."""
    with opened(path) as file:
        try:
            text = file.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise PictureError("the labels are not UTF-8 text: save them as UTF-8") from error
    if "\0" in text:
        raise PictureError("the labels are not UTF-8 text: save them as UTF-8")
    # In a plain list a comma is part of the label.
    delimiters = "\t;," if path.suffix.lower() == ".csv" else "\t"
    lines = [line for line in text.splitlines() if line.strip()]
    headers = (line for line in lines if name and name in re.split(_CELL_EDGES, line.casefold()))
    first = next(headers, lines[0] if lines else "")
    unquoted = re.sub('"[^"]*"', "", first)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=max(delimiters, key=unquoted.count),
        skipinitialspace=True,
        strict=True,
    )
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise PictureError(f"line {reader.line_num} cannot be read: {error}") from error
    named = (index for index, (_, cells) in enumerate(rows) if name in [*map(str.casefold, cells)])
    return [row for row in rows[next(named, 0) :] if any(row[1])]


def _column_index(rows: list[Row], column: str | None) -> int:
    first = rows[0][1]
    names = [name.casefold() for name in first]
    used = {index for _, cells in rows for index, cell in enumerate(cells) if cell}
    if column is None and len(used) == 1:
        return used.pop()
    if column and column.isdecimal() and 1 <= int(column) <= len(first):
        return int(column) - 1
    if column and names.count(column.casefold()) == 1:
        return names.index(column.casefold())
    raise SettingError(
        f"`label_column=` must name one column, or give its number from 1 to {len(first)}; "
        f"the first line holds {', '.join(map(repr, first[:8]))}"
    )
