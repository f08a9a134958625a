"""`pcaimage analyze`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from pcaimage.cli import console, options, reporting
from pcaimage.codec.settings import METHODS, Settings
from pcaimage.reports import text

_PRINTED_COMPONENTS = 10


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
    "ks",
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
@click.option("--table", is_flag=True, help="INPUT is a 2-D .npy table with one sample a row.")
@click.option("--labels", type=options.FILE_PATH, help="The table's labels: text, CSV or .npy.")
@click.option("--label-column", metavar="NAME|N", help="The CSV column that holds the labels.")
@click.option(
    "--dims",
    type=click.IntRange(1, 3),
    default=2,
    show_default=True,
    help="Dimensions of the scatter of scores.",
)
@click.option("--scores", type=options.FILE_PATH, help="Write the scores here: .csv or .npy.")
@reporting.page_option
@options.json_option
@options.force_option
@options.resource_options
def analyze(
    source: Path,
    output: Path | None,
    ks: list[int] | None,
    method: str | None,
    patch: int,
    standardize: bool,
    table: bool,
    labels: Path | None,
    label_column: str | None,
    dims: int,
    scores: Path | None,
    page: int | None,
    as_json: bool,
    force: bool,
) -> None:
    """Show the principal components of a picture or a set.

    INPUT is a picture, a folder of equal-sized pictures (each is one sample, and its subfolder is
    its label), or with --table a .npy table. Prints the k that each usual rule gives.
    """
    from pcaimage.files.atomic import write_bytes, writing
    from pcaimage.reports.analysis import export, figures, subjects
    from pcaimage.reports.analysis.arrays import read_array
    from pcaimage.reports.analysis.labels import read_labels
    from pcaimage.reports.sheet import rendered

    is_set = source.is_dir()
    if (labels and not table) or (label_column and not labels):
        raise click.UsageError("--labels goes with --table, and --label-column with --labels")
    if (table or is_set) and (method or page or patch != Settings.patch):
        raise click.UsageError("--method, --patch and --page are for a single picture")
    output = reporting.output_path(source, output, ".analysis", reporting.FIGURE_SUFFIXES)
    if scores:
        reporting.check_output("--scores", scores, (".csv", ".npy"))
    inputs = [source, *filter(None, [labels])]
    with console.about(source), console.progress_bar(source.name):
        if table:
            analysis = subjects.analyze_table(read_array(source), ks, standardize)
            if labels:
                with console.about(labels):
                    found = read_labels(labels, len(analysis.matrix), label_column)
                analysis = replace(analysis, labels=found)
            draw = partial(figures.draw_table, analysis=analysis, dimensions=dims)
        elif is_set:
            inputs = subjects.members(source, [output, *filter(None, [scores])])
            analysis, first = subjects.analyze_set(source, inputs, ks, standardize)
            draw = partial(figures.draw_set, analysis=analysis, first=first, dimensions=dims)
        else:
            picture = reporting.read_page(source, page)
            cut = subjects.cut_picture(picture, reporting.layout_for(picture, method, patch))
            analysis = subjects.analyze_picture(cut, ks, standardize, named=bool(scores))
            draw = partial(figures.draw_picture, analysis=analysis, cut=cut)
        title = f"Principal components of {reporting.title_of(source)}"
        figure = rendered(output.suffix.lower(), title, analysis.summary, draw)
    write_bytes(output, figure, force=force, inputs=inputs)
    if scores:
        with writing(scores, force=force, inputs=inputs) as file:
            export.write_scores(file, scores.suffix.lower(), analysis)
    spectrum = analysis.spectrum
    if as_json:
        paths = {"input": source, "output": output, "scores": scores}
        console.print_json(paths | spectrum.as_record())
        return
    shares = spectrum.shares[:_PRINTED_COMPONENTS]
    components = [
        (str(index + 1), f"{spectrum.variances[index]:.6g}", f"{share:.2%}", f"{kept:.2%}")
        for index, (share, kept) in enumerate(zip(shares, shares.cumsum(), strict=True))
    ]
    for line in (
        f"{source}: {analysis.summary}",
        *text.aligned([("component", "variance", "share", "cumulative"), *components]),
        *(f"{rule}: {spectrum.spelled(k)}" for rule, k in spectrum.rules.items()),
        *(f"wrote {path}" for path in (output, scores) if path),
    ):
        console.print_line(line)
