"""Turns one `.pcai` file back into an ordinary picture file."""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pcaimage import files
from pcaimage.api.jobs import ANY_SUFFIX, Job
from pcaimage.api.results import Result, optional
from pcaimage.codec.bitstream import wire
from pcaimage.errors import DamagedFileError, SettingError
from pcaimage.files import sources
from pcaimage.files.catalogue import suffix_of_format
from pcaimage.files.sources import PathLike
from pcaimage.wording import counted

if TYPE_CHECKING:
    from pcaimage.codec.bitstream.faults import Fault
    from pcaimage.picture.model import Picture


@dataclass(frozen=True, kw_only=True)
class Decompressed(Result):
    """The file that was written. The size and type are those of its first page."""

    input: str
    output: Path
    width: int
    height: int
    channels: int
    dtype: str
    pages: int
    bytes: int
    faults: list["Fault"] | None = optional()  # with `salvage`


def decompress_file(
    path: PathLike,
    output: PathLike | None = None,
    *,
    k: int | None = None,
    page: int | None = None,
    region: tuple[int, int, int, int] | None = None,
    format: str | None = None,
    force: bool = False,
    strip: bool = False,
    salvage: bool = False,
) -> Decompressed:
    """Write a `.pcai` file as an ordinary picture, with all its pages and metadata.

    `output` is a file, whose suffix chooses the format, or a folder. By default photo.pcai becomes
    photo.decoded.png, or gets another suffix where PNG cannot hold it; `format`, such as "tif",
    chooses one. `k`, `page` (from 0) and `region` are those of `decompress`, and `force` and
    `strip` those of `compress_file`. The output gets the input's modification time.

    With `salvage`, a damaged file gives all that is intact, with blanks for the rest, and the
    result's `faults` say where they are.
    """
    work = Decompress(k, page, region, suffix_of_format(format), strip, salvage)
    return next(work(Job.for_file(path, output, force)))


@dataclass(frozen=True)
class Decompress:
    k: int | None = None
    page: int | None = None  # counted from 0; None takes them all
    region: tuple[int, int, int, int] | None = None
    suffix: str | None = None
    strip: bool = False
    salvage: bool = False

    @property
    def endings(self) -> list[str]:
        return [f".decoded{self.suffix or ANY_SUFFIX}"]

    def __call__(self, job: Job) -> Iterator[Decompressed]:
        data = sources.content(job.source)
        if self.suffix or job.named_output:
            job.output(f".decoded{self.suffix}")
        else:
            job.check_folder()
        try:
            result = self.write(data, job, lambda suffix: job.output(f".decoded{suffix}"))
        except DamagedFileError as error:
            if self.salvage or not str(error).startswith(wire.DAMAGED):
                raise
            raise DamagedFileError(f"{error}; `salvage=True` writes what is intact") from error
        job.keep_time(result.output)
        yield result
        if lost := [fault for fault in result.faults or () if fault.lost]:  # fails it in a batch
            raise DamagedFileError(f"salvaged, with blanks for {counted(len(lost), 'lost part')}")

    def write(
        self, data: bytes | mmap.mmap, job: Job, output_for: Callable[[str], Path]
    ) -> Decompressed:
        """Decode `data` into the file that `output_for` names, given a fitting suffix."""
        from pcaimage.codec.bitstream import container
        from pcaimage.codec.bitstream.faults import Survey

        survey = Survey(data) if self.salvage else None
        head = survey.head if survey else container.read_head(data)
        if self.page is not None and not 0 <= self.page < head.pages:
            raise SettingError(f"there is no such page: the file has {head.pages:,}")

        from pcaimage.codec.decoding.decoder import decode_pages
        from pcaimage.codec.decoding.salvage import salvage_pages

        if survey:
            count, decoded = salvage_pages(survey, page=self.page, k=self.k, region=self.region)
        else:
            count, decoded = decode_pages(head, page=self.page, k=self.k, region=self.region)
        pages: Iterator[Picture] = (page.stripped() if self.strip else page for page in decoded)
        first = next(pages)
        output = output_for(self.suffix or files.suffix_for(first, count))
        (height, width), channels, dtype = first.pixels.shape[:2], first.bands, first.pixels.dtype
        pages = chain(iter([first]), pages)
        del first
        files.write_pages(output, pages, force=job.force, count=count)
        return Decompressed(
            input=job.name,
            output=output,
            width=width,
            height=height,
            channels=channels,
            dtype=dtype.name,
            pages=count,
            bytes=files.stored_bytes(output),
            faults=survey.faults if survey else None,
        )
