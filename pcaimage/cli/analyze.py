"""`pcaimage analyze`."""

from pathlib import Path
from typing import Any

import click

from pcaimage.api import analyzing
from pcaimage.checks import METHODS
from pcaimage.cli import console, options, reporting


@click.command()
@click.argument("source", metavar="INPUT", type=options.FILE_PATH)
@click.option(
    "-o",
    "--output",
    type=options.FILE_PATH,
    help="The figure: .png, .svg or .pdf.  [default: INPUT.analysis.png]",
)
@click.option(
    "-k",
    "--components",
    "k",
    type=options.K_LIST,
    help="Rebuild a set's pictures with each k, and export as many scores as the largest.  "
    "[default: 1,2,5,10,20,50,100]",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    help="What one sample of a picture is.  [default: patches; bands above four channels]",
)
@options.patch_option
@click.option("--standardize", is_flag=True, help="Give every variable a variance of 1.")
@click.option("--noise-weighted", is_flag=True, help="Order components by signal to noise (MNF).")
@click.option("--table", is_flag=True, help="INPUT has one sample a row: CSV, text or a 2-D .npy.")
@click.option("--labels", type=options.FILE_PATH, help="The table's labels: text, CSV or .npy.")
@click.option(
    "--label-column",
    metavar="NAME|N",
    help="The column that holds the labels, in --labels or else in INPUT.",
)
@click.option(
    "--decimal",
    type=click.Choice(analyzing.DECIMALS),
    help="A text table's decimal mark.  [default: the one that its numbers show]",
)
@click.option(
    "--dims",
    type=click.IntRange(1, 3),
    default=2,
    show_default=True,
    help="Dimensions of the scatter of scores.",
)
@click.option(
    "--scores",
    type=options.FILE_PATH,
    help="Write the scores here: .csv, .npy, or score images as .tif.",
)
@reporting.page_option
@options.axes_option
@options.json_option
@options.force_option
@options.resource_options
def analyze(
    source: Path, output: Path | None, page: int | None, as_json: bool, **asked: Any
) -> None:
    """Show the principal components of a picture, a set or a table.

    INPUT is a picture, a folder of equal-sized pictures (each is one sample, and its subfolder is
    its label), or a table. Prints the k that each usual rule gives, and recommends one.
    """
    output = reporting.output_path(source, output, ".analysis.png")
    with console.about(source), console.progress_bar(source.name):
        is_table = asked["table"] or analyzing.names_a_table(source)
        page = page if is_table else reporting.chosen_page(source, page, asked["axes"])
        result = analyzing.analyze(source, output=output, page=page, **asked)
    if as_json:
        console.print_json(result.as_record())
        return
    written = [f"wrote {path}" for path in (output, asked["scores"]) if path]
    for line in (
        f"{source}: {result.summary}",
        *result.table(),
        *written,
        *result.recommendation.lines(),
    ):
        console.print_line(line)
