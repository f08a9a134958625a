"""Finds where bare paper shows, on a grid of cells whose strokes have been filled in."""

import numpy as np
from scipy import ndimage

from pcaimage.denoising.paper.windows import NEIGHBOURS, closing, highest, lowest

LEAST_PAPER = 0.1  # of the page
TEXT_SHARE = 0.05  # of the cells, below which a zone is nearly blank
BOX_FILL = 0.9  # of its bounding box, for a shape that was ruled
PICTURE_CELLS = 12  # the shortest side of a photograph
_CRISP_STEP = 0.07  # of the level


def crisp_edges(ground: np.ndarray) -> np.ndarray:
    """The cells at a step in some channel, and not merely on a slope."""
    crisp = np.zeros(ground.shape[1:], bool)
    for plane in ground:
        top = highest(plane, 1)
        step, slope = top - lowest(plane, 1), highest(plane, 3) - lowest(plane, 3)
        crisp |= (step > _CRISP_STEP * top + 2) & ((step > slope / 2) | (step > top / 4))
    return closing(crisp, 1)


def _frames_closed(crisp: np.ndarray) -> np.ndarray:
    """Complete each outline that is most of a rectangle: a white sky leaves a gap in it."""
    closed = crisp.copy()
    outlines, _ = ndimage.label(crisp, NEIGHBOURS)
    for number, box in enumerate(ndimage.find_objects(outlines), 1):
        if min(outlines[box].shape) < PICTURE_CELLS:
            continue
        outline = outlines[box] == number
        band = 2 + max(outline.shape) // 25  # room for a page that lies askew
        sides = [side[:band].any(axis=0) for o in (outline, outline.T) for side in (o, o[::-1])]
        if np.concatenate(sides).mean() > 0.6:
            closed[box][[0, -1]] = closed[box][:, [0, -1]] = True
    return closed


def open_paper(ground: np.ndarray, crisp: np.ndarray, written: np.ndarray) -> np.ndarray | None:
    """The paper among the zones that no crisp edge divides: the brightest, and any with text."""
    level = ground.max(axis=0)
    labels, _ = ndimage.label(~_frames_closed(crisp))
    areas = np.bincount(labels.ravel())[1:] / labels.size
    zones = [labels == number for number in 1 + np.flatnonzero(areas >= LEAST_PAPER / 3)]
    wide = [zone for zone in zones if zone.mean() >= LEAST_PAPER]
    if not wide:
        return None
    brightest = max(wide, key=lambda zone: np.quantile(level[zone], 0.95))
    light = 0.6 * np.quantile(level, 0.995)
    if np.quantile(level[brightest], 0.95) <= light:
        return None
    tint = np.median(ground[:, brightest], axis=1) + 1

    def is_paper(zone: np.ndarray) -> bool:
        if written[zone].mean() < TEXT_SHARE:
            return False
        if zone.mean() > 0.2 and np.quantile(level[zone], 0.95) > light:
            return True  # the other page of a spread, or a yellowed sheet on a white lid
        # A hard shadow reaches in from outside, keeps the paper's tint, and is no printed box.
        shades = np.median(ground[:, zone], axis=1) / tint
        reaches_in = zone[[0, -1]].any() or zone[:, [0, -1]].any()
        is_shade = shades.min() > max(0.35, 0.75 * shades.max())
        return bool(reaches_in and is_shade and box_fill(zone) < BOX_FILL)

    return np.any([brightest, *filter(is_paper, zones)], axis=0)


def box_fill(zone: np.ndarray) -> float:
    """The share of its bounding box that a zone takes up, holes included."""
    return ndimage.binary_fill_holes(zone).sum() / (zone.any(axis=0).sum() * zone.any(axis=1).sum())
