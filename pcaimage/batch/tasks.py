"""One input file's share of a batch, and how it runs: alike in this process and in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pcaimage import limits, parallel
from pcaimage.batch.process import cause_of, collecting_notices

if TYPE_CHECKING:
    from pcaimage.api.jobs import Job
    from pcaimage.api.results import Record, Result

Work = Callable[["Job"], Iterable["Result"]]


@dataclass(frozen=True)
class Outcome:
    job: Job
    results: list[Result] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def records(self) -> list[Record]:
        return [record for result in self.results for record in result.records()]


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
            results = []
            try:
                for result in self.work(job):
                    results.append(result)
            except Exception as error:
                return Outcome(job, results, notices, cause_of(error))
            return Outcome(job, results, notices)
