"""Small rules for the text that people read."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NOT_CHARACTERS = re.compile("[\ud800-\udfff\ufffe\uffff]")  # as from a name's stray bytes
_MOST_NAMED = 5


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey or that XML would refuse."""
    escaped = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
    return _NOT_CHARACTERS.sub("\ufffd", escaped)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: list[str]) -> str:
    """The first few in brackets, to follow their count."""
    more = ", ..." if len(names) > _MOST_NAMED else ""
    return f" ({', '.join(names[:_MOST_NAMED])}{more})" if names else ""
