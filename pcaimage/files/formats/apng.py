"""The frames of an animated PNG, composed as its specification says.

Pillow blends alpha wrongly, cuts 16 bits to 8 and takes the hidden default picture for a frame.
"""

import io
import struct
from collections.abc import Callable
from typing import NamedTuple

import imagecodecs
import numpy as np

from pcaimage import limits
from pcaimage.files.formats import png_chunks
from pcaimage.files.formats.png_chunks import Chunk

_CONTROL = struct.Struct(">4xIIIIHHBB")
_CLEAR, _RESTORE, _OVER = 1, 2, 1  # two ways to dispose of a frame, and one to blend it


class Frame(NamedTuple):
    window: tuple[slice, slice]
    duration: float  # in milliseconds
    disposal: int
    blend: int
    parts: list[bytes | memoryview]


def frames_in(chunks: list[Chunk], height: int, width: int) -> list[Frame]:
    frames: list[Frame] = []
    for name, body in chunks:
        if name == "fcTL":
            across, down, left, top, delay, per_second, *ways = _CONTROL.unpack(body)
            if not (0 < across <= width - left and 0 < down <= height - top):
                raise ValueError("a frame lies outside the picture")
            window = slice(top, top + down), slice(left, left + across)
            frames.append(Frame(window, 1000 * delay / (per_second or 100), ways[0], ways[1], []))
            limits.check_pages(len(frames))
        elif name in ("IDAT", "fdAT") and frames:
            frames[-1].parts.append(body[4:] if name == "fdAT" else body)
    return frames


def composer(
    named: dict[str, bytes | memoryview], frames: list[Frame], blank: Callable[[], np.ndarray]
) -> Callable[[int], np.ndarray]:
    """Gives the canvas as it shows each frame. Frames that are asked for in order cost one each."""
    canvas, drawn = blank(), 0
    has_alpha = canvas.shape[2] in (2, 4)

    def shown(index: int) -> np.ndarray:
        nonlocal canvas, drawn
        if index < drawn:
            canvas, drawn = blank(), 0
        for frame in frames[drawn : index + 1]:
            before = canvas[frame.window].copy()
            layer = decoded(named, frame.parts, *before.shape[:2]).reshape(before.shape)
            canvas[frame.window] = (
                _over(layer, before) if has_alpha and frame.blend == _OVER else layer
            )
            if (drawn := drawn + 1) > index:
                result = canvas.copy()
            if frame.disposal in (_CLEAR, _RESTORE):
                canvas[frame.window] = before if frame.disposal == _RESTORE else 0
        return result

    return shown


def decoded(
    named: dict[str, bytes | memoryview], parts: list[bytes | memoryview], height: int, width: int
) -> np.ndarray:
    """The parts of a frame as a PNG file of its own, through libpng."""
    file = io.BytesIO()
    file.write(png_chunks.SIGNATURE)
    png_chunks.put(file, "IHDR", struct.pack(">II", width, height), named["IHDR"][8:])
    for name in ("PLTE", "tRNS"):
        if name in named:
            png_chunks.put(file, name, named[name])
    png_chunks.put(file, "IDAT", *parts)
    png_chunks.put(file, "IEND")
    return imagecodecs.png_decode(file.getvalue())


def _over(layer: np.ndarray, below: np.ndarray) -> np.ndarray:
    opaque = np.float32(np.iinfo(layer.dtype).max)
    upper = layer[..., -1:] / opaque
    lower = below[..., -1:] / opaque * (1 - upper)
    alpha = upper + lower
    colour = (layer[..., :-1] * upper + below[..., :-1] * lower) / np.where(alpha > 0, alpha, 1)
    return np.rint(np.dstack([colour, alpha * opaque])).astype(layer.dtype)
