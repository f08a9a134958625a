"""Finds a batch's inputs and names their outputs, before any picture is read."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pcaimage.api.jobs import ANY_SUFFIX, Job, names_a_folder
from pcaimage.batch.tasks import Outcome
from pcaimage.errors import SettingError
from pcaimage.files.catalogue import READ_SUFFIXES
from pcaimage.files.folders import files_in, is_of_kind
from pcaimage.files.sidecars import companions
from pcaimage.files.sources import stem_of, suffix_of

_OUTPUT_SUFFIXES = READ_SUFFIXES | {".pdf"}


@dataclass(frozen=True)
class Naming:
    """What a command reads and writes. An ending in `.*` gets its suffix from the picture."""

    endings: Sequence[str]
    side_endings: Sequence[str] = ()
    folder_suffixes: Collection[str] = READ_SUFFIXES


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    skipped: list[Job] = field(default_factory=list)
    repeated: list[Path] = field(default_factory=list)  # outputs that are there, to be made again
    failures: list[Outcome] = field(default_factory=list)  # folders that gave no jobs
    ignored: set[Path] = field(default_factory=set)  # the folders' files of other kinds


def plan_jobs(
    inputs: Sequence[Path],
    output: str | None,
    naming: Naming,
    *,
    recursive: bool = False,
    force: bool = False,
    skip_existing: bool = False,
) -> Plan:
    """One job for each file. Raises `SettingError` if two of them would share an output."""
    plan = Plan()
    if output is not None and _names_a_file(output, inputs, naming):
        jobs = [Job.for_file(inputs[0], output, force)]
    else:
        folder = None if output is None else Path(output)
        jobs = [
            Job(str(source), source, stem, force=force, makes_folders=folder is not None)
            for source, stem in _sources(inputs, folder, naming, recursive, plan)
        ]
    names = _Names(naming)
    jobs = names.without_repeats(jobs, named=set(inputs))
    names.refuse_shared_outputs(jobs)
    sources = {_inode(job.source) for job in jobs if os.access(job.source, os.F_OK)}
    for job in jobs:
        found = [names.existing(path) for path in names.outputs(job)]
        existing = [path for paths in found for path in paths]
        plan.ignored.difference_update(existing)
        inputs_hit = frozenset(path for path in existing if _inode(path) in sources)
        is_done = skip_existing and all(found)
        if plan.ignored:
            plan.ignored.difference_update(*map(companions, (job.source, *existing)))
        if not is_done and not force:
            plan.repeated += [
                path for path in existing if path.is_file() and path not in inputs_hit
            ]
        (plan.skipped if is_done else plan.jobs).append(replace(job, protected=inputs_hit))
    return plan


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _names_a_file(output: str, inputs: Sequence[Path], naming: Naming) -> bool:
    path = Path(output)
    if names_a_folder(output):
        return False
    if len(inputs) == 1 and not inputs[0].is_dir() and len(naming.endings) == 1:
        return True
    if path.exists() or suffix_of(path).lower() in {*_OUTPUT_SUFFIXES, ".pcai"}:
        raise SettingError(f"there are several outputs, so -o must be a folder, not {output}")
    return False


def _sources(
    inputs: Sequence[Path],
    output: Path | None,
    naming: Naming,
    recursive: bool,
    plan: Plan,
) -> Iterator[tuple[Path, Path]]:
    """Each input file, with the stem of its outputs."""

    def fail(folder: Path, cause: str | None) -> None:
        plan.failures.append(Outcome(Job(str(folder), folder, folder), error=cause))

    for given in inputs:
        if not given.is_dir():
            yield given, (output or given.parent) / stem_of(given)
            continue
        failures_before = len(plan.failures)
        everything = files_in(given, None, recursive, omit=output, on_error=fail)
        found = [path for path in everything if is_of_kind(path, naming.folder_suffixes)]
        plan.ignored |= {*everything} - {*found}
        if not found and len(plan.failures) == failures_before:
            hint = "" if recursive else " (--recursive looks in subfolders too)"
            fail(given, f"the folder holds no files for this command{hint}")
        for source in found:
            yield source, (output or given) / source.parent.relative_to(given) / stem_of(source)


class _Names:
    """Compares the paths of one batch, looking at each folder once."""

    def __init__(self, naming: Naming) -> None:
        self._naming = naming
        self._real_folder = cache(Path.resolve)
        self._listing = cache(self._list_by_stem)

    def identity(self, path: Path) -> Path:
        return self._real_folder(path.parent) / path.name

    def outputs(self, job: Job) -> list[Path]:
        main = [Path(f"{job.stem}{ending}") for ending in self._naming.endings]
        sides = [Path(f"{job.stem}{ending}") for ending in self._naming.side_endings]
        return [*([job.named_output] if job.named_output else main), *sides]

    def existing(self, output: Path) -> list[Path]:
        if output.suffix == ANY_SUFFIX:
            return self._listing(output.parent).get(output.stem, [])
        return [output] if os.access(output, os.F_OK) else []  # `exists` may raise

    def without_repeats(self, jobs: list[Job], named: set[Path]) -> list[Job]:
        """Drop a file given twice, and an earlier run's output that was found in a folder."""
        made = {
            self.identity(path)
            for job in jobs
            for output in self.outputs(job)
            for path in self.existing(output)
        }
        unique: dict[Path, Job] = {}
        for job in jobs:
            if job.source in named or self.identity(job.source) not in made:
                unique.setdefault(self.identity(job.source), job)
        return list(unique.values())

    def refuse_shared_outputs(self, jobs: list[Job]) -> None:
        owners: dict[str, Job] = {}
        for job in jobs:
            for output in self.outputs(job):
                # Many file systems take names that differ in case or accent coding for one name.
                key = unicodedata.normalize("NFC", str(self.identity(output))).casefold()
                if owners.setdefault(key, job) is not job:
                    raise SettingError(
                        f"{owners[key].name} and {job.name} would both be written to {output}: "
                        "rename one, or run them apart with different -o"
                    )

    @staticmethod
    def _list_by_stem(folder: Path) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for path in folder.glob("*"):
            if suffix_of(path).lower() in _OUTPUT_SUFFIXES and path.is_file():
                by_stem[stem_of(path)].append(path)
        return by_stem
