"""Finds how a result was turned and cropped, and lays its original over it."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import fft
from scipy.ndimage import uniform_filter
from skimage.transform import EuclideanTransform

from pcaimage.reports.folders.damage import detail_of

_MOST_DEGREES = 16
# The longer side at each stage of the search, and its step in degrees.
_STAGES = ((200, 1.0), (400, 0.25), (1000, 0.06))
_LEAST_LIKENESS = 0.15  # unrelated pages stay below it at the last stage
_PATCH = 96
_PATCHES_ACROSS = 6


class Overlay(NamedTuple):
    before: Image.Image  # turned, and whole
    after: Image.Image  # in its own pixels, with its paper's colour where it was cropped
    degrees: float


def likeness(before: Image.Image, after: Image.Image) -> float:
    """The correlation of two equal-sized pictures' detail, as they lie."""
    old, new = detail_of(before), detail_of(after)
    return float((old * new).sum() / (np.linalg.norm(old) * np.linalg.norm(new) or np.inf))


def overlay(before: Image.Image, after: Image.Image) -> Overlay | None:
    """None if no turn and shift make them alike."""
    degrees, reach = 0.0, float(_MOST_DEGREES)
    greys = before.convert("L"), after.convert("L")
    for side, step in _STAGES:
        factor = -(-max(*before.size, *after.size) // side)
        old, new = (_marks(image.reduce(factor)) for image in greys)
        tried = degrees + np.arange(-reach, reach + step / 2, step)
        (score, shift), degrees = max(
            (_best_shift(_turned(old, each), new), each) for each in tried
        )
        reach = step
    if score < _LEAST_LIKENESS:
        return None
    # From the result's pixels to the original's. Pillow turns about the middle, anticlockwise.
    turn = EuclideanTransform(rotation=np.radians(degrees))
    turned_middle = np.array(_turned(old, degrees).shape[::-1]) / 2
    origin = turn([np.subtract(shift[::-1], turned_middle)])[0] + np.array(old.shape[::-1]) / 2
    back = EuclideanTransform(rotation=turn.rotation, translation=origin * factor)
    back = _refined(*greys, back)
    corners = back.inverse([(x, y) for x in (0, before.width) for y in (0, before.height)])
    low = np.rint(np.minimum(corners.min(axis=0), 0))
    size = tuple(int(side) for side in np.rint(np.maximum(corners.max(axis=0), after.size)) - low)
    laid = Image.new("RGB", size, _paper(after))  # type: ignore[arg-type]
    laid.paste(after, (int(-low[0]), int(-low[1])))
    warped = _warped(before, EuclideanTransform(translation=low) + back, laid.size)
    return Overlay(warped, laid, float(np.degrees(back.rotation)))


def _marks(image: Image.Image) -> np.ndarray:
    """Fine detail, held down so that one black border cannot outweigh the text."""
    grey = np.asarray(image, np.float32)
    detail = grey - uniform_filter(grey, 7)
    return np.tanh(detail / (np.quantile(np.abs(detail), 0.95) + 1), dtype=np.float32)


def _turned(marks: np.ndarray, degrees: float) -> np.ndarray:
    image = Image.fromarray(marks).rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    return np.asarray(image)


def _best_shift(old: np.ndarray, new: np.ndarray) -> tuple[float, tuple[float, ...]]:
    """The highest correlation, and the row and column of `old` at which `new` then starts."""
    shape = [
        fft.next_fast_len(max(pair) + min(pair) // 2, True)
        for pair in zip(old.shape, new.shape, strict=True)
    ]
    products = fft.irfft2(fft.rfft2(old, shape) * fft.rfft2(new, shape).conj(), shape)
    peak = np.unravel_index(products.argmax(), products.shape)
    shift = []
    for axis, (at, side) in enumerate(zip(peak, shape, strict=True)):
        line = products[:, peak[1]] if axis == 0 else products[peak[0]]
        below, top, above = line.take([at - 1, at, at + 1], mode="wrap")
        centred = (old.shape[axis] - new.shape[axis]) / 2
        whole = (at - centred + side / 2) % side + centred - side / 2
        shift.append(float(whole + (above - below) / (2 * (2 * top - below - above) or 1)))
    return float(products[peak] / (np.linalg.norm(old) * np.linalg.norm(new) or np.inf)), tuple(
        shift
    )


def _refined(
    before: Image.Image, after: Image.Image, back: EuclideanTransform
) -> EuclideanTransform:
    """Fitted to where patches of the result lie in the original, at full size."""
    found = []
    starts = (
        np.linspace(0, max(side - _PATCH, 0), _PATCHES_ACROSS + 2)[1:-1].astype(int)
        for side in after.size
    )
    for x, y in np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, 2):
        new = after.crop((x, y, x + _PATCH, y + _PATCH))
        old = _warped(before, EuclideanTransform(translation=(x, y)) + back, new.size)
        score, (down, across) = _best_shift(detail_of(old), detail_of(new))
        if score > 0.6:
            found.append(np.array([[x, y], [x + across, y + down]]) + _PATCH / 2)
    if len(found) < 4:
        return back
    places, matches = np.array(found).transpose(1, 0, 2)
    # Along a ruled line, a patch fits anywhere.
    misses = np.hypot(*(matches - places - np.median(matches - places, axis=0)).T)
    agreed = misses <= 2 * np.median(misses) + 0.25
    centres = places[agreed].mean(axis=0), matches[agreed].mean(axis=0)
    old_arms, new_arms = (
        (points[agreed] - centre) @ [1, 1j]
        for points, centre in zip((places, matches), centres, strict=True)
    )
    turn = EuclideanTransform(rotation=np.angle(np.vdot(old_arms, new_arms)))
    return (
        EuclideanTransform(rotation=turn.rotation, translation=centres[1] - turn([centres[0]])[0])
        + back
    )


def _warped(image: Image.Image, back: EuclideanTransform, size: tuple[int, int]) -> Image.Image:
    terms = tuple(back.params[:2].ravel())
    return image.transform(
        size, Image.Transform.AFFINE, terms, Image.Resampling.BICUBIC, fillcolor=_paper(image)
    )


def _paper(image: Image.Image) -> tuple[int, ...]:
    few = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST)).reshape(32 * 32, -1)
    return tuple(int(value) for value in np.median(few, axis=0))
