"""Decorators for numba kernels. A kernel may use its own folder and this one only: see `cache`.

Importing numba takes longer than most commands' work, and machine code does not need it. So all
that is defined here waits for a compilation to import it.
"""

import threading
from collections.abc import Callable, Hashable
from functools import partial, update_wrapper
from importlib import import_module
from typing import Any, TypeVar, cast

from pcaimage.compiled import cache, machine

Function = TypeVar("Function", bound=Callable[..., Any])

_loading = threading.RLock()


class _Deferred:
    """Stands in a kernel's source for something of numba's, which is made when numba meets it."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._type = make, None

    @property
    def _numba_type_(self) -> Any:
        from pcaimage.compiled.pipeline import type_of

        self._type = self._type or type_of(self._make())
        return self._type


class _Routine(_Deferred):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(self._dispatcher)
        self.py_func, self._options, self._made = function, options, None

    def _dispatcher(self) -> Any:
        from pcaimage.compiled.pipeline import dispatcher_for

        self._made = self._made or dispatcher_for(self.py_func, **self._options)
        return self._made


class _Kernel(_Routine):
    def __init__(self, function: Callable[..., Any], fastmath: bool, compact: bool, cached: bool):
        super().__init__(function, fastmath=fastmath)
        update_wrapper(self, function)
        # The cache cannot see the values that a closure holds.
        self._compact, self._cached = compact, cached and not function.__closure__
        self._calls: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves: list[Any] = []
        kinds = machine.kinds_of(arguments, leaves)
        return (self._calls.get(kinds) or self._load(kinds, arguments, leaves))(*leaves)

    def _load(self, kinds: Hashable, arguments: Any, leaves: list[Any]) -> Callable[..., Any]:
        def compiled() -> bytes:
            from pcaimage.compiled.pipeline import machine_code

            return machine_code(self._dispatcher(), arguments, self._compact)

        with _loading:
            if kinds not in self._calls:
                key = f"{kinds} {machine.BUILD}"
                code = cache.fetch(self.py_func, key, compiled) if self._cached else compiled()
                self._calls[kinds] = machine.loaded(code, leaves)
        return self._calls[kinds]


def kernel(
    *, fastmath: bool = False, compact: bool = False, cached: bool = True
) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It takes arrays, numbers and tuples of them by position, and returns a number or nothing.
    LLVM neither unrolls nor vectorises the loops of a `compact` one. That suits a large kernel
    whose loops are short and written with vectors, which then compiles in two thirds of the time.
    """
    return cast(Any, partial(_Kernel, fastmath=fastmath, compact=compact, cached=cached))


def routine(*, fastmath: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compile a function that only kernels call; it is cached as part of them."""
    return cast(Any, partial(_Routine, fastmath=fastmath, forceinline=inline))


def instruction(module: str, name: str, *arguments: Any) -> Any:
    """A module's numba intrinsic, or the one that its function makes of the arguments."""

    def make() -> Any:
        found = getattr(import_module(module), name)
        return found(*arguments) if arguments else found

    return _Deferred(make)
