"""`pcaimage compare`."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pcaimage.api import comparing
from pcaimage.api.comparing_folders import holds_many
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
@click.argument("results", required=False, type=options.FILE_PATH)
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
    help="The figure (.png, .svg, .pdf) or a page to explore (.html).  "
    "[default: INPUT.compare.png; .html for a folder]",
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
@click.option("--denoise", is_flag=True, help="Denoise with each k, and estimate the errors.")
@click.option(
    "--reference",
    type=options.FILE_PATH,
    help="A clean picture: denoise INPUT with each k, and measure against this.",
)
@click.option("--crop", type=options.BOX, help="The box to enlarge.  [default: the most detailed]")
@click.option("-r", "--recursive", is_flag=True, help="Take a folder's subfolders too.")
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
    """Show what k does to a picture, or check a batch's results.

    Compresses INPUT with each k, prints the figures that compress would, draws the results, and
    recommends one. With --denoise or --reference it denoises instead.

    For a folder, or a file of a batch's --json lines, it makes a page of before and after, worst
    first. The results lie beside the originals, or in the folder RESULTS.
    """
    for conflict, both in {
        "--json and --csv": as_json and as_csv,
        "--no-figure and -o": no_figure and output,
    }.items():
        if both:
            raise click.UsageError(f"{conflict} conflict: give one of them")
    is_many = holds_many(source, asked["results"])
    ending = ".compare.html" if is_many else ".compare.png"
    output = None if no_figure else reporting.output_path(source, output, ending)
    with console.about(source), console.progress_bar(source.name):
        page = page if is_many else reporting.chosen_page(source, page, asked["axes"])
        result = comparing.compare(source, output=output, page=page, draw=not no_figure, **asked)
    if as_json:
        for row in result.rows:
            console.print_json(row)
    elif as_csv:
        table = io.StringIO()
        text.write_csv(table, list(result.rows[0]), (row.values() for row in result.rows))
        click.echo(table.getvalue().encode(errors="replace"), nl=False)
    else:
        lines = [
            f"{source}: {result.summary}",
            *result.table(),
            *[f"wrote {output}"] * bool(output),
        ]
        for line in lines + result.recommendation.lines():
            console.print_line(line)
    if failed := [row for row in result.rows if row.get("error")]:
        for row in failed:
            console.print_error(f"{row.input}: {row.error}")
        raise click.exceptions.Exit(1)
