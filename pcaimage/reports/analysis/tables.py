"""A table's numbers, with the names of its columns and rows, from CSV, `.npy` or a DataFrame."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcaimage.errors import PictureError, SettingError
from pcaimage.pca.tables import as_table
from pcaimage.reports.analysis.arrays import read_array
from pcaimage.reports.analysis.delimited import Row, read_rows
from pcaimage.reports.analysis.headers import INDEX_HEADER, header_and_body, mostly_numbers
from pcaimage.reports.analysis.labels import LABEL_HEADERS, column_index
from pcaimage.reports.analysis.numerals import decimal_mark, is_missing, number_in
from pcaimage.reports.text import some
from pcaimage.wording import counted

_log = logging.getLogger("pcaimage")
_DATE_HEADER = re.compile(
    r"(?<![a-z])(date|datetime|timestamp|datum|fecha)(?![a-z])", re.IGNORECASE
)
_SERIAL_DAYS = 18_264, 54_789  # 1950 and 2050, as a spreadsheet counts days


@dataclass(frozen=True)
class Table:
    values: np.ndarray
    columns: list[str] | None = None
    labels: list[str] | None = None
    names: list[str] | None = None  # of the samples
    whole: np.ndarray | None = (
        None  # which of the given rows are in `values`, if any can be missing
    )


class _Column(NamedTuple):
    name: str
    cells: Sequence[Any] | np.ndarray
    numbers: np.ndarray | None  # None for text


def read_table(subject: Any, label_column: str | None, decimal: str | None) -> Table:
    """From a path, a DataFrame or an array. `label_column` is a name, or a number from 1."""
    if isinstance(subject, Path) and subject.suffix.lower() != ".npy":
        return _from_text(subject, label_column, decimal)
    if hasattr(subject, "columns"):
        arrays = [(str(name), np.asarray(subject[name])) for name in subject.columns]
        return _assembled([_of_frame(*pair) for pair in arrays], label_column, has_header=True)
    if label_column:
        raise SettingError("an array has no named columns: give its labels with `labels=`")
    return Table(as_table(read_array(subject) if isinstance(subject, Path) else subject))


def _of_frame(name: str, cells: np.ndarray) -> _Column:
    if cells.ndim != 1:
        raise PictureError(f"several columns are called {name!r}")
    is_numeric = cells.dtype.kind in "buif" or all(isinstance(cell, int | float) for cell in cells)
    return _Column(name, cells, cells.astype(np.float64) if is_numeric else None)


def _from_text(path: Path, label_column: str | None, decimal: str | None) -> Table:
    rows, delimiter = read_rows(path, "\t;|, ")
    header, body = header_and_body(rows)
    by_column = list(zip(*(row.cells for row in body), strict=True))
    names = header or [str(index + 1) for index in range(len(by_column))]
    label = column_index(names, label_column) if label_column else None
    numeric = [i for i, cells in enumerate(by_column) if i != label and mostly_numbers(cells)]
    placed = ((row.line, row.cells[index]) for row in body for index in numeric)
    mark = {"point": ".", "comma": ","}[decimal] if decimal else decimal_mark(placed, delimiter)
    columns = [
        _Column(name, cells, _numbers(name, cells, body, mark) if index in numeric else None)
        for index, (name, cells) in enumerate(zip(names, by_column, strict=True))
    ]
    return _assembled(columns, label_column, has_header=bool(header))


def _numbers(name: str, cells: Sequence[str], rows: list[Row], mark: str) -> np.ndarray:
    try:
        if mark == ".":
            return np.array(cells, np.float64)
    except ValueError:
        pass  # some cell is not plain
    values = [number_in(cell, mark) for cell in cells]
    if None in values:
        index = values.index(None)
        raise PictureError(
            f"line {rows[index].line}: {cells[index]!r} in column {name} is not a number like the "
            "others: correct it, or empty the cell to leave the row out"
        )
    return np.array(values)


def _assembled(columns: list[_Column], label_column: str | None, has_header: bool) -> Table:
    """Sorts the columns into variables, one of labels and one of the samples' names."""
    label = (
        columns.pop(column_index([c.name for c in columns], label_column)) if label_column else None
    )
    columns = [c for c in columns if not all(is_missing(str(cell)) for cell in c.cells)]
    variables = [
        c
        for c in columns
        if c.numbers is not None and not _is_about_rows(c, c is columns[0] and has_header)
    ]
    others = [c for c in columns if not any(c is variable for variable in variables)]
    if not variables:
        raise PictureError("no column holds numbers to analyze")
    naming = next((c for c in others if len({*c.cells}) == len(c.cells)), None)
    rest = [c for c in others if c is not naming]
    if not label and len(rest) == 1:
        label = rest.pop()
        _log.info("took the labels from column %s", label.name)
    if naming:
        _log.info("took column %s for the rows' names", naming.name or "1")
    if rest:
        hint = "" if label else "; `label_column=` takes one for the labels"
        _log.info(
            "left out what is no measurement: column %s%s", some([c.name for c in rest]), hint
        )
    for column in variables:
        days = column.numbers
        if days is not None and _may_be_dates(days) and (np.diff(days) >= 0).all():
            _log.warning(
                "column %s counts as a measurement: if it holds dates, head it 'date'", column.name
            )
    values = np.column_stack([c.numbers for c in variables if c.numbers is not None])
    whole = np.isfinite(values).all(axis=1)
    if not whole.all():
        gaps = np.count_nonzero(~np.isfinite(values), axis=0)
        where = f"most in column {variables[int(gaps.argmax())].name}"
        if whole.mean() < 0.5:
            raise PictureError(f"over half of the rows lack values, {where}: fill or remove it")
        _log.warning(
            "left out %s with missing values, %s", counted(int((~whole).sum()), "row"), where
        )

    def kept(column: _Column | None) -> list[str] | None:
        return column and [str(cell) for cell, ok in zip(column.cells, whole, strict=True) if ok]

    names = _distinct([c.name for c in variables]) if has_header else None
    return Table(values[whole], names, kept(label), kept(naming), whole)


def _is_about_rows(column: _Column, is_first: bool) -> bool:
    """Whether a column of numbers counts, classes or dates the rows, and so measures nothing."""
    numbers = column.numbers
    if numbers is not None and _DATE_HEADER.search(column.name) and _may_be_dates(numbers):
        return True
    if numbers is None or np.any(numbers % 1):
        return False
    counts_up = (
        is_first and len(numbers) > 4 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    )
    is_named_so = column.name.lower() in LABEL_HEADERS - {"y"} or INDEX_HEADER.fullmatch(
        column.name
    )
    return bool(counts_up or is_named_so)


def _may_be_dates(numbers: np.ndarray) -> bool:
    known = numbers[np.isfinite(numbers)]
    return bool(((known >= _SERIAL_DAYS[0]) & (known < _SERIAL_DAYS[1])).all())


def _distinct(names: list[str]) -> list[str]:
    """Empty and repeated names are told apart by their place."""
    uses = Counter(names)
    return [
        name if name and uses[name] == 1 else f"{name} ({place})".lstrip()
        for place, name in enumerate(names, 1)
    ]
