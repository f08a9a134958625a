"""Figures and names as text: in captions, aligned columns and CSV."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any, TextIO, TypeVar

from pcaimage.wording import printable

Item = TypeVar("Item")

_FORMULA_STARTS = ("=", "+", "-", "@")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines whose columns are flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in rows]


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name such as `=1+1.png`; an apostrophe keeps it text."""
    if not isinstance(value, str | PurePath):
        return value
    words = printable(str(value))  # the table may go to a terminal
    is_formula = words.lstrip().startswith(_FORMULA_STARTS) and not is_number(words)
    return f"'{words}" if is_formula else words


def percent(share: float, least_digits: int = 1) -> str:
    """With enough digits that only the whole reads as 100%."""
    digits = 1 if share > 1 - 1e-9 else max(1, math.ceil(-math.log10(1 - share)) - 1)
    return f"{share:.{min(max(digits, least_digits), 5)}%}"


def share(part: float) -> str:
    return f"{part:,.{0 if part >= 0.1 else 1 if part >= 0.001 else 3}%}"


def decibels(psnr: float) -> str:
    return f"{psnr:.2f} dB" if math.isfinite(psnr) else "exact"


def byte_count(size: int) -> str:
    unit, name = next(pair for pair in ((10**6, "MB"), (10**3, "kB"), (1, "B")) if size >= pair[0])
    return f"{size / unit:.{int(unit > 1)}f} {name}"


def ratio(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}:1"


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """All the items, or as many as allowed from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(step * (len(items) - 1) / max(most - 1, 1))] for step in range(most)]


def amount(value: float) -> str:
    """Three digits, as 6350 and not 6.35e+03."""
    return f"{value:#.3g}" if 0 < value < 99.9 else f"{float(f'{value:.3g}'):g}"


def some(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:6])) + f" and {len(items) - 6:,} more" * (len(items) > 6)
