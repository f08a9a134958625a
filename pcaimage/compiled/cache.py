"""The kernels' disk cache, which is never stale and never trusted.

It watches a kernel's whole folder and this one, so a kernel may use code and constants from those
two folders only. A cache file that cannot be read or written costs a compilation and nothing else.

Each file begins with a hash of its sources and content, since damaged machine code would crash the
process. There is no index, which two processes could each write with their own idea of the files.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

_SEAL_BYTES = sha256().digest_size


def fetch(function: Callable[..., Any], key: str, compiled: Callable[[], bytes]) -> bytes:
    """The machine code that was saved under this key, or else what `compiled` gives."""
    source = Path(function.__code__.co_filename)
    key = f"{source.stem}.{function.__qualname__} {key}"
    name = f"{source.stem}.{_short(key)}.kernel"

    def seal(code: bytes) -> bytes:
        return sha256(_source_digest(source.parent) + key.encode() + code).digest()

    seal(b"")  # the sources are read now, before an upgrade can change them during a compilation
    for folder in _folders(source.parent):
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if content[:_SEAL_BYTES] == seal(code := content[_SEAL_BYTES:]):
                return code
    _announce_compiling()
    code = compiled()
    for folder in _folders(source.parent):
        try:
            _save(folder / name, seal(code) + code)
            return code
        except OSError as error:
            cause = error.strerror
    _announce_unsaved(cause)
    return code


def _folders(sources: Path) -> Iterator[Path]:
    own = f"{sources.name}-{_short(str(sources))}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, own)
        return
    yield sources / "__pycache__"
    from platformdirs import user_cache_path

    yield user_cache_path("pcaimage", appauthor=False) / own


def _short(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:16]


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@cache
def _source_digest(folder: Path) -> bytes:
    this = Path(__file__)
    sources = sorted({*folder.glob("*.py"), *this.parent.glob("*.py")} - {this})
    return sha256(b"".join(path.read_bytes() for path in sources)).digest()


@cache
def _announce_compiling() -> None:
    logging.getLogger("pcaimage.compiled").info(
        "First run: compiling kernels. Later runs start at once."
    )


@cache
def _announce_unsaved(cause: str | None) -> None:
    logging.getLogger("pcaimage").warning(
        f"compiled kernels cannot be saved ({cause}), so the next run compiles them again: "
        "NUMBA_CACHE_DIR chooses the folder"
    )
