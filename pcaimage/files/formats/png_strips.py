"""Compresses a large picture's PNG rows strip by strip, where libpng would hold all at once."""

import zlib
from collections.abc import Iterator

import imagecodecs
import numpy as np

from pcaimage.files.formats import png_chunks
from pcaimage.parallel import map_tiles
from pcaimage.picture import storage

_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"


def compressed(channels: np.ndarray, level: int) -> Iterator[bytes]:
    """The parts of one zlib stream, to go in as many IDAT chunks."""

    def deflate(rows: slice) -> tuple[bytes, bytes]:
        # libpng chooses the filters. They refer to the row above, so that goes in and is dropped.
        above = min(rows.start, 1)
        strip = channels[rows.start - above : rows.stop]
        stored = png_chunks.split(memoryview(imagecodecs.png_encode(strip, level=0)))
        filtered = zlib.decompress(b"".join(body for name, body in stored if name == "IDAT"))
        filtered = filtered[above * len(filtered) // len(strip) :]
        deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_FILTERED)
        return filtered, deflater.compress(filtered) + deflater.flush(zlib.Z_SYNC_FLUSH)

    yield _ZLIB_HEADER
    checksum = zlib.adler32(b"")
    for filtered, part in map_tiles(deflate, [*storage.strips(channels)]):
        checksum = zlib.adler32(filtered, checksum)
        storage.release(channels)
        yield part
    yield _LAST_BLOCK + checksum.to_bytes(4)
