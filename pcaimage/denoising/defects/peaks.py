"""Finds a screen in a picture's spectrum, where a regular pattern makes sharp peaks."""

from collections.abc import Iterable, Iterator
from itertools import compress, product
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from pcaimage.denoising.defects.windows import Tones
from pcaimage.denoising.tiles import Window, read_window
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

SHALLOWEST_PRINT = 0.03  # a fainter pattern is a texture; as in `Screen.depth`

_SIDE = 128  # of the blocks whose spectra are averaged; twice this in a large picture
_SMALLEST_SIDE = 24
_MOST_BLOCKS = 14  # down and across
_FINEST_DOTS = 2.1
_WIDEST_PITCH = 32
# Peaks over their surroundings: one must be prominent, and then the faint ones count too.
_PROMINENT = 5.0
_FAINT = 2.0
_UNSEEN = 5e-4  # of the picture's range
_FAINTEST_TEXTURE, _FAINT_TEXTURE, _DEEP_TEXTURE = 0.002, 0.015, 0.06  # of that range
_TOWERING = 100
_WIDESPREAD = 10
_LEVEL_DOUBT = 10  # how much more level or upright lines must tower, since type makes them
_SKEW = 8  # degrees
_MOST_WAVES = 8
_HARMONICS = range(-6, 7)
_LOWEST_PEAK = 0.65  # of the screen's frequency
_SMALLEST_TYPE = 7.5  # pixels from line to line
_FINEST_RULING = 5.5
_FIRST_PEAKS = 1.6  # times the screen's frequency; it takes in the diagonal ones
_LEAST_PLAIN = 0.45  # halftones have over half of their detail there, and typescript under 0.4
_WAYS = (0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)
_STEPS_PAST_A_PEAK = {1: (3, 4), 2: (2, 3), 3: (2,)}  # by the length of the way


class Screen(NamedTuple):
    """Spectra are (planes, side, side) in the order of `fft2`, and sum to a variance."""

    peaks: np.ndarray
    rest: np.ndarray  # the picture and the grain
    # Cycles per pixel, down and across, of each lattice; none if the dots are scattered.
    waves: list[np.ndarray]

    @property
    def pitch(self) -> float:
        """The pixels between the strongest lattice's lines."""
        return float(1 / np.hypot(*self.waves[0]))

    @property
    def depth(self) -> float:
        """The pattern's deviation, as a share of the picture's range."""
        return float(self.peaks.sum() ** 0.5)

    @property
    def has_dots(self) -> bool:
        """Whether this is a press's halftone, whose dots or lines grow with the tone."""
        return self.depth > SHALLOWEST_PRINT and self.pitch > _FINEST_DOTS

    @property
    def is_type(self) -> bool:
        """Whether the lattice holds letters, as in a table or a typescript, and not plain dots."""
        if not self.has_dots or self.pitch < _SMALLEST_TYPE:
            return False
        harmonic = radii(self.peaks.shape[1]) * self.pitch
        detail = harmonic > _LOWEST_PEAK
        first = self.peaks[:, detail & (harmonic < _FIRST_PEAKS)].sum()
        return bool(first < _LEAST_PLAIN * (self.peaks + self.rest)[:, detail].sum())

    @property
    def is_level(self) -> bool:
        return not _SKEW < self.angle < 90 - _SKEW

    @property
    def may_be_ruling(self) -> bool:
        """As of staves or squared paper. A press sets its darkest ink at a slant."""
        return bool(self.waves) and self.is_level and self.pitch > _FINEST_RULING

    @property
    def inks(self) -> list[np.ndarray]:
        """The waves of about that pitch. The others are their harmonics."""
        return [wave for wave in self.waves if abs(np.hypot(*wave) * self.pitch - 1) < 0.2]

    @property
    def angle(self) -> float:
        """Of the strongest lattice, in degrees anticlockwise from level."""
        return float(np.degrees(np.arctan2(-self.waves[0][0], self.waves[0][1])) % 90)


def radii(side: int) -> np.ndarray:
    """The cycles per pixel at each place of a spectrum."""
    return np.hypot.outer(fft.fftfreq(side), fft.fftfreq(side))


def rings_of(side: int) -> np.ndarray:
    return np.rint(radii(side) * side).astype(int)


def by_ring(power: np.ndarray) -> np.ndarray:
    """The median of each ring of a spectrum, from the middle outwards."""
    rings = rings_of(len(power))
    return ndimage.median(power, rings, np.arange(rings.max() + 1))


