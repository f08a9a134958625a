"""Learns the dot that a screen prints for each tone, so that the dots can be subtracted.

A filter alone loses all detail finer than about two dots. But a dot's outline follows the picture
inside it, and that detail is what remains once the expected dot is gone.
"""

import numpy as np
from scipy import fft, ndimage

from pcaimage.denoising.defects.peaks import bell, distances, square_to, top_of

_PLACES = 64  # along each side of the lattice's cell
_TONES = 10
_BLUR = (0.7, 2.8, 2.8)  # of the table, in tones and places
_FOLLOWS = 8  # pitches over which the lattice may bend, as the paper does
_LEAST_SHARE = 0.04  # of a band's screen, for a lattice to be worth fitting to it


class Lattice:
    """Where each pixel lies in its cell of one ink's screen."""

    def __init__(self, phases: list[np.ndarray], weights: np.ndarray) -> None:
        down, across = (np.rint(phase * _PLACES).astype(np.int32) % _PLACES for phase in phases)
        self._places, self._weights = down * _PLACES + across, weights

    def pattern(self, detail: np.ndarray, tone: np.ndarray) -> np.ndarray:
        """The part of `detail` that each pixel's place and `tone` explain."""
        low, high = np.quantile(tone[::3, ::3], [0.002, 0.998])
        rung = ((tone - low) * ((_TONES - 1) / (high - low + 1e-12))).clip(0, _TONES - 1.001)
        cells = (rung + 0.5).astype(np.int32) * _PLACES**2 + self._places
        counts, sums = (
            _blurred(np.bincount(cells.ravel(), weights.ravel(), _TONES * _PLACES**2))
            for weights in (self._weights, self._weights * detail)
        )
        counts += 0.05  # a place that is hardly ever seen gets no dot
        table = sums / counts
        table += table - _blurred(table * counts) / _blurred(counts)  # undoes most of the blur
        table -= np.average(table, (1, 2), counts, keepdims=True)
        below = rung.astype(np.int32)
        cells, flat = below * _PLACES**2 + self._places, table.astype(np.float32).ravel()
        lower = flat[cells]
        return lower + (flat[cells + _PLACES**2] - lower) * np.subtract(rung, below, dtype="f4")


def _blurred(table: np.ndarray) -> np.ndarray:
    cube = table.reshape(_TONES, _PLACES, _PLACES)
    return ndimage.gaussian_filter(cube, _BLUR, mode=("nearest", "wrap", "wrap"), truncate=3)


def find_lattices(
    screen: np.ndarray, waves: list[np.ndarray], weights: np.ndarray
) -> list[Lattice]:
    """Those of `waves` that show in `screen`, which is what a filter took from one band."""
    reach = _FOLLOWS / np.hypot(*waves[0])
    shape = tuple(fft.next_fast_len(length + int(2 * reach)) for length in screen.shape)
    spectrum = fft.fft2(screen * weights, shape)
    power = np.square(np.abs(spectrum))
    lattices = []
    for wave in waves:
        pair = wave, square_to(wave)
        nearby = [np.outer(*(away < 0.012 for away in distances(shape, own))) for own in pair]
        if 2 * power[nearby[0] | nearby[1]].sum() > _LEAST_SHARE * power.sum():
            carriers = [
                fft.ifft2(spectrum * bell(shape, top_of(power, at), reach)) for at in nearby
            ]
            phases = [np.angle(own[: len(screen), : screen.shape[1]]) for own in carriers]
            lattices.append(Lattice([phase / (2 * np.pi) for phase in phases], weights))
    return lattices
