"""From a `.pcai` file's bytes to a page, or to part of one."""

import logging
from numbers import Integral
from typing import Any

import numpy as np

from pcaimage.codec import container, exact
from pcaimage.codec.assembly import assemble, copy_pixels
from pcaimage.codec.container import Header, Page
from pcaimage.codec.parameters import Parameters
from pcaimage.codec.sides import alpha_type, read_sides
from pcaimage.codec.tiles import Decoded, read_tile
from pcaimage.codec.tiling import Tile
from pcaimage.codec.wire import Reader
from pcaimage.errors import SettingError
from pcaimage.picture import Picture
from pcaimage.storage import new_pixels, release

Region = tuple[int, int, int, int]  # x, y, width, height
Window = tuple[slice, slice]


def decode(
    data: Any, *, page: int = 0, k: int | None = None, region: Region | None = None
) -> Picture:
    """Decode one page, from its first k components and within a region if those are given."""
    if k is not None and not (isinstance(k, Integral) and k >= 1):
        raise SettingError(f"k must be a whole number, 1 or more, not {k!r}")
    stored = container.read_page(data, page)
    header = stored.header
    rows, columns = window = _window(header, region)
    if header.dtype == "bool":
        pixels, alpha = _decode_bilevel(stored, window)
    else:
        if k is not None and k > header.k:
            logging.getLogger("pcaimage").info(f"only {header.k} components are stored")
        pixels, alpha = _decode_tiles(stored, window, min(k or header.k, header.k))
    metadata = header.metadata.cropped(columns.start, rows.start) if region else header.metadata
    return Picture(pixels.reshape(pixels.shape[: len(header.shape)]), alpha, metadata)


def _window(header: Header, region: Region | None) -> Window:
    region = (0, 0, header.width, header.height) if region is None else region
    if len(region) != 4 or not all(isinstance(number, Integral) for number in region):
        raise SettingError(f"a region is four whole numbers, x, y, width, height, not {region!r}")
    x, y, width, height = map(int, region)
    if not (0 <= x < x + width <= header.width and 0 <= y < y + height <= header.height):
        raise SettingError(
            f"the region {x},{y},{width},{height} is not inside the picture, "
            f"which is {header.width} x {header.height}"
        )
    return slice(y, y + height), slice(x, x + width)


def _decode_bilevel(page: Page, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
    header, reader = page.header, Reader(page.tile(0))
    bits = exact.unpack_bits(reader.sized(), (header.height, header.width, header.channels))
    alpha = read_sides(reader, header, header.tiling[0]).alpha
    return np.ascontiguousarray(bits[window]), None if alpha is None else alpha[window]


def _decode_tiles(page: Page, window: Window, k: int) -> tuple[np.ndarray, np.ndarray | None]:
    header, (rows, columns) = page.header, window
    parameters, tiling, dtype = Parameters.of(header), header.tiling, np.dtype(header.dtype)
    size = rows.stop - rows.start, columns.stop - columns.start
    pixels = new_pixels((*size, header.channels), dtype)
    alpha = new_pixels(size, alpha_type(dtype)) if header.has_alpha else None

    def read(tile: Tile) -> Decoded:
        return read_tile(page.tile(tile.number), header, parameters, tile, k)

    def place(tile: Tile, samples: np.ndarray, decoded: Decoded) -> None:
        if decoded.sides.invalid is not None:
            samples[decoded.sides.invalid] = decoded.sides.invalid_values
        source, target = zip(
            _overlap(tile.rows, rows), _overlap(tile.columns, columns), strict=True
        )
        copy_pixels(pixels[target], samples[source])
        release(pixels)
        if alpha is not None and decoded.sides.alpha is not None:
            alpha[target] = decoded.sides.alpha[source]
            release(alpha)

    assemble(header, parameters, tiling.touching(rows, columns), read, place)
    return pixels, alpha


def _overlap(first: slice, second: slice) -> tuple[slice, slice]:
    """What two spans share, counted from the start of each."""
    start, stop = max(first.start, second.start), min(first.stop, second.stop)
    return (
        slice(start - first.start, stop - first.start),
        slice(start - second.start, stop - second.start),
    )
