"""Hides a library's warnings from one thread.

`warnings.catch_warnings` swaps the filters of the whole process, so two threads that overlap in it
leave all warnings switched off.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_is_hushed = ContextVar("is_hushed", default=False)


class _MatchesWhileHushed(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_hushed.get()


class _Hushed(Warning, metaclass=_MatchesWhileHushed):
    """As a filter's category: every warning of a hushed thread, and none of any other."""


@contextmanager
def hushed() -> Iterator[None]:
    filters: Any = warnings.filters
    entry = ("ignore", None, _Hushed, None, 0)
    token = _is_hushed.set(True)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # the program may have reset its filters since
            filters.remove(entry)
        _is_hushed.reset(token)
