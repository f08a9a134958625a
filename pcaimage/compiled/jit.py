"""Decorators for numba kernels, with a disk cache that is never stale.

numba's own cache watches only the file that defines a kernel, and misses edits to callees and
constants elsewhere. Ours watches the kernel's whole folder and this one, so a kernel may use code
and constants from those two folders only.
"""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _source_digest(folder: Path) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


@cache
def _announce_compiling(advice: str) -> None:
    logging.getLogger(__name__).info(f"First run: compiling kernels. {advice}")


class _FolderStamp:
    _py_file: str

    def get_source_stamp(self) -> str:
        return _source_digest(Path(self._py_file).parent)


class _CacheImpl(caching.CompileResultCacheImpl):
    # NUMBA_CACHE_DIR, then beside the source, then the user's cache folder.
    _locator_classes = tuple(
        type(locator.__name__, (_FolderStamp, locator), {})
        for locator in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
        )
    )


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's version first imports everything that compiling needs, which takes 0.25 s.
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce_compiling("Later runs start at once.")
        return compiled


class _NoCache(caching.NullCache):
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling("No cache folder is writable: set NUMBA_CACHE_DIR to do it only once.")


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # Without numba's runtime kernels cannot allocate, but pass arrays with no reference counting.
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)(function)


def kernel(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""

    def decorate(function: Function) -> Function:
        dispatcher = _compile(function, nogil=True, fastmath=fastmath)
        dispatcher._cache = _NoCache()
        with suppress(RuntimeError):  # no folder is writable: compile in each process
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


def routine(*, fastmath: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function that only kernels call; it is cached as part of them."""
    return lambda function: _compile(
        function, no_cpython_wrapper=True, fastmath=fastmath, forceinline=inline
    )


def spliced(function: Function) -> Function:
    """Like `routine`, but pasted into its caller before compiling.

    numba optimises all that a function calls anew at each level of calls, so this saves seconds
    for the thin layers on top of a large kernel.
    """
    return _compile(function, inline="always")
