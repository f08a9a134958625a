"""Tells writing from grain, stains and what shows through from the back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from pcaimage.denoising.paper import ground
from pcaimage.denoising.paper.doubts import FINE_STROKE, overrule
from pcaimage.denoising.paper.evidence import DARK, Evidence, Habits, clues_of, gather, habits_of
from pcaimage.denoising.paper.network import ODDS, UNIT, Network
from pcaimage.denoising.paper.windows import by_strips, enlarged, shrunk, unpooled
from pcaimage.picture.storage import new_pixels

_WIDEST_STROKE = 7  # pixels; a page with wider ones is judged at a half or a third of its size
_NARROWEST_STROKE = 2.2  # and one with narrower ones at twice its size
_MOST_ENLARGED = 2_500_000  # pixels: A4 at 150 dpi, which then takes as long as at 300
_PLAIN = 0.3  # of the ink's depth, for the marks that this closer look may judge
_BROAD_STROKE = 4.5  # from here, a second look at half the size sees more of each letter
_SOFT_INK, _WIDENING = 0.55, 3.5  # a sharpness, and the log odds for each unit above it
_OUTLINE_PER_LENGTH = 8 / np.pi  # pixel sides along a stroke, averaged over its directions
_VOTING_BLOCK = 96
_MOST_DOTS = 0.2  # of the ink in a block of writing
_BLANK_PAGE_STROKES = 1000  # along the page
_TINT_WEIGHT = 0.8
_FAINTEST_TINT = 0.06  # of the light; paper varies by as much
_AXIS_SAMPLES = 20_000


class Strokes(NamedTuple):
    ink: np.ndarray  # the log odds that a pixel is ink, times ODDS
    near_ink: np.ndarray  # that it or a neighbour is
    depths: np.ndarray  # below the paper, with UNIT for the page's ink
    soft: np.ndarray  # the cells whose marks are pale and blurred enough to be show-through
    is_faded: bool  # all over, so that its hairlines are no deeper than the grain
    levels: ground.Levels
    width: float  # of an ordinary stroke, in pixels
    scale: int  # pixels along the side of one that the network saw

    @property
    def cell(self) -> int:
        return self.scale * ground.CELL


def find_strokes(planes: np.ndarray, is_hurried: bool) -> Strokes:
    light = along_ink_axis(planes)
    evidence = gather(light)
    depths, shape = evidence.planes[0], light.shape
    width = stroke_width(depths > UNIT // 2)
    scale = max(1, round(width / _WIDEST_STROKE))
    if scale > 1:
        light = shrunk(light, scale)
        evidence = gather(light)
    habits, stroke = habits_of(evidence), width / scale
    odds = _rated(evidence, habits)
    if zooms := _further_looks(stroke, light.size, is_hurried):
        total = odds.astype(np.int16)
        for zoom in zooms:
            total += _rated_at(light, zoom)
        odds = (total // (1 + len(zooms))).astype(np.int8)
    if stroke < _NARROWEST_STROKE and light.size < _MOST_ENLARGED:
        is_ink = odds[0] > 0  # large type looks blurred from closer, so either look keeps a mark
        closer = _rated_at(light, 2)
        # From so close, the paper's fibres look like faded writing.
        is_plain = unpooled(
            evidence.relief > _PLAIN, ground.CELL, slice(0, len(light)), len(light.T)
        )
        odds = np.where(is_plain, np.maximum(closer, (odds >> 1) + (closer >> 1)), odds)
        np.maximum(odds[0], 1, out=odds[0], where=is_ink)
    if stroke > FINE_STROKE:
        # A crisp stroke's outline falls within a pixel, and leaving that out would break it.
        widening = int(ODDS * np.clip(_WIDENING * (habits.sharpness - _SOFT_INK), 0, 1))
        odds[0] += np.int8(widening) * ((odds[1] > 0) & (odds[0] < 127 - ODDS))
    is_faded = overrule(odds, evidence, stroke)
    soft = (evidence.relief < DARK) & (evidence.sharpness < habits.sharpness)
    ink, near_ink = (_at_full_size(plane, scale, shape) for plane in odds)
    return Strokes(ink, near_ink, depths, soft, is_faded, evidence.levels, width, scale)


def _further_looks(stroke: float, pixels: int, is_hurried: bool) -> list[float]:
    """The other sizes at which to rate a page. Their mean errs less than any one of them."""
    if stroke > _BROAD_STROKE:
        return [0.5] if is_hurried else [0.5, 0.7]
    if is_hurried or stroke < _NARROWEST_STROKE:
        return []
    return [0.7, 1.4] if pixels < _MOST_ENLARGED else [0.7]


def _rated(evidence: Evidence, habits: Habits) -> np.ndarray:
    return Network("strokes")(evidence.planes, clues_of(evidence, habits))


def _rated_at(light: np.ndarray, zoom: float) -> np.ndarray:
    """The odds for the page's pixels, when it is seen `zoom` times as large."""
    shape = [int(np.ceil(zoom * side)) for side in light.shape]
    seen = _resized(light, shape, Image.Resampling.BICUBIC)
    evidence = gather(seen.clip(0, light.max()))
    back = Image.Resampling.BILINEAR if zoom < 1 else Image.Resampling.BOX
    odds = _rated(evidence, habits_of(evidence)).view(np.uint8) ^ 128  # Pillow has no signed bytes
    return (np.stack([_resized(plane, light.shape, back) for plane in odds]) ^ 128).view(np.int8)


