"""A page as the encoder reads it: samples in units, with gaps filled, and their PCA."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream.basis import score_bits_for
from pcaimage.codec.bitstream.parameters import check_basis_size
from pcaimage.codec.bitstream.tiling import Tile, Tiling
from pcaimage.codec.bitstream.units import STRETCH_UNITS, Stretch, Units
from pcaimage.codec.encoding.defaults import is_deep
from pcaimage.codec.encoding.extents import Extent
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.noisy import deviations
from pcaimage.errors import LimitError, SettingError
from pcaimage.metrics.errors import distances
from pcaimage.parallel import map_tiles
from pcaimage.pca.eigenvectors import fix_signs
from pcaimage.pca.estimator import PCA
from pcaimage.pca.layouts import Layout
from pcaimage.picture.gaps import fill_gaps
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release, strips

LARGEST_DECOMPOSITION = 6400  # the side of the matrix whose eigenvectors are found
MOSAIC_BLOCK = 8
MOSAIC_VALUES = 150_000


class Components(NamedTuple):
    mean: np.ndarray
    vectors: np.ndarray  # the wanted ones that have any variance, as rows
    spectrum: np.ndarray  # all the variances


class Source:
    def __init__(self, group: Group, extent: Extent | None = None) -> None:
        picture, settings = group.picture, group.settings
        self.group, self.picture = group, picture
        self.shape = (picture.pixels.shape[0], picture.pixels.shape[1], picture.bands)
        method = settings.method or (None if settings.fixes_components else "bands")
        layout = Layout.for_k(picture.bands, method, settings.patch)
        self.layout = layout if layout.method == "patches" else Layout(layout.method, 1)
        self.length = self.layout.sample_length(self.shape)
        self.samples = int(np.prod(self.layout.grid(self.shape)))
        self._check_size(settings.k)
        # One more than k, to learn how much better that one would be.
        self._components_wanted = (
            min(settings.k + 1, self.samples, self.length) if settings.k else None
        )
        self.tiling = Tiling.of(*self.shape, self.layout.method, self.layout.patch)
        by_quality = settings.quality is not None or not (
            settings.has_target or settings.fixes_components
        )
        self.is_stretched = by_quality and is_deep(picture) and settings.data_range is None
        self.extent = extent or Extent.of(picture, not settings.is_bounded, self.is_stretched)
        self.peak = self.extent.peak(settings.data_range)
        self.units, self.peak_units = self._units()
        ends = self.units.from_samples(np.stack(self.extent.ranges))
        self._low = int(ends.min())
        self.score_bits = score_bits_for(int(ends.max()) - self._low, self.length)
        self.is_whole = isinstance(self.units, Units) and self.units.are_samples
        # Ordinary pictures are coded whole, and only rotated; the post filter knows their kind.
        self.is_ordinary = (
            self.layout.method == "bands" and picture.bands <= 4 and len(group.frames) == 1
        )
        self.is_cube = self.layout.method == "bands" and not self.is_ordinary
        self._lone_tile: tuple[np.ndarray, np.ndarray | None] | None = None
        self._only_rotates = self.is_ordinary and not settings.fixes_components

    def _units(self) -> tuple[Units | Stretch, float]:
        """The units, and how many of them make the peak by which steps are given."""
        ranges, stretches = self.extent.ranges, self.extent.stretches
        if stretches is not None:
            if self.group.settings.fixes_components:  # the PCA must be the picture's own
                stretches = np.full_like(stretches, stretches.max())
            spans = distances(ranges.highs, ranges.lows)
            return Stretch.spanning(ranges, np.where(stretches, stretches, spans)), STRETCH_UNITS
        units = Units.spanning(ranges.lows.min(), ranges.highs.max())
        with np.errstate(over="ignore"):  # a flat page's peak, or a given one, can be anything
            return units, float(np.clip(np.ldexp(self.peak, -units.exponent), 1e-12, 1e24))

    @cached_property
    def frame_peaks(self) -> np.ndarray:
        """What each frame's error is a share of: its own peak where a PSNR is promised."""
        frames, settings = self.group.frames, self.group.settings
        if settings.psnr is None:
            return np.full(len(frames), self.peak)
        extents = (self.extent.of_frame(number, frames[0].bands) for number in range(len(frames)))
        return np.array([extent.peak(settings.data_range) for extent in extents])

    def _check_size(self, k: int | None) -> None:
        method = self.layout.method
        if k is not None and k > self.length:
            raise SettingError(
                f"k must be at most {self.length:,}, the length of a sample for {method}, not {k}"
            )
        check_basis_size(self.layout, self.shape, min(k or 0, self.samples))
        if min(self.length, self.samples) > LARGEST_DECOMPOSITION:
            raise LimitError(
                f"{method} gives {self.samples:,} samples of {self.length:,} values, and one of "
                f"the two must be at most {LARGEST_DECOMPOSITION:,}: use another method or patch"
            )

    def matrix(self, tile: Tile) -> np.ndarray:
        """A tile's samples in units, one a row."""
        return self.layout.to_matrix(self._filled(tile)[0])

    @cached_property
    def mosaic(self) -> np.ndarray:
        """Blocks of 8x8 samples from all over the page, in units: (down, across, length)."""
        sides = self.layout.sample_shape(self.shape)[:2]
        blocks = [-(-count // MOSAIC_BLOCK) for count in self.layout.grid(self.shape)]
        # A bound needs only a rough idea, and a small page no time spent on it.
        values = (
            min(MOSAIC_VALUES, self.picture.pixels.size // 8)
            if self.group.settings.is_bounded
            else MOSAIC_VALUES
        )
        wanted = max(values / (MOSAIC_BLOCK**2 * self.length), 16)
        across = int(np.clip(np.sqrt(wanted * blocks[1] / blocks[0]), 1, min(blocks[1], wanted)))
        picks = []
        for axis, count in enumerate((min(max(int(wanted / across), 1), blocks[0]), across)):
            chosen = ((np.arange(count) + 0.5) * blocks[axis] / count).astype(int)
            span = MOSAIC_BLOCK * sides[axis]
            pixels = (chosen[:, None] * span + np.arange(span)).ravel()
            picks.append(pixels[pixels < self.shape[axis]])
        rows = []
        for row in np.array_split(picks[0], -(-len(picks[0]) // 64)):
            rows.append(self.picture.pixels[np.ix_(row, picks[1])])
            release(self.picture.pixels)
        alpha = None if self.picture.alpha is None else self.picture.alpha[np.ix_(*picks)]
        pixels = Picture(np.concatenate(rows), alpha, self.picture.metadata)
        units = self._in_units(pixels.pixels, self.extent.unused(pixels, slice(None), slice(None)))
        return self.layout.to_matrix(units).reshape(*self.layout.grid(units.shape), -1)

    @cached_property
    def fit(self) -> Components:
        if self._only_rotates:
            return self._rotation()
        pca = PCA(self._components_wanted)
        if self.samples < self.length:
            pca.fit(np.concatenate([self.matrix(tile) for tile in self.tiling]))
        else:
            for rows in map_tiles(self._valid_rows, self.tiling):
                if len(rows):
                    pca.partial_fit(rows)
            if not pca.__sklearn_is_fitted__():
                pca.partial_fit(self.matrix(self.tiling[0]))
        return Components(
            pca.mean_, pca.components_[: np.count_nonzero(pca.spectrum_)], pca.spectrum_
        )

    @cached_property
    def noise(self) -> np.ndarray:
        """Which components hold nothing but white noise."""
        if not self.is_cube:
            return np.zeros(len(self.fit.vectors), bool)
        planes = np.tensordot(self.fit.vectors, self.mosaic - self.fit.mean, (1, 2))
        return deviations(planes) > 0

    @cached_property
    def peak_scores(self) -> np.ndarray:
        """The largest size that each component's score reaches."""
        mean, components = (part.astype(np.float32) for part in (self.fit.mean, self.fit.vectors))

        def peaks(tile: Tile) -> np.ndarray:
            centred = np.subtract(self._valid_rows(tile), mean, dtype=np.float32)
            return np.abs(centred @ components.T).max(axis=0, initial=0)

        return np.max(list(map_tiles(peaks, self.tiling)), axis=0)

    def _rotation(self) -> Components:
        """The PCA of differences between neighbours: detail is what costs bytes, not broad tone."""
        mosaic = self.mosaic.astype(np.float64)
        differences = [
            np.delete(np.diff(mosaic, axis=axis), np.s_[MOSAIC_BLOCK - 1 :: MOSAIC_BLOCK], axis)
            for axis in (0, 1)
        ]
        rows = np.concatenate([part.reshape(-1, self.length) for part in differences])
        # The ridge makes grey the first component where the mosaic shows no detail at all.
        vectors = np.linalg.eigh(rows.T @ rows + 1e-3)[1]
        return Components(
            mosaic.mean(axis=(0, 1)), fix_signs(vectors.T[::-1].copy()), np.ones(self.length)
        )

    def _valid_rows(self, tile: Tile) -> np.ndarray:
        """The samples that hold any valid value."""
        units, invalid = self._filled(tile)
        rows = self.layout.to_matrix(units)
        return rows if invalid is None else rows[~self.layout.to_matrix(invalid).all(axis=1)]

    def _filled(self, tile: Tile) -> tuple[np.ndarray, np.ndarray | None]:
        if self._lone_tile:
            return self._lone_tile
        _, rows, columns = tile
        invalid = self.extent.unused(self.picture, rows, columns)
        units = np.ascontiguousarray(self._in_units(self.picture.pixels[rows, columns], invalid))
        release(self.picture.pixels)
        if len(self.tiling) == 1 and self.group.settings.size is None:  # a size holds every page
            self._lone_tile = units, invalid
        return units, invalid

    def _in_units(self, pixels: np.ndarray, invalid: np.ndarray | None) -> np.ndarray:
        if invalid is None:
            return self.units.from_samples(np.atleast_3d(pixels))
        units = self.units.from_samples(
            np.where(invalid, self.extent.ranges.lows, np.atleast_3d(pixels))
        )
        return np.rint(fill_gaps(units, ~invalid, self._band_means)).astype(units.dtype)

    @cached_property
    def _band_means(self) -> np.ndarray:
        """In units; the lowest value for a band with no valid sample."""
        sums, counts = np.zeros((2, self.shape[2]))
        for rows in strips(self.picture.pixels):
            pixels = np.atleast_3d(self.picture.pixels[rows])
            invalid = self.extent.unused(self.picture, rows, slice(None))
            valid = np.ones(pixels.shape, bool) if invalid is None else ~invalid
            units = self.units.from_samples(np.where(valid, pixels, self.extent.ranges.lows))
            sums += (units * valid).sum(axis=(0, 1), dtype=np.float64)
            counts += valid.sum(axis=(0, 1))
        return np.where(counts, sums / np.maximum(counts, 1), self._low)
