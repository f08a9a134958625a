"""Screens: the dots of a halftone, and the weave of a paper.

The bands are turned to their principal components, and each loses the peaks of its spectrum. Where
the pattern is a halftone, its dots are then learnt and subtracted, which brings back finer detail.
"""

import numpy as np
from scipy import fft, ndimage

from pcaimage.denoising.defects.blocks import Notches, refined, smooth
from pcaimage.denoising.defects.dots import Lattice, find_lattices
from pcaimage.denoising.defects.peaks import SHALLOWEST_PRINT, Screen, bell, find_screen, square_to
from pcaimage.denoising.defects.windows import (
    MOST_COLOURS,
    Tile,
    rewritten,
    sample_values,
    tones_of,
)
from pcaimage.picture.model import Picture

_PITCHES_IN_A_BLOCK = 6
_SMALLEST_BLOCK = 32
_NOTCH_ROUNDS = 2
_DITHER_BLOCK, _DITHER_ROUNDS = 8, 4
_MOST_PLANES = 8  # a cube's later components hold too little of a screen to show its peaks
_LEAST_DOT_SHARE = 0.5  # of what the notches take, for the pattern to count as a halftone
_ROUNDS = 3
_RIPPLE_REACH = 0.4  # pitches
_FULL_DEPTH = 0.02  # a variance, in squares of the picture's range
_BARE, _COVERED = 0.06, 0.16  # shares of the local detail that lie in the peaks


def remove_screen(
    picture: Picture, page: bool = False, only_dots: bool = False
) -> tuple[Picture, Screen | None]:
    """The picture without its screen, and that screen. With none, the picture is left alone."""
    table = sample_values(picture)
    tones = tones_of(table).shared()
    covariance = np.atleast_2d(np.cov(tones.levelled(table).clip(-2, 2).T, bias=True))
    axes = np.linalg.eigh(covariance)[1][:, ::-1][:, :_MOST_PLANES].astype(np.float32)
    screen = find_screen(picture, tones, axes, page)
    if screen is None or (only_dots and not screen.has_dots):
        return picture, None
    is_print = screen.depth > SHALLOWEST_PRINT
    side, rounds = _DITHER_BLOCK, _DITHER_ROUNDS
    if screen.has_dots or (screen.waves and not is_print):
        # A texture is even and takes narrow notches. Dots change with the tone under them.
        smallest = _SMALLEST_BLOCK if is_print else 2 * _SMALLEST_BLOCK
        side = max(smallest, 8 * round(_PITCHES_IN_A_BLOCK * screen.pitch / 8))
        rounds = _NOTCH_ROUNDS
    side = min(side, screen.peaks.shape[1])
    # Ragged dots make grain, and the deeper they are the more. The rest is the denoiser's work.
    depths = screen.peaks.sum(axis=(1, 2))
    grains = depths * min(0.5, screen.depth**2 / _FULL_DEPTH) if screen.waves else depths + np.inf
    notches = [
        Notches(peaks, rest, side, grain)
        for peaks, rest, grain in zip(screen.peaks, screen.rest, grains, strict=True)
    ]

    def work(tile: Tile) -> tuple[np.ndarray, int]:
        planes = _turned(axes.T, np.moveaxis(tones.levelled(tile.values), 2, 0))
        clean = np.stack(
            [notch(plane, rounds) for notch, plane in zip(notches, planes, strict=True)]
        )
        cover: np.ndarray | float = 1.0
        if screen.has_dots or (page and is_print):
            cover = _cover(planes - clean, screen)
            if screen.has_dots and picture.bands <= MOST_COLOURS and cover.any():
                clean = _without_dots(planes, clean, axes, screen, cover)
        removed = np.moveaxis(_turned(axes, (planes - clean) * cover), 0, 2)
        return tile.values - removed * tones.spread, 0

    return rewritten(picture, work, side)[0], screen


def _turned(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.tensordot(matrix, planes, 1)


def _cover(removed: np.ndarray, screen: Screen) -> np.ndarray:
    """From 0 to 1: where the screen lies. Type and drawings beside a halftone are left alone."""
    height, width = removed.shape[1:]
    reach = max(2 * screen.pitch, 8)
    shape = tuple(fft.next_fast_len(length + int(3 * reach)) for length in (height, width))
    waves = [
        sign * own for wave in screen.inks for own in (wave, square_to(wave)) for sign in (1, -1)
    ]
    half = np.s_[:, : shape[1] // 2 + 1]
    gains = np.max([bell(shape, wave, 1.5 * reach)[half] for wave in waves], axis=0)
    regular = fft.irfft2(fft.rfft2(removed, shape) * gains, shape)[:, :height, :width]
    before, after = (
        smooth(np.square(planes).sum(axis=0), reach) for planes in (removed, removed - regular)
    )
    share = (before - after) / (before + np.float32(screen.depth**2 / 300))
    cover = ((share - _BARE) / (_COVERED - _BARE)).clip(0, 1)
    return ndimage.grey_closing(cover, 2 * round(2 * reach) + 1)


def _without_dots(
    planes: np.ndarray, clean: np.ndarray, axes: np.ndarray, screen: Screen, cover: np.ndarray
) -> np.ndarray:
    """A better estimate than `clean`, or that if the pattern is no halftone."""
    bands, first = _turned(axes, planes), _turned(axes, clean)
    inks = [find_lattices(removed, screen.inks, cover) for removed in bands - first]

    def without_ripples(estimate: np.ndarray) -> np.ndarray:
        # A ripple in step with the screen would be learnt as part of the dots, and grow.
        broad = np.stack([smooth(band, _RIPPLE_REACH * screen.pitch) for band in estimate])
        return _cancelled(estimate, broad, inks)

    estimate = first
    for turn in range(_ROUNDS):
        estimate = without_ripples(estimate)
        bare = _cancelled(bands, estimate, inks)
        if turn == 0:
            left, whole = (np.sum(np.square(own - first) * cover) for own in (bare, bands))
            if left > (1 - _LEAST_DOT_SHARE) * whole:
                return clean
        pairs = zip(_turned(axes.T, estimate), _turned(axes.T, bare), strict=True)
        estimate = _turned(axes, np.stack([refined(*pair, screen.pitch) for pair in pairs]))
    return _turned(axes.T, without_ripples(estimate))


def _cancelled(bands: np.ndarray, tones: np.ndarray, inks: list[list[Lattice]]) -> np.ndarray:
    """The bands, less the pattern that each of their lattices prints for these tones."""
    bare = bands.copy()
    for band, tone, lattices in zip(bare, tones, inks, strict=True):
        for lattice in lattices:
            band -= lattice.pattern(band - tone, tone)
    return bare
