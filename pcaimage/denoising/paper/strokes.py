"""Tells writing from grain, stains and what shows through from the back."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from pcaimage.denoising.paper import ground
from pcaimage.denoising.paper.doubts import overrule
from pcaimage.denoising.paper.network import UNIT, Network, as_input
from pcaimage.denoising.paper.windows import by_strips, enlarged, shrunk
from pcaimage.picture.storage import new_pixels

_WIDEST_STROKE = 7  # pixels; a page with wider ones is judged at a half or a third of its size
_NARROWEST_STROKE = 2.2  # and one with narrower ones at twice its size
_MOST_DOUBLED = 2_500_000  # pixels: A4 at 150 dpi, which then takes as long as at 300
_BROAD_STROKE = 4.5  # from here, a second look at half the size sees more of each letter
_OUTLINE_PER_LENGTH = 8 / np.pi  # pixel sides along a stroke, averaged over its directions
_VOTING_BLOCK = 96
_BLANK_PAGE_STROKES = 1000  # along the page
_TINT_WEIGHT = 0.8
_FAINTEST_TINT = 0.06  # of the light; paper varies by as much
_AXIS_SAMPLES = 20_000


class Strokes(NamedTuple):
    ink: np.ndarray  # the log odds that a pixel is ink, times ODDS
    near_ink: np.ndarray  # that it or a neighbour is
    soft: np.ndarray  # the cells whose marks are pale and blurred enough to be show-through
    is_faded: bool  # all over, so that its hairlines are no deeper than the grain
    levels: ground.Levels
    width: float  # of an ordinary stroke, in pixels
    scale: int  # pixels along the side of one that the network saw

    @property
    def cell(self) -> int:
        return self.scale * ground.CELL


def find_strokes(planes: np.ndarray) -> Strokes:
    light = along_ink_axis(planes)
    depths, levels = _depths(light)
    width = stroke_width(depths > UNIT // 2)
    scale = max(1, round(width / _WIDEST_STROKE))
    if scale > 1:
        depths, levels = _depths(shrunk(light, scale))
    network = Network("strokes")
    odds = network(depths[None])
    if width < _NARROWEST_STROKE and light.size < _MOST_DOUBLED:
        closer = network(_depths(_doubled(light))[0][None])
        is_ink = odds[0] > 0  # large type looks blurred from closer, so either look keeps a mark
        for first, doubled in zip(odds, closer, strict=True):
            second = shrunk(doubled, 2)
            first[...] = np.maximum(second, (first + second) / 2)
        np.maximum(odds[0], 1, out=odds[0], where=is_ink)
    if width / scale > _BROAD_STROKE:
        wider = network(_depths(shrunk(light, 2 * scale))[0][None])
        for near, far in zip(odds, wider, strict=True):
            near[...] = (near >> 1) + (_at_full_size(far, 2, depths.shape) >> 1)
    soft, is_faded = overrule(odds, depths, levels, width / scale)
    ink, near_ink = (_at_full_size(plane, scale, light.shape) for plane in odds)
    return Strokes(ink, near_ink, soft, is_faded, levels, width, scale)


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
    if not is_writing.any():
        return max(inked.shape) / _BLANK_PAGE_STROKES
    votes = np.maximum(outlines[is_writing], 1)
    usual = np.quantile(areas[is_writing] / votes, 0.5, weights=votes, method="inverted_cdf")
    return _OUTLINE_PER_LENGTH * float(usual)


def _doubled(light: np.ndarray) -> np.ndarray:
    size = 2 * light.shape[1], 2 * light.shape[0]
    image = Image.fromarray(light.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
    return np.asarray(image).clip(0, light.max())


def _depths(light: np.ndarray) -> tuple[np.ndarray, ground.Levels]:
    paper = ground.find_ground(light)
    step = ground.sampling_step(light)
    ys, xs = (np.arange(0, side, step) // ground.CELL for side in light.shape)
    levels = ground.measure_levels(1 - light[::step, ::step] / paper[ys][:, xs])

    def depths(rows: slice) -> np.ndarray:
        return as_input(ground.in_ink_units(ground.depth_of(light, paper, rows), levels))

    return by_strips(depths, new_pixels(light.shape, np.int8)), levels


def _at_full_size(odds: np.ndarray, scale: int, shape: tuple[int, ...]) -> np.ndarray:
    if scale == 1:
        return odds
    return by_strips(lambda rows: enlarged(odds, scale, rows, shape[1]), new_pixels(shape, np.int8))
