"""Writes files so that a final name holds a whole file or none, and nothing is lost by accident."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

from pcaimage.errors import FileError, PcaImageError
from pcaimage.files.sources import PIPE, PathLike, cause

_BLOCK = 2**20


def write_bytes(
    path: PathLike, data: bytes, *, force: bool = False, inputs: Iterable[PathLike] = ()
) -> None:
    with writing(path, force=force, inputs=inputs) as file:
        file.write(data)


@contextmanager
def writing(
    path: PathLike, *, force: bool = False, inputs: Iterable[PathLike] = ()
) -> Iterator[BinaryIO]:
    """A seekable file whose content goes to `path` (`-` is standard output) if the block succeeds.

    None of `inputs` is ever replaced. Another file is replaced only with `force`, but finding
    the same bytes there already is no error.
    """
    target = Path(path)
    try:
        if os.fspath(path) == PIPE:
            staged = _for_stream(None)
        elif not target.exists() or target.is_file():
            _refuse_inputs(target, inputs)
            staged = _for_file(target, force)
        elif target.is_dir():
            raise FileError(f"cannot write {target}: it is a folder")
        else:
            staged = _for_stream(target)  # renaming over a pipe or /dev/null would destroy it
        with staged as file:
            yield file
    except PcaImageError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {target}: {cause(error)}") from error


def _refuse_inputs(target: Path, inputs: Iterable[PathLike]) -> None:
    if target.exists() and any(
        path.exists() and target.samefile(path) for path in map(Path, inputs)
    ):
        raise FileError(f"{target} is an input, which is never overwritten: choose another name")


@contextmanager
def _for_file(target: Path, force: bool) -> Iterator[BinaryIO]:
    final = Path(os.path.realpath(target))  # a link stays a link
    partial = final.with_name(f".pcaimage-{os.urandom(8).hex()}.part")
    try:
        with partial.open("x+b") as file:
            if final.exists():  # a private file stays private
                partial.chmod(stat.S_IMODE(final.stat().st_mode))
            yield file
            if final.exists() and not force:
                if _same_content(file, final):
                    return
                raise FileError(f"{target} already exists: `force=True` replaces it")
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the name without the bytes
        partial.replace(final)
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def _for_stream(device: Path | None) -> Iterator[BinaryIO]:
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="pcaimage-") as file:
        yield cast(BinaryIO, file.file)
        file.seek(0)
        with device.open("wb") if device else nullcontext(sys.stdout.buffer) as stream:
            shutil.copyfileobj(file, stream)
            stream.flush()


def _same_content(file: BinaryIO, path: Path) -> bool:
    if file.seek(0, os.SEEK_END) != path.stat().st_size:
        return False
    file.seek(0)
    with path.open("rb") as other:
        return all(block == other.read(_BLOCK) for block in iter(lambda: file.read(_BLOCK), b""))
