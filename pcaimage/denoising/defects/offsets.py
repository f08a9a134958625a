"""Fits an offset to each line of one plane, from the means of the line's runs.

Where the picture is flat, the step from a run to one a few lines on is the step between the two
offsets. So the offsets are the least-squares fit to all such steps, weighted by flatness.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, linalg, ndimage

PARTS = 6  # of a line, which must agree on its offset

_FEWEST_LINES = 8
_LAGS = (1, 2, 4, 8)
_WIDTHS = (1, 2, 4, 8, 16)
_ROUNDS = 4
_TRUST = 0.4  # runs side by side see much the same picture, and so count for less than one each
_WINDOW = 15  # lines over which flatness is judged
_OWN = 0.7  # the share of a step itself in that judgement
_EDGE = 8  # times the variance of the offsets
_SURE, _SURE_IF_WIDE = 0.6, 1.7  # what the parts must agree on, over what they dispute
_SLOW = 12  # waves longer than twice this many lines may be shading
_FRAME = 3  # a line that stands out this near the edge is the picture's frame
_FOLLOWS = 0.6  # a correlation
_ROUNDING = 1e-7  # of float32, in units of the picture's range
_FEWEST_PERIODS = 6
_MOST_WAVES = 16
_FINER = 32  # frequencies that are tried for each that the lines resolve
_PEAK = 30  # over the usual power nearby
_MAD = 1.4826  # a normal variable's deviation over its median size


class _Steps(NamedTuple):
    """From each line to the one `lag` on."""

    common: np.ndarray
    disputes: np.ndarray  # (PARTS, lines): how each part of the line differs from that
    variance: float  # of the offsets that would make such steps
    doubt: float  # the same, for the disputes


def fit_offsets(means: np.ndarray, usable: np.ndarray, page: bool) -> np.ndarray:
    """From the runs' means, (lines, runs). All are 0 if there are no stripes."""
    if not page:
        banding = _banding(_steps(means, usable, 1))
        offsets = banding + _irregular(means - banding[:, None].astype(np.float32), usable, False)
        if not _follows_detail(offsets, means):
            return offsets
    offsets = _irregular(means, usable, True)
    return offsets * (not _follows_detail(offsets, means))


def _follows_detail(offsets: np.ndarray, means: np.ndarray) -> bool:
    """Lines of type pass for wide banding, but an offset leaves a line as smooth as it was."""
    detail = np.abs(np.diff(means, axis=1)).mean(axis=1)
    (of_offsets, shared), (_, of_detail) = np.cov(offsets, detail)
    return bool(shared**2 > _FOLLOWS**2 * of_offsets * of_detail)


def _banding(steps: _Steps) -> np.ndarray:
    """The offsets that repeat, as from mains hum or a scanner's row of detectors."""
    lines = np.arange(len(steps.common) + 1)
    offsets = np.zeros(len(lines))
    if len(lines) < 4 * _FEWEST_PERIODS:
        return offsets
    most = 4 * _MAD * np.median(np.abs(steps.common))  # keeps a horizon from drowning the rest
    rest = steps.common.clip(-most, most)
    for _ in range(_MOST_WAVES):
        power = np.square(np.abs(fft.rfft(rest, _FINER * len(lines))))
        usual = ndimage.median_filter(power[::_FINER], 21, mode="mirror").repeat(_FINER)
        is_peak = power > _PEAK * usual[: len(power)]
        is_peak[: _FEWEST_PERIODS * _FINER] = False
        if not is_peak.any():
            break
        phases = 2 * np.pi * (power * is_peak).argmax() / (_FINER * len(lines)) * lines
        waves = np.stack([np.cos(phases), np.sin(phases)], axis=1)
        fits = np.linalg.lstsq(np.diff(waves, axis=0), np.c_[rest, steps.disputes.T], 1e-3)[0]
        rest = rest - np.diff(waves @ fits[:, 0])
        if np.hypot(*fits[:, 1:]).max() < 0.7 * np.hypot(*fits[:, 0]):  # unlike a fence
            offsets += waves @ fits[:, 0]
    return offsets


def _irregular(means: np.ndarray, usable: np.ndarray, page: bool) -> np.ndarray:
    offsets, variances, width = _first_guess(means, usable, page)
    if variances.mean() < _ROUNDING**2:
        return np.zeros(len(means))
    floor = np.float32(variances.mean() * 1e-4)
    lags = [lag for lag in _LAGS if lag < len(means) / 2]
    for _ in range(_ROUNDS):
        bands, target = np.zeros((max(lags) + 1, len(means))), np.zeros(len(means))
        bands[0] = 1 / (variances + floor)
        rest = means - offsets[:, None].astype(np.float32)
        for lag in lags:
            steps = rest[lag:] - rest[:-lag]
            power = np.square(steps)
            around = ndimage.uniform_filter1d(power, _WINDOW, axis=0).clip(0)
            weights = (usable[lag:] & usable[:-lag]) / ((1 - _OWN) * around + _OWN * power + floor)
            total = weights.sum(axis=1, dtype=float) + 1e-30
            left = np.vecdot(weights, steps) / total
            # A step that the offsets leave, though as large as theirs, is a horizon or a border.
            total *= _TRUST / lag**2 / (1 + (left**2 / (_EDGE * variances.mean())) ** 2)
            pull = total * (left + offsets[lag:] - offsets[:-lag])
            bands[0, lag:] += total
            bands[0, :-lag] += total
            bands[lag, :-lag] = -total
            target[lag:] += pull
            target[:-lag] -= pull
        offsets = linalg.solveh_banded(bands, target, lower=True)
    return _without_shading(offsets, variances.mean(), width)


def _without_shading(offsets: np.ndarray, variance: float, width: int) -> np.ndarray:
    """Shading is common to a line too, but its slow waves are stronger than chance makes them."""
    waves = fft.dct(offsets, norm="ortho")
    slow = slice(len(waves) // (_SLOW * max(width // 2, 1)) + 1)
    waves[slow] /= np.maximum(ndimage.gaussian_filter1d(np.square(waves), 2)[slow] / variance, 1)
    return fft.idct(waves, norm="ortho")


def _first_guess(
    means: np.ndarray, usable: np.ndarray, page: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Rough offsets, the variance to allow each (0 if it has no stripe), and the stripes' width."""
    # Lines of type are wide stripes, and a rule stands out just as a lone stripe does.
    widths = _WIDTHS[:1] if page else [own for own in _WIDTHS if own == 1 or 12 * own <= len(means)]
    fine, *wider = steps = [_steps(means, usable, width) for width in widths]
    variance, width = fine.variance * (fine.variance > _SURE**2 * fine.doubt), 1
    for lag, own, beyond in zip(widths[1:], wider, steps[2:], strict=False):
        # With the lag, the steps of stripes grow up to their width; those of shading grow on.
        is_sure = own.variance > _SURE_IF_WIDE**2 * own.doubt
        if is_sure and own.variance > max(2 * variance, beyond.variance / 2):
            variance, width = own.variance, lag
    # A running median follows a horizon, half of which a linear filter would take for stripes.
    profile = np.concatenate([[0], np.cumsum(fine.common)])
    offsets = profile - ndimage.median_filter(profile, 8 * width + 1, mode="nearest")
    variances = np.full(len(means), variance * width)
    if not page:
        worst = ndimage.maximum_filter1d(np.pad(np.abs(fine.disputes).max(axis=0), (0, 1)), 2)
        least = np.maximum(3 * variances**0.5, 2 * worst + 5 * fine.doubt**0.5)
        least[:_FRAME] = least[-_FRAME:] = np.inf
        variances = np.where(np.abs(offsets) > least, np.square(offsets), variances)
    return offsets * (variances > 0), variances, width


def _steps(means: np.ndarray, usable: np.ndarray, lag: int) -> _Steps:
    """Stripes are what all parts of a line agree on; noise and the picture differ between them."""
    steps, held = means[lag:] - means[:-lag], usable[lag:] & usable[:-lag]
    common = _medians(steps, held)
    parts = zip(*(np.array_split(array, PARTS, axis=1) for array in (steps, held)), strict=True)
    disputes = np.array([_medians(*part) for part in parts]) - common
    seen = held.any(axis=1)
    seen = seen[lag:] & seen[:-lag]
    if seen.sum() < _FEWEST_LINES:
        return _Steps(0 * common, disputes, 0.0, 0.0)
    # The change from one step to the next is blind to a slope, and has 6 times the variance.
    size, doubt = (
        float(_MAD * np.median(np.abs(own[..., lag:] - own[..., :-lag])[..., seen])) ** 2 / 6
        for own in (common, disputes)
    )
    return _Steps(common, disputes, max(size - doubt / PARTS, 0), doubt)


def _medians(values: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Of each row's held values; 0 if it has none."""
    ranks, counts = np.sort(np.where(held, values, np.inf), axis=1), held.sum(axis=1)
    middles = np.take_along_axis(ranks, np.stack([(counts - 1) // 2, counts // 2], axis=1), axis=1)
    return np.where(counts > 0, middles.mean(axis=1), 0)
