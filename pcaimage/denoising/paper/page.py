"""Divides a grey or colour page by its paper, and keeps only what was put on it."""

from functools import cached_property

import numpy as np

from pcaimage import parallel
from pcaimage.denoising.paper import ground, windows
from pcaimage.denoising.paper.doubts import FINE_STROKE
from pcaimage.denoising.paper.evidence import DARK
from pcaimage.denoising.paper.grain import calmed, noise_of
from pcaimage.denoising.paper.layout import Layout
from pcaimage.denoising.paper.marks import Marks
from pcaimage.denoising.paper.network import ODDS, UNIT
from pcaimage.denoising.paper.sheet import Sheet
from pcaimage.denoising.paper.solids import find_solids, find_tints, find_toned
from pcaimage.denoising.paper.specks import find_specks
from pcaimage.denoising.paper.strokes import find_strokes
from pcaimage.denoising.paper.windows import by_strips, enlarged, highest, pooled, shrunk, unpooled
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels

# Log odds of being near ink: from where a pixel is wiped out to where it is kept whole. Both are
# below even, because a stain left in does less harm than a stroke wiped out.
_FADE = (-2.0, -0.2)
_DOUBTFUL = 0.35  # of the log odds that the page's usual mark reaches
_FULL_INK = 0.92  # the darkness that the page's darker strokes are given
_HAZE = 0.035  # a darkness that is only the paper's grain beside a stroke
_NOISY = 0.04  # of the paper's light
_MOST_GAIN = 6.0
_FAINTEST = 0.12  # the least darkness of ink
_LEAST_ODDS = -1.6  # of ink, from which a pixel is brought to that darkness
_GAIN_REACH = 3  # cells, within which a stroke's darkest part sets its gain
_CLOSE_REACH = 2.0  # stroke widths, within which bare paper is sure to show
_DEEPEST_STAIN = 0.85  # of the ink's depth; a darker patch is an initial or hatching
_GRAIN_IN_SHADE = 2  # standard deviations, by which dim paper is taken to be dimmer still
_LEAST_PAPER = 0.02  # of the cells
_BLACK_PANEL = 0.45  # of the paper's light


