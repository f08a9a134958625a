"""`pcaimage compare`."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pcaimage.api import comparing
from pcaimage.checks import DEFAULT_PATCH, METHODS
from pcaimage.cli import console, options, reporting
from pcaimage.reports import text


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
    "k",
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
    multiple=True,
    callback=_listed(click.Choice(METHODS)),
    metavar="NAME[,NAME...]",
    help=f"Layouts: {', '.join(METHODS)}.  [default: patches; bands above four channels]",
)
@click.option(
    "--patch",
    multiple=True,
    callback=_listed(click.INT),
    metavar="N[,N...]",
    help=f"Sides of a patch, in pixels.  [default: {DEFAULT_PATCH}]",
)
@click.option("--peers", is_flag=True, help="Add JPEG, WebP, AVIF and compress --psnr.")
@click.option(
    "--reference",
    type=options.FILE_PATH,
    help="A clean picture: denoise INPUT with each k, and measure against this.",
)
@click.option("--crop", type=options.BOX, help="The box to enlarge.  [default: the most detailed]")
@reporting.page_option
@options.axes_option
@options.effort_option
@options.data_range_option
@options.strip_option
@options.json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
@options.force_option
@options.resource_options
def compare(
    source: Path,
    output: Path | None,
    no_figure: bool,
    page: int | None,
    as_json: bool,
    as_csv: bool,
    **asked: Any,
) -> None:
    """Show what k does to a picture.

    Compresses INPUT with each k, prints the figures that compress would, and draws the results
    with their details, errors and curves. With --reference it denoises instead.
    """
    for conflict, both in {
        "--json and --csv": as_json and as_csv,
        "--no-figure and -o": no_figure and output,
    }.items():
        if both:
            raise click.UsageError(f"{conflict} conflict: give one of them")
    output = None if no_figure else reporting.output_path(source, output, ".compare.png")
    with console.about(source), console.progress_bar(source.name):
        page = reporting.chosen_page(source, page, asked["axes"])
        result = comparing.compare(source, output=output, page=page, draw=not no_figure, **asked)
    if as_json:
        for row in result.rows:
            console.print_json(row)
    elif as_csv:
        table = io.StringIO()
        text.write_csv(table, list(result.rows[0]), (row.values() for row in result.rows))
        click.echo(table.getvalue().encode(errors="replace"), nl=False)
    else:
        lines = [f"{source}: {result.summary}", *result.table()]
        for line in lines + [f"wrote {output}"] * bool(output):
            console.print_line(line)
