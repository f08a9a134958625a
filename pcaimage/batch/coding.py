"""The work that `compress` and `decompress` do for one file."""

import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pcaimage import files
from pcaimage.batch.jobs import Job, Record
from pcaimage.batch.plan import ANY_SUFFIX, PICTURE_SUFFIXES
from pcaimage.codec.settings import Settings
from pcaimage.errors import SettingError
from pcaimage.files import sources

# The process that plans a batch holds these classes, and has no need of NumPy or numba.
if TYPE_CHECKING:
    from pcaimage.picture import Picture


@dataclass(frozen=True)
class Compress:
    settings: Sequence[Settings]  # several differ in k alone, and each gives a file
    strip: bool = False
    preview: bool = False

    @property
    def endings(self) -> list[str]:
        if len(self.settings) == 1:
            return [".pcai"]
        return [f".k{settings.k}.pcai" for settings in self.settings]

    @property
    def preview_endings(self) -> list[str]:
        tags = map(_preview_tag, self.settings) if self.preview else []
        return [tag + ANY_SUFFIX for tag in tags]

    def __call__(self, job: Job) -> Iterator[Record]:
        if job.named_output and job.named_output.suffix.lower() in PICTURE_SUFFIXES:
            raise SettingError(
                f"compress writes .pcai, not {job.named_output.suffix}: "
                "--preview adds an ordinary picture"
            )
        pages, count = self._read(job.source)
        outputs = [job.output(ending) for ending in self.endings]

        from pcaimage.codec.encoder import encode, encode_sweep
        from pcaimage.measuring import measure

        if count == 1 and len(self.settings) > 1:
            ks = [settings.k for settings in self.settings if settings.k]
            results = encode_sweep(next(iter(pages())), self.settings[0], ks)
        else:
            results = (encode(pages(), settings) for settings in self.settings)
        for settings, output, encoded in zip(self.settings, outputs, results, strict=True):
            figures = measure(
                pages(),
                encoded,
                data_range=settings.data_range,
                input_bytes=job.source.stat().st_size,
            )
            files.write_bytes(output, encoded.data, force=job.force)
            record = {"output": output, **figures.as_record()}
            if self.preview:
                record["preview"] = _write_preview(encoded.data, job, _preview_tag(settings))
            yield record

    def _read(self, source: Path) -> tuple[Callable[[], Iterable["Picture"]], int]:
        """A function that gives the pages afresh, and their number. Only a lone page is held."""

        def pages() -> Iterator["Picture"]:
            read = files.read_pages(source)
            return map(_stripped, read) if self.strip else read

        count = files.count_pages(source)
        if count > 1:
            return pages, count
        held = list(pages())
        return lambda: held, count


@dataclass(frozen=True)
class Decompress:
    k: int | None = None
    page: int | None = None  # counted from 1; None takes them all
    region: tuple[int, int, int, int] | None = None
    suffix: str | None = None
    strip: bool = False

    @property
    def endings(self) -> list[str]:
        return [f".decoded{self.suffix or ANY_SUFFIX}"]

    def __call__(self, job: Job) -> Iterator[Record]:
        data = stored_bytes(job.source)
        yield self.write(data, job, lambda suffix: job.output(f".decoded{suffix}"))

    def write(self, data: bytes | mmap.mmap, job: Job, output_for: Callable[[str], Path]) -> Record:
        """Decode `data` into the file that `output_for` names, given a fitting suffix."""
        from pcaimage.codec import container

        stored = len(container.read_pages(data))
        if self.page and self.page > stored:
            raise SettingError(f"there is no page {self.page}: the last is {stored}")
        numbers = [self.page - 1] if self.page else range(stored)

        from pcaimage.codec.decoder import decode

        decoded = (decode(data, page=number, k=self.k, region=self.region) for number in numbers)
        pages: Iterator[Picture] = map(_stripped, decoded) if self.strip else decoded
        first = next(pages)
        output = output_for(self.suffix or files.suffix_for(first, len(numbers)))
        height, width = first.pixels.shape[:2]
        record = {
            "output": output,
            "width": width,
            "height": height,
            "channels": first.bands,
            "dtype": first.pixels.dtype.name,
            "pages": len(numbers),
        }
        pages = chain(iter([first]), pages)
        del first
        files.write_pages(output, pages, force=job.force, count=len(numbers))
        return {**record, "bytes": output.stat().st_size}


def stored_bytes(path: sources.PathLike) -> bytes | mmap.mmap:
    """A file's content, of which only the parts that are used get read."""
    with sources.opened(path) as file:
        is_empty = not file.seek(0, os.SEEK_END)
        return b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _write_preview(data: bytes, job: Job, tag: str) -> Path:
    return Decompress().write(data, job, lambda suffix: job.side_output(tag + suffix))["output"]


def _preview_tag(settings: Settings) -> str:
    return f".k{settings.k}" if settings.k else ".preview"


def _stripped(picture: "Picture") -> "Picture":
    return replace(picture, metadata=picture.metadata.stripped())
