"""Tries many values of k on one picture, or checks the results of many."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pcaimage import files
from pcaimage.api import reporting
from pcaimage.api.comparing_folders import compare_files, holds_many
from pcaimage.api.reporting import REPORT_SUFFIXES, Report, Row, Views, listed
from pcaimage.checks import DEFAULT_PATCH, checked
from pcaimage.codec.settings import Settings
from pcaimage.errors import PictureError, UsageError, naming
from pcaimage.files.sources import PathLike
from pcaimage.reports.commands import Commands

if TYPE_CHECKING:
    from pcaimage.picture.model import Picture
    from pcaimage.reports.comparison.planning import Request
    from pcaimage.reports.comparison.results import Comparison
    from pcaimage.reports.sheet import Drawing


@dataclass(frozen=True, kw_only=True)
class Compared(Report):
    """A sweep over k. Each of its `rows` is one k of one layout."""

    _comparison: Views["Comparison"] = field(repr=False)

    def _page(self) -> bytes:
        from pcaimage.reports.comparison.page import page

        return page(self._comparison(), self._title)

    def _drawing(self) -> "Drawing":
        from pcaimage.reports.comparison.figure import draw
        from pcaimage.reports.sheet import Drawing

        drawer = partial(draw, comparison=self._comparison())
        return Drawing(self._title, self.summary, drawer, self.recommendation.reason)


def compare(
    image_or_path: Any,
    k: int | Sequence[int] | None = None,
    *,
    output: PathLike | None = None,
    method: str | Sequence[str] | None = None,
    patch: int | Sequence[int] | None = None,
    peers: bool = False,
    denoise: bool = False,
    reference: Any = None,
    results: PathLike | None = None,
    recursive: bool = False,
    crop: tuple[int, int, int, int] | None = None,
    page: int | None = None,
    axes: str | None = None,
    effort: str = "default",
    data_range: float | None = None,
    strip: bool = False,
    force: bool = False,
    draw: bool = True,
) -> Report:
    """Compress a picture with each k, measure the real files, and recommend one.

    Without `k`, a spread suits the picture. `method` and `patch` may list several layouts. `peers`
    adds JPEG, WebP, AVIF and `compress(psnr=)`. With `denoise`, the picture is denoised with each k
    instead, and the errors are estimated, or measured against a clean `reference`. `crop` is the
    box to enlarge, and `page` counts from 0.

    Given a folder, or a file of a batch's JSON lines, it ranks the files by what their results
    lost. Those lie beside them, or in the folder `results`; if there are none, they are made in
    memory. `recursive` takes subfolders too.

    `output` is saved at once, as by `save`. `draw=False` saves time where only rows are wanted.
    """
    ks, methods, patches = (
        [checked(name, value) for value in listed(values)]
        for name, values in (("k", k), ("method", method), ("patch", patch))
    )
    if peers and (denoise or reference is not None):
        other = "`denoise=True`" if denoise else "`reference=`"
        raise UsageError(f"`peers=True` and {other} conflict: give one of them")
    if patches and methods and "patches" not in methods:
        raise UsageError("`patch=` needs patches among the layouts of `method=`")
    settings = Settings(effort=effort, data_range=data_range)
    own_effort = None if effort == "default" else effort
    source, twin = reporting.path_of(image_or_path), reporting.path_of(reference)
    inputs, draw = [*filter(None, [source, twin])], draw or output is not None
    target = (
        None
        if output is None
        else reporting.checked_output("output", output, REPORT_SUFFIXES, inputs)
    )
    result: Report
    if holds_many(source, results):
        if not source:
            raise UsageError("`results=` goes with a file or folder of originals")
        lists = {"k": ks, "method": methods, "patch": patches}
        for_one = {"reference": reference is not None, "page": page is not None}
        for_one |= {"peers": peers, "crop": bool(crop), "strip": strip}
        if unfit := [name for name, is_given in for_one.items() if is_given]:
            raise UsageError(f"`{unfit[0]}=` is for a sweep over one picture")
        if unfit := [name for name, values in lists.items() if len(values) > 1]:
            raise UsageError(f"`{unfit[0]}=` takes one value for a folder")
        asked = {name: values[0] for name, values in lists.items() if values}
        asked |= {"effort": own_effort} if own_effort else {}
        result = compare_files(
            source,
            reporting.path_of(results),
            target,
            asked,
            denoise=denoise,
            recursive=recursive,
            axes=axes,
            data_range=data_range,
            draw=draw,
        )
    else:
        from pcaimage.pca.layouts import Layout
        from pcaimage.reports.comparison.planning import Request
        from pcaimage.reports.display import Box

        picture = reporting.read_page(image_or_path, page, axes)
        picture = picture.stripped() if strip else picture
        if picture.pixels.dtype == bool:
            raise PictureError("a 1-bit page is never cut to k components, so has none to compare")
        with naming(twin):
            clean = None if reference is None else reporting.read_page(reference, page, axes)
        layouts = [
            Layout.for_k(picture.bands, name, side)
            for name in methods or ["patches" if patches else ""]
            for side in (patches if patches and name == "patches" else [DEFAULT_PATCH])
        ]
        repeated = {"effort": own_effort, "data_range": data_range, "axes": axes}
        commands = Commands(source, repeated | {"strip": strip and source is not None})
        request = Request(layouts, ks or None, settings, commands, crop and Box(*crop))
        if source and source.is_file():
            pages = 1 if page is None else files.count_pages(source, axes=axes)
            request = replace(request, input_bytes=files.stored_bytes(source) // pages, pages=pages)
        denoise = denoise or clean is not None
        sweep = partial(_swept, picture, clean, request, denoise, peers)
        comparison = sweep(draw)
        names = {"input": source and str(source), "output": target and str(target)}
        job = "denoised" if denoise else "compressed"
        result = Compared(
            input=str(source) if source else None,
            output=target,
            summary=comparison.summary,
            rows=[Row(names | record) for record in comparison.records()],
            recommendation=comparison.recommendation,
            _table=comparison.table(),
            _title=f"{reporting.title_of(source)}, {job} with k components",
            _inputs=inputs,
            _comparison=Views(sweep, comparison, draw),
        )
    if target:
        result.save(target, force=force)
    return result


def _swept(
    picture: "Picture",
    clean: "Picture | None",
    request: "Request",
    denoise: bool,
    peers: bool,
    draw: bool,
) -> "Comparison":
    request = replace(request, keeps_views=draw)
    if denoise:
        from pcaimage.reports.comparison.denoising import sweep_denoising

        return sweep_denoising(picture, clean, request)

    from pcaimage.reports.comparison.sweeps import sweep_compression

    comparison = sweep_compression(picture, request)
    if peers:
        from pcaimage.reports.comparison.peers import peer_curves

        comparison.peers = peer_curves(picture, comparison, request.settings)
    return comparison
