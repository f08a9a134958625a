"""Wiener filters on the spectra of overlapping blocks, which follow the edges in each block."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from pcaimage.denoising.defects.peaks import by_ring, radii, rings_of

_ECHO = 6.0  # the picture's copy around a peak, for each unit of the peak's variance
_MARGIN = 3.0  # a screen is stronger in some blocks than on average
_LEAST_SCENE = 0.3  # of the mean spectrum; lets back what the round before took out wrongly
_TRUST_IN_REST = 0.7
_TINY = np.float32(1e-20)


class Blocks:
    """Cuts a plane into tapered blocks that overlap by half, and puts it together again."""

    def __init__(self, side: int) -> None:
        self.side = side
        self._line = np.sin(np.pi * (np.arange(side) + 0.5) / side)
        self._taper = np.outer(self._line, self._line).astype(np.float32)
        self._flat = fft.rfft2(self._taper) / self._taper.sum()

    def spectra(self, plane: np.ndarray) -> np.ndarray:
        hop = self.side // 2
        padded = np.pad(plane, [(hop, hop + -length % hop) for length in plane.shape], "symmetric")
        return fft.rfft2(sliding_window_view(padded, self._taper.shape)[::hop, ::hop] * self._taper)

    def means(self, spectra: np.ndarray) -> np.ndarray:
        """The spectra of blocks that hold only their mean. Filters pass these, and keep light."""
        return spectra[..., :1, :1] * self._flat

    def plane(self, spectra: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        hop = self.side // 2
        blocks = fft.irfft2(spectra) * self._taper
        rows = blocks[:-1, :, hop:] + blocks[1:, :, :hop]
        cells = rows[:, :-1, :, hop:] + rows[:, 1:, :, :hop]
        return cells.swapaxes(1, 2).reshape(len(cells) * hop, -1)[: shape[0], : shape[1]]

    def expected(self, power: np.ndarray) -> np.ndarray:
        """The power in a block of a plane whose finer spectrum is `power`."""
        lags = np.r_[0 : self.side, -self.side : 0]
        overlap = np.pad(np.correlate(self._line, self._line, "full"), (1, 0))[lags + self.side]
        tapered = _covariances(power, lags) * np.outer(overlap, overlap)
        return fft.rfft2(tapered).real[::2, ::2].clip(0).astype(np.float32)


def _covariances(power: np.ndarray, lags: np.ndarray) -> np.ndarray:
    return fft.ifft2(power, norm="forward").real[np.ix_(lags % len(power), lags % len(power))]


def smooth(plane: np.ndarray, deviation: float) -> np.ndarray:
    """Nearly a Gaussian blur, at a cost that does not grow with its width."""
    width = 2 * round(1.2 * deviation) + 1
    return ndimage.uniform_filter(ndimage.uniform_filter(plane, width), width)


def _power(spectra: np.ndarray) -> np.ndarray:
    return np.square(np.abs(spectra))


class Notches:
    """Takes out a plane's peaks, and the copy of the picture's own spectrum around each."""

    def __init__(self, peaks: np.ndarray, rest: np.ndarray, side: int, most_grain: float) -> None:
        self._blocks = blocks = Blocks(side)
        # A scene's power falls at least with the square of the frequency. What is left is grain.
        rings, ring_of = by_ring(rest), rings_of(len(rest))
        squares = np.arange(len(rings)).clip(1) ** 2
        flattened = rings * squares
        flattened[3:] = np.minimum.accumulate(flattened[3:])
        scene = (flattened / squares)[ring_of]
        grain = (rings[ring_of] - scene).clip(0)
        grain *= min(1, most_grain / (grain.sum() + _TINY))
        self._scene = blocks.expected(scene)
        self._steady = blocks.expected(peaks * _MARGIN + grain)
        lags = np.r_[0 : side // 2, -side // 2 : 0]
        self._comb = (_covariances(peaks, lags) * _ECHO).astype(np.float32)

    def __call__(self, plane: np.ndarray, rounds: int) -> np.ndarray:
        blocks, hop = self._blocks, self._blocks.side // 2
        # A mirror image would turn the screen, and so carry it past the notches.
        inner = np.s_[hop:-hop, hop:-hop]
        framed = np.pad(smooth(plane, blocks.side / 12), hop, "edge")
        framed[inner] = plane
        spectra = blocks.spectra(framed)
        means, scene = blocks.means(spectra), self._scene
        for turn in range(rounds + 1):
            echoes = fft.rfft2(fft.irfft2(scene) * self._comb).real.clip(0)
            gains = scene / (scene + echoes + self._steady + _TINY)
            result = blocks.plane((spectra - means) * gains + means, framed.shape)
            if turn < rounds:
                scene = _power(blocks.spectra(result) - means) + self._scene * _LEAST_SCENE
        return result[inner]


def refined(estimate: np.ndarray, plane: np.ndarray, pitch: float) -> np.ndarray:
    """`plane`, whose dots were cancelled, without what is left of them around its edges."""
    blocks = Blocks(max(8, 4 * round(0.75 * pitch)))
    spectra, known = blocks.spectra(plane), blocks.spectra(estimate)
    means, rest = blocks.means(known), _power(spectra - known)
    # Around the screen's frequency the rest shows how much is left in each block. Below it the
    # estimate has taken that in, and it is taken to be as much.
    frequency = radii(blocks.side)[:, : rest.shape[-1]] * pitch
    near = (frequency > 0.5) & (frequency < 1.2)
    levels = rest[..., near].mean(axis=-1)[..., None, None]
    colour = np.maximum(rest.mean(axis=(0, 1)) / (levels.mean() + _TINY), frequency < 0.8)
    scene = _power(known - means)
    gains = scene / (scene + levels * colour * _TRUST_IN_REST + _TINY)
    return blocks.plane((spectra - means) * gains + means, plane.shape)
