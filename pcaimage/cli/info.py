"""`pcaimage info`. It reads headers only, and so needs neither NumPy nor numba."""

import os
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from pathlib import Path

import click

from pcaimage.api import inspecting
from pcaimage.api.results import Record
from pcaimage.batch.process import EXPECTED_ERRORS, cause_of
from pcaimage.cli import console, options
from pcaimage.files.folders import files_in
from pcaimage.files.sources import PIPE
from pcaimage.wording import counted, some_of


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False))
@click.option("-r", "--recursive", is_flag=True, help="Take subfolders too.")
@options.json_option
@options.limit_options
def info(inputs: tuple[str, ...], recursive: bool, as_json: bool) -> None:
    """Check .pcai files and list what they hold.

    Every checksum is verified, and every fault is listed with its page and place. The metadata is
    listed too, GPS position included. A file in a folder gets one line, and its faults.
    """
    good, failed = 0, []

    def fail(name: object, cause: str | None) -> None:
        console.print_error(f"{name}: {cause}")
        failed.append(str(name))

    for name in _files(inputs, recursive, fail):
        try:
            record = inspecting.info(name, check=False).as_record()
        except EXPECTED_ERRORS as error:
            fail(name, cause_of(error))
            continue
        if as_json:
            console.print_json(record)
        else:
            for line in chain(_verdict(record), _contents(record) if name in inputs else ()):
                console.print_line(line)
        if record["faults"]:
            fail(name, "the file is damaged: decompress --salvage writes what is intact")
        else:
            good += 1
    if good + len(failed) > 1:
        summary = f"{good:,} good, {len(failed):,} failed{some_of(failed)}"
        console.print_line(f"{counted(good + len(failed), 'file')}: {summary}", err=True)
    if failed:
        raise click.exceptions.Exit(1)


def _files(
    inputs: tuple[str, ...], recursive: bool, fail: Callable[[Path, str | None], None]
) -> Iterator[str]:
    for name in inputs:
        if name == PIPE or not os.path.isdir(name):  # noqa: PTH112 (never raises)
            yield name
        elif found := files_in(Path(name), {".pcai"}, recursive, on_error=fail):
            yield from map(str, found)
        else:
            hint = "" if recursive else " (--recursive looks in subfolders too)"
            fail(Path(name), f"the folder holds no .pcai files{hint}")


def _verdict(record: Record) -> Iterator[str]:
    faults = record["faults"]
    rate = "" if faults else f"{record['bits_per_pixel']:.3f} bpp, "
    yield (
        f"{record['input']}: format {record['version']}, {record['bytes']:,} bytes, {rate}"
        f"{counted(record['pages'], 'page')}, "
        + (counted(len(faults), "fault") if faults else "checksums good")
    )
    for fault in faults:
        yield f"  {'fault':<15} at byte {fault['offset']:,}: {fault['message']}"


def _contents(record: Record) -> Iterator[str]:
    # A page's number less its place in the list changes after each page that is lost.
    runs = groupby(
        enumerate(record["page_details"]), lambda at: (_facts(at[1]), at[1]["page"] - at[0])
    )
    for (facts, _), alike in runs:
        numbers = [page["page"] for _, page in alike]
        first, last = numbers[0], numbers[-1]
        if record["pages"] > 1:
            yield f"page {first}" if first == last else f"pages {first} to {last}"
        yield from (f"  {label:<15} {text}" for label, text in facts.items())


def _facts(page: Record) -> dict[str, str]:
    samples = f"{counted(page['channels'], 'channel')} of {page['dtype']}"
    facts = {
        "size": f"{page['width']} x {page['height']}",
        "samples": samples + (", with alpha" if page["alpha"] else ""),
    }
    if page["promise"]:
        facts["promise"] = page["promise"]
    if page["coding"] == "palette":
        facts["method"] = "1-bit, lossless" if page["dtype"] == "bool" else "palette, lossless"
    elif page["coding"] == "predicted":
        facts["method"] = "each value predicted from its neighbours"
    elif page["coding"] == "pca":
        patch = f" of {page['patch']} x {page['patch']}" if page["patch"] else ""
        facts["method"] = page["method"] + patch
        facts["k"] = str(page["k"])
        if page["promise_kind"] == "k" or (not page["promise"] and page["variance_kept"] < 1):
            facts["variance kept"] = f"{page['variance_kept']:.2%}"
    if page["coding"] in ("pca", "predicted"):
        facts["tiles"] = f"{page['tiles']:,}"
    if page["group"]:
        facts["coded together"] = "pages {} to {}".format(*page["group"])
    return facts | page["metadata"]
