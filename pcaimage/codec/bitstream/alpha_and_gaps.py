"""A tile's exact parts, which go beside its planes: alpha, and NaN or nodata samples."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.picture.model import Picture


class Sides(NamedTuple):
    alpha: np.ndarray | None = None
    invalid: np.ndarray | None = None  # (H, W, C)
    invalid_values: np.ndarray | None = None
    corrections: Buffer = b""  # of a page that has planes too


def alpha_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype


def write_sides(picture: Picture, tile: Tile, masked: np.ndarray | None) -> bytes:
    window, parts = (tile.rows, tile.columns), b""
    if picture.alpha is not None:
        alpha = np.atleast_3d(picture.alpha[window]).astype(alpha_type(picture.pixels.dtype))
        frames = alpha.shape[2]
        parts += wire.sized(packing.pack(alpha, (1, frames, frames * alpha.shape[1])))
    return parts + marked_bytes(picture.pixels[window], masked)


def read_sides(reader: Reader, header: Header, tile: Tile) -> Sides:
    dtype, alpha = np.dtype(header.dtype), None
    if header.has_alpha:
        shape = tile.size if header.depth == 1 else (*tile.size, header.depth)
        alpha = packing.unpack(reader.sized(), shape, alpha_type(dtype))
    masked = read_marked(reader, (*tile.size, header.channels), dtype)
    return Sides(alpha, *masked, reader.sized() if header.corrected else b"")


def marked_bytes(pixels: np.ndarray, marks: np.ndarray | None) -> bytes:
    """A mask, and the exact values under it."""
    if marks is None or not marks.any():
        return wire.sized(b"")
    values = np.atleast_3d(pixels)[marks := np.atleast_3d(marks)]
    return wire.sized(packing.pack_bits(marks)) + wire.sized(packing.pack(values, (1,)))


def read_marked(
    reader: Reader, shape: tuple[int, int, int], dtype: np.dtype
) -> tuple[np.ndarray | None, np.ndarray | None]:
    if not (mask := reader.sized()):
        return None, None
    marks = packing.unpack_bits(mask, shape)
    require(marks.any(), "a mask is empty")
    return marks, packing.unpack(reader.sized(), (int(marks.sum()),), dtype)
