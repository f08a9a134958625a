"""How a process that runs jobs is set up, and how it words their failures and notices."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pcaimage.errors import PcaImageError

EXPECTED_ERRORS = (PcaImageError, OSError, MemoryError)

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def cause_of(error: BaseException) -> str:
    """One line that says what went wrong."""
    if isinstance(error, PcaImageError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}"


def _collect(record: logging.LogRecord) -> bool:
    notices = _notices.get()
    if notices is not None and record.getMessage() not in notices:
        notices.append(record.getMessage())
    return notices is None


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Hold back what this thread logs on the `pcaimage` logger, each message once."""
    logger = logging.getLogger("pcaimage")
    logger.addFilter(_collect)
    logger.setLevel(logger.level or logging.INFO)
    notices: list[str] = []
    token = _notices.set(notices)
    try:
        yield notices
    finally:
        _notices.reset(token)


def _unwind(number: int, frame: object) -> None:
    """Exit through the stack, which removes half-written files."""
    if number != signal.SIGTERM:  # a closing terminal and its shell both hang up
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def own_the_process() -> None:
    """Set up a process that runs nothing but pcaimage."""
    signal.signal(signal.SIGTERM, _unwind)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _unwind)
    # Importing makes many objects and little garbage, so searching them for cycles,
    # during the imports and again on the way out, is time wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
