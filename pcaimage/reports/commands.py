"""Spells what a user should run next: a command for a file, and a Python call for an array."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pcaimage.checks import DEFAULT_PATCH
from pcaimage.wording import printable

if TYPE_CHECKING:
    from pcaimage.pca.layouts import Layout


class Recommendation(NamedTuple):
    k: int | None  # None where no k is the best choice
    reason: str
    command: str | None  # None where there is nothing to do

    def lines(self) -> list[str]:
        return [self.reason, *filter(None, [self.command and f"  {self.command}"])]


@dataclass(frozen=True)
class Commands:
    """`settings` are what every command must repeat to give the result that was shown."""

    source: Path | None
    settings: dict[str, Any] = field(default_factory=dict)

    def spelled(self, verb: str, **settings: Any) -> str:
        given = {
            name: value
            for name, value in (settings | self.settings).items()
            if value is not None and value is not False and (verb, name) not in _NOT_TAKEN
        }
        if self.source is None:
            keywords = "".join(
                f", {name}={value!r}" for name, value in given.items() if name != "strip"
            )
            return f"pcaimage.{verb}(data{keywords})"
        if verb == "compress" and self.source.suffix.lower() == ".pcai":  # its own default output
            given["output"] = self.source.with_suffix(f".k{given['k']}.pcai")
        words = ["pcaimage", verb, quoted(self.source)]
        for name, value in given.items():
            words.append(_SHORT.get(name, f"--{name.replace('_', '-')}"))
            words += [] if value is True else [quoted(value)]
        return " ".join(words)


_SHORT = {"k": "-k", "output": "-o"}
_NOT_TAKEN = {("denoise", "data_range")}  # there it only scales the figures of a reference


def layout_settings(layout: "Layout", bands: int) -> dict[str, Any]:
    """The settings that choose this layout, less those that are the default."""
    is_usual = layout.method == layout.for_k(bands).method
    has_patch = layout.method == "patches" and layout.patch != DEFAULT_PATCH
    return {
        "method": None if is_usual else layout.method,
        "patch": layout.patch if has_patch else None,
    }


def quoted(value: object, windows: bool = os.name == "nt") -> str:
    """One word for this system's shell, which can neither run anything nor pass for an option."""
    word = str(value)
    if isinstance(value, Path) and word.startswith("-"):
        word = f"./{word}"
    if windows:
        if re.fullmatch(r"[\w.:\\/-]+", word):
            return word
        if not re.search('[$`%!"\u201c-\u201e]', word):
            return f'"{word}"'
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"  # for PowerShell
    if printable(word) == word:
        return shlex.quote(word)
    plain = (
        chr(b) if re.match(rb"[\w./-]", bytes([b])) else f"\\{b:03o}" for b in os.fsencode(word)
    )
    return f"$'{''.join(plain)}'"
