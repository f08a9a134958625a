"""What every typed result can do: give its JSON record, and show itself in a notebook."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, TypeVar

from pcaimage.wording import printable

Record = dict[str, Any]
_MOST_ROWS_SHOWN = 60


def optional() -> Any:
    """A field that only some results have. The others hold None, and their records leave it out."""
    return field(default=None, metadata={"optional": True})


@dataclass(frozen=True, kw_only=True)
class Result:
    """Its attributes are the keys of the command's `--json`."""

    def as_record(self) -> Record:
        return {
            spec.name: _plain(getattr(self, spec.name))
            for spec in fields(self)
            if not spec.name.startswith("_")
            and not (spec.metadata.get("optional") and getattr(self, spec.name) is None)
        }

    def records(self) -> list[Record]:
        """The lines of `--json`."""
        return [self.as_record()]

    def _repr_html_(self) -> str:
        record = self.as_record()
        pages = record.pop("page_details", [])
        return html_table(record.items()) + (records_table(pages) if len(pages) > 1 else "")


Listed = TypeVar("Listed", bound=Result)


class Results(list[Listed]):
    """A list that shows as one table."""

    def _repr_html_(self) -> str:
        return records_table([result.as_record() for result in self])


def shared_values(results: Sequence[Result]) -> Record:
    """Each attribute of the results: its value where all agree, and otherwise None."""
    columns = {
        spec.name: [getattr(result, spec.name) for result in results]
        for spec in (fields(results[0]) if results else ())
    }
    return {
        name: values[0] if values.count(values[0]) == len(values) else None
        for name, values in columns.items()
    }


def records_table(records: Sequence[Record]) -> str:
    keys = [*dict.fromkeys(key for record in records for key in record)]
    rows = [[record.get(key) for key in keys] for record in records[:_MOST_ROWS_SHOWN]]
    if hidden := len(records) - len(rows):
        rows.append([f"and {hidden:,} more"])
    return html_table(rows, keys)


def html_table(rows: Iterable[Iterable[Any]], header: Sequence[str] = ()) -> str:
    import html

    def line(cells: Iterable[Any], tag: str) -> str:
        escaped = (html.escape(printable(_spelled(cell))) for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in escaped)}</tr>"

    head = line(header, "th") if header else ""
    return f"<table>{head}{''.join(line(row, 'td') for row in rows)}</table>"


def _plain(value: Any) -> Any:
    if isinstance(value, Result):
        return value.as_record()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return [*map(_plain, value)] if isinstance(value, list) else value


def _spelled(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {item}" for key, item in value.items())
    if isinstance(value, float):
        return f"{value:.6g}"
    return (
        "" if value is None else os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    )
