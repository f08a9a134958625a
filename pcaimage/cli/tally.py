"""The closing summary of a batch."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pcaimage.batch.tasks import Outcome
from pcaimage.files.sidecars import stored_bytes
from pcaimage.wording import counted, some_of


@dataclass
class Tally:
    skipped: int = 0
    ignored: int = 0
    done: int = 0
    failed: list[str] = field(default_factory=list)
    photographs: list[str] = field(default_factory=list)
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
        self.photographs += [
            outcome.job.name + (f" page {record['page']}" if record["pages"] > 1 else "")
            for record in outcome.records
            if record.get("photograph")
        ]
        outputs = {Path(record["output"]) for record in outcome.records}
        with suppress(OSError):  # another program has moved a file on already
            written = sum(map(stored_bytes, outputs))
            self.bytes_read += stored_bytes(outcome.job.source)
            self.bytes_written += written

    def summary(self) -> str:
        text = f"{counted(self.files, 'file')}: {self.done:,} done"
        if self.skipped:
            text += f", {self.skipped:,} skipped"
        text += f", {len(self.failed):,} failed{some_of(self.failed)}"
        if self.photographs:
            kind = "photographs" if len(self.photographs) > 1 else "a photograph"
            text += f"; {counted(len(self.photographs), 'page')} left alone as {kind}"
            text += some_of(self.photographs)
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
