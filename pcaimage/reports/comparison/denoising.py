"""Runs the textbook denoiser over many k, beside the automatic one."""

from dataclasses import replace

from pcaimage.denoising.pictures import denoise_picture
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.denoising.textbook import Textbook
from pcaimage.metrics.reference import Reference
from pcaimage.pca.layouts import Layout
from pcaimage.picture.model import Picture
from pcaimage.reports.commands import Recommendation, layout_settings
from pcaimage.reports.comparison.planning import Request, around_best, most_components, spread
from pcaimage.reports.comparison.results import Comparison, Point, Series, layout_name, samples_of
from pcaimage.reports.comparison.risk import Risk
from pcaimage.reports.comparison.views import Viewer

_LATER_VIEWS = 9  # the search adds about so many to the first spread, with the pictures beside it


def sweep_denoising(noisy: Picture, clean: Picture | None, request: Request) -> Comparison:
    """Errors are measured against `clean`, or without it are estimated."""
    plan = request.plan(noisy, spread(noisy, request.layouts))
    reference = clean and Reference(clean, noisy, request.settings.data_range)
    truth = reference.clean if reference else noisy
    viewer = Viewer(truth, request, plan, others=3 if request.ks else _LATER_VIEWS * len(plan))
    settings = DenoiseSettings(effort=request.settings.effort)
    cleaned = denoise_picture(noisy, settings).picture
    judge = reference or Risk(noisy, cleaned, settings)

    def figures(result: Picture) -> dict[str, float]:
        if isinstance(judge, Risk):
            return {"estimated_rmse": judge.error(result)}
        return dict(zip(("psnr", "ssim"), judge.scores(result), strict=True))

    unchanged = Point("Noisy input", figures(noisy), viewer.view(noisy))
    command = request.commands.spelled("denoise")
    automatic = Point("Automatic denoiser", figures(cleaned), viewer.view(cleaned), command)

    def swept(layout: Layout, ks: list[int]) -> Series:
        model, own = (
            Textbook(noisy, layout.method, layout.patch),
            layout_settings(layout, noisy.bands),
        )

        def rebuilt(k: int) -> Picture:
            return replace(noisy, pixels=model.rebuild(k))

        points: dict[int, Point] = {}
        most = most_components(noisy, layout)
        while ks:
            shown = viewer.shown(ks)
            for k in ks:
                result, command = rebuilt(k), request.commands.spelled("denoise", k=k, **own)
                view = viewer.view(result) if k in shown else None
                points[k] = Point(f"k = {k}", {"k": k} | figures(result), view, command)
            tried = sorted(points)
            best = max(tried, key=lambda k: points[k].merit)
            ks = [] if request.ks else around_best(best, tried, most)
        points[best].view = points[best].view or viewer.view(rebuilt(best))
        # At the end of a range, the curve may well go on rising.
        points[best].is_best = (best == 1 or best > tried[0]) and (best >= most or best < tried[-1])
        return Series(layout, [points[k] for k in tried])

    series = [swept(layout, ks) for layout, ks in plan.items()]
    return Comparison(
        summary=viewer.summary(samples_of(request.layouts), rates_psnr=clean is not None),
        scene=viewer.scene,
        original=Point("Clean reference", view=viewer.view(truth)) if clean else unchanged,
        series=series,
        recommendation=_recommendation(series, automatic, unchanged),
        has_chosen_ks=bool(request.ks),
        noisy=unchanged,
        automatic=automatic,
    )


def _recommendation(series: list[Series], automatic: Point, unchanged: Point) -> Recommendation:
    top = max(series, key=lambda one: one.top.merit)
    best, k = top.top, top.top.figures["k"]
    name = f"k = {k}" + f" with {layout_name(top.layout)}" * (len(series) > 1)
    if unchanged.merit >= max(best.merit, automatic.merit):
        cause = "no denoising lowers its error" if "psnr" in best.figures else "no noise was found"
        return Recommendation(None, f"Recommended: keep the input, as {cause}.", None)
    ranked = [("the automatic denoiser", automatic), (name, best)]
    (name, winner), (rival_name, rival) = sorted(ranked, key=lambda pair: -pair[1].merit)
    winner.is_recommended = True
    verb = "gives" if "psnr" in winner.figures else "leaves an estimated error of"
    reason = f"which {verb} {winner.score}, against {rival.score} for {rival_name}"
    return Recommendation(
        winner.figures.get("k"), f"Recommended: {name}, {reason}.", winner.command
    )
