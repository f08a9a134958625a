"""Turns decoded tiles into pixels. The encoder measures its result through the same path."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from pcaimage.codec.bitstream.alpha_and_gaps import Sides
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import Parameters
from pcaimage.codec.bitstream.tiling import MOST_VALUES, Tile
from pcaimage.codec.decoding.tile_planes import Canvas, Decoded
from pcaimage.codec.planes.shapes import CELL
from pcaimage.codec.postfilter import MARGIN, PLANES, filter_planes
from pcaimage.parallel import map_tiles
from pcaimage.pca.layouts import Layout
from pcaimage.picture.gaps import step_off_nodata
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import parked

Result = TypeVar("Result")
Piece = tuple[Tile, Decoded]
MOST_TILES_IN_MEMORY = 32  # in a page; those of a larger one wait for their neighbours on disk
LAG = 4  # tiles between reading one's last neighbour and finishing it, so that threads seldom wait


def assemble(
    header: Header,
    parameters: Parameters,
    numbers: Sequence[int],
    read: Callable[[Tile], Decoded],
    use: Callable[[Tile, np.ndarray, Sides], Result],
    window: tuple[slice, slice] | None = None,
) -> list[Result]:
    """Call `use(tile, pixels, sides)` for each numbered tile, on threads; pixels are (H, W, C).

    The post filter looks across tile borders, so that none shows. Each tile is read once. When it
    is finished only its rim is kept, until its last neighbour is finished too.

    Given a `window` of rows and columns, only the
    pixels inside it are right: `use` gets each tile cut down to those rows of samples, and no
    neighbour is read that the window does not need.
    """
    tiling, margin = header.tiling, MARGIN if parameters.filter_strength else 0
    down, across = (
        len({*line}) for line in zip(*(divmod(n, tiling.across) for n in numbers), strict=True)
    )
    # A line of tiles waits for the next, so a wide page goes column by column.
    order = sorted(numbers, key=lambda n: n % tiling.across) if across > down else [*numbers]
    waits_on_disk = margin and len(numbers) > MOST_TILES_IN_MEMORY
    needs = {n: tiling.touching(*_inside(tiling[n], window), margin) for n in order}
    last_user = {needed: number for number in order for needed in needs[number]}
    rims: dict[int, Future[list[Piece]]] = {needed: Future() for needed in last_user}
    waiting: dict[int, Callable[[], Decoded]] = {}
    results: dict[int, Result] = {}

    def hold(number: int) -> list[int]:
        try:
            decoded = read(tiling[number])
            if number in needs:
                waiting[number] = (
                    parked(decoded._replace(canvas=None)) if waits_on_disk else lambda: decoded
                )
            is_seen = margin and len(last_user) > 1
            rims[number].set_result(_rim(tiling[number], decoded) if is_seen else [])
        except BaseException as error:
            rims[number].set_exception(error)
            raise
        return []

    def filtered(tile: Tile) -> tuple[np.ndarray, Sides]:
        around = {needed: rims[needed].result() for needed in needs[tile.number]}
        decoded = waiting.pop(tile.number)()
        planes, around[tile.number] = decoded.planes, [(tile, decoded)]
        if margin and len(planes):
            pieces = [*chain.from_iterable(around.values())]
            planes = _filtered(tile, decoded, pieces, parameters.filter_strength)
        return planes, decoded.sides

    def finish(number: int) -> list[int]:
        tile = tiling[number]
        planes, sides = filtered(tile)
        part = _cut_down(header, tile, window[0]) if window else tile
        pixels = to_pixels(header, parameters, tile, planes, part)
        results[number] = use(part, pixels, _sides_of(part, tile, sides))
        return [needed for needed in needs[number] if last_user[needed] == number]

    def jobs() -> Iterator[Callable[[], list[int]]]:
        unread, lag = set(rims), LAG if margin else 1
        for place in range(len(order) + lag):
            for needed in needs[order[place]] if place < len(order) else ():
                if needed in unread:
                    unread.remove(needed)
                    yield partial(hold, needed)
            if place >= lag:
                yield partial(finish, order[place - lag])

    try:
        with closing(map_tiles(lambda job: job(), list(jobs()))) as finished:
            for number in chain.from_iterable(finished):
                del rims[number]
    finally:  # a held error refers back to these, and the cycle would keep tiles in memory
        rims.clear()
        waiting.clear()
    return [results[number] for number in numbers]


def _rim(tile: Tile, decoded: Decoded) -> list[Piece]:
    """A tile's four edges, in whole cells: all that its neighbours see of it."""
    (height, width), top, left = tile.size, tile.rows.start, tile.columns.start
    low, far = (max(side - MARGIN, 0) // CELL * CELL for side in tile.size)

    def piece(y: int, bottom: int, x: int, right: int) -> Piece:
        cells = slice(y // CELL, -(-bottom // CELL)), slice(x // CELL, -(-right // CELL))
        notes = None if decoded.notes is None else decoded.notes[cells].copy()
        place = Tile(tile.number, slice(top + y, top + bottom), slice(left + x, left + right))
        return place, Decoded(decoded.planes[:PLANES, y:bottom, x:right].copy(), notes, Sides())

    across = [piece(0, MARGIN, 0, width), piece(low, height, 0, width)]
    return [*across, piece(0, height, 0, MARGIN), piece(0, height, far, width)]


def _inside(tile: Tile, window: tuple[slice, slice] | None) -> tuple[slice, slice]:
    rows, columns = (
        slice(max(own.start, wanted.start), min(own.stop, wanted.stop))
        for own, wanted in zip(tile[1:], window or tile[1:], strict=True)
    )
    return rows, columns


def _cut_down(header: Header, tile: Tile, rows: slice) -> Tile:
    side, top = Layout(header.method, header.patch).sample_shape(header.shape)[0], tile.rows.start
    start, stop = rows.start - rows.start % side, rows.stop + -rows.stop % side
    return tile._replace(rows=slice(max(start, top), min(stop, tile.rows.stop)))


def _sides_of(part: Tile, tile: Tile, sides: Sides) -> Sides:
    if part == tile:
        return sides
    rows = slice(part.rows.start - tile.rows.start, part.rows.stop - tile.rows.start)
    if sides.alpha is not None:
        sides = sides._replace(alpha=sides.alpha[rows])
    if sides.invalid is None or sides.invalid_values is None:
        return sides
    before, within = (np.count_nonzero(sides.invalid[span]) for span in (slice(rows.start), rows))
    values = sides.invalid_values[before : before + within]
    return sides._replace(invalid=sides.invalid[rows], invalid_values=values)


def surround(canvas: Canvas, tile: Tile, around: list[Piece]) -> None:
    """Fill in a tile's first planes and notes, and their margin from its neighbours or its edge."""
    corner = tile.rows.start - MARGIN, tile.columns.start - MARGIN
    for number, plane in enumerate(canvas.planes[:PLANES]):
        pieces = [(other, _plane_or_zeros(decoded.planes, number)) for other, decoded in around]
        _paste(plane, corner, pieces, 1)
    noted: list[tuple[Tile, Any]] = [(other, decoded.notes) for other, decoded in around]
    _paste(canvas.notes, corner, noted, CELL)


def _plane_or_zeros(planes: np.ndarray, number: int) -> np.ndarray:
    return planes[number] if number < len(planes) else np.broadcast_to(0, planes.shape[1:])


def _paste(
    canvas: np.ndarray, corner: tuple[int, int], pieces: list[tuple[Tile, np.ndarray]], scale: int
) -> None:
    """Fill a canvas from pieces that cover a rectangle, repeating its edges beyond it."""
    covered = []
    for tile, piece in pieces:
        y, x = (tile.rows.start - corner[0]) // scale, (tile.columns.start - corner[1]) // scale
        top, left = max(y, 0), max(x, 0)
        bottom, right = min(y + len(piece), len(canvas)), min(x + piece.shape[1], canvas.shape[1])
        if top < bottom and left < right:
            canvas[top:bottom, left:right] = piece[top - y : bottom - y, left - x : right - x]
            covered.append((top, left, bottom, right))
    tops, lefts, bottoms, rights = zip(*covered, strict=True)
    top, left, bottom, right = min(tops), min(lefts), max(bottoms), max(rights)
    canvas[:, :left], canvas[:, right:] = canvas[:, left, None], canvas[:, right - 1, None]
    canvas[:top], canvas[bottom:] = canvas[top].copy(), canvas[bottom - 1].copy()


def _filtered(tile: Tile, decoded: Decoded, around: list[Piece], strength: int) -> np.ndarray:
    canvas = decoded.canvas or Canvas.blank(len(decoded.planes), tile.size)
    surround(canvas, tile, around)  # NumPy skips copying what is already in its place
    filter_planes(canvas.planes[:PLANES], canvas.notes, strength)
    planes, _ = canvas.middle(len(decoded.planes), tile.size)
    planes[PLANES:] = decoded.planes[PLANES:]
    return planes


def to_pixels(
    header: Header, parameters: Parameters, tile: Tile, planes: np.ndarray, part: Tile | None = None
) -> np.ndarray:
    """A tile's pixels, or those of a `part` of it that holds whole rows of samples."""
    layout, (height, width) = Layout(header.method, header.patch), (part or tile).size
    side, across = layout.sample_shape(header.shape)[0], layout.grid(tile.size)[1]
    bounds, above = (
        parameters.units.bounds(header.metadata.bits),
        (part or tile).rows.start - tile.rows.start,
    )
    nodata = Picture(np.empty((0, 0), header.dtype), metadata=header.metadata).nodata
    is_colour = (header.dtype, header.channels, len(planes)) == ("uint8", 3, 3)
    if is_colour and parameters.filter_strength and not parameters.units.ranges:
        pixels = parameters.basis.to_colours(planes[:, above : above + height], bounds)
        step_off_nodata(pixels, nodata)
        return pixels
    scores = planes.reshape(len(planes), planes.shape[1] * planes.shape[2])

    def strip(top: int, count: int) -> np.ndarray:
        shape = count, width, header.channels
        first = (above + top) // side * across
        chosen = scores[:, first : first + layout.grid(shape)[0] * across]
        units = layout.from_matrix(parameters.basis.to_samples(chosen, bounds).T, shape)
        pixels = parameters.units.to_samples(units).astype(header.dtype)
        step_off_nodata(pixels, nodata)
        return pixels

    # Tiles of long samples can be huge, and a value takes 20 bytes on its way.
    most = max(MOST_VALUES // (side * width * header.channels), 1) * side
    if height <= most:
        return strip(0, height)
    pixels = np.empty((height, width, header.channels), header.dtype)
    for top in range(0, height, most):
        pixels[top : top + most] = strip(top, min(most, height - top))
    return pixels


def copy_pixels(target: np.ndarray, pixels: np.ndarray) -> None:
    """`target[...] = pixels`, which NumPy does slowly when few channels are stored apart."""
    if pixels.shape[2] > 4 or (pixels[0].flags.c_contiguous and target[0].flags.c_contiguous):
        target[...] = pixels
    else:
        for channel in range(pixels.shape[2]):
            target[..., channel] = pixels[..., channel]
