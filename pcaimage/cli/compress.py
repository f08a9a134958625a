"""`pcaimage compress`."""

import math
from typing import Any

import click

from pcaimage.api.compressing import Compress
from pcaimage.api.results import Record
from pcaimage.checks import METHODS
from pcaimage.cli import options
from pcaimage.cli.batch import Batch, batch_options
from pcaimage.codec.settings import DEFAULT_QUALITY, TUNES, Settings


@click.command()
@click.option(
    "-k",
    "--components",
    "ks",
    type=options.K_LIST,
    help="Keep exactly this many components; 5,10,20 writes a file for each.",
)
@click.option("--variance", type=float, help="Keep the k that holds this share, such as 0.99.")
@click.option(
    "-q",
    "--quality",
    type=float,
    metavar="1..100",
    help=f"Look about as good as JPEG at this quality.  [default: {DEFAULT_QUALITY}, without k]",
)
@click.option("--psnr", type=float, metavar="DB", help="Reach this PSNR in the fewest bytes.")
@click.option("--size", type=options.BYTE_SIZE, help="Fit this size, such as 200kB (kB is 1000).")
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="What one sample is.  [default: patches with k or variance, otherwise bands]",
)
@options.patch_option
@click.option(
    "--tune",
    type=click.Choice(TUNES),
    help="Spend bytes for the eye or for PSNR.  [default: psnr for --psnr and measured data]",
)
@options.effort_option
@options.data_range_option
@options.axes_option
@options.strip_option
@click.option("--preview", is_flag=True, help="Also write the result as an ordinary picture.")
@batch_options
def compress(
    batch: Batch, ks: list[int] | None, strip: bool, preview: bool, axes: str | None, **asked: Any
) -> None:
    """Write pictures as .pcai files, and measure the result.

    INPUTS are files, folders, or - for stdin. photo.png becomes photo.pcai. The ratio is raw pixel
    bytes over the file's bytes; PSNR and SSIM are those of the pixels that decompress returns.
    """
    settings = [Settings(k=k, **asked) for k in ks] if ks else [Settings(**asked)]
    work = Compress(settings, strip, preview, axes)
    batch.run(work, endings=work.endings, side_endings=work.preview_endings, describe=_describe)


def _describe(record: Record) -> str:
    parts = [f"{record['pages']:,} pages"] if record["pages"] > 1 else []
    if not record["lossless"]:
        parts += [f"k={record['k']}", f"variance kept {record['variance_kept']:.2%}"]
    parts += [
        f"{record['bytes']:,} bytes ({_against_input(record['bytes'], record['input_bytes'])})",
        f"{record['bits_per_pixel']:.3f} bpp",
        f"ratio {record['ratio']:.{1 if record['ratio'] >= 10 else 2}f}:1",
        *(["lossless"] if math.isinf(record["psnr"]) else _fidelity(record)),
    ]
    if "preview" in record:
        parts.append(f"preview {record['preview']}")
    return "  ".join(parts)


def _against_input(size: int, input_size: int) -> str:
    if size > input_size:
        return f"larger than the input's {input_size:,}"
    return f"{size / input_size:.1%} of the input"


def _fidelity(record: Record) -> list[str]:
    notes = [] if record["peak"] == 255 else [f"peak {record['peak']:g}"]
    if record["worst_band"]:
        notes.append(f"worst band {record['worst_band']}: {record['worst_band_psnr']:.2f} dB")
    psnr = f"PSNR {record['psnr']:.2f} dB" + (f" ({'; '.join(notes)})" if notes else "")
    return [psnr, f"SSIM {record['ssim']:.4f}"]
