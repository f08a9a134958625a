"""`pcaimage denoise`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcaimage import files
from pcaimage.batch.jobs import Job, Record
from pcaimage.batch.plan import ANY_SUFFIX, PICTURE_SUFFIXES
from pcaimage.cli import options
from pcaimage.cli.batch import Batch, batch_options
from pcaimage.codec.settings import METHODS, Settings
from pcaimage.errors import PcaImageError, PictureError, SettingError

if TYPE_CHECKING:
    from pcaimage.denoising import DenoiseSettings
    from pcaimage.picture import Picture


@click.command()
@click.option(
    "--sigma",
    type=float,
    help="Deviation of white noise, in the picture's own units.  [default: estimated]",
)
@click.option("--strength", default=1.0, help="Scale the noise level: 0.7 keeps some grain.")
@options.effort_option
@click.option("--page", is_flag=True, help="Clean a document: whiten the paper, remove specks.")
@click.option("-k", "--components", "k", type=int, help="Textbook method: keep k components.")
@click.option("--variance", type=float, help="Textbook method: keep this share, such as 0.95.")
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="Textbook method: what one sample is. Alone, it chooses the k of least error.",
)
@options.patch_option
@click.option(
    "--reference", type=options.FILE_PATH, help="A clean twin, for PSNR and SSIM before and after."
)
@options.data_range_option
@click.option("--residual", is_flag=True, help="Also write what was removed.")
@options.format_option
@options.strip_option
@batch_options
def denoise(
    batch: Batch,
    reference: Path | None,
    data_range: float | None,
    residual: bool,
    suffix: str | None,
    strip: bool,
    **asked: Any,
) -> None:
    """Remove noise from photos, scans and multiband data. No settings are needed.

    INPUTS are files, folders, or - for stdin. scan.png becomes scan.denoised.png, and in a PDF
    only the images change. The noise is estimated, then the small principal components of each
    group of similar patches are shrunk.
    """
    from pcaimage.denoising.settings import DenoiseSettings

    Settings(data_range=data_range)  # refuses a bad range before any work
    reference = reference and reference.absolute()
    batch.run(
        Denoise(DenoiseSettings(**asked), reference, data_range, residual, suffix, strip),
        endings=[f".denoised{suffix or ANY_SUFFIX}"],
        side_endings=[f".residual{ANY_SUFFIX}"] if residual else [],
        describe=_describe,
        folder_suffixes=PICTURE_SUFFIXES | {".pdf"},
    )


@dataclass(frozen=True)
class Denoise:
    """The work for one file. It gives a record for each page."""

    settings: DenoiseSettings
    reference: Path | None = None
    data_range: float | None = None
    residual: bool = False
    suffix: str | None = None
    strip: bool = False

    def __call__(self, job: Job) -> list[Record]:
        from pcaimage.denoising.pictures import denoise_picture, residual_of

        records: list[Record] = []
        truths = _reference_pages(self.reference) if self.reference else None
        inputs = [self.reference] if self.reference else []

        def output_for(suited: str) -> Path:
            path = job.output(f".denoised{self.suffix or suited}")
            if self.strip and path.suffix.lower() == ".pdf":
                raise SettingError("--strip cannot clear a PDF, in which only the images change")
            return path

        with ExitStack() as stack:
            write_residual = _residual_writer(job, inputs, stack)

            def change(page: Picture) -> Picture:
                truth = truths and _matching(next(truths, None), page)
                if self.strip:
                    page = replace(page, metadata=page.metadata.stripped())
                result = denoise_picture(page, self.settings)
                record = {"page": len(records) + 1, **result.figures()}
                if truth:
                    record |= _fidelity(truth, page, result.picture, self.data_range)
                if self.residual:
                    record["residual"] = write_residual(residual_of(page, result.picture))
                records.append(record)
                return result.picture

            output = files.map_pages(job.source, output_for, change, force=job.force, inputs=inputs)
        return [{"output": output, "pages": len(records), **record} for record in records or [{}]]


def _residual_writer(job: Job, inputs: list[Path], stack: ExitStack) -> Callable[[Picture], Path]:
    """Opens the file at the first page, which settles its format."""
    opened: list[Any] = []

    def write(page: Picture) -> Path:
        if not opened:
            count = files.count_pages(job.source)
            path = job.side_output(f".residual{files.suffix_for(page, count)}")
            writer = files.page_writer(path, force=job.force, inputs=inputs, count=count)
            opened.extend([path, stack.enter_context(writer)])
        path, add = opened
        add(page)
        return path

    return write


def _reference_pages(path: Path) -> Iterator[Picture]:
    try:
        yield from files.read_pages(path)
    except PcaImageError as error:
        raise type(error)(f"the reference {path.name}: {error}") from error


def _matching(truth: Picture | None, page: Picture) -> Picture:
    if truth is None:
        raise PictureError("the reference has fewer pages than the picture")
    theirs, ours = (f"{p.pixels.shape} {p.pixels.dtype}" for p in (truth, page))
    both_whole = "f" not in (truth.pixels.dtype.kind, page.pixels.dtype.kind)
    if truth.pixels.shape != page.pixels.shape or (both_whole and theirs != ours):
        raise PictureError(f"the reference is {theirs}, but the picture is {ours}")
    return truth


def _fidelity(truth: Picture, before: Picture, after: Picture, data_range: float | None) -> Record:
    from pcaimage import metrics

    def invalid(rows: slice, cols: slice) -> Any:
        first, second = truth.invalid(rows, cols), before.invalid(rows, cols)
        return second if first is None else first if second is None else first | second

    record = {"peak": metrics.peak_of(truth, data_range)}
    for picture, tag in ((before, "_before"), (after, "")):
        for name, measure in (("psnr", metrics.psnr), ("ssim", metrics.ssim)):
            record[name + tag] = measure(truth.pixels, picture.pixels, record["peak"], invalid)
    return record


def _describe(record: Record) -> str:
    if not record["pages"]:
        return "no images to denoise"
    parts = [f"page {record['page']}"] if record["pages"] > 1 else []
    sigma = record["sigma"]
    if sigma is None:
        parts.append("1-bit page")
    elif sigma == 0:
        parts.append("no noise found")
    else:
        rounded = float(f"{sigma:.3g}")  # 6350, not 6.35e+03
        parts.append(f"noise sigma {rounded:g}{'' if record['white'] else ' (not white)'}")
    if "k" in record:
        kept = f"variance kept {record['variance_kept']:.2%}"
        parts += [record["method"], f"k={record['k']}", kept]
    if "psnr" in record:
        peak = "" if record["peak"] == 255 else f" (peak {record['peak']:g})"
        parts.append(f"PSNR {record['psnr_before']:.2f} -> {record['psnr']:.2f} dB{peak}")
        parts.append(f"SSIM {record['ssim_before']:.4f} -> {record['ssim']:.4f}")
    if "residual" in record:
        parts.append(f"residual {record['residual']}")
    return "  ".join(parts)
