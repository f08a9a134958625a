"""The defects that can be asked for, and words for those that were found. It loads no NumPy."""

from collections.abc import Iterable
from typing import Any

from pcaimage.checks import Choice
from pcaimage.errors import SettingError

REMOVABLE = ("specks", "stripes", "screen")

Found = dict[str, Any]  # what `--json` prints under "defects"


def checked_remove(asked: Any) -> tuple[str, ...]:
    """The names in `asked`: None, a list of names, or names joined by commas."""
    asked = () if asked is None else asked
    entries = asked if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    names = []
    for entry in entries:
        if not isinstance(entry, str):
            raise SettingError(f"remove takes names out of {', '.join(REMOVABLE)}, not {asked!r}")
        names += [Choice(REMOVABLE).checked("remove", name.strip()) for name in entry.split(",")]
    return tuple(name for name in REMOVABLE if name in names)


def describe_defects(found: Found | None) -> list[str]:
    """A phrase of the result line for each defect that was found or asked for."""
    return []
