"""A Dask cluster as an `Executor`."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from pcaimage.errors import FileError, SettingError

_CONNECT_SECONDS = 10


@contextmanager
def cluster_executor(address: str) -> Iterator[Executor]:
    """The workers of the scheduler at `address`. Dask runs a dead worker's jobs again."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SettingError(
            "--scheduler needs Dask: run pip install '.[dask]' in your clone of pcaimage"
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FileError(f"no Dask scheduler answers at {address}") from error
    with client:
        if not client.nthreads():
            logging.getLogger("pcaimage").warning("waiting for a worker to join %s", address)
        yield client.get_executor(pure=False)
