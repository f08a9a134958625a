"""From a `.pcai` file's bytes to a page, or to part of one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from pcaimage.codec.bitstream import container, few_colours
from pcaimage.codec.bitstream.alpha_and_gaps import Sides, alpha_type, read_sides
from pcaimage.codec.bitstream.container import Page
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import Parameters
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.decoding.assembly import assemble, copy_pixels
from pcaimage.codec.decoding.tile_planes import Decoded, read_tile
from pcaimage.errors import DamagedFileError, SettingError
from pcaimage.parallel import map_tiles
from pcaimage.picture.metadata import Metadata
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
    decoder = PageDecoder(head, k=k, region=region)
    if page is None:
        return head.pages, map(decoder.page, range(head.pages))
    picture, first = decoder.page(page), None
    with suppress(DamagedFileError):  # the first page holds a stack's own headers
        first = container.read_page(head, 0).header.metadata
    return 1, iter([replace(picture, metadata=picture.metadata.alone(page, first))])


def decode(
    data: Any, *, page: int = 0, k: int | None = None, region: Region | None = None
) -> Picture:
    """Decode one page, from its first k components and within a region if those are given."""
    return PageDecoder(data, k=k, region=region).page(page)


class PageDecoder:
    """Decodes a file's pages. It keeps the last group, so its other pages cost nothing more."""

    def __init__(self, data: Any, *, k: int | None = None, region: Region | None = None) -> None:
        if k is not None and not (isinstance(k, Integral) and k >= 1):
            raise SettingError(f"k must be a whole number, 1 or more, not {k!r}")
        self._head, self._k, self._region = container.read_head(data), k, region
        self._held: dict[int, tuple[Header, np.ndarray, np.ndarray | None]] = {}

    def page(self, number: int) -> Picture:
        stored = container.read_page(self._head, number)
        header, first = stored.header, number - stored.header.place
        if header.place or header.frames > 1:
            require(first >= 0, f"page {number + 1} belongs to no group")
            if first not in self._held:
                self._held.clear()
                leader = container.read_page(self._head, first)
                self._held[first] = leader.header, *_decode(leader, self._k, self._region)
            pixels, alpha = _frame_of(header, *self._held[first])
        else:
            pixels, alpha = _decode(stored, self._k, self._region)
        shape = pixels.shape[: len(header.shape)]
        return Picture(pixels.reshape(shape), alpha, metadata_of(header, self._region))


def _frame_of(
    header: Header, leader: Header, pixels: np.ndarray, alpha: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    forms = ((page.shape, page.dtype, page.has_alpha) for page in (header, leader))
    require(len({*forms}) == 1 and header.place < leader.frames, "a page does not fit its group")
    own = pixels[..., header.place * header.channels : (header.place + 1) * header.channels]
    return own.copy(), None if alpha is None else alpha[..., header.place].copy()


def _decode(
    page: Page, k: int | None, region: Region | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The pixels and alpha that a page's tiles hold."""
    header = page.header.joined
    rows, columns = window_of(header, region)
    numbers, dtype = header.tiling.touching(rows, columns), np.dtype(header.dtype)
    size = rows.stop - rows.start, columns.stop - columns.start
    pixels = new_pixels((*size, header.channels), dtype)
    frames = (header.depth,) * (header.depth > 1)
    alpha = new_pixels((*size, *frames), alpha_type(dtype)) if header.has_alpha else None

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

    if k and k > header.k:
        logging.getLogger("pcaimage").info(f"k={k} is more than the {header.k} components stored")
    if header.coding == "pca":
        _decode_planes(page, numbers, min(k or header.k, header.k), place, (rows, columns))
    else:
        _decode_without_planes(page, numbers, place)
    return pixels, alpha


def metadata_of(header: Header, region: Region | None) -> Metadata:
    if region is None:
        return header.metadata
    x, y, width, height = map(int, region)
    return header.metadata.cropped(x, y, (width, height), (header.width, header.height))


def window_of(header: Header, region: Region | None) -> tuple[slice, slice]:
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


def _decode_without_planes(page: Page, numbers: list[int], place: Place) -> None:
    header = page.header.joined

    def work(number: int) -> None:
        tile, data = header.tiling[number], page.tile(number)
        if header.coding == "palette":
            place(tile, *few_colours.read_tile(data, header, tile))
        else:
            sides = read_sides(reader := Reader(data), header, tile)
            sides = sides._replace(corrections=reader.rest())
            place(tile, _corrected(header, tile, None, sides), sides)

    list(map_tiles(work, numbers))


def _decode_planes(
    page: Page, numbers: list[int], k: int, place: Place, window: tuple[slice, slice]
) -> None:
    header, parameters = page.header.joined, Parameters.of(page.header)

    def read(tile: Tile) -> Decoded:
        return read_tile(page.tile(tile.number), header, parameters, tile, k)

    def correct(tile: Tile, base: np.ndarray, sides: Sides) -> None:
        place(tile, _corrected(header, tile, base, sides), sides)

    if header.corrected and k == header.k:
        assemble(header, parameters, numbers, read, correct)
    else:
        assemble(header, parameters, numbers, read, place, window)


def _corrected(header: Header, tile: Tile, base: np.ndarray | None, sides: Sides) -> np.ndarray:
    from pcaimage.codec.corrections.tiles import Known, read_corrections

    return read_corrections(sides.corrections, Known.of(header, tile.size, sides.invalid, base))


def _overlap(first: slice, second: slice) -> tuple[slice, slice]:
    """What two spans share, counted from the start of each."""
    start, stop = max(first.start, second.start), min(first.stop, second.stop)
    return (
        slice(start - first.start, stop - first.start),
        slice(start - second.start, stop - second.start),
    )
