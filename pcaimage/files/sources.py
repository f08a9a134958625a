"""Opens an input, be it a file or a pipe, as a file that can seek."""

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
def opened(path: PathLike) -> Iterator[BinaryIO]:
    """`-` is standard input. A pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        try:
            piped = os.fspath(path) == PIPE
            file = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
            if piped or not file.seekable():
                file = stack.enter_context(_spooled(file))
        except OSError as error:
            raise FileError(f"cannot be read: {cause(error)}") from error
        yield file


def cause(error: OSError) -> str:
    """The system's words, without the number and the path."""
    words = error.strerror or str(error)
    return words[:1].lower() + words[1:]


@contextmanager
def _spooled(stream: BinaryIO) -> Iterator[BinaryIO]:
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="pcaimage-") as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield cast(BinaryIO, copy.file)
