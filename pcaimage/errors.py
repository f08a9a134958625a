"""pcaimage's exceptions. A message is one line that gives the cause; callers add the file name.

A message names a setting as Python does, in backticks: `force=True`, `page=`. The commands print
those as their options.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class PcaImageError(Exception):
    """Base of every error that pcaimage raises on purpose."""


class SettingError(PcaImageError, ValueError):
    """A setting is out of range, conflicts with another, or cannot be met for this picture."""


class UsageError(SettingError):
    """The settings of a call make no sense together, whatever the picture."""


class PictureError(PcaImageError, ValueError):
    """The input is not a picture or table that pcaimage can work on."""


class DamagedFileError(PictureError):
    """A `.pcai` file is cut short, altered or from a newer format version."""


class LimitError(PictureError):
    """The input is larger than the limits in force allow."""


class FileError(PcaImageError, OSError):
    """A file cannot be read or written."""


@contextmanager
def naming(path: os.PathLike[str] | str | None) -> Iterator[None]:
    """Note on an error which file it is about, unless an inner block has."""
    try:
        yield
    except Exception as error:
        if path and not hasattr(error, "__notes__"):
            error.add_note(os.fspath(path))
        raise