def _resized(plane: np.ndarray, shape: Sequence[int], method: Image.Resampling) -> np.ndarray:
    image = Image.fromarray(plane if plane.dtype == np.uint8 else plane.astype(np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), method))


def along_ink_axis(planes: np.ndarray) -> np.ndarray:
    """The mix of the channels that shows the writing best.

    It is the first principal axis of the colour steps between nearby pixels. Strokes make nearly
    all of those, whereas the axis of the colours themselves would follow stains and shadows.
    A second ink, such as red, lies off that axis, and is darkened by how far off it lies.
    """
    if len(planes) == 1:
        return planes[0]
    step = int(np.sqrt(planes[0].size / _AXIS_SAMPLES)) | 1
    right, left = (planes[:, ::step, part][..., ::step] for part in (slice(3, None), slice(-3)))
    steps = np.subtract(right, left, dtype=np.float64).reshape(len(planes), -1)
    axis = np.abs(np.linalg.eigh(steps @ steps.T).eigenvectors[:, -1]) + 0.01
    axis /= axis.sum()
    paper = np.quantile(right.reshape(len(planes), -1), 0.7, axis=1) + 1 if right.size else axis
    # What is left of a colour once its share of the paper's is taken out.
    tint = np.eye(len(planes)) - np.outer(paper, paper) / (paper @ paper)
    tints = tint @ steps
    tint_axis = tint @ np.linalg.eigh(tints @ tints.T).eigenvectors[:, -1]
    axes = np.stack([axis, _TINT_WEIGHT * tint_axis]).astype(np.float32)

    def mixed(rows: slice) -> np.ndarray:
        light, tinted = np.tensordot(axes, planes[:, rows].astype(np.float32), 1)
        light -= np.maximum(np.abs(tinted) - np.float32(_FAINTEST_TINT) * light, 0)
        return np.maximum(light + np.float32(0.5), 0)

    return by_strips(mixed, new_pixels(planes.shape[1:], planes.dtype))


def stroke_width(inked: np.ndarray) -> float:
    """The width in pixels of a page's ordinary strokes."""
    height, width = (side // _VOTING_BLOCK for side in inked.shape)
    blocks = inked[: height * _VOTING_BLOCK, : width * _VOTING_BLOCK]
    blocks = blocks.reshape(height, _VOTING_BLOCK, width, _VOTING_BLOCK).swapaxes(1, 2)
    blocks = blocks[:: 1 + height // 20, :: 1 + width // 20] if blocks.size else inked[None, None]
    areas = blocks.sum(axis=(2, 3))
    outlines = np.add(*(np.diff(blocks, axis=axis).sum(axis=(2, 3)) for axis in (2, 3)))
    # Blocks of writing vote by their outlines, so that no headline or chart can sway the result.
    is_writing = (areas > 0.02 * blocks[0, 0].size) & (areas < 0.4 * blocks[0, 0].size)
    # Nor can a halftone, whose dots touch no other pixel.
    inner, rims = blocks[..., 1:-1, 1:-1], (slice(None, -2), slice(2, None))
    touched = [blocks[..., rim, 1:-1] | blocks[..., 1:-1, rim] for rim in rims]
    is_joined = (inner & ~touched[0] & ~touched[1]).sum(axis=(2, 3)) < _MOST_DOTS * areas
    if (is_writing & is_joined).any():
        is_writing &= is_joined
    if not is_writing.any():
        return max(inked.shape) / _BLANK_PAGE_STROKES
    votes = np.maximum(outlines[is_writing], 1)
    usual = np.quantile(areas[is_writing] / votes, 0.5, weights=votes, method="inverted_cdf")
    return _OUTLINE_PER_LENGTH * float(usual)


def _at_full_size(odds: np.ndarray, scale: int, shape: tuple[int, ...]) -> np.ndarray:
    if scale == 1:
        return odds
    return by_strips(lambda rows: enlarged(odds, scale, rows, shape[1]), new_pixels(shape, np.int8))
