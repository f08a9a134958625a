"""Pages that are stored exactly: 1-bit ones, and 8-bit ones of a few flat colours."""

import numpy as np

from pcaimage.codec.bitstream import bilevel, packing
from pcaimage.codec.bitstream.alpha_and_gaps import Sides, read_sides, write_sides
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.promises import LOSSLESS
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.codec.corrections import palettes
from pcaimage.parallel import map_tiles
from pcaimage.picture.model import Picture

MOST_COLOURS = 16  # with more, a picture has shading, which PCA codes better


def encode_page(picture: Picture) -> tuple[Header, list[bytes]] | None:
    """The page's header and tiles, or None if it is not of this kind."""
    pixels = np.atleast_3d(picture.pixels)
    palette = None if pixels.dtype == bool else palettes.few_keys(pixels, MOST_COLOURS)
    if palette is None and pixels.dtype != bool:
        return None
    header = Header(
        shape=picture.pixels.shape,
        dtype=pixels.dtype.name,
        has_alpha=picture.alpha is not None,
        metadata=picture.metadata,
        coding="palette",
        lossless=True,
        promise=LOSSLESS,
        parameters=b""
        if palette is None
        else palettes.colours_of(palette, picture.bands).tobytes(),
    )

    def write(tile: Tile) -> bytes:
        window = pixels[tile.rows, tile.columns]
        if palette is None:
            body = packing.pack_bits(window)
        else:
            indices = palette.searchsorted(palettes.keys_of(window)).astype(np.uint8)
            lags = 0, 1, tile.size[1]
            body = packing.pack(indices, lags) if len(palette) > 2 else bilevel.encode(indices > 0)
        return write_sides(picture, tile, picture.invalid(tile.rows, tile.columns)) + body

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
