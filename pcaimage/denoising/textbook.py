"""The textbook method: one PCA of the whole picture, with its small components set to zero."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pcaimage.denoising.noise.sampling import sample_blocks
from pcaimage.denoising.tiles import Window, filter_tiles, read_window, split
from pcaimage.errors import LimitError, SettingError
from pcaimage.pca.estimator import PCA
from pcaimage.pca.layouts import Layout
from pcaimage.pca.rules import count_for_share
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

LONGEST_SAMPLE = 4096  # of patches and bands: the eigendecomposition takes its cube in time
MOST_ROW_SAMPLES = 2**26  # rows needs the whole picture in memory
_TILE_SAMPLES = 2**21
_RESPONSE_VALUES = 2**23
_SAMPLES_PER_VARIABLE = 100  # a picture with fewer patches than this is also cut at other offsets


def sweep(
    picture: Picture, ks: Sequence[int], method: str | None = None, patch: int = 8
) -> Iterator[Picture]:
    """The picture denoised with each k, from one fit."""
    model = Textbook(picture, method, patch)
    return (replace(picture, pixels=model.rebuild(k)) for k in ks)


class Textbook:
    """A picture's PCA in one of the layouts that `compress` uses."""

    def __init__(self, picture: Picture, method: str | None, patch: int) -> None:
        self.picture = picture
        self.layout = Layout.for_k(picture.bands, method, patch)
        self.length = self.layout.sample_length(picture.pixels.shape)
        self.pca = self._fit_rows() if self.layout.method == "rows" else self._fit_tiles()

    def count_for_share(self, share: float) -> int:
        return count_for_share(self.pca.spectrum_, share)

    def best_count(self, sigma: float) -> int:
        """The k of least estimated error under white noise of this deviation."""
        if self.layout.method == "patches":
            return self._best_count_of_overlapping(sigma)
        # Gavish and Donoho's hard threshold, which nears 2 sigma^2 as the samples grow many.
        short, long = sorted((self.pca.n_samples_, self.length))
        ratio = short / long
        factor = 2 * (ratio + 1) + 8 * ratio / (ratio + 1 + np.sqrt(ratio**2 + 14 * ratio + 1))
        threshold = np.sqrt(factor * long) * sigma
        return max(1, int(np.count_nonzero(self.pca.singular_values_ > threshold)))

    def rebuild(self, k: int) -> np.ndarray:
        """The pixels from their k largest components."""
        if k > self.length:
            raise SettingError(
                f"k is {k}, but a sample of {self.layout.method} has only {self.length} values here"
            )
        components, shape = self.pca.components_[:k], self.picture.pixels.shape
        if self.layout.method != "patches":
            tile = shape[:2] if self.layout.method == "rows" else self._tile()
            return filter_tiles(self.picture, partial(self._project, components), tile, halo=0)
        # Averaging the projections of all overlapping patches comes to one convolution.
        reach = self.layout.patch - 1
        size = 256
        while (size * self.picture.bands) ** 2 > _RESPONSE_VALUES and size > 4 * self.layout.patch:
            size //= 2
        work = partial(self._convolve, self._response(components, size), self._offset(components))
        return filter_tiles(self.picture, work, (size - 4 * reach, size - 4 * reach), halo=reach)

    def _fit_rows(self) -> PCA:
        if self.picture.pixels.size > MOST_ROW_SAMPLES:
            raise LimitError(
                f"rows takes up to {MOST_ROW_SAMPLES:,} values, and this picture has "
                f"{self.picture.pixels.size:,}: use patches"
            )
        whole = read_window(self.picture, (slice(None), slice(None)))
        return PCA().fit(self.layout.to_matrix(whole))

    def _fit_tiles(self) -> PCA:
        if self.length > LONGEST_SAMPLE:
            raise SettingError(
                f"a sample of {self.length:,} values is too long (at most {LONGEST_SAMPLE:,}): "
                "use a smaller patch, or bands"
            )
        shape, pca = self.picture.pixels.shape, PCA()
        side = self.layout.sample_shape(shape)[0]
        shortfall = _SAMPLES_PER_VARIABLE * self.length / np.prod(self.layout.grid(shape))
        offsets = [(0, 0), *((y, x) for y in range(side) for x in range(side) if (y + x) % 2)]
        offsets = offsets[:: max(1, round(len(offsets) / shortfall))]
        for window in split(shape, self._tile()):
            tile = read_window(self.picture, window)
            for y, x in offsets:
                if y < tile.shape[0] and x < tile.shape[1]:
                    self._add_samples(pca, tile, window, y, x)
            release(self.picture.pixels)
        return pca if pca.__sklearn_is_fitted__() else pca.partial_fit(np.zeros((1, self.length)))

    def _add_samples(self, pca: PCA, tile: np.ndarray, window: Window, y: int, x: int) -> None:
        samples = self.layout.to_matrix(tile[y:, x:])
        if (invalid := self.picture.invalid(*window)) is not None:
            blank = np.atleast_3d(invalid)[y:, x:].min(axis=2)
            samples = samples[self.layout.to_matrix(blank).mean(axis=1) < 0.25]
        if len(samples):
            pca.partial_fit(samples)

    def _tile(self) -> tuple[int, int]:
        side = max(64, int((_TILE_SAMPLES / self.picture.bands) ** 0.5))
        return side, side

    def _project(self, components: np.ndarray, tile: np.ndarray) -> np.ndarray:
        mean, components = self.pca.mean_.astype(tile.dtype), components.astype(tile.dtype)
        scores = (self.layout.to_matrix(tile) - mean) @ components.T
        return self.layout.from_matrix(scores @ components + mean, tile.shape)

    def _response(self, components: np.ndarray, size: int) -> np.ndarray:
        """What the convolution does to each frequency of a square: (size, size / 2 + 1, C, C)."""
        side, bands = self.layout.patch, self.picture.bands
        projection = (components.T @ components).reshape(side, side, bands, side, side, bands)
        taps = np.zeros((size, size, bands, bands))
        for y, x in np.ndindex(side, side):
            taps[np.ix_(np.arange(side) - y, np.arange(side) - x)] += projection[:, :, :, y, x]
        return np.fft.rfft2(taps / side**2, axes=(0, 1))

    def _offset(self, components: np.ndarray) -> np.ndarray:
        """The part of the mean patch that the components leave out, for each channel."""
        mean = self.pca.mean_
        return (mean - components @ mean @ components).reshape(-1, self.picture.bands).mean(axis=0)

    def _convolve(self, response: np.ndarray, offset: np.ndarray, tile: np.ndarray) -> np.ndarray:
        size, (height, width, _), reach = len(response), tile.shape, self.layout.patch - 1
        padded = np.pad(tile, [(reach, reach), (reach, reach), (0, 0)], mode="symmetric")
        spectrum = np.fft.rfft2(padded, (size, size), axes=(0, 1))
        filtered = np.einsum("yxij,yxj->yxi", response, spectrum)
        result = np.fft.irfft2(filtered, (size, size), axes=(0, 1))
        return result[reach : reach + height, reach : reach + width] + offset

    def _best_count_of_overlapping(self, sigma: float) -> int:
        """Stein's unbiased risk: what is removed, plus twice the noise that k components pass."""
        side, bands = self.layout.patch, self.picture.bands
        blocks = sample_blocks(
            self.picture, 8 * side, most=max(4, 2**19 // (64 * self.length))
        ).blocks
        blocks = blocks - self.pca.mean_.reshape(-1, bands).mean(axis=0)
        # Each block is filtered as if it wrapped round, so only its middle is judged.
        margin = min(side - 1, (min(blocks.shape[1:3]) - 1) // 2)
        shape = blocks.shape[1:3]
        spectrum = np.fft.rfft2(blocks, axes=(1, 2))
        removed, risks = spectrum.copy(), []
        useful = max(1, int(np.count_nonzero(self.pca.explained_variance_ > sigma**2)))
        for k, component in enumerate(self.pca.components_[:useful], 1):
            wave = np.fft.rfft2(component.reshape(side, side, bands) / side, shape, axes=(0, 1))
            removed -= np.einsum("nyxc,yxc->nyx", spectrum, wave.conj())[..., None] * wave
            rest = np.fft.irfft2(removed, shape, axes=(1, 2))
            rest = rest[:, margin : shape[0] - margin, margin : shape[1] - margin]
            risks.append(np.square(rest).mean() + 2 * sigma**2 * k / self.length)
        return int(np.argmin(risks)) + 1
