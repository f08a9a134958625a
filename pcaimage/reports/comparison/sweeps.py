"""Runs the codec over many k, with one fit for each layout."""

from dataclasses import asdict, replace

from pcaimage.codec.encoding.encoder import encode_sweep
from pcaimage.codec.measuring import measure
from pcaimage.pca.layouts import Layout
from pcaimage.picture.model import Picture
from pcaimage.reports import text
from pcaimage.reports.analysis.advice import Advice
from pcaimage.reports.commands import Recommendation, layout_settings
from pcaimage.reports.comparison.planning import Request, around_enough, enough_for
from pcaimage.reports.comparison.results import Comparison, Point, Series, layout_name, samples_of
from pcaimage.reports.comparison.views import Viewer


def sweep_compression(picture: Picture, request: Request) -> Comparison:
    """Every figure is that of a real file, measured as `compress` measures it."""
    data_range, input_bytes = request.settings.data_range, request.input_bytes
    enough = {layout: enough_for(picture, layout, data_range) for layout in request.layouts}
    plan = request.plan(picture, around_enough(picture, enough))
    viewer = Viewer(picture, request, plan, others=1)

    def command(layout: Layout, k: int) -> str:
        return request.commands.spelled("compress", k=k, **layout_settings(layout, picture.bands))

    series, sufficient = [], {}
    for layout, ks in plan.items():
        settings = replace(request.settings, k=ks[-1], method=layout.method, patch=layout.patch)
        first_good = next((k for k in ks if k >= enough[layout].k), None)
        shown, points = viewer.shown(ks, first_good), []
        for k, encoded in zip(ks, encode_sweep(picture, settings, ks), strict=True):
            decoded: list[Picture] = []
            figures = measure(
                [picture],
                encoded,
                data_range=data_range,
                input_bytes=input_bytes,
                keep=decoded.append,
            )
            view = viewer.view(decoded[0]) if k in shown else None
            points.append(Point(f"k = {figures.k}", asdict(figures), view, command(layout, k)))
            if k == first_good:
                sufficient[layout] = points[-1]
        series.append(Series(layout, points))
    if sufficient:
        layout = min(sufficient, key=lambda each: sufficient[each].figures["bytes"])
        sufficient[layout].is_recommended = True
        recommendation = _recommending(sufficient[layout], enough[layout], layout, len(plan))
    else:
        layout = min(enough, key=lambda each: enough[each].k)
        k, reason, _ = enough[layout]
        sentence = f"Recommended: k = {k}, {reason}; every k tried is lower."
        recommendation = Recommendation(k, sentence, command(layout, k))
    size = f"the input has {text.byte_count(input_bytes)}" if input_bytes else ""
    size += " a page" * (request.pages > 1)
    return Comparison(
        summary=viewer.summary(size, samples_of(request.layouts)),
        scene=viewer.scene,
        original=Point("Original", view=viewer.view(picture)),
        series=series,
        recommendation=recommendation,
        has_chosen_ks=bool(request.ks),
    )


def _recommending(point: Point, enough: Advice, layout: Layout, layouts: int) -> Recommendation:
    k, size, input_size = (point.figures[name] for name in ("k", "bytes", "input_bytes"))
    sentence = f"Recommended: k = {k}" + f" with {layout_name(layout)}" * (layouts > 1)
    if k != enough.k:
        sentence += f", the first tried above {enough.k}"
    sentence += f", {enough.reason}"
    if input_size and size > input_size:
        excess = size / input_size - 1
        sentence += f"; but its file is {excess:.0%} larger than the input, so it saves no space"
    elif layouts > 1:
        sentence += "; no other layout does that in fewer bytes"
    return Recommendation(k, f"{sentence}.", point.command)
