"""From a `.pcai` file's bytes to a page, or to part of one."""

import logging
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from pcaimage.codec.bitstream import container, few_colours
from pcaimage.codec.bitstream.alpha_and_gaps import Sides, alpha_type
from pcaimage.codec.bitstream.container import Page
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import Parameters
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.decoding.assembly import assemble, copy_pixels
from pcaimage.codec.decoding.tile_planes import Decoded, read_tile
from pcaimage.errors import SettingError
from pcaimage.parallel import map_tiles
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels, release

Region = tuple[int, int, int, int]  # x, y, width, height
Place = Callable[[Tile, np.ndarray, Sides], None]


def decode_pages(
    data: Any, *, page: int | None = None, k: int | None = None, region: Region | None = None
) -> tuple[int, Iterator[Picture]]:
    """How many pages were asked for, and those pages: all, or one that then stands alone."""
    head = container.read_head(data)
    container.check_total(head, region, page)
    if page is not None:
        return 1, iter([decode(head, page=page, k=k, region=region).alone()])
    return head.pages, (decode(head, page=n, k=k, region=region) for n in range(head.pages))


def decode(
    data: Any, *, page: int = 0, k: int | None = None, region: Region | None = None
) -> Picture:
    """Decode one page, from its first k components and within a region if those are given."""
    if k is not None and not (isinstance(k, Integral) and k >= 1):
        raise SettingError(f"k must be a whole number, 1 or more, not {k!r}")
    stored = container.read_page(data, page)
    header = stored.header
    rows, columns = _window(header, region)
    numbers, dtype = header.tiling.touching(rows, columns), np.dtype(header.dtype)
    size = rows.stop - rows.start, columns.stop - columns.start
    pixels = new_pixels((*size, header.channels), dtype)
    alpha = new_pixels(size, alpha_type(dtype)) if header.has_alpha else None

    def place(tile: Tile, samples: np.ndarray, sides: Sides) -> None:
        if sides.invalid is not None:
            samples[sides.invalid] = sides.invalid_values
        overlaps = _overlap(tile.rows, rows), _overlap(tile.columns, columns)
        source, target = zip(*overlaps, strict=True)
        copy_pixels(pixels[target], samples[source])
        release(pixels)
        if alpha is not None and sides.alpha is not None:
            alpha[target] = sides.alpha[source]
            release(alpha)

    if header.lossless:
        _decode_lossless(stored, numbers, place)
    else:
        _decode_planes(stored, numbers, k or header.k, place, (rows, columns))
    metadata = header.metadata.cropped(columns.start, rows.start) if region else header.metadata
    return Picture(pixels.reshape(pixels.shape[: len(header.shape)]), alpha, metadata)


def _window(header: Header, region: Region | None) -> tuple[slice, slice]:
    region = (0, 0, header.width, header.height) if region is None else region
    if np.shape(region) != (4,) or not all(isinstance(number, Integral) for number in region):
        raise SettingError(f"a region is four whole numbers, x, y, width, height, not {region!r}")
    x, y, width, height = map(int, region)
    if not (0 <= x < x + width <= header.width and 0 <= y < y + height <= header.height):
        raise SettingError(
            f"the region {x},{y},{width},{height} is not inside the picture, "
            f"which is {header.width} x {header.height}"
        )
    return slice(y, y + height), slice(x, x + width)


def _decode_lossless(page: Page, numbers: list[int], place: Place) -> None:
    def work(number: int) -> None:
        tile = page.header.tiling[number]
        place(tile, *few_colours.read_tile(page.tile(number), page.header, tile))

    list(map_tiles(work, numbers))


def _decode_planes(
    page: Page, numbers: list[int], k: int, place: Place, window: tuple[slice, slice]
) -> None:
    header, parameters = page.header, Parameters.of(page.header)
    if k > header.k:
        logging.getLogger("pcaimage").info(f"k={k} is more than the {header.k} components stored")

    def read(tile: Tile) -> Decoded:
        return read_tile(page.tile(tile.number), header, parameters, tile, min(k, header.k))

    assemble(header, parameters, numbers, read, place, window)


def _overlap(first: slice, second: slice) -> tuple[slice, slice]:
    """What two spans share, counted from the start of each."""
    start, stop = max(first.start, second.start), min(first.stop, second.stop)
    return (
        slice(start - first.start, stop - first.start),
        slice(start - second.start, stop - second.start),
    )
