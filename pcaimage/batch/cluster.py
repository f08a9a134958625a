"""A Dask cluster as an `Executor`."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from pcaimage.batch.runner import ExecutorLostError
from pcaimage.errors import FileError, SettingError

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1
_WATCH_SECONDS = 0.2
# The last two report, with a traceback each, whatever Dask's event loop could not finish.
_DASK_LOGGERS = "distributed", "distributed.client", "tornado.application", "asyncio"


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """The workers of the scheduler at `address`. Dask runs a dead worker's jobs again."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SettingError(
            "--scheduler needs Dask: run pip install '.[dask]' in your clone of pcaimage"
        ) from error
    for name in _DASK_LOGGERS:  # we say what failed, in one line
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FileError(f"no Dask scheduler answers at {address}") from error
    try:
        with _Watched(client, address) as executor:
            if not client.nthreads():
                logging.getLogger("pcaimage").warning("waiting for a worker to join %s", address)
            yield executor
    finally:
        with suppress(TimeoutError):  # it is still calling a scheduler that has gone
            client.close(timeout=_CLOSE_SECONDS)


class _Watched(Executor):
    """Dask's executor, whose futures would wait for ever on a scheduler that has gone."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._loss = ExecutorLostError(
            f"the Dask scheduler at {address} was lost: --skip-existing resumes the run"
        )
        self._futures: list[Future[Any]] = []
        self._ended = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._futures.append(future)
        try:
            theirs = self._executor.submit(function, *args, **kwargs)
        finally:
            if self._is_lost():
                raise self._loss
        theirs.add_done_callback(partial(self._relay, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._ended.set()

    def _is_lost(self) -> bool:
        if self._client.status != "running":
            self._ended.set()  # for good: a scheduler that comes back knows nothing of our jobs
        return self._ended.is_set()

    def _relay(self, future: Future[Any], theirs: Future[Any]) -> None:
        with suppress(InvalidStateError):
            try:
                future.set_result(theirs.result())
            except Exception as error:
                future.set_exception(self._loss if self._is_lost() else error)

    def _watch(self) -> None:
        while not self._is_lost():
            self._ended.wait(_WATCH_SECONDS)
        for future in self._futures:
            with suppress(InvalidStateError):
                future.set_exception(self._loss)
