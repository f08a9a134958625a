"""`pcaimage info`. It reads headers only, and so needs neither NumPy nor numba."""

from collections.abc import Iterator
from itertools import groupby

import click

from pcaimage.api import inspecting
from pcaimage.api.results import Record
from pcaimage.batch.tasks import EXPECTED_ERRORS, cause_of
from pcaimage.cli import console, options
from pcaimage.wording import counted


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@options.json_option
@options.limit_options
def info(inputs: tuple[str, ...], as_json: bool) -> None:
    """Check .pcai files and list what they hold.

    Every checksum is verified. The metadata is listed too, GPS position included.
    """
    failed = False
    for name in inputs:
        try:
            record = inspecting.info(name).as_record()
        except EXPECTED_ERRORS as error:
            console.print_error(f"{name}: {cause_of(error)}")
            failed = True
            continue
        if as_json:
            console.print_json(record)
        else:
            for line in _lines(record):
                console.print_line(line)
    if failed:
        raise click.exceptions.Exit(1)


def _lines(record: Record) -> Iterator[str]:
    yield (
        f"{record['input']}: format {record['version']}, {record['bytes']:,} bytes, "
        f"{record['bits_per_pixel']:.3f} bpp, {counted(record['pages'], 'page')}, "
        "checksums good"
    )
    last = 0
    for facts, alike in groupby(map(_facts, record["page_details"])):
        first, last = last + 1, last + len([*alike])
        if record["pages"] > 1:
            yield f"page {first}" if first == last else f"pages {first} to {last}"
        yield from (f"  {label:<15} {text}" for label, text in facts.items())


def _facts(page: Record) -> dict[str, str]:
    samples = f"{counted(page['channels'], 'channel')} of {page['dtype']}"
    facts = {
        "size": f"{page['width']} x {page['height']}",
        "samples": samples + (", with alpha" if page["alpha"] else ""),
    }
    if page["lossless"]:
        facts["method"] = "1-bit, lossless" if page["dtype"] == "bool" else "palette, lossless"
    else:
        patch = f" of {page['patch']} x {page['patch']}" if page["patch"] else ""
        facts["method"] = page["method"] + patch
        facts["k"] = str(page["k"])
        facts["variance kept"] = f"{page['variance_kept']:.2%}"
        facts["tiles"] = f"{page['tiles']:,}"
    return facts | page["metadata"]
