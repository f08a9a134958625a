"""What `pcaimage denoise --page` says of a page, and how it runs a book."""

from collections.abc import Callable
from pathlib import Path

import click

from pcaimage import parallel
from pcaimage.api.denoising import Denoise
from pcaimage.api.results import Record
from pcaimage.cli import console
from pcaimage.cli.batch import Batch
from pcaimage.files.sources import PIPE
from pcaimage.wording import counted, some_of


def page_words(record: Record) -> list[str]:
    if "photograph" not in record:
        return []
    if record["photograph"]:
        return ["a photograph: only denoised"]
    words = ["paper evened"] * record["paper_evened"]
    words.append(f"{counted(record['specks'], 'speck')} removed")
    if "angle" in record:
        words += ["border removed"] * record["border_removed"]
        words.append(
            f"straightened by {record['angle']:.2f} degrees" if record["angle"] else "not turned"
        )
    return words


def run_book(batch: Batch, work: Denoise, describe: Callable[[Record], str]) -> None:
    output = Path(batch.output or "")
    if batch.scheduler or PIPE in batch.inputs:
        raise click.UsageError("a book is made here from files: it takes no pipe or --scheduler")
    if batch.skip_existing and output.exists():
        console.print_line(f"{output} exists: skipped", err=True)
        return
    # The bar counts pages, so the tiles of each are kept from it.
    on_threads = parallel.using(threads=batch.threads or batch.jobs, progress=lambda *_: None)
    with console.progress_bar(output.name) as show, on_threads:
        book = work.book(batch.inputs, output, batch.force, batch.recursive, show)
    records = book.records()
    for record in records:
        if batch.as_json:
            console.print_json(record)
        else:
            console.print_line(f"{record['source']} -> {output}  {describe(record)}")
    read = sum(Path(source).stat().st_size for source in {record["source"] for record in records})
    photographs = [f"{r['source']} as page {r['page']}" for r in records if r["photograph"]]
    alone = (
        f", {len(photographs):,} left alone as photographs{some_of(photographs)}"
        if photographs
        else ""
    )
    console.print_line(
        f"{output}: {counted(book.pages, 'page')}{alone}; "
        f"{read:,} bytes in, {output.stat().st_size:,} out",
        err=True,
    )
