"""Sends jobs through any `concurrent.futures.Executor`, and provides the local one."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    as_completed,
)
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Lock
from typing import Any

from pcaimage.api.jobs import Job
from pcaimage.batch.process import own_the_process
from pcaimage.batch.tasks import Outcome, Task
from pcaimage.errors import PcaImageError
from pcaimage.files import atomic


class ExecutorLostError(PcaImageError):
    """No further job can run, so the batch ends."""


def run_jobs(task: Task, jobs: Sequence[Job], executor: Executor) -> Iterator[Outcome]:
    """Yield each job's outcome as it finishes. A worker that dies fails only its own job."""
    futures = {executor.submit(task, job): job for job in jobs}
    for future in as_completed(futures):
        try:
            yield future.result()
        except ExecutorLostError:
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            yield Outcome(futures[future], error=f"its worker failed: {cause}")


class WorkerPool(Executor):
    """Worker processes that are replaced when they die.

    One death breaks a whole `ProcessPoolExecutor`, with no word of which job caused it. So each
    worker here is a pool of one, fed by a thread of its own.
    """

    def __init__(self, workers: int) -> None:
        self._feeders = ThreadPoolExecutor(workers)
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._context = multiprocessing.get_context("spawn")
        with _deaf_to_hang_ups():  # so is the helper process that the first lock starts
            self._first_word = self._context.Lock()
        # Workers stop when this pipe closes. A signal would end them on Windows with no tidying up.
        self._lifeline, self._our_end = self._context.Pipe(duplex=False)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._feeders.submit(self._feed, function, *args, **kwargs)

    def _feed(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        feeder = threading.get_ident()
        try:
            if feeder not in self._pools:
                given = self._first_word, self._lifeline
                self._pools[feeder] = ProcessPoolExecutor(1, self._context, _start_worker, given)
            return self._pools[feeder].submit(function, *args, **kwargs).result()
        except (BrokenProcessPool, SystemExit) as error:
            self._pools.pop(feeder).shutdown()
            raise PcaImageError("the process died (killed, or out of memory?)") from error

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._feeders.shutdown(wait=False, cancel_futures=cancel_futures)
        if cancel_futures:
            self._our_end.close()
        self._feeders.shutdown(wait)
        for pool in self._pools.values():
            pool.shutdown(wait)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.shutdown(cancel_futures=kind is not None)


@contextmanager
def _deaf_to_hang_ups() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(first_word: Lock, lifeline: Connection) -> None:
    for number in signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)  # these are for the parent, which then stops us
    own_the_process()
    threading.Thread(target=_stop_with, args=(lifeline,), daemon=True).start()
    logging.getLogger("pcaimage").addHandler(logging.StreamHandler())
    # On a first run every worker has kernels to compile, and one notice is enough.
    logging.getLogger("pcaimage.compiled").addFilter(lambda _: first_word.acquire(False))


def _stop_with(lifeline: Connection) -> None:
    """Exit when the parent stops us or dies."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    atomic.abandon_all()
    os._exit(1)
