"""Finds ink that is too broad to be a stroke, and that would otherwise pass for a stain."""

import numpy as np
from scipy.ndimage import binary_fill_holes

from pcaimage.denoising.paper.marks import label, regions
from pcaimage.denoising.paper.windows import closing, highest, lowest, opening, pooled, resampled

_SOLID = 0.4  # of the paper's light
_TINT = 0.95
_CROWDED, _HATCHING = 0.9, 0.8  # with its strokes filled in, a heavy word lies between these
_RULED = 0.93  # of its convex hull, for a shape that was drawn
_PRINTED = 0.008  # the spread of a tint's middle tones
_PLATE = 600  # cells of twice the side; a ruled patch so large is a figure even if it is uneven
_SHAPELESS = 150  # such cells, too few to tell a blot from a drawn shape by its outline
_TONED_REACH = 9  # cells; a narrower figure is a letter
_REACH = 3  # cells; the ground fills in strokes up to half as wide again
_CRISP = 0.45  # of the paper's light, gained within two cells of the outline


def find_solids(cells: np.ndarray) -> np.ndarray:
    """The dark patches with crisp outlines among the mean colours of cells, (channels, H, W).

    A stain may be as dark, and a shadow as broad, but both fade out.
    """
    bright = np.quantile(cells[:, ::4, ::4], 0.9, axis=(1, 2), keepdims=True) + 1e-6
    shade = (cells / bright).min(axis=0)
    cores = opening(shade < _SOLID, _REACH)
    if not cores.any():
        return cores
    patches = label(cores)
    outline = cores & ~lowest(cores, 1)
    is_crisp = highest(shade, 2) - lowest(highest(shade, 1), 3) > _CRISP
    count = patches.max() + 1
    crisp, lengths = (
        np.bincount(patches[m], minlength=count) for m in (outline & is_crisp, outline)
    )
    solids = (crisp > lengths / 2)[patches]
    # Light lettering on a solid parts it, and leaves pieces too narrow to count by themselves.
    solids |= highest(solids, 2 * _REACH) & (shade < _SOLID)
    return highest(closing(solids, 2 * _REACH), 1)


def find_tints(means: np.ndarray, crests: np.ndarray, grain: float) -> np.ndarray:
    """The crisp patches that are regular in shape or vivid: plates, bars and highlighting.

    A tint darkens even the lightest part of each cell, whereas hatching shows only in its mean.
    """
    hatched, tinted = _filled(means), _filled(crests)
    is_written = pooled(np.minimum, means.mean(axis=0), 2) < 0.85 * hatched.mean(axis=0)
    found, palest = np.zeros_like(is_written), min(_TINT, max(1 - 2 * grain, _HATCHING))
    # The near paper is the truer, but only the far is seen across a large figure.
    for reach in (max(found.shape) // 16 + 1, max(found.shape) // 3 + 1):
        for filled, limits in ((hatched, (_CROWDED, _HATCHING)), (tinted, (palest, palest))):
            shades = filled / np.stack([closing(plane, reach) for plane in filled])
            found |= _crisp_patches(shades, *limits, is_written)
    return resampled(highest(found, 1), 2, means.shape[1:], 1)


def _filled(cells: np.ndarray) -> np.ndarray:
    return np.stack([pooled(np.minimum, closing(plane, 2), 2) for plane in cells]) + 1e-6


def _crisp_patches(
    shades: np.ndarray, edge: float, lightest: float, is_written: np.ndarray
) -> np.ndarray:
    """Those that end at the shade `edge`, and are mostly darker than `lightest`."""
    shade = shades.min(axis=0)
    found, plates = np.zeros((2, *shade.shape), bool)
    step = highest(shade, 1) - lowest(shade, 1)
    is_crisp = step > 0.6 * (1 - lowest(shade, 3))
    patches = opening(shade < edge, 1)
    outline = patches & ~lowest(patches, 1)
    for box, inside in regions(patches):
        area = np.count_nonzero(inside)
        rim = inside & outline[box]
        if area < 30 or not rim.any() or is_crisp[box][rim].mean() < 0.6:
            continue
        tones = shades[:, *box][:, inside]
        if np.median(shade[box][inside]) > lightest:
            continue
        unevenness = np.ptp(np.quantile(tones.min(axis=0), [0.3, 0.7]))
        is_flat = unevenness < 0.04
        # A hard shadow can be as regular, but it reaches in from outside.
        is_within = all(s.start and s.stop < side for s, side in zip(box, shade.shape, strict=True))
        is_sheet = is_flat and area > shade.size / 3  # on a white lid
        # A drawn shape is outlined all round or not at all, but writing runs across a stain.
        crossed = is_written[box][rim].mean()
        is_blot = is_flat and crossed < 0.8 and not inside.all()
        is_word = np.median(tones) > _HATCHING  # in heavy type
        is_stray = area < _SHAPELESS and crossed > 0.2 and (is_blot or is_word)
        is_drawn = is_within and not is_sheet and not is_stray
        is_ruled = is_drawn and _solidity(inside) > _RULED
        is_initial = is_drawn and inside.mean() > 0.75 and np.median(tones) < 0.7
        # No stain is as even as a printed tint, whatever the tint's shape and however pale it is.
        is_printed = is_within and unevenness < _PRINTED and area > _SHAPELESS
        if (
            is_initial
            or (is_printed and not (is_sheet and _solidity(inside) > _RULED))
            or _is_vivid(np.median(tones, axis=1), 2.4 * (1 - lightest))
            or (is_ruled and (is_flat or area > _PLATE))
        ):
            found[box] |= binary_fill_holes(inside)
            plates[box] |= inside & (is_ruled and not is_flat)
    # A sky fades into the paper, where the rest of an outline is crisp.
    skies = highest(plates & outline & ~is_crisp, 6) & opening(shade < 0.99, 3)
    return found | skies


def find_toned(figures: np.ndarray, shade: np.ndarray, inked: np.ndarray) -> np.ndarray:
    """The figures that black and white alone cannot show: those whose middle tones matter.

    A flat tint behind lettering is not among them, since a halftone would drown the letters.
    """
    found = np.zeros_like(figures)
    filled, cores = closing(shade, 2), opening(figures, _TONED_REACH)
    for box, inside in regions(figures):
        core = cores[box] & inside
        tones = filled[box][core]
        if not tones.size:
            continue
        is_flat = np.ptp(np.quantile(tones, [0.25, 0.75])) < 0.08
        # The paper between large letters is as pale as the palest tint, but it is not all there is.
        if np.mean((tones > 0.25) & (tones < (_TINT if is_flat else _CROWDED))) < 0.3:
            continue
        if not is_flat or inked[box][core].mean() < 0.15:
            found[box] |= inside
    return found


def _solidity(shape: np.ndarray) -> float:
    from skimage.morphology import convex_hull_image

    return float(shape.sum() / convex_hull_image(shape).sum())


def _is_vivid(shade: np.ndarray, least: float) -> bool:
    """Whether a colour is other than the greys and browns of stains."""
    if len(shade) < 3 or np.ptp(shade[:3]) < least:
        return False
    red, green, blue = -np.log(shade[:3].clip(0.02, 1))
    return not (red <= green + 0.03 and 0.25 * blue <= green <= blue + 0.03)
