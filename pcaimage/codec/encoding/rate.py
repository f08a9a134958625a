"""Finds the step that meets a target: guess from a model, encode, correct the guess, repeat."""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from pcaimage.codec.encoding import noisy
from pcaimage.codec.encoding.pages import PageEncoder
from pcaimage.codec.encoding.source import MOSAIC_BLOCK

Result = TypeVar("Result")
CURVE_POINTS = 200
BINS_PER_OCTAVE = 4
MOST_TRIALS = 40  # only a tiny picture, whose figures jump about, needs more than a few
MOST_REHEARSALS = 4
REHEARSAL_RANGE = np.array([0.93, 1.07])  # from this near, the predicted slope leads to the aim

# What the plane coder makes of an 8x8 DCT coefficient of c steps, fitted on photos to some 20%:
# an error of min(c^2, ERROR), and BITS * log2(1 + (KNEE * c^2)^POWER) bits.
ERROR, BITS, KNEE, POWER = 0.42, 0.255, 3.0, 2.4


class Curves(NamedTuple):
    """A page's size in bytes and its error at each step, as predicted without encoding."""

    sizes: np.ndarray
    errors: np.ndarray  # of the kept components alone


class Found(NamedTuple, Generic[Result]):
    figure: float
    result: Result
    step: float


def step_grid(finest: float, coarsest: float) -> np.ndarray:
    return np.geomspace(finest, coarsest, CURVE_POINTS)


def predict(encoder: PageEncoder, steps: np.ndarray) -> Curves:
    source = encoder.source
    (mean, components, variances), noise = source.fit, source.noise[: encoder.k]
    scores = (source.mosaic - mean) @ components[: encoder.k][~noise].T / encoder.peak_units
    for axis in (0, 1):
        side = min(scores.shape[axis], MOSAIC_BLOCK)
        waves = np.cos(np.pi * np.outer(np.arange(side) + 0.5, np.arange(side)) / side)
        lines = np.moveaxis(scores, axis, 2)[..., : scores.shape[axis] // side * side]
        blocks = lines.reshape(-1, side) @ (waves / np.linalg.norm(waves, axis=0))
        blocks[:, 0] *= 0.5  # prediction takes care of much of a block's mean
        scores = np.moveaxis(blocks.reshape(lines.shape), 2, axis)
    samples = scores.shape[0] * scores.shape[1]
    octaves = np.rint(np.log2(np.abs(scores[scores != 0])) * BINS_PER_OCTAVE)
    bins, counts = np.unique(octaves, return_counts=True)
    squares = (2 ** (bins / BINS_PER_OCTAVE) / steps[:, None]) ** 2
    bits = BITS * np.log2(1 + (KNEE * squares) ** POWER) @ counts / samples
    errors = np.minimum(squares, ERROR) @ counts * steps**2 / (samples * source.length)
    plain = noisy.bits_and_errors(variances[: len(noise)][noise] / encoder.peak_units**2, steps)
    return Curves((bits + plain[0]) * source.samples / 8, errors + plain[1] / source.length)


def after_rounding(errors: np.ndarray) -> np.ndarray:
    """The mean squares of Gaussian errors once samples are rounded to whole numbers."""
    wrong_by = np.arange(1, 6)[:, None]
    tails = np.vectorize(math.erfc)((wrong_by - 0.5) / np.sqrt(2 * errors + 1e-12))
    return np.where(errors < 1, np.sum((2 * wrong_by - 1) * tails, axis=0), errors + 1 / 12)


def rehearsed(
    figure_at: Callable[[float], float],
    steps: np.ndarray,
    predicted: np.ndarray,
    wanted: tuple[float, float],
) -> np.ndarray:
    """`predicted`, scaled to agree near `wanted` with a cheap stand-in for the real figure."""
    low, high = sum(wanted) / 2 * REHEARSAL_RANGE
    found = seek(
        lambda step: (figure_at(step), None), steps, predicted, (low, high), MOST_REHEARSALS
    )
    order = np.argsort(steps)
    expected = np.interp(found.step, steps[order], predicted[order])
    return predicted * (found.figure / expected) if found.figure and expected else predicted


def seek(
    attempt: Callable[[float], tuple[float, Result]],
    steps: np.ndarray,
    predicted: np.ndarray,
    wanted: tuple[float, float],
    most_trials: int = MOST_TRIALS,
) -> Found[Result]:
    """Find a step at which `attempt` gives a figure within `wanted`.

    `predicted` has the figure expected at each step, and steps are ordered so that it rises.
    Failing that, this returns the highest figure below the range or, if none is, the lowest.
    """
    direction = 1 if steps[-1] >= steps[0] else -1
    places = direction * np.log(steps)
    # The slight slope keeps the curve rising where the prediction is level.
    curve = np.log(np.maximum.accumulate(predicted) + 1e-300) + 1e-4 * (places - places[0])
    aim, below, above = math.log(max(sum(wanted) / 2, 1e-300)), -math.inf, math.inf
    place, previous = float(np.interp(aim, curve, places)), None
    best: list[Found[Result]] = []
    for trials in range(1, most_trials + 1):
        step = math.exp(direction * place)
        found = Found(*attempt(step), step)
        best = [max([found, *best], key=lambda one: _merit(one.figure, wanted[1]))]
        low = found.figure < wanted[0]
        if wanted[0] <= found.figure <= wanted[1] or place == places[-1 if low else 0]:
            break
        below, above = (place, above) if low else (below, place)
        if above - below < 1e-4:  # the figure jumps the range here; a step nearby may land in it
            below, above = below - 0.01 * trials, above + 0.007 * trials
        expected, seen = float(np.interp(place, places, curve)), math.log(found.figure + 1e-300)
        slope = 1.0
        if previous and abs(expected - previous[0]) > 0.02:
            slope = float(np.clip((seen - previous[1]) / (expected - previous[0]), 0.05, 8))
        previous = expected, seen
        guess = float(np.interp(expected + (aim - seen) / slope, curve, places))
        if math.isfinite(above - below):
            stalling = trials > 3 and trials % 2
            guess = guess if below < guess < above and not stalling else (below + above) / 2
        elif trials > 2:  # still on one side: stride out
            stride = 0.0005 * 3**trials
            guess = max(guess, place + stride) if low else min(guess, place - stride)
        place = float(np.clip(guess, places[0], places[-1]))
    return best[0]


def _merit(figure: float, limit: float) -> tuple[bool, float]:
    return figure <= limit, -abs(figure - limit)
