"""`pcaimage decompress`."""

from typing import Any

import click

from pcaimage.api.decompressing import Decompress
from pcaimage.api.results import Record
from pcaimage.cli import options
from pcaimage.cli.batch import Batch, batch_options
from pcaimage.wording import counted


@click.command()
@click.option(
    "-k",
    "--components",
    "k",
    type=click.IntRange(min=1),
    metavar="K",
    help="Use only the first K stored components.",
)
@options.page_option("Take this page alone, counted from 1.  [default: every page]")
@click.option("--region", type=options.BOX, help="Decode only this box, from the top left.")
@click.option(
    "--salvage", is_flag=True, help="Write all that is intact in a damaged file, and list the rest."
)
@options.format_option
@options.strip_option
@batch_options
def decompress(batch: Batch, **asked: Any) -> None:
    """Turn .pcai files back into ordinary pictures.

    INPUTS are files, folders, or - for stdin. photo.pcai becomes photo.decoded.png, or a TIFF
    where PNG cannot hold the picture. The suffix of -o chooses the format.
    """
    work = Decompress(**asked)
    batch.run(work, endings=work.endings, describe=_describe, folder_suffixes={".pcai"})


def _describe(record: Record) -> str:
    parts = [
        f"{record['width']} x {record['height']}",
        f"{counted(record['channels'], 'channel')} of {record['dtype']}",
        *([f"{record['pages']:,} pages"] if record["pages"] > 1 else []),
        f"{record['bytes']:,} bytes",
    ]
    return "  ".join(parts)
