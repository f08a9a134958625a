"""Options and value types that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from pcaimage import limits, parallel
from pcaimage.checks import DEFAULT_PATCH, EFFORTS
from pcaimage.files.catalogue import WRITE_SUFFIXES

Command = Callable[..., Any]

_MOST_KS = 1024
_FORMATS = [suffix[1:] for suffix in WRITE_SUFFIXES]
_BYTE_UNITS = {
    "": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "t": 10**12,
    "ki": 2**10,
    "mi": 2**20,
    "gi": 2**30,
    "ti": 2**40,
}


class _Parsed(click.ParamType):
    """A value that `parse` reads from text, raising ValueError if it cannot."""

    def __init__(self, name: str, parse: Callable[[str], Any], example: str) -> None:
        self.name, self.parse, self.example = name, parse, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not {self.example}", param, ctx)


def _match(pattern: str, text: str) -> tuple[str, ...]:
    found = re.fullmatch(pattern, text.strip().lower())
    if not found:
        raise ValueError(text)
    return found.groups("")


def _parse_ks(text: str) -> list[int]:
    ks: list[int] = []
    for part in text.split(","):
        first, last, step = _match(r"(\d+)(?:-(\d+)(?::(\d+))?)?", part)
        span = range(int(first), int(last or first) + 1, int(step or 1))
        if not span or span[0] < 1 or len(ks) + len(span) > _MOST_KS:
            raise ValueError(text)
        ks.extend(span)
    return list(dict.fromkeys(ks))


def _parse_box(text: str) -> tuple[int, int, int, int]:
    x, y, width, height = map(int, text.split(","))
    if min(x, y) < 0 or min(width, height) < 1:
        raise ValueError(text)
    return x, y, width, height


def _parse_size(text: str) -> int:
    number, unit = _match(r"(\d+\.?\d*|\.\d+) ?([kmgt]i?)?b?", text)
    return int(round(float(number) * _BYTE_UNITS[unit], 3))


K_LIST = _Parsed(
    "k[,k...]", _parse_ks, f"a k of 1 or more, or up to {_MOST_KS} of them, as in 5,10,20 or 1-64:4"
)
BOX = _Parsed("x,y,w,h", _parse_box, "a box in pixels, as in 100,50,640,480")
BYTE_SIZE = _Parsed("size", _parse_size, "a size, as in 200kB, 1.5MB or 48000")
# The readers say why a file cannot be opened, so that in a batch one such file stops no other.
FILE_PATH = click.Path(path_type=Path, readable=False)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object per result."
)
force_option = click.option(
    "-f", "--force", is_flag=True, help="Replace existing outputs (never an input)."
)
data_range_option = click.option(
    "--data-range",
    type=float,
    help="The peak behind PSNR and SSIM.  [default: 255 for 8 bits, else the values' range]",
)
patch_option = click.option(
    "--patch", default=DEFAULT_PATCH, show_default=True, help="Side of a patch, in pixels."
)
effort_option = click.option(
    "--effort",
    type=click.Choice(EFFORTS),
    default="default",
    help="Trade time for a better result.",
)
format_option = click.option(
    "--format",
    "suffix",
    type=click.Choice(_FORMATS, case_sensitive=False),
    metavar="SUFFIX",
    callback=lambda ctx, param, value: value and f".{value}",
    help="Format of outputs that -o does not name, such as tif or jpg.  "
    "[default: a lossless one that holds the picture]",
)
axes_option = click.option(
    "--axes",
    metavar="LETTERS",
    help="What an array's dimensions are, such as TYX: Y, X, C for bands, Z and T for a stack.  "
    "[default: the file's own]",
)


def page_option(text: str) -> Callable[[Command], Command]:
    """The commands count pages from 1, and the library from 0."""
    return click.option(
        "--page",
        type=click.IntRange(min=1),
        metavar="N",
        callback=lambda ctx, param, value: value and value - 1,
        help=text,
    )


strip_option = click.option(
    "--strip", is_flag=True, help="Keep only the metadata that says how to read the pixels."
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Threads for one picture.  [default: its share of the cores]",
)
_LIMIT_HELP = {
    "pixels": "Most pixels in a page.",
    "bands": "Most bands.",
    "pages": "Most pages in a file.",
    "metadata": "Most bytes of metadata for a page.",
    "total": "Most bytes of pixels in a file, as in 100GB.",
}


def limit_options(command: Command) -> Command:
    """Add `--max-pixels` and its like, and run the command under those limits."""

    @wraps(command)
    def run(**options: Any) -> Any:
        with limits.allowing(**{name: options.pop(f"max_{name}") for name in _LIMIT_HELP}):
            return command(**options)

    limited: Command = run
    for name, text in reversed(_LIMIT_HELP.items()):
        text += f"  [default: {getattr(limits.Limits(), name):,}]"
        kind = BYTE_SIZE if name in ("metadata", "total") else int
        limited = click.option(f"--max-{name}", type=kind, metavar="N", help=text)(limited)
    return limited


def resource_options(command: Command) -> Command:
    """Add `--threads` and the limits, and run the command under them."""

    @threads_option
    @limit_options
    @wraps(command)
    def run(threads: int | None, **options: Any) -> Any:
        with parallel.using(threads=threads):
            return command(**options)

    return run
