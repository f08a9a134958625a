"""Stores a 1-bit page or a mask exactly, in at most one byte more than CCITT Group 4 needs.

docs/format-metadata.md specifies the bytes.
"""

import io
import zlib

import numpy as np

from pcaimage.codec.bitstream import wire
from pcaimage.errors import DamagedFileError

_INVERTED, _TRANSPOSED, _GROUP4, _DEFLATED = 1, 2, 4, 8
_STRIP_OFFSETS, _STRIP_BYTE_COUNTS, _ROWS_PER_STRIP = 273, 279, 278


def encode(bits: np.ndarray) -> bytes:
    """Code a 2-D boolean array. The caller keeps the shape."""
    # Group 4's size depends on which value is paper and on which way the lines run, and a scan's
    # own file may have had either of each. Halftones suit it so badly that plain bits can win.
    fax = {
        _GROUP4 | turn | flip: group4(~lines if flip else lines)
        for turn, lines in ((0, bits), (_TRANSPOSED, bits.T))
        for flip in (0, _INVERTED)
    }
    best = min(fax, key=lambda flags: len(fax[flags]))
    streams = {best: fax[best], 0: np.packbits(bits, axis=1).tobytes()}
    for flags, stream in list(streams.items()):
        streams[flags | _DEFLATED] = zlib.compress(stream, wbits=wire.RAW_DEFLATE)
    best = min(streams, key=lambda flags: len(streams[flags]))
    return bytes([best]) + streams[best]


def decode(data: bytes | memoryview, shape: tuple[int, int]) -> np.ndarray:
    """The inverse of `encode`. Memory is bounded by `shape`, whatever the bytes are."""
    if not len(data) or data[0] > _INVERTED | _TRANSPOSED | _GROUP4 | _DEFLATED:
        raise _damaged()
    flags, stream = data[0], bytes(data[1:])
    height, width = shape[::-1] if flags & _TRANSPOSED else shape
    if flags & _DEFLATED:
        # No pixel costs Group 4 two bytes, even with the codes that end a line and the page.
        stream = wire.inflate(stream, 2 * height * (width + 2) + 8)
    bits = (_from_group4 if flags & _GROUP4 else _from_packed)(stream, height, width)
    if flags & _INVERTED:
        np.logical_not(bits, out=bits)
    return np.ascontiguousarray(bits.T) if flags & _TRANSPOSED else bits


def group4(black: np.ndarray) -> bytes:
    """The bare ITU-T T.6 stream of a boolean array, as TIFF and PDF embed it."""
    from PIL import Image, TiffImagePlugin

    height, width = black.shape
    image = Image.frombytes("1", (width, height), np.packbits(black, axis=1).tobytes())
    tiff = io.BytesIO()
    image.save(tiff, "TIFF", compression="group4", tiffinfo={_ROWS_PER_STRIP: height})
    tiff.seek(0)
    tags = TiffImagePlugin.TiffImageFile(tiff).tag_v2
    (start,), (length,) = tags[_STRIP_OFFSETS], tags[_STRIP_BYTE_COUNTS]
    return tiff.getvalue()[start : start + length]


def _from_group4(stream: bytes, height: int, width: int) -> np.ndarray:
    import imagecodecs

    if 8 * len(stream) < height:  # a line costs a bit at least
        raise _damaged()
    try:
        return imagecodecs.ccittfax4_decode(stream, height, width).view(bool)
    except (RuntimeError, ValueError) as error:
        raise _damaged() from error


def _from_packed(stream: bytes, height: int, width: int) -> np.ndarray:
    if len(stream) != height * -(-width // 8):
        raise _damaged()
    packed = np.frombuffer(stream, np.uint8).reshape(height, -1)
    return np.unpackbits(packed, axis=1, count=width).view(bool)


def _damaged() -> DamagedFileError:
    return DamagedFileError("the file is damaged: a 1-bit plane cannot be read")
