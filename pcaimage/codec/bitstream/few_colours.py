"""Pages that are stored exactly: 1-bit ones, and 8-bit ones of a few flat colours."""

import numpy as np

from pcaimage.codec.bitstream import bilevel, packing
from pcaimage.codec.bitstream.alpha_and_gaps import Sides, read_sides, write_sides
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.parallel import map_tiles
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import strips

MOST_COLOURS = 16  # with more, a picture has shading, which PCA codes better


def encode_page(picture: Picture) -> tuple[Header, list[bytes]] | None:
    """The page's header and tiles, or None if it is not of this kind."""
    pixels = np.atleast_3d(picture.pixels)
    palette = None if pixels.dtype == bool else _palette(pixels)
    if palette is None and pixels.dtype != bool:
        return None
    header = Header(
        shape=picture.pixels.shape,
        dtype=pixels.dtype.name,
        has_alpha=picture.alpha is not None,
        metadata=picture.metadata,
        lossless=True,
        parameters=b"" if palette is None else _colours(palette, picture.bands).tobytes(),
    )

    def write(tile: Tile) -> bytes:
        window = pixels[tile.rows, tile.columns]
        if palette is None:
            body = packing.pack_bits(window)
        else:
            indices = palette.searchsorted(_keys(window)).astype(np.uint8)
            lags = 0, 1, tile.size[1]
            body = packing.pack(indices, lags) if len(palette) > 2 else bilevel.encode(indices > 0)
        return write_sides(picture, tile) + body

    return header, list(map_tiles(write, header.tiling))


def read_tile(data: Buffer, header: Header, tile: Tile) -> tuple[np.ndarray, Sides]:
    reader = Reader(data)
    sides = read_sides(reader, header, tile)
    if header.dtype == "bool":
        return packing.unpack_bits(reader.rest(), (*tile.size, header.channels)), sides
    count, spare = divmod(len(header.parameters), header.channels)
    require(1 <= count <= MOST_COLOURS and not spare, "its palette is out of range")
    if count > 2:
        indices = packing.unpack(reader.rest(), tile.size, np.dtype(np.uint8))
    else:
        indices = bilevel.decode(reader.rest(), tile.size).view(np.uint8)
    require(indices.max() < count, "a pixel is not in its palette")
    return np.frombuffer(header.parameters, np.uint8).reshape(count, -1)[indices], sides


def _palette(pixels: np.ndarray) -> np.ndarray | None:
    """The sorted keys of the page's colours, if they are few."""
    if pixels.dtype != np.uint8 or pixels.shape[2] > 4:
        return None
    keys = np.unique(_keys(pixels[:: max(len(pixels) // 16, 1), ::8]))  # rules a photo out at once
    for rows in strips(pixels):
        if len(keys) > MOST_COLOURS:
            return None
        found = _keys(pixels[rows])
        keys = np.union1d(keys, found[~np.isin(found, keys, kind="sort")])
    return keys if len(keys) <= MOST_COLOURS else None


def _keys(pixels: np.ndarray) -> np.ndarray:
    keys = np.zeros(pixels.shape[:2], np.uint32)
    for channel in range(pixels.shape[2]):
        keys |= pixels[..., channel].astype(np.uint32) << 8 * channel
    return keys


def _colours(keys: np.ndarray, channels: int) -> np.ndarray:
    return keys.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :channels]
