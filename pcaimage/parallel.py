"""Runs tiles on threads, and tells a listener how far the work has come."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


def usable_cores() -> int:
    """The cores that this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)  # Linux only
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@contextmanager
def using(*, threads: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Set the thread count and a `progress(done, total)` listener for calls made in this block."""
    threads_token = _threads.set(threads or _threads.get())
    progress_token = _progress.set(progress or _progress.get())
    try:
        yield
    finally:
        _threads.reset(threads_token)
        _progress.reset(progress_token)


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
