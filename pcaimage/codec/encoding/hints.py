"""What other options would make of a picture, for the line that follows a file written by k."""

from dataclasses import replace

import numpy as np

from pcaimage.codec.encoding import rate
from pcaimage.codec.encoding.defaults import prepared
from pcaimage.codec.encoding.exactness import exact_within
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.pages import PageEncoder
from pcaimage.codec.encoding.source import Source
from pcaimage.codec.encoding.trials import Trial, as_file
from pcaimage.codec.settings import Settings
from pcaimage.picture.model import Picture

BLOCK, BLOCKS = 64, 4  # the sample that is really coded has so many squares each way
DOUBT, MOST_TRIALS = 1.08, 4  # in the mean square error that is sought
OVER_SAMPLE = 0.88  # the sample is coded at fast effort, and without the post filter
LEAST_BYTES = 1e-3  # for each pixel: the model knows nothing of what blank areas cost


def lossless_bytes(picture: Picture, settings: Settings, size: int) -> int | None:
    """The size of the picture's lossless file, if that is below `size`."""
    lossless = Settings(lossless=True, nodata=settings.nodata)
    exact = exact_within(Group([prepared(picture, lossless)], lossless), size)
    found = len(as_file([exact]).data) if exact else size
    return found if found < size else None


def bytes_for_psnr(picture: Picture, decibels: float, settings: Settings) -> float:
    """About what this PSNR would take: the model's guess, set right by coding a sample."""
    picture = prepared(picture, settings)
    asked = Settings(psnr=decibels, data_range=settings.data_range, effort="fast")
    whole = PageEncoder(Source(Group([picture], asked)), None, asked.promise())
    asked = replace(asked, data_range=whole.source.peak * picture.metadata.unit)
    part = PageEncoder(Source(Group([_sample(picture)], asked)), None, asked.promise())
    part.filters = False  # which a first run with k would have to compile
    steps, allowed = rate.step_grid(*whole.step_range), 10 ** (-decibels / 10)
    guess, of_part = rate.predict(whole, steps), rate.predict(part, steps)

    def attempt(step: float) -> tuple[float, Trial]:
        trial = part.encode(step, measure=True)
        own, sampled = (np.interp(step, steps, curves.errors) for curves in (guess, of_part))
        return trial.error * float(own / sampled if sampled else 1), trial

    def guessed(encoder: PageEncoder, sizes: np.ndarray) -> float:
        return float(np.interp(step, steps, sizes)) + LEAST_BYTES * encoder.source.samples

    wanted = allowed / DOUBT, allowed
    _, trial, step = rate.seek(attempt, steps, guess.errors, wanted, MOST_TRIALS)
    gain = (sum(map(len, trial.tiles)) - part.side_bytes) / guessed(part, of_part.sizes)
    fixed = len(as_file([replace(trial, tiles=[b""])]).data) + whole.side_bytes
    return fixed + OVER_SAMPLE * gain * guessed(whole, guess.sizes)


def _sample(picture: Picture) -> Picture:
    def picks(length: int) -> np.ndarray:
        if length <= BLOCK * BLOCKS:
            return np.arange(length)
        starts = ((np.arange(BLOCKS) + 0.5) * length / BLOCKS - BLOCK / 2).astype(int)
        return (starts[:, None] + np.arange(BLOCK)).ravel()

    window = np.ix_(*map(picks, picture.pixels.shape[:2]))
    alpha = None if picture.alpha is None else picture.alpha[window]
    return Picture(picture.pixels[window], alpha, picture.metadata)
