"""Decorators for numba kernels. A kernel may use its own folder and this one only: see `cache`."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from pcaimage.compiled.cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # Without numba's runtime kernels cannot allocate, but pass arrays with no reference counting.
    return numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)(function)


def kernel(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""

    def decorate(function: Function) -> Function:
        dispatcher = _compile(function, nogil=True, fastmath=fastmath)
        dispatcher._cache = cache_for(function)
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
