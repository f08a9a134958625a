"""Denoises one file, page by page."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.api import books
from pcaimage.api.jobs import ANY_SUFFIX, Job
from pcaimage.api.results import Record, Result, optional, shared_values
from pcaimage.checks import check_fields
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.errors import PcaImageError, PictureError, SettingError
from pcaimage.files.catalogue import suffix_of_format
from pcaimage.files.sources import PathLike
from pcaimage.parallel import holding_blas

if TYPE_CHECKING:
    from pcaimage.denoising.pictures import Cleaned
    from pcaimage.picture.model import Picture


@dataclass(frozen=True, kw_only=True)
class DenoisedPage(Result):
    page: int | None = None  # counted from 1
    sigma: float | None = None  # the noise found or given; None for a 1-bit page
    white: bool | None = None  # whether that noise is independent from pixel to pixel
    defects: dict[str, Any] | None = optional()  # those that were found or asked for
    strongest_in: str | None = optional()  # "highlights" or "shadows", unless the noise is even
    mosaic: bool | None = optional()  # True for a Bayer mosaic
    frames: int | None = optional()  # how many of a stack were denoised together
    # For a document:
    source: str | None = optional()  # the file that a book's page came from
    photograph: bool | None = optional()  # it was one, and so was only denoised
    paper_evened: bool | None = optional()
    specks: int | None = optional()  # how many were removed
    angle: float | None = optional()  # the skew taken out, in degrees anticlockwise
    border_removed: bool | None = optional()
    # For the textbook method:
    method: str | None = optional()
    k: int | None = optional()
    variance_kept: float | None = optional()
    # With a reference:
    peak: float | None = optional()
    psnr_before: float | None = optional()
    ssim_before: float | None = optional()
    psnr: float | None = optional()
    ssim: float | None = optional()
    residual: Path | None = optional()


@dataclass(frozen=True, kw_only=True)
class Denoised(DenoisedPage):
    """One denoised file. A figure on which its pages differ is None here: see `page_details`."""

    input: str
    output: Path
    pages: int
    page_details: list[DenoisedPage] = field(repr=False)

    def records(self) -> list[Record]:
        """One for each page."""
        shared = {"input": self.input, "output": self.output, "pages": self.pages}
        return [shared | page.as_record() for page in self.page_details] or [shared]


def denoise_file(
    path: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    reference: PathLike | None = None,
    data_range: float | None = None,
    residual: bool = False,
    format: str | None = None,
    force: bool = False,
    strip: bool = False,
    axes: str | None = None,
    recursive: bool = False,
    **settings: Any,
) -> Denoised:
    """Denoise every page of a picture file, or every image of a PDF, and keep its metadata.

    By default scan.png becomes scan.denoised.png. `reference` is a clean twin to measure against,
    and `residual` also writes what was removed. The settings are those of `denoise`; `output`,
    `format`, `force` and `strip` are as in `decompress_file`.

    With `page=True`, a folder or a list of pictures becomes one book if `output` is a PDF or TIFF.
    `recursive` takes the subfolders too.
    """
    twin = None if reference is None else Path(reference)
    suffix = suffix_of_format(format)
    work = Denoise(DenoiseSettings(**settings), twin, data_range, residual, suffix, strip, axes)
    inputs = [path] if isinstance(path, str | os.PathLike) else list(path)
    if output is not None and books.is_book(inputs, output, work.settings):
        return work.book(inputs, Path(output), force, recursive)
    if len(inputs) != 1:
        raise SettingError(
            "several pictures make a book: give `page=True` and a PDF or TIFF output"
        )
    return next(work(Job.for_file(inputs[0], output, force)))


@dataclass(frozen=True)
class Denoise:
    settings: DenoiseSettings
    reference: Path | None = None
    data_range: float | None = None
    residual: bool = False
    suffix: str | None = None
    strip: bool = False
    axes: str | None = None

    def __post_init__(self) -> None:
        check_fields(self, {})
        reshaped = self.settings.straighten or self.settings.bilevel
        if reshaped and (self.reference or self.residual):
            raise SettingError(
                "a straightened or 1-bit page cannot be set against its input, "
                "so it takes no `reference=` or `residual=True`"
            )

    @property
    def endings(self) -> list[str]:
        return [f".denoised{self.suffix or ANY_SUFFIX}"]

    @property
    def residual_endings(self) -> list[str]:
        return [f".residual{ANY_SUFFIX}"] if self.residual else []

    @holding_blas(1)
    def book(
        self,
        inputs: Sequence[PathLike],
        output: Path,
        force: bool,
        recursive: bool,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Denoised:
        books.refuse_for_book(
            reference=self.reference, residual=self.residual, format=self.suffix, axes=self.axes
        )
        pictures = books.pictures_of(inputs, output, recursive)
        pages = books.write_book(pictures, output, self.settings, force, self.strip, progress)
        details = [DenoisedPage(**figures) for figures in pages]
        return Denoised(
            input=", ".join(os.fspath(given) for given in inputs[:2]) + ", ..." * (len(inputs) > 2),
            output=output,
            pages=len(details),
            page_details=details,
            **shared_values(details),
        )

    def __call__(self, job: Job) -> Iterator[Denoised]:
        from pcaimage.denoising.pictures import denoise_picture, form_of_result, residual_of
        from pcaimage.denoising.stacks import denoise_pages

        details: list[DenoisedPage] = []
        truths = _reference_pages(self.reference, self.axes) if self.reference else None
        inputs = [self.reference] if self.reference else []

        def output_for(suited: str) -> Path:
            path = job.output(f".denoised{self.suffix or suited}")
            if self.strip and path.suffix.lower() == ".pdf":
                raise SettingError(
                    "`strip=True` cannot clear a PDF, in which only the images change"
                )
            return path

        with holding_blas(1), ExitStack() as stack:
            write_residual = _residual_writer(job, self.axes, inputs, stack)

            def prepared(page: Picture) -> Picture:
                return page.stripped() if self.strip else page

            def recorded(load: Callable[[], Picture], work: Callable[[], Cleaned]) -> Picture:
                page = load() if truths or self.residual else None
                score = page and truths and _scorer(next(truths, None), page, self.data_range)
                result = work()
                figures = result.figures() | (score(result.picture) if score else {})
                if page and self.residual:
                    figures["residual"] = write_residual(residual_of(page, result.picture))
                details.append(DenoisedPage(page=len(details) + 1, **figures))
                return result.picture

            def change(page: Picture) -> Picture:
                page = prepared(page)
                return recorded(lambda: page, lambda: denoise_picture(page, self.settings))

            def change_all(load: Callable[[int], Picture], count: int) -> Iterator[Picture]:
                page = lru_cache(maxsize=1)(lambda number: prepared(load(number)))
                results = denoise_pages(page, count, self.settings)
                for number in range(count):
                    yield recorded(partial(page, number), results.__next__)

            output = files.map_pages(
                job.source,
                output_for,
                change,
                force=job.force,
                inputs=inputs,
                axes=self.axes,
                form=lambda page: form_of_result(page, self.settings),
                change_all=change_all,
            )
        yield Denoised(
            input=job.name,
            output=output,
            pages=len(details),
            page_details=details,
            **shared_values(details),
        )


def _residual_writer(
    job: Job, axes: str | None, inputs: list[Path], stack: ExitStack
) -> Callable[[Picture], Path]:
    """Opens the file at the first page, which settles its format."""
    opened: list[Any] = []

    def write(page: Picture) -> Path:
        if not opened:
            count = files.count_pages(job.source, axes=axes)
            path = job.side_output(f".residual{files.suffix_for(page, count)}")
            writer = files.page_writer(path, force=job.force, inputs=inputs, count=count)
            opened.extend([path, stack.enter_context(writer)])
        path, add = opened
        add(page)
        return path

    return write


def _reference_pages(path: Path, axes: str | None) -> Iterator[Picture]:
    try:
        yield from files.read_pages(path, axes=axes)
    except PcaImageError as error:
        raise type(error)(f"the reference {path.name}: {error}") from error


def _scorer(
    truth: Picture | None, page: Picture, data_range: float | None
) -> Callable[[Picture], Record]:
    """Checks the reference now, so that a wrong one costs no work."""
    from pcaimage.metrics.reference import Reference

    if truth is None:
        raise PictureError("the reference has fewer pages than the picture")
    reference = Reference(truth, page, data_range)

    def score(result: Picture) -> Record:
        peak = reference.peak * page.metadata.unit
        values = peak, *reference.scores(page), *reference.scores(result)
        return dict(
            zip(("peak", "psnr_before", "ssim_before", "psnr", "ssim"), values, strict=True)
        )

    return score
