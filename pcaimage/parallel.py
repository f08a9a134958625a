"""Runs tiles on threads, and tells a listener how far the work has come."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from types import FrameType
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_LOCKING_MODULES = ("importlib._bootstrap", "numba.", "llvmlite.", "threadpoolctl", "logging")
_LOCKING_FUNCTIONS = {
    ("pcaimage.compiled.jit", "_load"),
    ("pcaimage.files.atomic", "_created"),
    ("pcaimage.files.atomic", "_publish"),
    ("functools", "__get__"),
    ("concurrent.futures.thread", "submit"),
}
_blas_lock = threading.Lock()
_blas_holds: list[int] = []
_blas_libraries: dict[str, tuple[Any, int]] = {}  # each with the count that it had before


def usable_cores() -> int:
    """The cores that this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)  # Linux only
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def using(*, threads: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Set the thread count and a `progress(done, total)` listener for calls made in this block.

    BLAS is held to that count too. It has one setting for the whole process, so it follows the
    lowest count of all the blocks that are open.
    """
    threads_token = _threads.set(threads or _threads.get())
    progress_token = _progress.set(progress or _progress.get())
    try:
        with holding_blas(threads) if threads else nullcontext():
            yield
    finally:
        _threads.reset(threads_token)
        _progress.reset(progress_token)


@contextmanager
def holding_blas(threads: int) -> Iterator[None]:
    """Hold BLAS alone. Its own threads only get in the way of tiles that fill every core."""

    def follow_lowest() -> None:
        for library, own in _blas_libraries.values():
            library.set_num_threads(min([own, *_blas_holds]))

    import numpy  # noqa: F401 (BLAS can be told only once it is loaded)

    with _blas_lock:
        for library in _loaded_blas(len(sys.modules)):
            _blas_libraries.setdefault(library.filepath, (library, library.num_threads))
        _blas_holds.append(threads)
        follow_lowest()
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holds.remove(threads)
            follow_lowest()
            if not _blas_holds:
                _blas_libraries.clear()


@lru_cache(maxsize=1)
def _loaded_blas(module_count: int) -> list[Any]:
    """The search takes milliseconds, and only another import can change what it finds."""
    from threadpoolctl import ThreadpoolController

    return [*ThreadpoolController().select(user_api="blas").lib_controllers]


def map_tiles(
    work: Callable[[Item], Result], tiles: Sequence[Item]
) -> Generator[Result, None, None]:
    """Yield `work(tile)` in order, with only a few tiles in flight so that memory stays bounded."""
    threads = min(_threads.get() or usable_cores(), len(tiles))
    progress = _progress.get()
    results = map(work, tiles) if threads <= 1 else _map_ahead(work, tiles, threads)
    for done, result in enumerate(results, 1):
        if progress:
            progress(done, len(tiles))
        yield result


def _map_ahead(
    work: Callable[[Item], Result], tiles: Sequence[Item], threads: int
) -> Iterator[Result]:
    # The pool lives for one call: a forked child inherits no dead threads.
    pool = ThreadPoolExecutor(threads, initializer=_threads.set, initargs=(1,))
    running: deque[Future[Result]] = deque()
    try:
        for tile in tiles:
            running.append(pool.submit(work, tile))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        running.clear()


def _holds_a_shared_lock(frame: FrameType | None) -> bool:
    """Whether a thread's call of ours is inside a lock that the whole process shares."""
    is_locked = False
    while frame:
        module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
        is_locked |= module.startswith(_LOCKING_MODULES) or (module, function) in _LOCKING_FUNCTIONS
        if is_locked and module.partition(".")[0] == "pcaimage":
            return True
        frame = frame.f_back
    return False


def _wait_for_shared_locks() -> None:
    """A forked child gets the locks that other threads hold, but not the threads to free them."""
    me = threading.get_ident()
    while not _holds_a_shared_lock(sys._getframe()) and any(
        thread != me and _holds_a_shared_lock(frame)
        for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.005)


# Hooks run last to first. Those of logging and concurrent.futures take locks for which another
# thread may be waiting, so both modules must have been imported before this.
if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(before=_wait_for_shared_locks)
