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
from pcaimage.denoising.paper.windows import NEIGHBOURS, closing, highest
from pcaimage.denoising.paper.zones import (
    BOX_FILL,
    LEAST_PAPER,
    PICTURE_CELLS,
    TEXT_SHARE,
    box_fill,
    crisp_edges,
    open_paper,
)

OFF_PAPER = 0.94  # of the paper's level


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
    crisp = crisp_edges(ground)
    written = survey.writing > max(survey.levels.visible, survey.levels.ink / 2)
    bare = open_paper(ground, crisp, written)
    if bare is None:
        return None
    shade = ground / fit_paper(ground, bare)
    patches, _ = ndimage.label(closing((shade.min(axis=0) < OFF_PAPER) & ~bare, 1), NEIGHBOURS)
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
        is_picture = min(patches[box].shape) >= PICTURE_CELLS and fill > 0.4
        if is_picture and not _is_desk(box, bare):
            figures[box] = True  # a pale sky may have passed for paper
    figures = highest(figures, 1)
    bare &= ~figures
    if bare.mean() < LEAST_PAPER or _is_scene(figures, crisp, shade.max(axis=0), written[bare]):
        return None
    return Layout(figures, fit_paper(ground, bare))


def _is_scene(
    figures: np.ndarray, crisp: np.ndarray, shade: np.ndarray, written: np.ndarray
) -> bool:
    """Whether what passed for paper is a sky or a wall, in a photograph that fills the page.

    Paper is even between its figures, and since ink only darkens, nothing outshines it. Where
    large figures run off the page, less is enough to tell.
    """
    roughness, outshining = crisp[~figures].mean(), np.mean(shade > 1.1)
    rim = np.concatenate([*figures[[0, -1]], *figures.T[[0, -1]]]).mean()
    if figures.mean() < 0.15 or rim < 0.1:
        return bool(roughness > 0.3 or outshining > 0.12)
    is_backdrop = written.mean() < 2 * TEXT_SHARE and rim < 0.9  # a desk would lie all round
    return bool(is_backdrop or roughness > 0.12 or outshining > 0.04)


def _is_desk(box: tuple[slice, ...], bare: np.ndarray) -> bool:
    """Whether a patch with this bounding box lies around a sheet of paper."""
    return bool(bare[box].sum() > bare.sum() / 2 and box_fill(bare) > 0.65)


def _is_stain(
    patch: np.ndarray, fill: float, shade: np.ndarray, written: np.ndarray, levels: Levels
) -> bool:
    """Whether a patch is irregular, dull, lighter than ink, and has lines of text across it."""
    shades = shade[:, patch]
    is_box = fill > BOX_FILL and np.count_nonzero(patch) >= 16
    is_inky = np.mean(255 * (1 - shades.min(axis=0)) > 0.85 * levels.ink) > 0.15
    is_hatched = written[patch].mean() > 0.7 and np.count_nonzero(patch) > PICTURE_CELLS**2
    if is_box or is_inky or is_hatched or _is_vivid(shades):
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
