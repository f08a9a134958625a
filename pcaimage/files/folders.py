"""Lists the files in a folder."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from pcaimage.errors import FileError
from pcaimage.files.catalogue import READ_SUFFIXES
from pcaimage.files.sidecars import envi_pair
from pcaimage.files.sources import suffix_of


def _refuse_folder(folder: Path, cause: str | None) -> None:
    raise FileError(f"cannot read the folder {folder}: {cause}")


def is_of_kind(path: Path, suffixes: Collection[str]) -> bool:
    """Radiance and Analyze files end in .hdr too, and only ENVI's count."""
    suffix = suffix_of(path).lower()
    return suffix in suffixes and (suffix != ".hdr" or envi_pair(path) is not None)


def files_in(
    top: Path,
    suffixes: Collection[str] | None = READ_SUFFIXES,
    recursive: bool = True,
    *,
    omit: Path | None = None,
    on_error: Callable[[Path, str | None], None] = _refuse_folder,
) -> list[Path]:
    """A folder's files in order, less hidden ones, linked subfolders and the subfolder `omit`."""
    omit = omit and omit.resolve()
    found = []
    walk = os.walk(top, onerror=lambda error: on_error(Path(error.filename), error.strerror))
    for folder, folders, files in walk:
        folders[:] = [
            name
            for name in sorted(folders if recursive else [])
            if not name.startswith(".") and Path(folder, name).resolve() != omit
        ]
        found += [
            Path(folder, name)
            for name in sorted(files)
            if not name.startswith(".")
            and (not suffixes or is_of_kind(Path(folder, name), suffixes))
        ]
    return found
