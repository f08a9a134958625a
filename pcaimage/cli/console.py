"""Everything that the commands print: results on stdout; errors, notices and progress on stderr."""

import io
import logging
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from pcaimage import parallel
from pcaimage.batch.process import collecting_notices
from pcaimage.errors import naming
from pcaimage.wording import printable

_BAR_WIDTH = 30
_STDERR = 2
_SETTING = re.compile(r"`(?:limits\.allowing\((\w+)=\.{3}\)|(\w+)=(\w*))`")


def own_the_streams() -> None:
    """Let no name that cannot be encoded, and no closed stderr, end a run."""
    if sys.stderr is None:
        _discard_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _discard_stderr() -> None:
    # The descriptor is filled too: left free, it would go to an output file, and messages with it.
    os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
    os.set_inheritable(_STDERR, True)
    sys.stderr = sys.stderr or os.fdopen(_STDERR, "w", errors="backslashreplace")


def _to_stderr(text: str) -> None:
    try:
        click.echo(text, err=True, nl=False)
    except OSError:
        _discard_stderr()


def print_line(text: str, *, err: bool = False) -> None:
    erase_bar()
    if err:
        _to_stderr(f"{printable(text)}\n")
    else:
        click.echo(printable(text))


def print_error(text: str) -> None:
    print_notice(f"Error: {text}")


def print_notice(text: str) -> None:
    """Print a message of the library, with the settings that it names spelled as options."""

    def option(found: re.Match[str]) -> str:
        limit, name, value = found.groups()
        if limit:
            return f"--max-{limit}"
        flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
        return flag if value in ("", "True") else f"{flag} {value}"

    print_line(_SETTING.sub(option, text), err=True)


def print_json(record: Mapping[str, Any]) -> None:
    """Print one line of strict JSON, in which an infinite PSNR is null."""
    import json

    erase_bar()
    click.echo(json.dumps(_plain(record)))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy scalars and arrays
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class _NoticePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_notice(record.getMessage())


@contextmanager
def printing_notices() -> Iterator[None]:
    """Print what the library logs for the user."""
    logger, handler = logging.getLogger("pcaimage"), _NoticePrinter()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def about(name: str | os.PathLike[str]) -> Iterator[None]:
    """Put a file's name before the errors and notices that arise in this block."""
    try:
        with collecting_notices() as notices, naming(Path(name)):
            yield
    finally:
        for notice in notices:
            print_notice(f"{name}: {notice}")


def erase_bar() -> None:
    if sys.stderr.isatty():
        _to_stderr("\r\x1b[K")


@contextmanager
def progress_bar(label: str) -> Iterator[parallel.Progress]:
    """On a terminal, follow the tiles of the work in this block. Yields `show(done, total)`."""
    label = printable(label)[-30:]

    # click's own bar cannot start again for a picture's next pass, nor make way for a result.
    def show(done: int, total: int) -> None:
        if total > 1 and sys.stderr.isatty():
            bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
            _to_stderr(f"\r{label} [{bar}] {done}/{total}\x1b[K")

    try:
        with parallel.using(progress=show):
            yield show
    finally:
        erase_bar()
