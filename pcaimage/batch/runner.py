"""Sends jobs through any `concurrent.futures.Executor`, and provides the local one."""

import logging
import multiprocessing
import os
import signal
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
from contextlib import suppress
from multiprocessing.synchronize import Lock
from typing import Any

from pcaimage.api.jobs import Job
from pcaimage.batch.tasks import Outcome, Task, own_the_process
from pcaimage.errors import PcaImageError


def run_jobs(task: Task, jobs: Sequence[Job], executor: Executor) -> Iterator[Outcome]:
    """Yield each job's outcome as it finishes. A worker that dies fails only its own job."""
    futures = {executor.submit(task, job): job for job in jobs}
    for future in as_completed(futures):
        try:
            yield future.result()
        except Exception as error:
            yield Outcome(futures[future], error=f"its worker failed: {error}")


class WorkerPool(Executor):
    """Worker processes that are replaced when they die.

    One death breaks a whole `ProcessPoolExecutor`, with no word of which job caused it. So each
    worker here is a pool of one, fed by a thread of its own.
    """

    def __init__(self, workers: int) -> None:
        self._feeders = ThreadPoolExecutor(workers)
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._process_ids: dict[int, int] = {}
        self._stopping = False
        self._context = multiprocessing.get_context("spawn")
        self._first_word = self._context.Lock()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._feeders.submit(self._feed, function, *args, **kwargs)

    def _feed(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        feeder = threading.get_ident()
        try:
            if feeder not in self._pools:
                pool = ProcessPoolExecutor(1, self._context, _start_worker, (self._first_word,))
                self._pools[feeder] = pool
                self._process_ids[feeder] = pool.submit(os.getpid).result()
            if self._stopping:
                raise PcaImageError("interrupted")
            return self._pools[feeder].submit(function, *args, **kwargs).result()
        except (BrokenProcessPool, SystemExit) as error:
            self._process_ids.pop(feeder, None)
            self._pools.pop(feeder).shutdown()
            raise PcaImageError("the process died (killed, or out of memory?)") from error

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._feeders.shutdown(wait=False, cancel_futures=cancel_futures)
        if cancel_futures:
            self._stopping = True
            for process_id in list(self._process_ids.values()):
                with suppress(ProcessLookupError):
                    os.kill(process_id, signal.SIGTERM)
        self._feeders.shutdown(wait)
        for pool in self._pools.values():
            pool.shutdown(wait)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.shutdown(cancel_futures=kind is not None)


def _start_worker(first_word: Lock) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops us
    own_the_process()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.getLogger("pcaimage").addHandler(logging.StreamHandler())
    # On a first run every worker has kernels to compile, and one notice is enough.
    logging.getLogger("pcaimage.compiled").addFilter(lambda _: first_word.acquire(False))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
