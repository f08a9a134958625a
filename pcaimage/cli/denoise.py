"""`pcaimage denoise`."""

from pathlib import Path
from typing import Any

import click

from pcaimage.api.books import is_book
from pcaimage.api.denoising import Denoise
from pcaimage.api.results import Record
from pcaimage.checks import METHODS
from pcaimage.cli import options
from pcaimage.cli.batch import Batch, batch_options
from pcaimage.cli.books import page_words, run_book
from pcaimage.denoising.defects.names import describe_defects
from pcaimage.denoising.settings import FLOAT_TYPES, DenoiseSettings
from pcaimage.files.catalogue import READ_SUFFIXES


def _sigmas(text: str) -> float | list[float]:
    return [float(part) for part in text.split(",")] if "," in text else float(text)


@click.command()
@click.option(
    "--sigma",
    type=_sigmas,
    metavar="S[,S...]",
    help="Deviation of white noise in the picture's own units, or one for each band.  "
    "[default: estimated]",
)
@click.option("--strength", default=1.0, help="Scale the noise level: 0.7 keeps some grain.")
@options.effort_option
@click.option("--page", is_flag=True, help="Clean a document: whiten the paper, remove specks.")
@click.option("--straighten", is_flag=True, help="Clean a document, and level its lines.")
@click.option("--bilevel", is_flag=True, help="Clean a document, and make it 1-bit.")
@click.option(
    "--remove",
    multiple=True,
    metavar="specks|stripes|screen",
    help="Also remove dust and hot pixels, row and column offsets, or halftone and paper texture. "
    "Repeat it, or use commas.",
)
@click.option(
    "--dtype",
    type=click.Choice(FLOAT_TYPES),
    help="Write the unrounded result.  [default: the input's type]",
)
@click.option("--separate", is_flag=True, help="Denoise each frame or slice of a stack alone.")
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
@options.axes_option
@options.strip_option
@batch_options
def denoise(
    batch: Batch,
    reference: Path | None,
    data_range: float | None,
    residual: bool,
    suffix: str | None,
    strip: bool,
    axes: str | None,
    **asked: Any,
) -> None:
    """Remove noise from photos, scans and multiband data. No settings are needed.

    INPUTS are files, folders, or - for stdin. scan.png becomes scan.denoised.png, and in a PDF
    only the images change. The noise is estimated, then the small principal components of each
    group of similar patches are shrunk.

    With --page, -o book.pdf or -o book.tif binds all the pictures into one file.
    """
    reference = reference and reference.absolute()
    work = Denoise(DenoiseSettings(**asked), reference, data_range, residual, suffix, strip, axes)
    if is_book(batch.inputs, batch.output, work.settings):
        return run_book(batch, work, _describe)
    batch.run(
        work,
        endings=work.endings,
        side_endings=work.residual_endings,
        describe=_describe,
        condense=_as_one_stack,
        folder_suffixes=READ_SUFFIXES | {".pdf"},
    )


def _as_one_stack(records: list[Record]) -> list[Record]:
    """One record for all the frames of a stack, if only their noise tells them apart."""
    if not records or any("frames" not in r or "defects" in r or "psnr" in r for r in records):
        return records
    sigmas = [record["sigma"] for record in records]
    noisiest = records[sigmas.index(max(sigmas))]
    return [noisiest | {"page": None, "least_sigma": min(sigmas)}]


def _describe(record: Record) -> str:
    if not record["pages"]:
        return "no images to denoise"
    pages = f"page {record['page']}" if record["page"] else f"{record['pages']:,} pages"
    parts = [pages] if record["pages"] > 1 else []
    parts += describe_defects(record.get("defects"))
    parts += page_words(record)
    parts += _noise_words(record)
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


def _noise_words(record: Record) -> list[str]:
    sigma = record["sigma"]
    if sigma is None:
        return ["no noise to measure in a 1-bit page or a mask"]
    parts = ["Bayer mosaic"] if record.get("mosaic") else []
    if sigma == 0:
        return [*parts, "no noise found"]
    ends = (float(f"{end:.3g}") for end in (record.get("least_sigma", sigma), sigma))
    rounded = " to ".join(f"{end:g}" for end in dict.fromkeys(ends))  # 6350, not 6.35e+03
    traits = [] if record["white"] else ["grain wider than a pixel"]
    if "strongest_in" in record:
        traits.append(f"strongest in the {record['strongest_in']}")
    parts.append(f"noise sigma {rounded}" + (f" ({', '.join(traits)})" if traits else ""))
    return parts + ([f"{record['frames']} frames together"] if "frames" in record else [])
