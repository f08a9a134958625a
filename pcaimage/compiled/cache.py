"""The kernels' disk cache, which is never stale and never trusted.

numba's own cache watches only the file that defines a kernel, and misses edits to callees and
constants elsewhere. Ours watches the kernel's whole folder and this one, so a kernel may use code
and constants from those two folders only. A cache file that cannot be read or written costs a
compilation and nothing else.
"""

import hashlib
import logging
import os
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

_log = logging.getLogger("pcaimage.compiled")
_SEAL_BYTES = hashlib.sha256().digest_size


def cache_for(function: Callable[..., Any]) -> Any:
    """What a numba dispatcher takes as its `_cache`."""
    try:
        return _Cache(function)
    except RuntimeError:  # no folder is writable: compile in each process
        return _NoCache()


@cache
def _source_digest(folder: Path) -> str:
    this = Path(__file__)
    sources = sorted({*folder.glob("*.py"), *this.parent.glob("*.py")} - {this})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce_compiling(advice: str) -> None:
    _log.info(f"First run: compiling kernels. {advice}")


@cache
def _announce_unsaved(cause: str | None) -> None:
    logging.getLogger("pcaimage").warning(
        f"compiled kernels cannot be saved ({cause}), so the next run compiles them again: "
        "NUMBA_CACHE_DIR chooses the folder"
    )


class _SealedFiles:
    """A file for each signature of a kernel, which begins with a hash of its sources and content.

    Damaged machine code would crash the process, so nothing is loaded that fails the hash. There
    is no index, which two processes could each write with their own idea of the files.
    """

    def __init__(self, stem: Path, sources: str) -> None:
        self._stem, self._origin = stem, f"{numba.__version__} {sources}".encode()

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        seal, payload = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal != self._seal(payload):
            return None
        saved_key, compiled = pickle.loads(payload)
        return compiled if saved_key == key else None

    def save(self, key: Any, compiled: Any) -> None:
        path, payload = self._path(key), serialize.dumps((key, compiled))
        partial = path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            partial.write_bytes(self._seal(payload) + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _seal(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._origin + payload).digest()

    def _path(self, key: Any) -> Path:
        signature, machine, (_, closure) = key
        name = hashlib.sha256(f"{[*map(str, signature)]}{machine}{closure}".encode()).hexdigest()
        return Path(f"{self._stem}.{name[:16]}.nbc")


class _CacheImpl(caching.CompileResultCacheImpl):
    # NUMBA_CACHE_DIR, then beside the source, then the user's cache folder.
    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
    )


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _source_digest(Path(function.__code__.co_filename).parent)
        self._cache_file = _SealedFiles(Path(self.cache_path, self._impl.filename_base), sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's version first imports everything that compiling needs, which takes 0.25 s.
        compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compiling("Later runs start at once.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._save_overload(signature, compiled)
        except OSError as error:
            _announce_unsaved(error.strerror)


class _NoCache(caching.NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling("No cache folder is writable: set NUMBA_CACHE_DIR to do it only once.")
