"""Reads numbers as people write them: with either decimal mark, groups of digits, and units."""

import math
import re
import unicodedata
from collections.abc import Iterable

from pcaimage.errors import PictureError

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "?", "."}
_UNITS = re.compile(r" ?[%$€£¥] ?")


def _form(mark: str, groupers: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groupers} '\u2019][0-9]{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_numeral(cell: str) -> bool:
    return any(number_in(cell, mark) is not None for mark in _FORMS)


def number_in(cell: str, mark: str) -> float | None:
    """The cell's value with this decimal mark: NaN if it is missing, and None if it is text."""
    if not _FORMS[mark].fullmatch(cell):
        if is_missing(cell):
            return math.nan
        plain = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
        cell = _UNITS.sub("", plain, count=1)
        cell = f"-{cell[1:-1]}" if cell[:1] + cell[-1:] == "()" else cell  # as in accounts
        cell = f"-{cell[:-1]}" if cell.endswith("-") else cell
        if not _FORMS[mark].fullmatch(cell):
            return None
    return float(re.sub(rf"[^-+0-9eE{mark}]", "", cell).replace(",", "."))


def decimal_mark(cells: Iterable[tuple[int, str]], delimiter: str) -> str:
    """The mark shown by the first cell that can be read one way only. Cells come with lines."""
    doubtful = None
    for line, cell in cells:
        if "." in cell or "," in cell:
            readings = [mark for mark in _FORMS if number_in(cell, mark) is not None]
            if len(readings) == 1:
                return readings[0]
            # Where commas or spaces part the cells, a bare point is not in doubt.
            if readings and not is_missing(cell) and ("," in cell or delimiter not in ", "):
                doubtful = doubtful or (line, cell)
    if doubtful:
        line, cell = doubtful
        raise PictureError(
            f"line {line}: {cell} may be {number_in(cell, '.'):g} or {number_in(cell, ','):g}: "
            "give `decimal=point` or `decimal=comma`"
        )
    return "."
