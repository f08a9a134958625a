"""`pcaimage compare`."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcaimage.cli import console, options, reporting
from pcaimage.codec.settings import METHODS, Settings
from pcaimage.reports import text

if TYPE_CHECKING:
    from pcaimage.reports.comparison.results import Comparison


def _listed(item: click.ParamType) -> Callable[[click.Context, click.Parameter, Any], list[Any]]:
    """Reads an option that is repeated, or that holds values with commas between them."""
    return lambda ctx, param, given: [
        item.convert(part.strip(), param, ctx) for value in given for part in value.split(",")
    ]


@click.command()
@click.argument("source", metavar="INPUT", type=options.FILE_PATH)
@click.option(
    "-k",
    "--components",
    "ks",
    type=options.K_LIST,
    help="The values of k, as in 5,10,20 or 1-64:4.  [default: a spread that suits the picture]",
)
@click.option(
    "-o",
    "--output",
    type=options.FILE_PATH,
    help="The figure (.png, .svg, .pdf) or a page with a k slider (.html).  "
    "[default: INPUT.compare.png]",
)
@click.option("--no-figure", is_flag=True, help="Only print the table.")
@click.option(
    "--method",
    "methods",
    multiple=True,
    callback=_listed(click.Choice(METHODS)),
    metavar="NAME[,NAME...]",
    help=f"Layouts: {', '.join(METHODS)}.  [default: patches; bands above four channels]",
)
@click.option(
    "--patch",
    "patches",
    multiple=True,
    callback=_listed(click.INT),
    metavar="N[,N...]",
    help=f"Sides of a patch, in pixels.  [default: {Settings.patch}]",
)
@click.option("--peers", is_flag=True, help="Add JPEG, WebP, AVIF and compress --psnr.")
@click.option(
    "--reference",
    type=options.FILE_PATH,
    help="A clean picture: denoise INPUT with each k, and measure against this.",
)
@click.option("--crop", type=options.BOX, help="The box to enlarge.  [default: the most detailed]")
@reporting.page_option
@options.effort_option
@options.data_range_option
@options.strip_option
@options.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
@options.force_option
@options.resource_options
def compare(
    source: Path,
    ks: list[int] | None,
    output: Path | None,
    no_figure: bool,
    methods: list[str],
    patches: list[int],
    peers: bool,
    reference: Path | None,
    crop: tuple[int, int, int, int] | None,
    page: int | None,
    strip: bool,
    as_json: bool,
    as_csv: bool,
    force: bool,
    **asked: Any,
) -> None:
    """Show what k does to a picture.

    Compresses INPUT with each k, prints the figures that compress would, and draws the results
    with their details, errors and curves. With --reference it denoises instead.
    """
    from pcaimage.files import write_bytes
    from pcaimage.reports.comparison import sweeps
    from pcaimage.reports.display import Box

    for conflict, both in {
        "--json and --csv": as_json and as_csv,
        "--peers and --reference": peers and reference,
        "--no-figure and -o": no_figure and output,
    }.items():
        if both:
            raise click.UsageError(f"{conflict} conflict: give one of them")
    if patches and methods and "patches" not in methods:
        raise click.UsageError("--patch needs patches among the layouts of --method")
    settings = Settings(**asked)
    if not no_figure:
        suffixes = (*reporting.FIGURE_SUFFIXES, ".html")
        output = reporting.output_path(source, output, ".compare", suffixes)
    kind = "none" if output is None else "page" if output.suffix.lower() == ".html" else "figure"
    with console.about(source), console.progress_bar(source.name):
        picture = reporting.read_page(source, page)
        if strip:
            picture = replace(picture, metadata=picture.metadata.stripped())
        layouts = [
            reporting.layout_for(picture, method, patch)
            for method in methods or ["patches" if patches else ""]
            for patch in (patches if patches and method == "patches" else [Settings.patch])
        ]
        request = sweeps.Request([*dict.fromkeys(layouts)], ks, settings, crop and Box(*crop), kind)
        if reference:
            with console.about(reference):
                clean = reporting.read_page(reference, page)
            comparison = sweeps.sweep_denoising(picture, clean, request)
        else:
            input_bytes = source.stat().st_size if source.is_file() else None
            comparison = sweeps.sweep_compression(picture, request, input_bytes)
        if peers:
            from pcaimage.reports.comparison.peers import peer_curves

            comparison.peers = peer_curves(picture, comparison, settings)
    if output:
        job = "denoised" if reference else "compressed"
        title = f"{reporting.title_of(source)}, {job} with k components"
        report = _report(comparison, title, output.suffix.lower())
        write_bytes(output, report, force=force, inputs=[source, reference or source])
    names = {"input": str(source), "output": output and str(output)}
    records = [names | record for record in comparison.records()]
    if as_json:
        for record in records:
            console.print_json(record)
    elif as_csv:
        table = io.StringIO()
        text.write_csv(table, list(records[0]), (record.values() for record in records))
        click.echo(table.getvalue().encode(errors="replace"), nl=False)
    else:
        lines = [f"{source}: {comparison.summary}", *comparison.table()]
        for line in lines + [f"wrote {output}"] * bool(output):
            console.print_line(line)


def _report(comparison: "Comparison", title: str, suffix: str) -> bytes:
    if suffix == ".html":
        from pcaimage.reports.comparison.page import page

        return page(comparison, title)
    from pcaimage.reports.comparison.figure import draw
    from pcaimage.reports.sheet import rendered

    return rendered(suffix, title, comparison.summary, partial(draw, comparison=comparison))
