"""Opens an input, be it a file or a pipe, as a file that can seek."""

import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from pcaimage.errors import FileError

PathLike = str | os.PathLike[str]
PIPE = "-"


@contextmanager
def opened(path: PathLike, spool: Path | None = None) -> Iterator[BinaryIO]:
    """`-` is standard input. A pipe is first copied to `spool`, or else to a temporary file."""
    with ExitStack() as stack:
        try:
            piped = os.fspath(path) == PIPE
            file = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            if piped or not file.seekable():
                file = stack.enter_context(_spooled(file, spool))
        except OSError as error:
            raise FileError(f"cannot be read: {cause(error)}") from error
        yield file


def mapped(file: BinaryIO) -> bytes | mmap.mmap:
    """A file's content, of which only the parts that are used get read."""
    is_empty = not file.seek(0, os.SEEK_END)
    return b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def content(path: PathLike) -> bytes | mmap.mmap:
    with opened(path) as file:
        return mapped(file)


def suffix_of(path: PathLike) -> str:
    """The suffix that names a format, which for a gzipped file has two parts, as in .nii.gz."""
    file = Path(path)
    return (Path(file.stem).suffix if file.suffix.lower() == ".gz" else "") + file.suffix


def stem_of(path: PathLike) -> str:
    return Path(path).name.removesuffix(suffix_of(path))


def cause(error: OSError) -> str:
    """The system's words, without the number and the path."""
    words = error.strerror or str(error)
    return words[:1].lower() + words[1:]


@contextmanager
def _spooled(stream: BinaryIO, spool: Path | None) -> Iterator[BinaryIO]:
    import shutil
    import tempfile

    # Maps of the copy outlive this block. Windows deletes it only as a temporary file of its own.
    with spool.open("w+b") if spool else tempfile.NamedTemporaryFile(prefix="pcaimage-") as file:
        copy = cast(BinaryIO, getattr(file, "file", file))
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy
