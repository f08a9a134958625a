"""Noise that follows brightness, and the change of scale that makes it even.

The new scale is the integral of 1 / deviation. For photon noise that is Anscombe's transform.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

_ANSCOMBE = 3 / 8  # of a photon's variance is added, which evens out the lowest counts
_EXACT = 2**52  # floats count in ones up to here
_NEAR = 0.2
_STEPS = 12  # of the table between two knots
_REACH = np.geomspace(1, 1e6, 20)  # knots above the brightest one, in spans of the measured ones


class Curve:
    """A variance that runs straight between knots, and on beyond them as photon noise would.

    Knots are in multiples of `unit`. Evened values have noise of deviation `typical * unit`.
    """

    def __init__(
        self, brightness: np.ndarray, variance: np.ndarray, typical: float, unit: float = 1
    ) -> None:
        self.knots, self.typical, self.unit = (brightness, variance), typical, unit
        self._origin = brightness[0]
        places, variance = (brightness - self._origin) / typical, variance / typical**2
        slopes = np.gradient(variance, places)
        photon, rise = max(slopes[0], 0), max((variance[-1] - variance[0]) / places[-1], 0)
        self.rises = bool(variance[-1] > variance[0])
        above = _REACH * max(places[-1], 1)
        # Below the darkest knot the variance falls to 0, unless that lies too far to matter.
        below = min(variance[0] / (photon or np.inf) or np.inf, 30)
        darkest = max(variance[0] - photon * below, 0)
        places = np.r_[-below, places, places[-1] + above]
        variance = np.r_[darkest, variance, variance[-1] + rise * above]
        slopes = np.r_[photon, slopes, np.full(len(above), rise)]

        roots = np.sqrt(variance + _ANSCOMBE * photon**2)
        # Steps of equal length on the new scale, along which the root runs straight.
        share = np.arange(_STEPS)[:, None] / _STEPS
        share = share * (2 * roots[:-1] + share * np.diff(roots)) / (roots[:-1] + roots[1:])
        table: np.ndarray = np.r_[(places[:-1] + share * np.diff(places)).T.ravel(), places[-1]]
        table = np.r_[table[0] - _REACH[-1], table]
        variance, slopes = np.array([np.interp(table, places, row) for row in (variance, slopes)])
        roots = np.sqrt(variance + _ANSCOMBE * photon**2)
        steps = 2 * np.diff(table) / (roots[1:] + roots[:-1])
        self._places, self._variance = table, variance
        self._evened = np.r_[-steps[0], 0, np.cumsum(steps[1:])]

        known, shortfall, spread = _evened_photons()
        counts = variance / np.maximum(np.square(slopes), 1e-30)
        pull = np.interp(counts, known, shortfall * np.sqrt(known + 1)) / np.sqrt(counts + 1)
        self._expected = np.maximum.accumulate(self._evened - pull * np.sign(slopes))
        self._spread = np.interp(counts, known, spread)

    def in_unit(self, unit: float) -> "Curve":
        return Curve(*self.knots, self.typical, unit)

    def is_near(self, other: "Curve") -> bool:
        """Whether the other gives about the same variance at most of this one's knots."""
        ratios = np.interp(self.knots[0], *other.knots) / self.knots[1]
        return bool(np.median(np.abs(np.log(ratios))) < _NEAR)

    def evened(self, values: np.ndarray) -> np.ndarray:
        low, high = float(values.min()), float(values.max())
        # Counts take few values, and a lookup is much faster than `np.interp`.
        if (
            high - low < values.size / 4 - 1
            and abs(low) < _EXACT
            and (np.rint(values) == values).all()
        ):
            return self._evened_each(np.arange(low, high + 1)).take((values - low).astype(np.intp))
        return self._evened_each(values)

    def _evened_each(self, values: np.ndarray) -> np.ndarray:
        return np.interp(self._place(values), self._places, self._evened) * self.step

    def restored(self, estimate: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The brightness at which evened noisy values have the mean `estimate`.

        The plain inverse would be too dark. `values` that lie off the table keep their excess.
        """
        places = self._place(values)
        change = np.interp(estimate / self.step, self._expected, self._places)
        return values + (change - places.clip(*self._places[[0, -1]])) * self.step

    def relative_variance(self, brightness: np.ndarray) -> np.ndarray:
        """As a multiple of the typical variance."""
        return np.interp(self._place(brightness), self._places, self._variance)

    def spread(self, estimate: np.ndarray) -> np.ndarray:
        """The share of the typical deviation that evened values have: less below two photons.

        `estimate` is in multiples of `step`.
        """
        return np.interp(estimate, self._expected, self._spread)

    @property
    def is_starved(self) -> bool:
        """Whether the darkest part that was measured has too few photons to be evened fully."""
        return bool(np.interp(0, self._places, self._spread) < 0.9)

    @property
    def step(self) -> float:
        return self.typical * self.unit

    def _place(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            places = (np.divide(values, self.unit, dtype=np.float64) - self._origin) / self.typical
        return places.clip(-1e30, 1e30)


Curves = Sequence[Curve | None]  # one for each band; None where the noise is even already


def evened(curves: Curves, values: np.ndarray) -> np.ndarray:
    """(..., C) on the scales where each band's noise is even."""
    result = values.copy()
    for band, curve in enumerate(curves):
        if curve:
            result[..., band] = curve.evened(values[..., band])
    return result


def restored(curves: Curves, estimate: np.ndarray, values: np.ndarray) -> np.ndarray:
    """An estimate of `evened(curves, values)`, back on the picture's own scale."""
    for band, curve in enumerate(curves):
        if curve:
            estimate[..., band] = curve.restored(estimate[..., band], values[..., band])
    return estimate


def relative_variances(curves: Curves, brightness: np.ndarray) -> np.ndarray:
    result = np.ones_like(brightness)
    for band, curve in enumerate(curves):
        if curve:
            result[..., band] = curve.relative_variance(brightness[..., band])
    return result


@cache
def _evened_photons() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean counts; how far the mean of Anscombe's transform falls short there; its deviation."""
    means, counts = np.linspace(0, 5, 101)[:, None] ** 2, np.arange(80)
    chances = np.exp(-means) * np.cumprod(np.where(counts, means / counts.clip(1), 1), axis=1)
    transformed = 2 * np.sqrt(counts + _ANSCOMBE)
    expected = chances @ transformed
    spread = np.sqrt(np.maximum(chances @ transformed**2 - expected**2, 0))
    return means[:, 0], 2 * np.sqrt(means[:, 0] + _ANSCOMBE) - expected, spread
