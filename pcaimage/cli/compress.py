"""`pcaimage compress`."""

from functools import partial
from typing import Any

import click

from pcaimage.api.compressing import Compress
from pcaimage.api.results import Record
from pcaimage.checks import METHODS
from pcaimage.cli import options
from pcaimage.cli.batch import Batch, batch_options
from pcaimage.codec.settings import DEFAULT_QUALITY, TUNES, Settings


def _number(text: str) -> float:
    """A float would round a 64-bit fill value."""
    try:
        return int(text)
    except ValueError:
        return float(text)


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
    help=f"Look about as good as JPEG at this quality.  "
    f"[default: {DEFAULT_QUALITY} for ordinary pictures]",
)
@click.option("--psnr", type=float, metavar="DB", help="Reach this PSNR in the fewest bytes.")
@click.option("--size", type=options.BYTE_SIZE, help="Fit this size, such as 200kB (kB is 1000).")
@click.option(
    "--lossless",
    is_flag=True,
    help="Give every bit back.  [default for all but ordinary pictures]",
)
@click.option("--max-error", type=float, metavar="E", help="Let no value be off by more than this.")
@click.option("--rmse", type=float, metavar="E", help="Keep the root mean square error to this.")
@click.option(
    "--nodata", type=_number, metavar="V", help="Declare a fill value, which is kept exactly."
)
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

    INPUTS are files, folders, or - for stdin. photo.png becomes photo.pcai. If nothing is asked,
    8-bit pictures and photos get quality 80; deeper data, floats, more than four bands, stacks,
    masks and palettes are lossless. Errors are in the data's own units, and are measured on the
    pixels that decompress returns. The ratio is raw pixel bytes over the file's bytes.
    """
    settings = [Settings(k=k, **asked) for k in ks] if ks else [Settings(**asked)]
    work = Compress(settings, strip, preview, axes)
    describe = partial(_describe, settings[0])
    batch.run(work, endings=work.endings, side_endings=work.preview_endings, describe=describe)


def _describe(settings: Settings, record: Record) -> str:
    parts = [f"{record['pages']:,} pages"] if record["pages"] > 1 else []
    if settings.fixes_components and (record["k"] or not record["lossless"]):
        parts += [f"k={record['k']}", f"variance kept {record['variance_kept']:.2%}"]
    parts += [
        f"{record['bytes']:,} bytes ({_against_input(record['bytes'], record['input_bytes'])})",
        f"{record['bits_per_pixel']:.3f} bpp",
        f"ratio {record['ratio']:.{1 if record['ratio'] >= 10 else 2}f}:1",
        *(
            _fidelity(record)
            if record["max_error"]
            else ["lossless" if record["lossless"] else "no error"]
        ),
    ]
    if record["lossless"] and not (settings.has_target or settings.fixes_components):
        parts[-1] += " (--max-error, --rmse or --quality give smaller files)"
    if estimate := record.get("bytes_by_psnr"):
        share = max(round(estimate / record["bytes"], 1), 0.1)
        parts.append(f"(--psnr {record['psnr']:.1f} would take about {share:.0%} of these bytes)")
    if exact := record.get("bytes_lossless"):
        parts.append(f"(--lossless without -k would take only {exact:,} bytes)")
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
    errors = f"RMSE {record['rmse']:.4g}", f"max error {record['max_error']:.4g}"
    return [*errors, psnr, f"SSIM {record['ssim']:.4f}"]
