"""Everything that the commands print: results on stdout; errors, notices and progress on stderr."""

import json
import logging
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from pcaimage import parallel
from pcaimage.batch.jobs import collecting_notices

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_BAR_WIDTH = 30


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], click.format_filename(text))


def print_line(text: str, *, err: bool = False) -> None:
    erase_bar()
    click.echo(printable(text), err=err)


def print_error(text: str) -> None:
    print_line(f"Error: {text}", err=True)


def print_json(record: Mapping[str, Any]) -> None:
    """Print one line of strict JSON, in which an infinite PSNR is null."""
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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _NoticePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_line(record.getMessage(), err=True)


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
        with collecting_notices() as notices:
            yield
    except Exception as error:
        if not hasattr(error, "__notes__"):  # the innermost block knows best
            error.add_note(os.fspath(name))
        raise
    finally:
        for notice in notices:
            print_line(f"{name}: {notice}", err=True)


def erase_bar() -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K", err=True, nl=False)


@contextmanager
def progress_bar(label: str) -> Iterator[parallel.Progress]:
    """On a terminal, follow the tiles of the work in this block. Yields `show(done, total)`."""
    label = printable(label)[-30:]

    # click's own bar cannot start again for a picture's next pass, nor make way for a result.
    def show(done: int, total: int) -> None:
        if total > 1 and sys.stderr.isatty():
            bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
            click.echo(f"\r{label} [{bar}] {done}/{total}\x1b[K", err=True, nl=False)

    try:
        with parallel.using(progress=show):
            yield show
    finally:
        erase_bar()
