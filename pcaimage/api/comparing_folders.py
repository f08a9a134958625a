"""Checks a folder of results against their originals."""

import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage.api import reporting
from pcaimage.api.reporting import Report, Row, Views
from pcaimage.errors import FileError, UsageError
from pcaimage.reports.commands import Recommendation
from pcaimage.wording import counted, printable

if TYPE_CHECKING:
    from pcaimage.reports.folders.checking import Checked
    from pcaimage.reports.sheet import Drawing

_LOG_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True, kw_only=True)
class ComparedFiles(Report):
    """Each of its `rows` is a file, worst first. One that could not be checked has an `error`."""

    _ranked: Views[list["Checked"]] = field(repr=False)

    def _page(self) -> bytes:
        from pcaimage.reports.folders.presenting import page

        return page(self._ranked(), self._title, self.summary)

    def _drawing(self) -> "Drawing":
        from pcaimage.reports.folders.presenting import draw
        from pcaimage.reports.sheet import Drawing

        return Drawing(self._title, self.summary, partial(draw, ranked=self._ranked()))


def holds_many(source: Path | None, results: object) -> bool:
    """Whether `compare` checks files, and does not sweep k."""
    is_many = source is not None and (source.is_dir() or source.suffix.lower() in _LOG_SUFFIXES)
    return is_many or results is not None


def compare_files(
    source: Path,
    results: Path | None,
    target: Path | None,
    settings: dict[str, Any],
    *,
    denoise: bool,
    recursive: bool,
    axes: str | None,
    data_range: float | None,
    draw: bool,
) -> ComparedFiles:
    """Where there are no results, or `settings` ask for others, they are made in memory."""
    from pcaimage.reports.folders import checking, pairs, presenting, trials

    if results and not results.exists():
        raise FileError(f"{results} does not exist")
    if results and results.is_dir() != source.is_dir():
        raise UsageError("an input and its results must both be folders, or both files")
    if source.is_dir():
        found = pairs.in_folders(source, results, recursive)
    else:
        found = [pairs.Pair(source.name, source, results)] if results else pairs.in_log(source)
    made = [pair.result for pair in found if pair.result]
    are_compressed = bool(made) and all(path.suffix.lower() == ".pcai" for path in made)
    is_given = results is not None or not source.is_dir()
    if is_given and settings:
        raise UsageError(
            f"`{next(iter(settings))}=` makes new results, so it cannot check given ones"
        )
    trial = None
    if not is_given and (settings or not made or (denoise and are_compressed)):
        originals = dict.fromkeys(pair.original for pair in found)
        found = [pairs.Pair(path.relative_to(source).as_posix(), path, None) for path in originals]
        trial, are_compressed = trials.trial_for(denoise, settings), not denoise
    checker = checking.Checker(trial, are_compressed, axes, data_range)
    rank = partial(checker.ranked, found)
    ranked = rank(draw)
    what = (
        f"{'denoised' if denoise else 'compressed'} in memory" if trial else "against their results"
    )
    order = "lowest SSIM" if are_compressed else "most detail lost or added"
    if not are_compressed and any(each.figures.get("is_page") for each in ranked):
        order = "most change in detail or dirt left"
    worst = ranked[0]
    reason = f"Look first at {worst.pair.name}: {worst.problem or f'it has the {order}'}."
    if all(each.figures.get("psnr") == math.inf for each in ranked):
        reason = "Every result equals its original."
    return ComparedFiles(
        input=str(source),
        output=target,
        summary=f"{counted(len(ranked), 'file')} {what}, {order} first",
        rows=[Row(presenting.record(each)) for each in ranked],
        recommendation=Recommendation(None, printable(reason), None),
        _table=presenting.table(ranked),
        _title=f"{reporting.title_of(source)}, before and after",
        _inputs=[source, *(pair.original for pair in found), *made],
        _ranked=Views(rank, ranked, draw),
    )