def top_of(power: np.ndarray, among: np.ndarray | float = 1.0) -> np.ndarray:
    """The frequency of a spectrum's highest peak, finer than its grid."""
    top = np.array(np.unravel_index((power * among).argmax(), power.shape))
    lobe = power[np.ix_(*((top[:, None] + [-1, 0, 1]) % np.array(power.shape)[:, None]))]
    return ((top - 1 + ndimage.center_of_mass(lobe + 1e-30)) / power.shape + 0.5) % 1 - 0.5


def distances(shape: tuple[int, ...], wave: np.ndarray) -> list[np.ndarray]:
    """How far each row, and each column, of a spectrum lies from a frequency."""
    return [abs((fft.fftfreq(n) - at + 0.5) % 1 - 0.5) for n, at in zip(shape, wave, strict=True)]


def bell(shape: tuple[int, ...], wave: np.ndarray, reach: float) -> np.ndarray:
    """Gains that pass one wave, with its size and phase averaged over `reach` pixels."""
    down, across = (np.exp(-2 * (np.pi * reach * away) ** 2) for away in distances(shape, wave))
    return np.outer(down.astype(np.float32), across.astype(np.float32))


def square_to(wave: np.ndarray) -> np.ndarray:
    return np.array([wave[1], -wave[0]])


