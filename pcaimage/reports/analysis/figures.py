"""The figure of each kind of analysis."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from PIL import Image

from pcaimage.picture.model import Picture
from pcaimage.reports.analysis import charts
from pcaimage.reports.analysis.subjects import SHOWN_COMPONENTS, Analysis, Cut
from pcaimage.reports.display import NO_DATA_GREY, Box, Display
from pcaimage.reports.palette import MUTED
from pcaimage.reports.sheet import GAP, INNER, THINNEST, Rect, Sheet, shortened
from pcaimage.reports.text import evenly, percent
from pcaimage.wording import printable

_CAPTION = 0.3
_MOST_NAMED = 30
_PANEL_PIXELS = 300_000
_LOADING_INSET = 0.8  # room for the axis at the left of a row of loadings

Panel = tuple[str, Image.Image]


def draw_picture(sheet: Sheet, analysis: Analysis, cut: Cut) -> None:
    display, whole = Display(cut.picture), Box.around(cut.picture)
    aspect = whole.width / whole.height
    thumbnail = display.render(cut.picture.pixels, whole, whole.reduction(_PANEL_PIXELS))
    if aspect > 3:
        strip = sheet.take(min(2.0, max(INNER / aspect, THINNEST)) + GAP)
        sheet.picture(strip._replace(height=strip.height - GAP).fitted(aspect), thumbnail)
        band = sheet.take(3.7)
    else:
        band = sheet.take(3.7)
        rect = Rect(band.x, band.y + 0.45, min(3.4, 2.9 * aspect + THINNEST), 2.9).fitted(aspect)
        rect = rect._replace(x=band.x)
        sheet.picture(rect, thumbnail)
        sheet.text(band.x, rect.bottom + 0.08, display.note, size=10, color=MUTED)
        band = band._replace(x=rect.right + 0.3, width=band.right - rect.right - 0.3)
    left, right = band.columns(2, 0.3)
    charts.draw_scree(sheet, left, analysis.spectrum)
    charts.draw_cumulative(sheet, right, analysis.spectrum)
    shape = cut.layout.sample_shape(cut.picture.pixels.shape)
    components = _components(analysis, SHOWN_COMPONENTS).reshape(-1, *shape)
    if cut.layout.method == "rows":
        sheet.heading("Leading components", "each is a row of pixels")
        _loading_rows(sheet, analysis, components[:8, 0][..., display.bands], "Column")
    elif cut.layout.method == "bands" or cut.layout.patch == 1:
        _draw_bands(sheet, analysis, cut, components[:, 0, 0, :, None])
    else:
        sheet.heading("Leading components", _signed_remark(display))
        _gallery(sheet, _component_panels(analysis, components, display), 12, 1, size=9)


def draw_set(sheet: Sheet, analysis: Analysis, first: Picture, dimensions: int) -> None:
    shape = np.atleast_3d(first.pixels).shape
    whole = Box.around(first)
    aspect, factor = whole.width / whole.height, whole.reduction(_PANEL_PIXELS)
    across = 8 if aspect <= 1.6 else 4
    examples = [0, len(analysis.matrix) // 2]
    # The tones are set by the examples together, as the first may be darker than the rest.
    tones = Display(
        Picture(analysis.matrix[examples].reshape(-1, *shape[1:]), None, first.metadata)
    )

    def shown(sample: np.ndarray) -> Image.Image:
        return tones.colours(sample.reshape(shape)).reduce(factor)

    sheet.heading("The mean and the leading eigenpictures", _signed_remark(tones))
    eigenpictures = _component_panels(analysis, _components(analysis, 7).reshape(-1, *shape), tones)
    _gallery(sheet, [("Mean", shown(analysis.pca.mean_)), *eigenpictures], across, aspect)
    sheet.heading(
        "Rebuilt from k components", "with the share of the set's variance that they keep"
    )
    kept = np.cumsum(analysis.spectrum.shares)
    rows = []
    for index in examples:
        sample = analysis.matrix[index : index + 1]
        scores = analysis.pca.scores(sample)
        name = printable(str(analysis.names()["file"][index]))
        panels = [(shortened(name, 136 // across), shown(sample))]
        for k in evenly(analysis.ks, 7):
            rebuilt = analysis.pca.inverse_transform(scores[:, :k])
            panels.append((f"k = {k}: {percent(kept[k - 1])}", shown(rebuilt)))
        rows.append(panels)
    for panels in [rows[0] + rows[1]] if 2 * len(rows[0]) <= across else rows:
        _gallery(sheet, panels, across, aspect)
    _draw_spectrum_and_scores(sheet, analysis, dimensions)


def draw_table(sheet: Sheet, analysis: Analysis, dimensions: int) -> None:
    _draw_spectrum_and_scores(sheet, analysis, dimensions)
    loadings = _components(analysis, 4)
    if analysis.variables and analysis.wavelengths is None:
        _named_loadings(sheet, analysis, loadings, analysis.variables)
    else:
        sheet.heading("Leading components")
        _loading_rows(sheet, analysis, loadings[..., None], "Variable")


def _named_loadings(
    sheet: Sheet, analysis: Analysis, loadings: np.ndarray, variables: Sequence[str]
) -> None:
    heaviest = np.sort(np.argsort(-np.abs(loadings).max(axis=0))[:_MOST_NAMED])
    remark = f"the {_MOST_NAMED} of {len(variables):,} variables that weigh most"
    sheet.heading("Leading components", remark * (len(heaviest) < len(variables)))
    names = [shortened(printable(variables[index]), 30) for index in heaviest]
    height, inset = 0.2 * len(names) + 0.2, 0.2 + 0.09 * max(map(len, names))
    cells = _loading_columns(sheet.take(_CAPTION + height + 0.55), len(loadings), inset)
    _name_components(sheet, analysis, cells)
    rects = [cell._replace(y=cell.y + _CAPTION, height=height) for cell in cells]
    charts.draw_named_loadings(sheet, rects, loadings[:, heaviest], names)


def _name_components(sheet: Sheet, analysis: Analysis, cells: list[Rect]) -> None:
    for index, cell in enumerate(cells):
        name = charts.component_name(analysis.spectrum, index)
        sheet.text(cell.middle, cell.y, name, ha="center")


def _draw_loadings(
    sheet: Sheet, analysis: Analysis, rects: list[Rect], loadings: np.ndarray, xlabel: str
) -> None:
    if analysis.wavelengths is None:
        charts.draw_loadings(sheet, rects, loadings, xlabel)
    else:
        title = shortened(printable(analysis.wavelength_title), 26)
        charts.draw_spectral_loadings(sheet, rects, loadings[..., 0], analysis.wavelengths, title)


def _draw_spectrum_and_scores(sheet: Sheet, analysis: Analysis, dimensions: int) -> None:
    band = sheet.take(5.8)
    upper = Rect(band.x, band.y, 4.9, band.height / 2)
    charts.draw_scree(sheet, upper, analysis.spectrum)
    charts.draw_cumulative(sheet, upper._replace(y=upper.bottom), analysis.spectrum)
    rest = band._replace(x=upper.right + 0.4, width=band.width - upper.width - 0.4)
    charts.draw_scatter(sheet, rest, analysis, dimensions)


def _draw_bands(sheet: Sheet, analysis: Analysis, cut: Cut, loadings: np.ndarray) -> None:
    """Each component's score image above its loadings."""
    whole = Box.around(cut.picture)
    aspect = whole.width / whole.height
    count = min(len(loadings), 6 if aspect <= 1.6 else 4)
    window = (slice(None, None, whole.reduction(_PANEL_PIXELS)),) * 2
    samples, valid = cut.samples(*window)
    scores = np.full((len(samples), count), np.nan)
    if valid.any():
        scores[valid] = analysis.pca.scores(samples[valid])[:, :count]
    planes = scores.T.reshape(count, *cut.picture.pixels[window].shape[:2])
    sheet.heading("Score images and loadings", "red is above the mean, blue below")
    height = max(min(_loading_columns(sheet.take(0), count)[0].width / aspect, 3.4), THINNEST)
    cells = _loading_columns(sheet.take(_CAPTION + height + GAP), count)
    _name_components(sheet, analysis, cells)
    for cell, plane in zip(cells, planes, strict=True):
        rect = cell._replace(y=cell.y + _CAPTION, height=height).fitted(aspect)
        sheet.picture(rect, _diverging(plane))
    if (
        analysis.variables
        and analysis.wavelengths is None
        and len(analysis.variables) <= _MOST_NAMED
    ):
        _named_loadings(sheet, analysis, loadings[:count, :, 0], analysis.variables)
        return
    rects = [cell._replace(height=1.5) for cell in _loading_columns(sheet.take(2.05), count)]
    living = np.where(cut.dead_bands[:, None], np.nan, loadings[:count])
    _draw_loadings(sheet, analysis, rects, living, "Band")


