"""Finds the step that meets a target: guess from a model, encode, correct the guess, repeat."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from pcaimage.codec.pages import PageEncoder
from pcaimage.codec.source import MOSAIC_BLOCK

Result = TypeVar("Result")
CURVE_POINTS = 200
MOST_TRIALS = 40  # only a tiny picture, whose figures jump about, needs more than a few
BINS_PER_OCTAVE = 4

# What the plane coder makes of an 8x8 DCT coefficient of size c, in steps: an error of about
# c^2 ERROR / (c^2 + ERROR), and BITS * log2(1 + KNEE c^2) bits.
ERROR, BITS, KNEE = 0.5, 0.5, 0.5


class Curves(NamedTuple):
    """A page's size in bytes and its error against the step, as predicted without encoding."""

    steps: np.ndarray
    sizes: np.ndarray
    errors: np.ndarray  # of the kept components alone


def predict(encoder: PageEncoder, steps: np.ndarray) -> Curves:
    source = encoder.source
    mean, components, _ = source.fit
    scores = (source.mosaic - mean) @ components[: encoder.k].T / encoder.peak_units
    for axis in (0, 1):
        side = min(scores.shape[axis], MOSAIC_BLOCK)
        waves = np.cos(np.pi * np.outer(np.arange(side) + 0.5, np.arange(side)) / side)
        lines = np.moveaxis(scores, axis, 2)[..., : scores.shape[axis] // side * side]
        blocks = lines.reshape(-1, side) @ (waves / np.linalg.norm(waves, axis=0))
        blocks[:, 0] *= 0.5  # prediction takes care of much of a block's mean
        scores = np.moveaxis(blocks.reshape(lines.shape), 2, axis)
    count = scores.shape[0] * scores.shape[1]
    octaves = np.rint(np.log2(np.abs(scores[scores != 0])) * BINS_PER_OCTAVE)
    bins, counts = np.unique(octaves, return_counts=True)
    squares = (2 ** (bins / BINS_PER_OCTAVE) / steps[:, None]) ** 2
    sizes = BITS / 8 * np.log2(1 + KNEE * squares) @ counts * source.samples / count
    errors = (squares * ERROR / (squares + ERROR)) @ counts * steps**2 / (count * source.length)
    return Curves(steps, sizes, errors)


def step_grid(finest: float, coarsest: float) -> np.ndarray:
    return np.geomspace(finest, coarsest, CURVE_POINTS)


def seek(
    attempt: Callable[[float], tuple[float, Result]],
    steps: np.ndarray,
    predicted: np.ndarray,
    wanted: tuple[float, float],
) -> tuple[float, Result]:
    """Find a step whose figure is within `wanted`; return that figure and the attempt's result.

    `predicted` has the figure expected at each step, and steps are ordered so that it rises.
    Failing that, this returns the highest figure below the range or, if none is, the lowest.
    """
    places = np.log(steps) * (1 if steps[-1] >= steps[0] else -1)
    # The slight slope keeps the curve rising where the prediction is level.
    curve = np.log(np.maximum.accumulate(predicted) + 1e-300) + 1e-3 * (places - places[0])
    aim, (below, above) = math.log(max(sum(wanted) / 2, 1e-300)), (-math.inf, math.inf)
    place, previous = float(np.interp(aim, curve, places)), None
    best: tuple[float, Result] | None = None
    for trials in range(1, MOST_TRIALS + 1):
        found = attempt(float(np.exp(np.interp(place, places, np.log(steps)))))
        best = max(best or found, found, key=lambda pair: _merit(pair[0], wanted[1]))
        low = found[0] < wanted[0]
        if wanted[0] <= found[0] <= wanted[1] or place == places[-1 if low else 0]:
            break
        below, above = (place, above) if low else (below, place)
        if above - below < 1e-4:  # the figure jumps the range here; a step nearby may land in it
            below, above = below - 0.01 * trials, above + 0.007 * trials
        expected, seen = float(np.interp(place, places, curve)), math.log(found[0] + 1e-300)
        slope = 1.0
        if previous and abs(expected - previous[0]) > 0.02:
            slope = float(np.clip((seen - previous[1]) / (expected - previous[0]), 0.05, 8))
        previous = expected, seen
        guess = float(np.interp(expected + (aim - seen) / slope, curve, places))
        bracketed = math.isfinite(above - below)
        if bracketed and (not below < guess < above or (trials > 3 and trials % 2)):
            guess = (below + above) / 2
        elif not bracketed and trials > 2:
            least = 0.01 * 2**trials
            guess = max(guess, place + least) if low else min(guess, place - least)
        place = float(np.clip(guess, places[0], places[-1]))
    assert best is not None
    return best


def _merit(figure: float, limit: float) -> float:
    return figure if figure <= limit else -figure
