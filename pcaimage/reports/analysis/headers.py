"""Finds a table's header and body among the rows of a text file."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pcaimage.errors import PictureError
from pcaimage.reports.analysis.delimited import Row
from pcaimage.reports.analysis.labels import LABEL_HEADERS
from pcaimage.reports.analysis.numerals import is_missing, is_numeral, number_in
from pcaimage.reports.text import some

_log = logging.getLogger("pcaimage")
INDEX_HEADER = re.compile(r"|#|no\.?|nr\.?|row|index|date|unnamed: 0|(.*[ _.])?id", re.IGNORECASE)
_SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_ROWS_JUDGED = 200
_LEAST_WAVELENGTHS = 8


def header_and_body(rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    """Leaves out comments, titles above the table, and notes and totals below it."""
    comments = {row.line: row for row in rows if row.cells[0].startswith("# ")}
    rows = [row for row in rows if row.line not in comments]
    filled = [index for index, row in enumerate(rows) if _holds_numbers(row)]
    if not filled:
        raise PictureError("it holds no table of numbers with two columns or more")
    width = Counter(len(rows[index].cells) for index in filled).most_common(1)[0][0]
    counts = [sum(map(bool, rows[index].cells)) for index in filled]
    usual = np.median(counts)
    filled = [index for index, count in zip(filled, counts, strict=True) if count > usual / 2]
    above, body = rows[: filled[0]], rows[filled[0] : filled[-1] + 1]
    below = rows[filled[-1] + 1 :]
    while len(body) > 1 and any(map(_SUMMARY_ROW.fullmatch, body[-1].cells[:2])):
        below.insert(0, body.pop())
    headers = [row for row in above if sum(map(bool, row.cells)) > usual / 2]
    if len(body) > 1 and _heads(body[0], body[1:_ROWS_JUDGED]):
        headers = [body.pop(0)]
        _log.info("took line %d for the header", headers[0].line)
    # Units may lie under the names, and repeat or leave gaps where names do not.
    touching = [row for row in headers if row.line >= headers[-1].line - 1]
    header = max(touching, key=lambda row: len({*row.cells} - {""}), default=None)
    remark = comments.get(body[0].line - 1)
    if not header and remark and len(remark.cells) == width:  # as numpy.savetxt writes it
        header = Row(remark.line, [remark.cells[0].removeprefix("# "), *remark.cells[1:]])
    if skipped := [row.line for row in above + below if row is not header]:
        _log.info("left out what is no row of the table: line %s", some(skipped))
    if header and len(header.cells) == width - 1 and not is_missing(body[0].cells[-1]):
        header.cells.insert(0, "")  # R gives the rows' names no header
    # Empty cells at the end may be missing or spare, but a lost cell would shift the rest.
    used = max(index + 1 for row in body for index, cell in enumerate(row.cells[:width]) if cell)
    for row in filter(None, [header, *body]):
        if any(row.cells[width:]) or len(row.cells) < used:
            raise PictureError(f"line {row.line} has {len(row.cells)} columns, not {used}")
        del row.cells[used:]
    return header and header.cells, [row for row in body if not header or row.cells != header.cells]


def _holds_numbers(row: Row) -> bool:
    return len(row.cells) > 1 and any(is_numeral(c) and not is_missing(c) for c in row.cells)


def _heads(first: Row, rest: list[Row]) -> bool:
    """Whether a row with numbers in it is the header, as years or wavelengths would be."""
    columns = zip(first.cells, zip(*(row.cells for row in rest), strict=False), strict=False)
    tops = [(top, cells) for top, cells in columns if any(cells)]
    over_numbers = [is_numeral(top) for top, cells in tops if mostly_numbers(cells)]
    if 2 * sum(over_numbers) < len(over_numbers):
        return True
    corner, under = tops[0]
    if INDEX_HEADER.fullmatch(corner) or corner.lower() in {*LABEL_HEADERS, "sample"}:
        return corner not in under

    places = _values([top for top, _ in tops])
    if not _runs_one_way(places) or len(places) < 3:
        return False
    is_apart = all(
        not _values(cells).min() <= _values([top])[0] <= _values(cells).max()
        for top, cells in tops
        if _values([top]).size and _values(cells).size
    )
    is_alone = not any(_runs_one_way(_values(row.cells)) for row in rest)
    counts_from_0 = np.array_equal(places, range(len(places)))  # as pandas names columns
    is_long = len(places) >= _LEAST_WAVELENGTHS
    return (is_apart and (is_long or not np.any(places % 1))) or (
        is_alone and (is_long or counts_from_0)
    )


def _values(cells: Sequence[str]) -> np.ndarray:
    """The numbers among some cells, read roughly."""
    read = (number_in(cell.replace(",", "."), ".") for cell in cells if not is_missing(cell))
    return np.array([value for value in read if value is not None])


def _runs_one_way(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def mostly_numbers(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells[:: -(-len(cells) // _ROWS_JUDGED)] if not is_missing(cell)]
    return sum(map(is_numeral, given)) > len(given) / 2