def _loading_columns(band: Rect, count: int, inset: float = _LOADING_INSET) -> list[Rect]:
    inner = band._replace(x=band.x + inset, width=band.width - inset)
    return inner.columns(max(count, 3), 0.2)[:count]


def _loading_rows(sheet: Sheet, analysis: Analysis, loadings: np.ndarray, xlabel: str) -> None:
    across = min(len(loadings), 4)
    cells = [
        cell
        for _ in range(0, len(loadings), across)
        for cell in _loading_columns(sheet.take(2.25), across)
    ][: len(loadings)]
    _name_components(sheet, analysis, cells)
    rects = [cell._replace(y=cell.y + _CAPTION, height=1.35) for cell in cells]
    _draw_loadings(sheet, analysis, rects, loadings, xlabel)


def _components(analysis: Analysis, most: int) -> np.ndarray:
    return analysis.pca.components_[: min(most, len(analysis.spectrum.variances))]


def _component_panels(analysis: Analysis, components: np.ndarray, display: Display) -> list[Panel]:
    panels = []
    for index, component in enumerate(components):
        values = component[..., display.bands[:3]]
        reach = np.percentile(np.abs(values), 99.8) or np.abs(values).max() or 1
        shades = np.clip(128 + 127 * values / reach, 0, 255).astype(np.uint8)
        image = Image.fromarray(shades if shades.shape[2] == 3 else shades[..., 0])
        factor = Box(0, 0, *image.size).reduction(_PANEL_PIXELS)
        panels.append((charts.component_name(analysis.spectrum, index), image.reduce(factor)))
    return panels


def _signed_remark(display: Display) -> str:
    return "; ".join(filter(None, ["mid-grey is zero; each has its own contrast", display.note]))


def _diverging(plane: np.ndarray) -> Image.Image:
    known = np.abs(plane[~np.isnan(plane)])
    reach = (np.percentile(known, 99) or known.max() or 1) if known.size else 1
    colours = colormaps["RdBu_r"](0.5 + plane / (2 * reach), bytes=True)[..., :3]
    colours[np.isnan(plane)] = NO_DATA_GREY - 50  # darker here, as near-white stands for zero
    return Image.fromarray(colours)


def _gallery(
    sheet: Sheet, panels: Sequence[Panel], across: int, aspect: float, size: int = 10
) -> None:
    height = max(min(sheet.take(0).columns(across)[0].width / aspect, 2.4), THINNEST)
    for start in range(0, len(panels), across):
        cells = sheet.take(height + _CAPTION + 0.04).columns(across)
        for cell, (caption, image) in zip(cells, panels[start:], strict=False):
            sheet.picture(cell._replace(height=height).fitted(aspect), image)
            sheet.text(cell.middle, cell.y + height + 0.06, caption, ha="center", size=size)
