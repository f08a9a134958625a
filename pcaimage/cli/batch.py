"""What `compress`, `decompress` and `denoise` share: files, folders, pipes, workers, summary."""

import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from pcaimage import parallel
from pcaimage.api.jobs import Job
from pcaimage.api.results import Record
from pcaimage.batch.plan import Naming, Plan, plan_jobs
from pcaimage.batch.tasks import Outcome, Task, Work
from pcaimage.cli import console, options
from pcaimage.cli.tally import Tally
from pcaimage.files.catalogue import READ_SUFFIXES, written_with
from pcaimage.files.sources import PIPE, opened

Condense = Callable[[list[Record]], list[Record]]

_BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Batch:
    """The options that `batch_options` adds."""

    inputs: tuple[str, ...]
    output: str | None
    recursive: bool
    force: bool
    skip_existing: bool
    jobs: int | None
    threads: int | None
    scheduler: str | None
    as_json: bool

    def run(
        self,
        work: Work,
        *,
        endings: Sequence[str],
        describe: Callable[[Record], str],
        side_endings: Sequence[str] = (),
        folder_suffixes: Collection[str] = READ_SUFFIXES,
        condense: Condense = list,
    ) -> None:
        """Run `work` on every input and print its records, each as `describe` words it.

        `condense` may join a file's records into fewer lines; `--json` has them all.
        """
        naming = Naming(endings, side_endings, folder_suffixes)
        self._check_pipes(naming)
        with ExitStack() as stack:
            plan = self._plan(naming, stack)
            tally = Tally(len(plan.skipped), len(plan.ignored))
            if plan.repeated and sys.stderr.isatty():  # someone is there to stop the run
                console.print_notice(_already_there(plan.repeated))
            for outcome in plan.failures:
                self._report(outcome, describe, condense, tally)
            for outcome in stack.enter_context(self._outcomes(work, plan.jobs)):
                self._report(outcome, describe, condense, tally)
        if tally.files > 1 or tally.skipped or tally.ignored:
            console.print_line(tally.summary(), err=True)
        if tally.failed:
            raise click.exceptions.Exit(1)

    @cached_property
    def _reads_pipe(self) -> bool:
        return any(name in (PIPE, "/dev/stdin") or Path(name).is_fifo() for name in self.inputs)

    @property
    def _writes_stdout(self) -> bool:
        return self.output in (PIPE, "/dev/stdout") or (self.output is None and self._reads_pipe)

    def _check_pipes(self, naming: Naming) -> None:
        if not self._reads_pipe and not self._writes_stdout:
            return
        if len(self.inputs) > 1 or (not self._reads_pipe and Path(self.inputs[0]).is_dir()):
            raise click.UsageError("a pipe carries one file, so - goes with one input")
        if self.scheduler:
            raise click.UsageError("a cluster cannot reach a pipe: give files with --scheduler")
        if PIPE in self.inputs and sys.stdin.isatty():
            raise click.UsageError("- reads a file from a pipe, and stdin is a terminal")
        if not self._writes_stdout:
            return
        if len(naming.endings) + len(naming.side_endings) > 1:
            raise click.UsageError("stdout carries one file: give -o FOLDER for several outputs")
        if written_with(Path(f"stdout{naming.endings[0]}")):
            raise click.UsageError("stdout carries one file, and this format has two: give -o")
        if self.as_json:
            raise click.UsageError("--json and the output file cannot share stdout: give -o")
        if sys.stdout.isatty():
            raise click.UsageError("stdout is a terminal: redirect it, or give -o")

    def _plan(self, naming: Naming, stack: ExitStack) -> Plan:
        inputs, output = [Path(name) for name in self.inputs], self.output
        # Readers and writers seek, so a pipe's file passes through a temporary folder.
        if self._reads_pipe:
            spool = Path(stack.enter_context(TemporaryDirectory(prefix="pcaimage-")), "stdin")
            with console.about(self.inputs[0]), opened(self.inputs[0], spool) as file:
                inputs = [Path(file.name)]
        if self._writes_stdout:
            output = stack.enter_context(TemporaryDirectory(prefix="pcaimage-"))
        plan = plan_jobs(
            inputs,
            output,
            naming,
            recursive=self.recursive,
            force=self.force,
            skip_existing=self.skip_existing,
        )
        if self._reads_pipe:
            plan.jobs = [replace(job, name=self.inputs[0]) for job in plan.jobs]
        if self._writes_stdout:
            plan.jobs = [replace(job, is_piped=True) for job in plan.jobs]
        return plan

    @contextmanager
    def _outcomes(self, work: Work, jobs: list[Job]) -> Iterator[Iterator[Outcome]]:
        cores = self.jobs or parallel.usable_cores()
        if len(jobs) <= 1 and not self.scheduler:
            with console.progress_bar(jobs[0].name if jobs else ""):
                yield map(Task(work, self.threads or cores), jobs)
            return
        from pcaimage.batch.cluster import cluster_executor
        from pcaimage.batch.runner import WorkerPool, run_jobs

        with ExitStack() as stack:
            if self.scheduler:
                executor = stack.enter_context(cluster_executor(self.scheduler))
                threads = self.threads or 1  # Dask gives each worker a job for each of its threads
                jobs = [job.absolute() for job in jobs]
            else:
                workers = min(len(jobs), self.jobs or max(1, cores // (self.threads or 1)))
                executor = stack.enter_context(WorkerPool(workers))
                threads = self.threads or cores // workers
            show = stack.enter_context(console.progress_bar("files"))

            def counting(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
                show(0, len(jobs))
                for done, outcome in enumerate(outcomes, 1):
                    yield outcome
                    show(done, len(jobs))

            yield counting(run_jobs(Task(work, threads), jobs, executor))

    def _report(
        self, outcome: Outcome, describe: Callable[[Record], str], condense: Condense, tally: Tally
    ) -> None:
        name = "stdin" if outcome.job.name == PIPE else outcome.job.name
        tally.add(outcome)
        for notice in outcome.notices:
            console.print_notice(f"{name}: {notice}")
        if outcome.error:
            console.print_error(f"{name}: {outcome.error}")
        if self._writes_stdout and outcome.records:
            with Path(outcome.records[0]["output"]).open("rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)
            sys.stdout.flush()
        for record in outcome.records if self.as_json else condense(outcome.records):
            if self.as_json:
                console.print_json(record)
            else:
                target = "stdout" if self._writes_stdout else record["output"]
                line = f"{name} -> {target}  {describe(record)}"
                console.print_line(line, err=self._writes_stdout)


def _already_there(outputs: list[Path]) -> str:
    """Said before the work, since only the work can tell whether the bytes will be the same."""
    others = f" and {len(outputs) - 1:,} more exist" if len(outputs) > 1 else " exists"
    return (
        f"{outputs[0]}{others} already, and a different result will be refused: "
        "--force replaces, --skip-existing passes over"
    )


def batch_options(command: options.Command) -> options.Command:
    """Add the inputs and options of a batch, and pass them to the command as `batch`."""

    @click.argument(
        "inputs", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False)
    )
    @click.option(
        "-o",
        "--output",
        type=click.Path(allow_dash=True, readable=False),
        help="The output file, a folder for several, or - for stdout.  [default: beside the input]",
    )
    @click.option("-r", "--recursive", is_flag=True, help="Take subfolders too; -o mirrors them.")
    @options.force_option
    @click.option("--skip-existing", is_flag=True, help="Pass over inputs whose outputs exist.")
    @click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Files at a time; fewer files share them as threads.  [default: the usable cores]",
    )
    @options.threads_option
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    @options.json_option
    @options.limit_options
    @wraps(command)
    def run(**given: Any) -> Any:
        # Our own threads fill the cores, so BLAS need start none as it loads, here or in a worker.
        os.environ.update(dict.fromkeys(_BLAS_THREAD_VARIABLES, "1"))
        batch = Batch(**{field.name: given.pop(field.name) for field in fields(Batch)})
        return command(batch=batch, **given)

    return run
