"""Encodes one page at a given step, and measures what came of it."""

import math
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pcaimage import metrics
from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.alpha_and_gaps import Sides, write_sides
from pcaimage.codec.bitstream.basis import Basis
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import (
    LARGEST_STEP,
    Parameters,
    check_basis_size,
    plane_shape,
)
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.decoding.assembly import assemble, to_pixels
from pcaimage.codec.decoding.tile_planes import Decoded, collect, plane_header
from pcaimage.codec.encoding import visual
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.planes.coder import Tools
from pcaimage.codec.planes.search import Effort
from pcaimage.codec.planes.shapes import AREA
from pcaimage.codec.planes.writer import TileWriter
from pcaimage.codec.postfilter import FULL_STRENGTH
from pcaimage.codec.settings import Settings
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


class PageReport(NamedTuple):
    k: int  # stored: fewer than were asked for if the page has no more
    variance_kept: float
    method: str
    lossless: bool = False


class Trial(NamedTuple):
    data: bytes
    report: PageReport
    version: int  # of the format
    error: float = math.nan  # the mean square over valid samples, as a share of the peak's square


class PageEncoder:
    """Steps are given as shares of the peak, so that pages of any depth can share one."""

    def __init__(self, source: Source, settings: Settings, k: int | None) -> None:
        """Without k, the page keeps the components that pay at each step."""
        self.source, self.k, self.effort = source, k, settings.effort
        picture, layout = source.picture, source.layout
        measured = picture.pixels.dtype.kind == "f" or picture.colour == "bands"
        for_psnr = measured or settings.psnr or (k is not None and not settings.has_target)
        self.tune = settings.tune or ("psnr" if for_psnr else "visual")
        with np.errstate(over="ignore"):  # a flat page's peak, or a given one, can be anything
            peak_units = np.ldexp(source.peak, -source.units.exponent)
        self.peak_units = float(np.clip(peak_units, 1e-12, 1e24))
        finest = max(LOSSLESS_STEP, 2.0 ** (1 - source.score_bits))
        self.step_range = finest / self.peak_units, LARGEST_STEP / self._fixed_peak
        self._header = Header(
            shape=picture.pixels.shape,
            dtype=picture.pixels.dtype.name,
            has_alpha=picture.alpha is not None,
            metadata=picture.metadata,
            method=layout.method,
            patch=layout.patch,
        )
        self._sides = list(map_tiles(partial(write_sides, picture), source.tiling))
        self._partitions: dict[int, list[np.ndarray]] = {}
        self._searched_step = math.inf

    @property
    def _fixed_peak(self) -> float:
        return math.ldexp(self.peak_units, self.source.score_bits)

    def encode(self, step: float, measure: bool) -> Trial:
        step = float(np.clip(step, *self.step_range))
        if not 1 / FULL_SEARCH_RATIO < step / self._searched_step < FULL_SEARCH_RATIO:
            self._partitions, self._searched_step = {}, step
        parameters, tiling = self._parameters(step), self.source.tiling
        k, variances = parameters.basis.k, self.source.fit.spectrum
        kept = share_kept(variances, k)
        stored = parameters.to_bytes(self._header.channels)
        header = replace(self._header, k=k, variance_kept=kept, parameters=stored)
        tiles = [b""] * len(tiling)

        def write(tile: Tile) -> Decoded:
            tiles[tile.number], decoded = self._write_tile(tile, parameters, measure)
            return decoded

        if measure:
            errors = assemble(header, parameters, range(len(tiling)), write, self._tile_error)
        else:
            errors = [(math.nan, 1) for _ in map_tiles(write, tiling)]
        data = container.page_bytes(header, tiles)
        return Trial(data, PageReport(k, kept, header.method), header.version, _mean(errors))

    def at_fast_effort(self) -> "PageEncoder":
        quick = copy(self)
        quick.effort, quick._partitions, quick._searched_step = "fast", {}, math.inf
        return quick

    def fixed_bytes(self) -> int:
        """About how much of the page's size no step can change."""
        return len(container.page_bytes(self._header, self._sides))

    def truncation_error(self) -> float:
        """The error of keeping k components exactly, after rounding to the dtype."""
        parameters = self._parameters(0)

        def error(tile: Tile) -> tuple[float, int]:
            planes = self._score_planes(tile, parameters.basis)
            return self._tile_error(tile, to_pixels(self._header, parameters, tile, planes))

        return _mean(list(map_tiles(error, self.source.tiling)))

    def _parameters(self, step: float) -> Parameters:
        source, units = self.source, step * self.peak_units
        mean, components, variances = source.fit
        k = len(components) if self.k is None else min(self.k, len(components))
        if self.k is None and not source.is_ordinary:
            strong = variances[:k] > KEPT_VARIANCE * units**2
            paying = np.flatnonzero(strong | (source.peak_scores > KEPT_PEAK * units))
            k = int(paying[-1]) + 1 if len(paying) else 0
        check_basis_size(source.layout, source.shape, k)
        norms = np.sqrt(source.samples * np.append(1, variances[:k]))
        basis = Basis.rounded(mean, components[:k], norms, units, source.score_bits)
        later = LATER_PLANE_STEPS[self.tune] if source.is_ordinary else 1
        steps = np.rint(step * self._fixed_peak * np.array([1, later])).clip(1, LARGEST_STEP)
        strength = FULL_STRENGTH if source.is_ordinary and units > FILTERED_STEP else 0
        return Parameters(source.units, (int(steps[0]), int(steps[1])), strength, basis)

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
        partitions = self._partitions.setdefault(tile.number, [])

        def write(number: int) -> np.ndarray:
            earlier = partitions[number] if number < len(partitions) else None
            rebuilt = writer.write(planes[number], steps[min(number, 1)], earlier)
            if earlier is None:
                partitions.append(writer.partition())
            return rebuilt

        noting = keep and bool(parameters.filter_strength)
        rebuilt = collect(writer, map(write, range(len(planes))), len(planes), steps, noting)
        data = self._sides[tile.number] + plane_header(tools, len(planes)) + writer.finish()
        return data, Decoded(*rebuilt, Sides())

    def _tile_error(self, tile: Tile, pixels: np.ndarray, _: object = None) -> tuple[float, int]:
        picture, window = self.source.picture, (tile.rows, tile.columns)
        invalid = picture.invalid(*window)
        valid = pixels.size - (0 if invalid is None else int(invalid.sum()))
        original = np.atleast_3d(picture.pixels[window])
        decibels = metrics.psnr(original, pixels, self.source.peak, invalid)
        release(picture.pixels)
        return valid * 10 ** (-decibels / 10), valid


def _mean(errors: list[tuple[float, int]]) -> float:
    return sum(error for error, _ in errors) / max(sum(count for _, count in errors), 1)
