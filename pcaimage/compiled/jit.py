"""Decorators for numba kernels. A kernel may use its own folder and this one only: see `cache`."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from pcaimage.compiled.cache import cache_for
from pcaimage.compiled.pipeline import CompactCompiler, Compiler

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Callable[..., Any], compact: bool = False, **options: Any) -> Any:
    # Without numba's runtime kernels cannot allocate, but pass arrays with no reference counting.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(pipeline_class=CompactCompiler if compact else Compiler, **options)(function)


def kernel(*, fastmath: bool = False, compact: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    LLVM neither unrolls nor vectorises the loops of a `compact` one. That suits a large kernel
    whose loops are short and written with vectors, which then compiles in two thirds of the time.
    """

    def decorate(function: Function) -> Function:
        dispatcher = _compile(function, compact, nogil=True, fastmath=fastmath)
        dispatcher._cache = cache_for(function)
        return dispatcher

    return decorate


def routine(*, fastmath: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function that only kernels call; it is cached as part of them."""
    return lambda function: _compile(
        function, no_cpython_wrapper=True, fastmath=fastmath, forceinline=inline
    )
