"""Divides a grey or colour page by its paper."""

from functools import partial

import numpy as np

from pcaimage.denoising.paper import ink
from pcaimage.denoising.paper.figures import OFF_PAPER, Layout, Survey
from pcaimage.denoising.paper.marks import edge_width, find_marks
from pcaimage.denoising.paper.sheet import Sheet
from pcaimage.denoising.paper.specks import find_specks
from pcaimage.denoising.paper.windows import by_strips, closing, highest, lowest, pooled, unpooled
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release

_PAPER_REACH = 2.0  # stroke widths within which bare paper is sure to show
_MOST_BLACK_LIFTED = 0.25  # so that a page of pale pencil does not turn to ink


class Page:
    """A sheet, its *ground* (the sheet with the strokes filled in) and the strokes' depth."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._planes = sheet, sheet.planes
        shape = sheet.planes.shape[1:]
        self._stroke = ink.stroke_width(sheet.planes.min(axis=0))
        self._cell = max(2, round(_PAPER_REACH * self._stroke))
        self._ground = new_pixels(sheet.planes.shape, sheet.planes.dtype)
        by_strips(self._filled_in, self._ground.transpose(1, 2, 0), margin=3 * self._cell)
        self._depth = by_strips(self._deepest_channel, np.empty(shape, np.uint8))

    def _filled_in(self, rows: slice) -> np.ndarray:
        grounds = np.stack([closing(plane[rows], self._cell) for plane in self._planes])
        if reach := round((self._stroke - 1) / 3):  # narrower than the gaps between strokes
            for plane, ground in zip(self._planes, grounds, strict=True):
                # White specks would lift the ground between them, and bare paper pass for ink.
                plain = closing(highest(lowest(plane[rows], reach), reach), self._cell)
                np.minimum(ground, plain + np.minimum(plain // 8, ~plain), out=ground)
        return grounds.transpose(1, 2, 0)

    def _deepest_channel(self, rows: slice) -> np.ndarray:
        return ink.depth_below(self._ground[:, rows], self._planes[:, rows]).max(axis=0)

    def survey(self) -> Survey:
        return Survey(
            np.stack([pooled(np.minimum, plane, self._cell) for plane in self._ground]),
            pooled(np.maximum, self._depth, self._cell),
            ink.measure_levels(self._depth[::2, ::2]),
        )

    def whitened(self, layout: Layout) -> Picture:
        width = self._depth.shape[1]
        in_figure = self._figure_pixels(layout)
        levels = ink.measure_levels(self._depth[::2, ::2][~in_figure[::2, ::2]])
        opacity = self._opacity(levels, in_figure)
        # The ground rides on the crests of the grain, so the paper itself is a little darker.
        crests, grain = levels.paper / 255, 2 * levels.grain / 255
        black = min(1 - levels.deepest / 255, _MOST_BLACK_LIFTED)
        figure_black = min(black, self._darkest_in_figures(layout))

        def reflectance(rows: slice) -> np.ndarray:
            darkness = np.empty(self._planes[:, rows].shape, np.float32)
            figure = in_figure[rows]
            for channel, dark in enumerate(darkness):
                paper = unpooled(layout.paper[channel], self._cell, rows, width)
                light = self._planes[channel, rows]
                # A shadow darkens the ink and the grain with the paper; a stain darkens neither.
                white = self._ground[channel, rows] - paper * crests
                lost = np.maximum(white - light, 0.01)
                lost -= np.square(paper * grain) / lost  # takes out grain, yet thins no stroke
                np.divide(lost, np.maximum(white - paper * black, white / 2 + 1), out=dark)
                behind = paper[figure] * (1 - crests)
                dark[figure] = (1 - light[figure] / behind) / (1 - figure_black)
            darkness.clip(0, 1, out=darkness)
            return 1 - darkness * (opacity[rows] / np.float32(255))

        return self._sheet.rebuilt(reflectance)

    def _figure_pixels(self, layout: Layout) -> np.ndarray:
        """The figures' cells, less the bare paper that the outermost of them take in."""
        inner = lowest(layout.figures, 2)
        least_paper = (OFF_PAPER * layout.paper).astype(self._ground.dtype)

        def pixels(rows: slice) -> np.ndarray:
            at_pixels = partial(unpooled, cell=self._cell, rows=rows, width=self._depth.shape[1])
            covered = at_pixels(inner)
            for ground, least in zip(self._ground, least_paper, strict=True):
                covered |= ground[rows] < at_pixels(least)
            return covered & at_pixels(layout.figures)

        return by_strips(pixels, np.empty(self._depth.shape, bool))

    def _darkest_in_figures(self, layout: Layout) -> float:
        cells = np.stack([pooled(np.minimum, plane, self._cell) for plane in self._planes])
        shades = (cells / layout.paper).min(axis=0)[layout.figures]
        return float(np.quantile(shades, 0.01)) if shades.size else 0.0

    def _opacity(self, levels: ink.Levels, in_figure: np.ndarray) -> np.ndarray:
        """How much to keep of each pixel: figures, and strokes with their soft edges."""
        stroke = ink.stroke_width(self._planes.min(axis=0), in_figure)
        release(self._planes)
        release(self._ground)
        inked, opacity = find_marks(self._depth, levels, stroke)
        specks = find_specks(inked | in_figure, stroke)
        inked &= ~specks
        opacity *= highest(inked, edge_width(stroke)) & (inked | ~highest(specks, 1))
        opacity[in_figure] = 255
        return opacity
