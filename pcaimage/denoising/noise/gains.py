"""Frames of one stack whose noise differs, as where the gain rises with depth or time."""

import numpy as np

from pcaimage.denoising.noise.curve import evened
from pcaimage.denoising.noise.found import Noise
from pcaimage.denoising.noise.sampling import cosine_transform
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import release

_CELL = 8
_GRID = 10  # cells down and across
_FEWEST_CELLS = 16
_ORDER = np.add(*np.mgrid[:_CELL, :_CELL]).ravel()
_FINE = _ORDER >= 7
_FINEST = _ORDER[_FINE] >= 10
_WHITE = 1.25  # the most that the fine detail of noise seems to exceed the finest
_UNEVEN = 1.5  # the ratio of two frames' noise that no error of measurement explains


def fine_detail(frame: Picture, noise: Noise) -> np.ndarray:
    """(cells, frequencies) at the same places in every frame, in units of the shared noise.

    A cell with a gap is NaN. There are none unless the noise is white and can be made even.
    """
    is_starved = any(curve and curve.is_starved for curve in noise.curves)
    if not noise.white or not noise.analysis.size or is_starved:
        return np.zeros((0, _FINE.sum()))
    starts = (
        np.linspace(0, side - _CELL, min(_GRID, side // _CELL)) for side in frame.pixels.shape[:2]
    )
    ys, xs = (np.add.outer(own.astype(int), np.arange(_CELL)) for own in starts)
    at = ys[:, None, :, None], xs[:, None]
    cells = Picture(frame.pixels[at].reshape(-1, _CELL, frame.bands), metadata=frame.metadata)
    release(frame.pixels)
    with np.errstate(over="ignore", invalid="ignore"):
        values = cells.pixels.astype(np.float64)
        if (invalid := cells.invalid()) is not None:
            values[invalid] = np.nan
        plane = evened(noise.curves, values) @ noise.analysis[:, 0] * noise.strength
        return cosine_transform(plane.reshape(-1, _CELL, _CELL))[:, _FINE]


def frame_levels(details: list[np.ndarray]) -> np.ndarray:
    """Each frame's noise over the shared one, from `fine_detail`: 1, unless they plainly differ.

    A frame alone shows its noise plus its texture. The difference of two shows both their noises,
    and no texture that stays still, so it is shared out between them.
    """
    frames = np.array(details)
    changes = np.diff(frames, axis=0)
    alone, pairs, finest = map(_typical_power, (frames, changes, changes[..., _FINEST]))
    pairs[~(pairs < _WHITE * finest)] = np.nan  # these show texture that moves
    shares = np.r_[np.nan, pairs / (alone[:-1] + alone[1:]), np.nan]
    levels = np.sqrt(alone * np.minimum(np.fmin(shares[:-1], shares[1:]), 1))
    known = np.flatnonzero(levels > 0)
    if not known.size or levels[known].max() < _UNEVEN * levels[known].min():
        return np.ones(len(frames))
    return np.interp(np.arange(len(frames)), known, levels[known])


def _typical_power(frames: np.ndarray) -> np.ndarray:
    """Of each frame's cells that vary; NaN if they are few."""
    with np.errstate(over="ignore"):
        powers = np.square(frames).mean(axis=2)
    held = (own[np.isfinite(own) & (own > 1e-6)] for own in powers)
    return np.array([np.median(own) if len(own) >= _FEWEST_CELLS else np.nan for own in held])
