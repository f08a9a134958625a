"""One input file's share of a batch, and how it runs: alike in this process and in a worker."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pcaimage import limits, parallel
from pcaimage.errors import FileError, PcaImageError

Record = dict[str, Any]
EXPECTED_ERRORS = (PcaImageError, OSError, MemoryError)

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)


@dataclass(frozen=True)
class Job:
    """An input, and where its outputs go. An output's name is `stem` plus an ending."""

    name: str  # of the input, as the user would write it
    source: Path
    stem: Path
    named_output: Path | None = None  # the user's own name for the main output
    force: bool = False
    makes_folders: bool = False
    protected: frozenset[Path] = frozenset()  # outputs that would land on an input

    def output(self, ending: str) -> Path:
        """Where to write the main output."""
        return self._prepare(self.named_output or Path(f"{self.stem}{ending}"))

    def side_output(self, ending: str) -> Path:
        """Where to write a companion to the main output, such as a preview."""
        return self._prepare(Path(f"{self.stem}{ending}"))

    def absolute(self) -> "Job":
        """The same job, for a worker with another working folder."""
        return replace(
            self,
            source=self.source.absolute(),
            stem=self.stem.absolute(),
            named_output=self.named_output and self.named_output.absolute(),
            protected=frozenset(path.absolute() for path in self.protected),
        )

    def _prepare(self, path: Path) -> Path:
        if path in self.protected or (path.exists() and path.samefile(self.source)):
            raise FileError(f"{path} is an input, and an input is never overwritten")
        if self.makes_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        return path


Work = Callable[[Job], Iterable[Record]]


@dataclass(frozen=True)
class Outcome:
    job: Job
    records: list[Record] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True)
class Task:
    """Runs `work` on a job, and turns any failure into an outcome. `work` must be picklable."""

    work: Work
    threads: int | None = None
    allowed: limits.Limits = field(default_factory=limits.current)

    def __call__(self, job: Job) -> Outcome:
        with (
            collecting_notices() as notices,
            parallel.using(threads=self.threads),
            limits.allowing(**self.allowed._asdict()),
        ):
            records = []
            try:
                for record in self.work(job):
                    records.append(record)
            except Exception as error:
                return Outcome(job, records, notices, cause_of(error))
            return Outcome(job, records, notices)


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


def own_the_process() -> None:
    """Set up a process that runs nothing but pcaimage."""
    # Unwinding the stack removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Importing numba makes many objects and little garbage, so searching them for cycles,
    # during the imports and again on the way out, is time wasted.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
