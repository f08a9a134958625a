"""Tells figures from stains among the patches that are too broad to be strokes.

A figure is anything put there on purpose: a photograph, a headline, a filled box, highlighting. All
the work is on a grid of cells a few strokes wide. In doubt a patch is a figure, because a stain
left in does less harm than a photograph wiped out.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pcaimage.denoising.paper.ink import Levels
from pcaimage.denoising.paper.lighting import fit_paper
from pcaimage.denoising.paper.windows import closing, highest, lowest

_CRISP_STEP = 0.07  # the change from cell to cell that no soft shadow makes
OFF_PAPER = 0.94  # of the paper's level
_LEAST_PAPER = 0.1  # of the page
_TEXT_SHARE = 0.05  # of the cells, below which a zone is nearly blank
_NEIGHBOURS = np.ones((3, 3), bool)
_PICTURE_CELLS = 12  # the least side of a patch that claims its whole bounding box


class Survey(NamedTuple):
    ground: np.ndarray  # (channels, rows, columns): each cell's least level, strokes filled in
    writing: np.ndarray  # (rows, columns): the depth of each cell's deepest stroke
    levels: Levels


class Layout(NamedTuple):
    figures: np.ndarray  # (rows, columns)
    paper: np.ndarray  # (channels, rows, columns): the level of the paper behind them


def find_figures(survey: Survey) -> Layout | None:
    """None if the picture shows no paper."""
    ground = survey.ground.astype(np.float32)
    crisp = np.any([lowest(g, 1) < (1 - _CRISP_STEP) * highest(g, 1) - 2 for g in ground], axis=0)
    written = survey.writing > max(survey.levels.visible, survey.levels.ink / 2)
    bare = _open_paper(ground.max(axis=0), _frames_closed(crisp), written)
    if bare is None:
        return None
    shade = ground / fit_paper(ground, bare)
    patches, _ = ndimage.label(closing(shade.min(axis=0) < OFF_PAPER, 1), _NEIGHBOURS)
    figures = np.zeros(bare.shape, bool)
    for number, box in enumerate(ndimage.find_objects(patches), 1):
        window = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in box)
        patch = patches[window] == number
        fill = np.count_nonzero(patch) / patches[box].size
        if not crisp[window][patch].any():
            continue
        if _is_stain(patch, fill, shade[:, *window], written[window], survey.levels):
            continue
        figures[window] |= patch
        is_picture = min(patches[box].shape) >= _PICTURE_CELLS and fill > 0.4
        if is_picture and not _is_desk(box, bare):
            figures[box] = True  # a pale sky may have passed for paper
    figures = highest(figures, 1)
    bare &= ~figures
    # Ink only darkens, so a blank "paper" with brighter things about it is a photograph's sky.
    is_outshone = np.mean(figures & (shade.max(axis=0) > 1.15)) > 0.005
    if bare.mean() < _LEAST_PAPER or (is_outshone and written[bare].mean() < _TEXT_SHARE):
        return None
    return Layout(figures, fit_paper(ground, bare))


def _frames_closed(crisp: np.ndarray) -> np.ndarray:
    """Complete each outline that is most of a rectangle: a white sky leaves a gap in it."""
    closed = crisp.copy()
    outlines, _ = ndimage.label(crisp, _NEIGHBOURS)
    for number, box in enumerate(ndimage.find_objects(outlines), 1):
        if min(outlines[box].shape) < _PICTURE_CELLS:
            continue
        outline = outlines[box] == number
        band = 2 + max(outline.shape) // 25  # room for a page that lies askew
        sides = [side[:band].any(axis=0) for o in (outline, outline.T) for side in (o, o[::-1])]
        if np.concatenate(sides).mean() > 0.6:
            closed[box][[0, -1]] = closed[box][:, [0, -1]] = True
    return closed


def _open_paper(level: np.ndarray, crisp: np.ndarray, written: np.ndarray) -> np.ndarray | None:
    """The paper among the zones that no crisp edge divides: the brightest, and any with text."""
    zones, _ = ndimage.label(~crisp)
    areas = np.bincount(zones.ravel())[1:] / zones.size
    wide = [zones == number for number in 1 + np.flatnonzero(areas >= _LEAST_PAPER)]
    tops = np.array([np.quantile(level[zone], 0.95) for zone in wide])
    is_light = tops > 0.6 * np.quantile(level, 0.995)
    if not is_light.any():
        return None
    # The other page of a spread, or a yellowed sheet on the scanner's white lid.
    has_text = [zone.mean() > 0.2 and written[zone].mean() > _TEXT_SHARE for zone in wide]
    chosen = is_light & (has_text | (tops == tops.max()))
    return np.any([zone for zone, is_paper in zip(wide, chosen, strict=True) if is_paper], axis=0)


def _is_desk(box: tuple[slice, ...], bare: np.ndarray) -> bool:
    """Whether a patch with this bounding box lies around a sheet of paper."""
    if bare[box].sum() < bare.sum() / 2:
        return False
    sheet = ndimage.binary_fill_holes(bare)
    return bool(sheet.sum() > 0.65 * sheet.any(axis=0).sum() * sheet.any(axis=1).sum())


def _is_stain(
    patch: np.ndarray, fill: float, shade: np.ndarray, written: np.ndarray, levels: Levels
) -> bool:
    """Whether a patch is irregular, dull, lighter than ink, and has writing running across it."""
    shades = shade[:, patch]
    is_box = fill > 0.9 and np.count_nonzero(patch) >= 16
    is_inky = np.mean(255 * (1 - shades.min(axis=0)) > 0.85 * levels.ink) > 0.15
    if is_box or is_inky or _is_vivid(shades):
        return False
    outside = highest(patch, 2) & ~highest(patch, 1)
    return bool(outside.any() and min(written[patch].mean(), written[outside].mean()) > 0.15)


def _is_vivid(shades: np.ndarray) -> bool:
    """Whether much of a patch has a colour other than the greys and browns of stains."""
    if len(shades) < 3:
        return False
    red, green, blue = -np.log(np.clip(shades[:3], 0.02, 1))
    is_brown = (red <= green + 0.03) & (green <= blue + 0.03) & (green >= 0.25 * blue)
    return bool(np.mean((np.ptp(shades[:3], axis=0) > 0.12) & ~is_brown) > 0.2)
