"""Measures how far a page's lines are turned, and turns them level."""

from dataclasses import replace

import numpy as np
from PIL import Image

from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.regions import Move

_MOST_SKEW = 11.0  # degrees; a little over the 10 that are promised
_COARSE_STEP = 0.2
_FINE_STEP = 0.02
_LEAST_SKEW = 0.1  # below which turning blurs more than it mends
_MOST_POINTS = 60_000
_LEAST_POINTS = 200
_LEAST_CONTRAST = 1.6  # of the best angle's score over the median angle's


def find_skew(inked: np.ndarray) -> float:
    """Degrees anticlockwise by which the lines are off level or upright; 0 if none are plain."""
    found = [_best_angle(inked), _best_angle(inked.T)]
    sideways = found[1][0] > 1.5 * found[0][0]
    contrast, angle = found[sideways]
    angle = round(-angle if sideways else angle, 2)
    return angle if contrast >= _LEAST_CONTRAST and abs(angle) >= _LEAST_SKEW else 0.0


def _best_angle(inked: np.ndarray) -> tuple[float, float]:
    """The angle along which the feet of the strokes line up best, after how clearly they do."""
    ys, xs = np.nonzero(inked[:-1] & ~inked[1:])
    if len(ys) < _LEAST_POINTS:
        return 0.0, 0.0
    random = np.random.default_rng(0)
    chosen = random.integers(len(ys), size=_MOST_POINTS) if len(ys) > _MOST_POINTS else slice(None)
    # Without the jitter, whole rows would line up at 0 degrees whatever the page held.
    down, across = ys[chosen] + random.random(len(ys[chosen])), xs[chosen]

    def score(angle: float, step: float) -> float:
        heights = down * np.cos(np.radians(angle)) + across * np.sin(np.radians(angle))
        band = max(1.0, np.radians(step) * inked.shape[1] / 2)
        counts = np.bincount((2 * (heights - heights.min()) / band).astype(int))
        return float(np.square(np.convolve(counts, [1, 2, 2, 1, -1, -2, -2, -1])).sum())

    angles = np.arange(-_MOST_SKEW, _MOST_SKEW + _FINE_STEP, _COARSE_STEP)
    scores = np.array([score(angle, _COARSE_STEP) for angle in angles])
    near = angles[scores.argmax()] + np.arange(-_COARSE_STEP, _COARSE_STEP + 1e-9, _FINE_STEP)
    best = max(near, key=lambda angle: score(angle, _COARSE_STEP / 2))
    return float(scores.max() / np.median(scores)), float(best)


class Turn:
    """A rotation about the page's centre. The sheet grows only if `content` would fall off it."""

    def __init__(self, content: np.ndarray, skew: float) -> None:
        height, width = content.shape
        cos, sin = np.cos(np.radians(skew)), np.sin(np.radians(skew))
        rows = np.flatnonzero(content.any(axis=1))
        ends = [content[rows].argmax(axis=1), width - 1 - content[rows, ::-1].argmax(axis=1)]
        y, x = np.tile(rows, 2) + 0.5 - height / 2, np.concatenate(ends) + 0.5 - width / 2
        reaches = np.abs([(x * cos - y * sin) / width, (x * sin + y * cos) / height])
        growth = max(1.0, 2 * reaches.max(initial=0))  # of both sides, for a PDF's sake
        self._size = across, down = int(np.ceil(width * growth)), int(np.ceil(height * growth))
        left = (width - across * cos - down * sin) / 2
        top = (height + across * sin - down * cos) / 2
        self._matrix = cos, sin, left, -sin, cos, top

    def plane(self, values: np.ndarray, outside: float, smooth: bool = True) -> np.ndarray:
        if values.dtype == bool:
            return self.plane(values * np.uint8(255), 255 * outside, smooth) >= 128
        image = Image.fromarray(values if values.dtype == np.uint8 else values.astype(np.float32))
        resample = Image.Resampling.BICUBIC if smooth else Image.Resampling.NEAREST
        fill = int(outside) if values.dtype == np.uint8 else float(outside)
        turned = np.asarray(
            image.transform(
                self._size, Image.Transform.AFFINE, self._matrix, resample, fillcolor=fill
            )
        )
        if smooth and values.dtype != np.uint8:  # the cubic overshoots
            turned = turned.clip(min(values.min(), outside), max(values.max(), outside))
        return (turned if values.dtype.kind == "f" else turned.round()).astype(values.dtype)

    def picture(self, picture: Picture, paper: float) -> Picture:
        smooth = picture.invalid() is None  # a gap must not seep into its neighbours
        planes = np.atleast_3d(picture.pixels).transpose(2, 0, 1)
        pixels = np.dstack([self.plane(plane, paper, smooth) for plane in planes])
        alpha = picture.alpha
        return replace(
            picture,
            pixels=pixels if picture.pixels.ndim == 3 else pixels[..., 0],
            alpha=None if alpha is None else self.plane(alpha, alpha.max()),
            metadata=grown(picture, pixels.shape),
        )


def grown(picture: Picture, shape: tuple[int, ...]) -> Metadata:
    """The picture's metadata, for a sheet that has grown evenly to this shape."""
    old, new = picture.pixels.shape[1::-1], shape[1::-1]
    left, top = ((before - after) // 2 for before, after in zip(old, new, strict=True))
    move = Move.crop(left, top, (new[0], new[1]), (old[0], old[1]))
    return picture.metadata if old == new else picture.metadata.moved(move)
