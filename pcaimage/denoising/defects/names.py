"""The defects that can be asked for, and words for those that were found. It loads no NumPy."""

from collections.abc import Iterable
from typing import Any

from pcaimage.checks import Choice
from pcaimage.errors import SettingError
from pcaimage.wording import counted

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
    found, phrases = found or {}, []
    if "salt_and_pepper" in found:
        phrases.append(f"salt and pepper {_rounded(100 * found['salt_and_pepper'])}%")
    if "specks" in found:
        count = found["specks"]
        none = "no other specks" if phrases else "no specks found"  # hot pixels may count as salt
        phrases.append(counted(count, "speck") if count else none)
    if "row_stripes" in found:
        sizes = {way: found[f"{way}_stripes"] for way in ("row", "column")}
        stripes = [f"{way} stripes {_rounded(size)}" for way, size in sizes.items() if size]
        phrases += stripes or ["no stripes found"]
    if "screen_pitch" in found:
        angle = round(found["screen_angle"]) % 90
        phrases.append(f"screen of {found['screen_pitch']:.1f} pixels at {angle} degrees")
    elif "screen" in found:
        phrases.append("screen of scattered dots" if found["screen"] else "no screen found")
    return phrases


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"  # 630, not 6.3e+02
