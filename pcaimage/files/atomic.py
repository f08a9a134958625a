"""Writes files so that a final name holds a whole file or none, and nothing is lost by accident."""

import os
import stat
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from pcaimage.errors import FileError, PcaImageError
from pcaimage.files.sources import PIPE, PathLike, cause

_BLOCK = 2**20
_unfinished: dict[Path, BinaryIO] = {}
_naming = threading.Lock()  # held while a file is made or given its name


class _Staged(NamedTuple):
    target: Path  # as it was named
    final: Path  # with links followed, so that a link stays a link
    partial: Path
    file: BinaryIO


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
    with writing_all([path], force=force, inputs=inputs) as (file,):
        yield file


@contextmanager
def writing_all(
    paths: Sequence[PathLike], *, force: bool = False, inputs: Iterable[PathLike] = ()
) -> Iterator[list[BinaryIO]]:
    """As `writing`, for a file and its companions: if one is refused, none appears."""
    inputs, opened, staged = [*inputs], [], []
    with _blaming(paths[0]), ExitStack() as stack:
        for path in paths:
            if _is_stream(path):
                opened.append(stack.enter_context(_for_stream(path)))
            else:
                staged.append(stack.enter_context(_for_file(Path(path), inputs)))
                opened.append(staged[-1].file)
        yield opened
        _publish(staged, force)


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse before the work what `writing` would refuse as it opens the file."""
    with _blaming(path):
        if not _is_stream(path):
            with _for_file(Path(path), inputs):
                pass


def abandon_all() -> None:
    """Remove what any thread is writing, in a process that is about to exit without unwinding."""
    _naming.acquire()  # for good: no thread may make or name another
    for partial, file in [*_unfinished.items()]:
        with suppress(OSError):
            file.close()  # Windows removes no open file
        partial.unlink(missing_ok=True)


def refuse_existing(path: PathLike) -> FileError:
    return FileError(f"{path} already exists: `force=True` replaces it")


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except PcaImageError:
        raise
    except OSError as error:
        raise FileError(f"cannot write {Path(path)}: {cause(error)}") from error


def _is_stream(path: PathLike) -> bool:
    """Renaming over a pipe or /dev/null would destroy it."""
    target = Path(path)
    return os.fspath(path) == PIPE or (
        target.exists() and not (target.is_file() or target.is_dir())
    )


@contextmanager
def _for_file(target: Path, inputs: Iterable[PathLike]) -> Iterator[_Staged]:
    if target.is_dir():
        raise FileError(f"cannot write {target}: it is a folder")
    if target.exists() and any(
        path.exists() and target.samefile(path) for path in map(Path, inputs)
    ):
        raise FileError(f"{target} is an input, which is never overwritten: choose another name")
    final = Path(os.path.realpath(target))
    partial = final.with_name(f".pcaimage-{os.urandom(8).hex()}.part")
    try:
        with _created(partial) as file:
            if final.exists():  # a private file stays private
                partial.chmod(stat.S_IMODE(final.stat().st_mode))
            yield _Staged(target, final, partial, file)
    finally:
        with suppress(OSError):  # it has its final name, or was never made
            partial.unlink()
        _unfinished.pop(partial, None)


def _created(partial: Path) -> BinaryIO:
    with _naming:
        _unfinished[partial] = partial.open("x+b")
        return _unfinished[partial]


def _publish(staged: list[_Staged], force: bool) -> None:
    for each in staged:
        each.file.flush()
        os.fsync(each.file.fileno())  # or a power cut could leave the name without the bytes
        each.file.close()
    with _naming:
        _name_all(staged, force)


def _name_all(staged: list[_Staged], force: bool) -> None:
    claimed = []
    try:
        for each in staged:
            if force:
                each.partial.replace(each.final)
            elif _claim(each.partial, each.final):
                claimed.append(each.final)
            elif not _same_content(each.partial, each.final):
                raise refuse_existing(each.target)
    except BaseException:
        for final in claimed:
            final.unlink()
        raise


def _claim(partial: Path, final: Path) -> bool:
    """Give the file its name unless that is taken, in one step that only one process can win."""
    with suppress(OSError):
        os.link(partial, final)
        return True
    try:  # the name is taken, or the file system has no hard links, like FAT
        final.touch(exist_ok=False)
    except FileExistsError:
        return False
    partial.replace(final)
    return True


@contextmanager
def _for_stream(path: PathLike) -> Iterator[BinaryIO]:
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="pcaimage-") as file:
        yield cast(BinaryIO, file.file)
        file.seek(0)
        is_stdout = os.fspath(path) == PIPE
        with nullcontext(sys.stdout.buffer) if is_stdout else Path(path).open("wb") as stream:
            shutil.copyfileobj(file, stream)
            stream.flush()


def _same_content(first: Path, second: Path) -> bool:
    if first.stat().st_size != second.stat().st_size:
        return False
    with first.open("rb") as file, second.open("rb") as other:
        return all(block == other.read(_BLOCK) for block in iter(lambda: file.read(_BLOCK), b""))