def find_screen(picture: Picture, tones: Tones, axes: np.ndarray, page: bool) -> Screen | None:
    """The screen in the planes `tones.levelled(pixels) @ axes`. A page's texture is left."""
    shorter = min(picture.pixels.shape[:2])
    side = min(2 * _SIDE if shorter >= 8 * _SIDE else _SIDE, shorter // 2 * 2)
    if side < _SMALLEST_SIDE:
        return None
    screen = _screen_in_blocks(picture, tones, axes, page, side)
    if screen is None and side == _SIDE and shorter >= 2 * _SIDE:  # the dots may be very coarse
        screen = _screen_in_blocks(picture, tones, axes, page, 2 * _SIDE)
        if screen and not (screen.has_dots and screen.pitch > _WIDEST_PITCH / 3):
            return None
    return None if screen and (screen.is_type or (page and screen.may_be_ruling)) else screen


def _screen_in_blocks(
    picture: Picture, tones: Tones, axes: np.ndarray, page: bool, side: int
) -> Screen | None:
    starts = (
        np.linspace(0, length - side, min(-(-2 * length // side) - 1, _MOST_BLOCKS)).astype(int)
        for length in picture.pixels.shape[:2]
    )
    windows = [np.s_[y : y + side, x : x + side] for y, x in product(*starts)]
    line = np.hanning(side + 1)[:-1].astype(np.float32)
    taper = np.outer(line, line) / (side * np.square(line).sum())

    def powers(windows: Iterable[Window]) -> Iterator[np.ndarray]:
        for window in windows:
            block = tones.levelled(read_window(picture, window))
            release(picture.pixels)
            planes = np.moveaxis((block - block.mean(axis=(0, 1))) @ axes, 2, 0)
            yield np.square(np.abs(fft.fft2(planes * taper)))

    whole = _peaks_in(powers(windows))
    # Scattered dots do not show where they end, so the filter would blur a page's type too.
    power, scattered = whole.peaks + whole.rest, None
    if not page and _is_blue(power[0]):
        scattered = Screen(np.zeros_like(power), power, [])
    if not whole.waves or whole.depth < _FAINTEST_TEXTURE:
        return scattered
    # Lines of type make peaks too, but in no single block do those tower over their ring.
    heights = np.array([_heights(own.sum(axis=0), whole.waves) for own in powers(windows)])
    is_dotted = heights.min(axis=2).max(axis=1) > _TOWERING
    if is_dotted.sum() >= min(2, len(windows)):
        dotted = _peaks_in(powers(compress(windows, is_dotted)))
        return _less_content(dotted) if dotted.waves else None
    usual, is_level = np.median(heights[:, 0, 0]), whole.is_level
    if usual > _TOWERING * (_LEVEL_DOUBT if is_level else 1):  # a screen of lines
        return _less_content(whole)
    deepest = _DEEP_TEXTURE if usual > _WIDESPREAD and not is_level else _FAINT_TEXTURE
    is_texture = usual > _WIDESPREAD / 2 and whole.depth < deepest and not page
    return scattered or (whole if is_texture else None)


def _less_content(screen: Screen) -> Screen:
    """Without the picture's own peaks, such as a shutter's, which are longer waves than the dots.

    A harmonic of the dots that the pixels are too coarse for shows as a long wave too, and stays.
    """
    if not screen.has_dots:  # a weave, or an ordered dither, has waves of any length
        return screen
    side, highest = screen.peaks.shape[1], screen.peaks.max(axis=(1, 2), keepdims=True)
    ceiling = np.where(radii(side) * screen.pitch < _LOWEST_PEAK, 0.0, 1.0)
    for wave, m, n in product(screen.inks, _HARMONICS, _HARMONICS):
        if m or n:
            place = (m * wave + n * square_to(wave))[:, None] * side
            lobe = np.ix_(*_nearest(place + np.arange(-2, 3), side))
            ceiling[lobe] += np.hypot(m, n) ** -3  # as the spectrum of a sharp outline falls
    peaks = np.minimum(screen.peaks, ceiling * highest)
    return screen._replace(peaks=peaks, rest=screen.rest + screen.peaks - peaks)


def _peaks_in(powers: Iterable[np.ndarray]) -> Screen:
    """From the spectra of some blocks."""
    total, sizes, count = np.float64(1e-20), np.float64(1e-10), 0
    for own in powers:
        total, sizes, count = total + own, sizes + np.sqrt(own), count + 1
    # The mean of the sizes leans less on a few blocks that show a fence or a check shirt.
    power, typical = np.asarray(total / count), np.square(sizes / count)
    side = power.shape[1]
    ratio = typical / _surroundings(typical)
    ratio *= typical == ndimage.maximum_filter(typical, 3, mode="wrap", axes=(1, 2))
    ratio *= (radii(side) >= max(1 / _WIDEST_PITCH, 5 / side)) & (power > 1e-7 * power.max())
    chance = 14 / count**0.7  # how far the highest of so many means lies above the others
    prominent = ((ratio > _PROMINENT + chance) & (power > _UNSEEN**2)).any(axis=0)
    if not prominent.any():
        return Screen(np.zeros_like(power), power, [])
    lobes = ndimage.maximum_filter(ratio > _FAINT + chance, 5, mode="wrap", axes=(1, 2))
    rest = np.where(lobes, np.minimum(_surroundings(power), power), power)
    near = ndimage.maximum_filter(prominent, 3, mode="wrap")
    return Screen(power - rest, rest, _strongest_waves((power - rest).sum(axis=0) * near))


def _surroundings(power: np.ndarray) -> np.ndarray:
    """What each place would be without a peak: the highest of the levels along lines through it.

    A straight edge makes a ridge, which stands out across its line and not along it.
    """
    highest = np.zeros_like(power)
    for way in np.array(_WAYS):
        steps = _STEPS_PAST_A_PEAK[abs(way).sum()]
        before, after = (
            np.mean([np.roll(power, sign * step * way, (1, 2)) for step in steps], axis=0)
            for sign in (-1, 1)
        )
        np.maximum(highest, np.sqrt(before * after), out=highest)
    return highest


def _is_blue(power: np.ndarray) -> bool:
    """Whether the finest detail is the strongest, as with scattered dots and in no scene."""
    rings, side = by_ring(power), len(power)
    if power[radii(side) > 0.25].sum() < power[radii(side) > 0.08].sum() / 2:
        return False
    return bool(np.median(rings[side // 3 :]) > 1.5 * rings[3 : side // 3].min() > 1e-9)


def _strongest_waves(peaks: np.ndarray) -> list[np.ndarray]:
    """One for each lattice, strongest first."""
    waves: list[np.ndarray] = []
    faintest = peaks.max() / 40
    while len(waves) < _MOST_WAVES and peaks.max() > faintest:
        waves.append(wave := top_of(peaks))
        for same in wave, -wave, square_to(wave), -square_to(wave):
            peaks[np.hypot.outer(*distances(peaks.shape, same)) < 3 / len(peaks)] = 0
    return waves


def _heights(power: np.ndarray, waves: list[np.ndarray]) -> list[list[float]]:
    """Of each wave and the one square to it, over most of the other waves of their pitch."""
    side, heights = len(power), []
    turns = np.exp(1j * np.linspace(0, np.pi, 60, endpoint=False))
    for wave in waves:
        ring = complex(*wave) * np.outer([0.9, 1, 1.1], turns).ravel() * side
        level = np.quantile(power[_nearest(ring.real, side), _nearest(ring.imag, side)], 0.75)
        lobes = (
            power[np.ix_(*_nearest(own[:, None] * side + [-1, 0, 1], side))]
            for own in (wave, square_to(wave))
        )
        heights.append([lobe.max() / (level + _FAINTEST_TEXTURE**2 / _TOWERING) for lobe in lobes])
    return heights


def _nearest(places: np.ndarray, side: int) -> np.ndarray:
    return np.rint(places).astype(int) % side
