"""Splits text as spreadsheets and people save it into rows of cells."""

import csv
import io
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from pcaimage.errors import PictureError
from pcaimage.files.sources import opened

# What spreadsheets write. A short file would fit dozens of other code pages equally well.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LINES_JUDGED = 200


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(path: Path, delimiters: str) -> tuple[list[Row], str]:
    """The lines that are not empty, split by the delimiter that suits most, and that delimiter."""
    with opened(path) as file:
        content = file.read()
    readings = from_bytes(content, threshold=1, cp_isolation=_ENCODINGS)
    # The library ranks by how much a reading looks like prose, which a table of numbers does not.
    decoded = max(readings, key=lambda each: "utf_8" in each.could_be_from_charset, default=None)
    if decoded is None or "\0" in (text := str(decoded).removeprefix("\ufeff")):
        raise PictureError("it is not text: save it as CSV in UTF-8")
    lines = io.StringIO(unicodedata.normalize("NFC", text), newline="").readlines()
    delimiter = max(delimiters, key=lambda each: _evenness(lines, each))
    if delimiter == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise PictureError(f"line {reader.line_num} cannot be read: {error}") from error
    return [row for row in rows if any(row.cells)], delimiter


def _evenness(lines: list[str], delimiter: str) -> float:
    """How many lines it splits into the commonest number of cells. The earlier one wins a tie."""
    filled = (line.strip("\r\n ") for line in lines if line.strip())
    rows = (
        next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
        for line in islice(filled, _LINES_JUDGED)
    )
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    # Commas also stand in numbers and titles, and spaces everywhere, so they must fit far better.
    return max(widths.values(), default=0) * {",": 0.6, " ": 0.3}.get(delimiter, 1)
