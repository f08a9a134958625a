"""Encodes one page at a given step, and measures what came of it."""

import math
from collections import deque
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from pcaimage import metrics
from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.alpha_and_gaps import write_sides
from pcaimage.codec.bitstream.basis import Basis
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import (
    LARGEST_STEP,
    Parameters,
    check_basis_size,
    plane_shape,
)
from pcaimage.codec.bitstream.promises import Promise
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.units import Stretch, Units
from pcaimage.codec.decoding.assembly import assemble, to_pixels
from pcaimage.codec.decoding.tile_planes import Decoded, collect, plane_header
from pcaimage.codec.encoding import noisy, visual
from pcaimage.codec.encoding.defaults import is_deep
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.trials import Trial
from pcaimage.codec.planes.coder import Tools
from pcaimage.codec.planes.search import Effort
from pcaimage.codec.planes.shapes import AREA
from pcaimage.codec.planes.writer import TileWriter
from pcaimage.codec.postfilter import FULL_STRENGTH
from pcaimage.parallel import map_tiles
from pcaimage.pca.rules import share_kept
from pcaimage.picture.storage import release

EFFORTS = {
    "fast": Effort(tried=1, quantised=1, margin=0, passes=0, split_floor=4, halving=0, matches=4),
    "default": Effort(
        tried=5, quantised=4, margin=1, passes=1, split_floor=1, halving=2, matches=16
    ),
    "best": Effort(
        tried=20, quantised=18, margin=5, passes=2, split_floor=0, halving=9, matches=128
    ),
}
LATER_PLANE_STEPS = {"psnr": 0.92, "visual": 0.87}  # of an ordinary picture, over its first plane's
LOSSLESS_STEP = 1 / 32  # in units: errors stay below a half, and rounding removes them
FILTERED_STEP = 0.6  # finer steps leave less error than rounding does
KEPT_VARIANCE = 0.1  # in squared steps: a weaker component does not pay for its basis
KEPT_PEAK = 4  # in steps: unless some sample, such as a small target, scores this high in it
FULL_SEARCH_RATIO = 1.25  # a partition found at a step further off than this is searched anew


