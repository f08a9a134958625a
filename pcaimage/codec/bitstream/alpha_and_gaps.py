"""A tile's exact parts, which go beside its planes: alpha, and NaN or nodata samples."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.picture.model import Picture


class Sides(NamedTuple):
    alpha: np.ndarray | None = None
    invalid: np.ndarray | None = None  # (H, W, C)
    invalid_values: np.ndarray | None = None


def alpha_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype


def write_sides(picture: Picture, tile: Tile) -> bytes:
    window, parts = (tile.rows, tile.columns), b""
    if picture.alpha is not None:
        alpha = picture.alpha[window].astype(alpha_type(picture.pixels.dtype))
        parts += wire.sized(packing.pack(alpha, (1, alpha.shape[1])))
    if (invalid := picture.invalid(*window)) is None:
        return parts + wire.sized(b"")
    mask = packing.pack_bits(np.atleast_3d(invalid))
    return (
        parts + wire.sized(mask) + wire.sized(packing.pack(picture.pixels[window][invalid], (1,)))
    )


def read_sides(reader: Reader, header: Header, tile: Tile) -> Sides:
    dtype = np.dtype(header.dtype)
    alpha = (
        packing.unpack(reader.sized(), tile.size, alpha_type(dtype)) if header.has_alpha else None
    )
    if not (mask := reader.sized()):
        return Sides(alpha)
    invalid = packing.unpack_bits(mask, (*tile.size, header.channels))
    require(invalid.any(), "a mask is empty")
    return Sides(alpha, invalid, packing.unpack(reader.sized(), (int(invalid.sum()),), dtype))
