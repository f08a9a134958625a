"""The closing summary of a batch."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pcaimage.batch.tasks import Outcome
from pcaimage.wording import counted

_FAILURES_NAMED = 5


@dataclass
class Tally:
    skipped: int = 0
    ignored: int = 0
    done: int = 0
    failed: list[str] = field(default_factory=list)
    bytes_read: int = 0
    bytes_written: int = 0

    @property
    def files(self) -> int:
        return self.done + self.skipped + len(self.failed)

    def add(self, outcome: Outcome) -> None:
        if outcome.error:
            self.failed.append(outcome.job.name)
            return
        self.done += 1
        outputs = {Path(record["output"]) for record in outcome.records}
        with suppress(OSError):  # another program has moved a file on already
            written = sum(path.stat().st_size for path in outputs)
            self.bytes_read += outcome.job.source.stat().st_size
            self.bytes_written += written

    def summary(self) -> str:
        text = f"{counted(self.files, 'file')}: {self.done:,} done"
        if self.skipped:
            text += f", {self.skipped:,} skipped"
        text += f", {len(self.failed):,} failed"
        if self.failed:
            more = ", ..." if len(self.failed) > _FAILURES_NAMED else ""
            text += f" ({', '.join(self.failed[:_FAILURES_NAMED])}{more})"
        if self.ignored:
            text += f"; {counted(self.ignored, 'file')} of other kinds left alone"
        if not self.bytes_read:
            return text
        saved = self.bytes_read - self.bytes_written
        change = f"{saved:,} saved ({saved / self.bytes_read:.1%})"
        return (
            f"{text}; {self.bytes_read:,} bytes in, {self.bytes_written:,} out, "
            f"{change if saved >= 0 else f'{-saved:,} more'}"
        )