class PageEncoder:
    """Steps are given as shares of the peak, so that pages of any depth can share one."""

    def __init__(
        self, source: Source, k: int | None, promise: Promise | None, bound: float | None = None
    ) -> None:
        """Without k, the page keeps the components that pay. With a bound, it is corrected."""
        picture, layout, settings = source.picture, source.layout, source.group.settings
        self.source, self.k, self.promise, self.bound = source, k, promise, bound
        self.effort, self.peak_units = settings.effort, source.peak_units
        measured = picture.pixels.dtype.kind == "f" or picture.colour == "bands"
        for_eye = promise is None or promise.kind in ("quality", "size")
        for_eye = for_eye and not measured and len(source.group.frames) == 1
        self.tune = settings.tune or ("visual" if for_eye else "psnr")
        finest = max(LOSSLESS_STEP, 2.0 ** (1 - source.score_bits))
        self.step_range = finest / self.peak_units, LARGEST_STEP / self._fixed_peak
        self._header = replace(
            source.group.header(),
            method=layout.method,
            patch=layout.patch,
            lossless=bound == 0,
            corrected=bound is not None,
            stretched=source.is_stretched,
            promise=promise,
        )
        self._tiling = self._header.tiling
        self._sides = list(
            map_tiles(lambda tile: write_sides(picture, tile, self._masked(tile)), self._tiling)
        )
        self.side_bytes, self.filters = sum(map(len, self._sides)), bound is None
        self._partitions: dict[int, dict[int, np.ndarray]] = {}
        self._searched_step = math.inf

    @property
    def _fixed_peak(self) -> float:
        return math.ldexp(self.peak_units, self.source.score_bits)

    def encode(self, step: float, measure: bool) -> Trial:
        step = float(np.clip(step, *self.step_range))
        if not 1 / FULL_SEARCH_RATIO < step / self._searched_step < FULL_SEARCH_RATIO:
            self._partitions, self._searched_step = {}, step
        parameters, tiling, source = self._parameters(step, self.k), self._tiling, self.source
        k, ranges = parameters.basis.k, parameters.units.ranges
        header = replace(
            self._header,
            k=k,
            variance_kept=share_kept(source.fit.spectrum, k),
            parameters=parameters.to_bytes(self._header.channels),
            ranges=ranges.to_bytes() if ranges else b"",
        )
        streams, corrections = [b""] * len(tiling), [b""] * len(tiling)

        def write(tile: Tile) -> Decoded:
            streams[tile.number], decoded = self._write_tile(tile, parameters, measure)
            return decoded

        numbers, error = range(len(tiling)), math.nan
        if self.bound is not None:
            corrections = assemble(
                header, parameters, numbers, write, partial(self._correct, header)
            )
        elif measure:
            error = _worst(assemble(header, parameters, numbers, write, self._tile_error))
        else:
            deque(map_tiles(write, tiling), 0)
        tiles = [*map(b"".join, zip(self._sides, corrections, streams, strict=True))]
        return Trial.of(source.group, header, tiles, source.extent, error)

    def at_fast_effort(self) -> "PageEncoder":
        quick = copy(self)
        quick.effort, quick._partitions, quick._searched_step = "fast", {}, math.inf
        return quick

    def fixed_bytes(self) -> int:
        """About how much of the page's size no step can change."""
        return len(Trial.of(self.source.group, self._header, self._sides, None, math.nan))

    def truncation_error(self, k: int | None = None) -> float:
        """The error of keeping k components exactly, after rounding to the dtype."""
        parameters = self._parameters(0, k or self.k)

        def error(tile: Tile) -> np.ndarray:
            planes = self._score_planes(tile, parameters.basis)
            return self._tile_error(tile, to_pixels(self._header, parameters, tile, planes))

        return _worst(list(map_tiles(error, self._tiling)))

    def _parameters(self, step: float, wanted: int | None) -> Parameters:
        source, units = self.source, step * self.peak_units
        mean, components, variances = source.fit
        k = len(components) if wanted is None else min(wanted, len(components))
        if wanted is None and not source.is_ordinary:
            least = np.where(source.noise, noisy.CODED_STEP**-2, KEPT_VARIANCE)
            strong = variances[:k] > least * units**2
            paying = np.flatnonzero(strong | (source.peak_scores > KEPT_PEAK * units))
            k = int(paying[-1]) + 1 if len(paying) else 0
        check_basis_size(source.layout, source.shape, min(k, self.k or k))
        norms = np.sqrt(source.samples * np.append(1, variances[:k]))
        basis = Basis.rounded(mean, components[:k], norms, units, source.score_bits)
        later = LATER_PLANE_STEPS[self.tune] if source.is_ordinary else 1
        steps = np.rint(step * self._fixed_peak * np.array([1, later])).clip(1, LARGEST_STEP)
        is_filtered = source.is_ordinary and units > FILTERED_STEP and self.filters
        return Parameters(
            self._units(step), (int(steps[0]), int(steps[1])), FULL_STRENGTH * is_filtered, basis
        )

    def _units(self, step: float) -> Units | Stretch:
        """With the bands' ranges, unless the page is exact or an 8-bit picture."""
        source, units = self.source, self.source.units
        is_plain = not is_deep(source.picture) and source.group.frames[0].bands <= 4
        if isinstance(units, Stretch) or is_plain or self.bound == 0:
            return units
        slack = step * source.peak / 16 if self.bound is None else self.bound / 2
        return replace(units, ranges=source.extent.ranges.narrowed(slack))

    @property
    def _is_visual(self) -> bool:
        return self.tune == "visual" and self.source.is_ordinary

    def _score_planes(self, tile: Tile, basis: Basis) -> np.ndarray:
        scores = basis.to_scores(self.source.matrix(tile).T)
        down, across = plane_shape(self.source.layout, tile.size)
        if spare := down * across - scores.shape[1]:
            scores = np.pad(scores, ((0, 0), (0, spare)), mode="edge")
        return scores.reshape(basis.k, down, across)

    def _write_tile(self, tile: Tile, parameters: Parameters, keep: bool) -> tuple[bytes, Decoded]:
        planes, steps = self._score_planes(tile, parameters.basis), parameters.steps
        while len(planes) and np.abs(planes[-1]).max() < steps[1] // AREA:  # no block would code
            planes = planes[:-1]
        by_pixel = self.source.layout.method == "bands" and len(planes) > 0
        tools = Tools(
            by_pixel, by_pixel and visual.looks_drawn(planes[0]), by_pixel and self._is_visual
        )
        writer = TileWriter(planes.shape[1:], tools, EFFORTS[self.effort])
        if tools.varies:
            level = self._fixed_peak / 255 * math.sqrt(self.source.length / 3)
            writer.step_offsets()[:] = visual.step_offsets(planes[0], level, steps[0])
        partitions = self._partitions.setdefault(tile.number, {})
        looks = self.source.is_cube and self.effort != "best"
        deviations = noisy.deviations(planes) if looks else np.zeros(len(planes))

        def write(number: int) -> np.ndarray:
            plane, step = planes[number], steps[min(number, 1)]
            writer.set_effort(EFFORTS["fast" if deviations[number] else self.effort])
            if deviations[number]:
                fixed = noisy.partition(plane.shape, writer.cell_grid, step / deviations[number])
                return writer.write(plane, step, fixed)
            rebuilt = writer.write(plane, step, partitions.get(number))
            partitions.setdefault(number, writer.partition())
            return rebuilt

        noting = keep and bool(parameters.filter_strength)
        rebuilt = collect(writer, map(write, range(len(planes))), len(planes), steps, noting)
        data = plane_header(tools, len(planes)) + writer.finish()
        return data, rebuilt

    def _masked(self, tile: Tile) -> np.ndarray | None:
        return self.source.extent.masked(self.source.picture, tile.rows, tile.columns)

    def _correct(self, header: Header, tile: Tile, base: np.ndarray, _: object) -> bytes:
        from pcaimage.codec.corrections.tiles import Known, write_corrections

        pixels = np.atleast_3d(self.source.picture.pixels[tile.rows, tile.columns])
        known = Known.of(header, tile.size, self._masked(tile), base)
        return wire.sized(write_corrections(pixels, known, self.bound or 0))

    def _tile_error(self, tile: Tile, pixels: np.ndarray, _: object = None) -> np.ndarray:
        """For each frame, its squared errors as shares of its peak's square, and their count."""
        source, window = self.source, (tile.rows, tile.columns)
        original, unused = (
            source.picture.pixels[window],
            source.extent.unused(source.picture, *window),
        )
        by_band = metrics.squared_errors(np.atleast_3d(original), pixels, source.peak, unused)
        release(source.picture.pixels)
        sums = by_band.reshape(2, len(source.frame_peaks), -1).sum(axis=2)
        sums[0] *= np.minimum(source.peak / source.frame_peaks, 1e100) ** 2
        return sums


def _worst(errors: list[np.ndarray]) -> float:
    sums, counts = np.sum(errors, axis=0)
    return float(np.max(sums / np.maximum(counts, 1)))