class Page:
    """What a sheet holds. Its grids have one value for each of the ground's cells."""

    def __init__(self, sheet: Sheet, layout: Layout, is_hurried: bool = False) -> None:
        self._planes, self._width = sheet.planes, sheet.planes.shape[2]
        self._strokes = find_strokes(sheet.planes, is_hurried)
        self.cell, self.is_faded = self._strokes.cell, self._strokes.is_faded
        cells = parallel.map_tiles(lambda p: ground.cell_tones(p, self.cell), [*sheet.planes])
        self._means, self._crests, _ = np.stack([*cells], axis=1)
        self._figures = find_tints(self._means, self._crests, self._strokes.levels.grain)
        self._figures |= find_solids(self._means)
        self._figures |= windows.resampled(
            layout.figures, layout.cell, self._figures.shape, self.cell
        )
        self.photographs = np.zeros_like(self._figures)
        if self._figures.any():
            self.photographs = find_toned(self._figures, self._shade, self._inked_cells())
        everywhere = slice(0, sheet.planes.shape[1])
        inked = self._strokes.ink > 0
        if self._figures.any():
            inked |= self._at_pixels(self._figures, everywhere)
        self._marks = Marks(inked)
        self._specks, self.speck_count = find_specks(
            self._marks, self._strokes.width, self._strokes.depths
        )

    def _at_pixels(self, grid: np.ndarray, rows: slice) -> np.ndarray:
        return unpooled(grid, self.cell, rows, self._width)

    @cached_property
    def _grounds(self) -> np.ndarray:
        """The level of the paper between the strokes, in each channel."""
        grounds = parallel.map_tiles(ground.ground_under, [*self._crests])
        crests, usual = np.stack([*grounds]), min(self._strokes.levels.paper, 0.5)
        # The crests stand above the paper by its grain, which is finer where a page has faded.
        is_bare = pooled(np.maximum, self._strokes.near_ink, self.cell) < 0
        depths = (1 - self._means.sum(axis=0) / crests.sum(axis=0) - usual) * is_bare
        extra = _around(depths) / (_around(is_bare) + np.float32(0.02))
        return crests * (1 - usual - extra.clip(-usual, usual / 2))

    @cached_property
    def _behind_figures(self) -> np.ndarray:
        from pcaimage.denoising.paper.lighting import fit_paper

        bare = ~highest(self._figures, 2)
        # Where little paper shows, as on a negative, the lightest parts stand for it.
        bright = np.quantile(self._means.max(axis=0), 0.995) + 1e-6
        bare &= self._grounds.max(axis=0) > 0.4 * bright
        if bare.mean() < _LEAST_PAPER:
            return np.full_like(self._grounds, max(bright, self._planes.max(), 1))
        return fit_paper(self._grounds, bare)

    @cached_property
    def _shade(self) -> np.ndarray:
        return (self._means / self._behind_figures).mean(axis=0)

    def _inked_cells(self) -> np.ndarray:
        return pooled(np.maximum, self._strokes.ink, self.cell) > 3 * ODDS

    def _figure_tones(self, planes: np.ndarray, rows: slice) -> np.ndarray:
        papers = [enlarged(paper, self.cell, rows, self._width) for paper in self._behind_figures]
        return np.minimum(planes[:, rows] / np.stack(papers), 1)

    def _gains(self) -> np.ndarray:
        """What brings the page's ink to black, and faded strokes halfway there."""
        darkest = np.stack([pooled(np.minimum, plane, self.cell) for plane in self._planes])
        depths = (1 - darkest / self._grounds).max(axis=0)
        is_sure = pooled(np.maximum, self._strokes.ink, self.cell) > ODDS
        peaks = highest(np.where(is_sure, depths, 0), _GAIN_REACH)
        ink = self._strokes.levels.ink
        found = pooled(np.maximum, self._strokes.depths, self.cell)
        if (is_dark := is_sure & (found > DARK * UNIT)).any():
            # No channel need show the ink as deep as the axis on which it was found does.
            shown = np.median((depths[is_dark] / found[is_dark])[::3]) * UNIT
            ink = float(np.clip(shown, ink / 2, ink))
        gains = _FULL_INK / np.sqrt(ink * np.where(peaks > 0, peaks.clip(0.01, ink), ink))
        return windows.mean_of_nine(gains.clip(1, _MOST_GAIN).astype(np.float32))

    def whitened(self, sheet: Sheet) -> Picture:
        """`sheet`, which is this page's or a denoised copy, on white paper."""
        gains, grounds = self._gains(), self._grounds
        reach = max(2, round(_CLOSE_REACH * self._strokes.width))
        darkest_stain = np.float32(1 - _DEEPEST_STAIN * self._strokes.levels.ink)
        full = sheet.planes.dtype.type(np.iinfo(sheet.planes.dtype).max)
        start, end = (ODDS * odds for odds in _FADE)

        usuals = np.median(grounds[:, ::9, ::9], axis=(1, 2))
        noises = [*map(noise_of, sheet.planes)]
        grain = np.float32(_GRAIN_IN_SHADE * self._strokes.levels.grain)

        def reflectance(rows: slice) -> np.ndarray:
            opacity = (self._strokes.near_ink[rows] - np.float32(start)) / np.float32(end - start)
            opacity.clip(0, 1, out=opacity)
            opacity *= enlarged(-(1 + _HAZE) * gains, self.cell, rows, self._width)
            if self.speck_count:
                opacity *= ~highest(self._specks[rows], 2) | self._is_ink(rows)
            is_sure = self._strokes.ink[rows] > ODDS
            is_broad = highest(windows.opening(is_sure, 2 * reach // 3), reach)
            light = np.empty(sheet.planes[:, rows].shape, np.float32)
            for plane, paper, usual, noise, out in zip(
                sheet.planes, grounds, usuals, noises, light, strict=True
            ):
                # A closer look at the paper, so that no narrow stain clings to ordinary strokes.
                close = np.maximum(windows.closing(plane[rows], reach), is_broad * full | 1)
                paper = enlarged(paper, self.cell, rows, self._width)
                np.minimum(paper, close, out=paper, where=close > darkest_stain * paper)
                # Dividing by dim paper enlarges its grain, which would show as mottling.
                paper -= np.minimum(grain * np.maximum(usual - paper, 0), paper * np.float32(0.2))
                tones = calmed(plane[rows], noise) if noise > _NOISY * usual else plane[rows]
                np.multiply(1 - tones / paper, opacity, out=out)
            if not self.is_faded and self._strokes.width > FINE_STROKE:
                np.minimum(light, self._least_darkness(rows) * (opacity < 0), out=light)
            light += 1 + _HAZE
            if (figures := self._at_pixels(self._figures, rows)).any():
                np.copyto(light, self._figure_tones(sheet.planes, rows), where=figures)
            return light.clip(0, 1, out=light)

        return sheet.rebuilt(reflectance, margin=3 * reach)

    def _least_darkness(self, rows: slice) -> np.ndarray:
        """Negative. Without it, a faint stroke breaks up where grain lifts it to the paper."""
        least = np.float32(_LEAST_ODDS) - self._strokes.ink[rows] / np.float32(ODDS)
        return (least * np.float32(_FAINTEST)).clip(-_FAINTEST - _HAZE, 0, out=least)

    def _is_ink(self, rows: slice) -> np.ndarray:
        return (self._strokes.ink[rows] > 0) & ~self._specks[rows]

    def two_toned(self) -> np.ndarray:
        """Bytes below 128 for ink. They slope at its outline, so that they can be turned."""

        dropped = self._specks | self._doubtful()

        def light(rows: slice) -> np.ndarray:
            result = (128 - 3 * self._strokes.ink[rows].astype(np.int16)).clip(0, 255)
            result[dropped[rows]] = 255
            if (figures := self._at_pixels(self._figures, rows)).any():
                tones = self._figure_tones(self._planes, rows).mean(axis=0)
                # A tint would drown its lettering, and black must not swallow white lettering.
                is_dark = self._at_pixels(self._dark_panels, rows)
                solid = (128 + 400 * (tones - np.float32(_BLACK_PANEL + 0.1))).clip(0, 255)
                np.copyto(result, solid, where=figures & is_dark, casting="unsafe")
            return result

        return by_strips(light, new_pixels(self._planes.shape[1:], np.uint8))

    def _doubtful(self) -> np.ndarray:
        """The marks that are nowhere nearly as sure as the rest, as strong show-through is."""
        peaks = self._marks.peaks(self._strokes.near_ink)
        if not len(peaks):
            return self._specks
        usual = np.quantile(peaks, 0.5, weights=self._marks.areas, method="inverted_cdf")
        is_soft = self._marks.share_in(self._strokes.soft, self.cell) > 0.5
        return self._marks.pixels_of(is_soft & (peaks < _DOUBTFUL * usual))

    @cached_property
    def _dark_panels(self) -> np.ndarray:
        return highest(windows.opening(self._shade < _BLACK_PANEL + 0.1, 1), 3)


def _around(cells: np.ndarray) -> np.ndarray:
    """The mean over a few lines of writing."""
    wide = windows.mean_of_nine(shrunk(cells, 4))
    return enlarged(wide, 4, slice(0, len(cells)), cells.shape[1])
