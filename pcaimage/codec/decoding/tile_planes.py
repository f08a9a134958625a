"""One tile's score planes to bytes and back."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import wire
from pcaimage.codec.bitstream.alpha_and_gaps import Sides, read_sides
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import Parameters, plane_shape
from pcaimage.codec.bitstream.tiling import Tile
from pcaimage.codec.bitstream.wire import Buffer, Reader
from pcaimage.codec.planes.coder import TileCoder, TileReader, Tools
from pcaimage.codec.planes.context import STEP_FACTORS
from pcaimage.codec.planes.shapes import AREA, CELL, HEIGHT, WIDTH
from pcaimage.codec.planes.state import THIS_PLANE
from pcaimage.codec.postfilter.features import MARGIN, NOTES, PLANES
from pcaimage.codec.postfilter.notes import RIM, note_plane
from pcaimage.compiled.records import aligned_empty
from pcaimage.pca.layouts import Layout

BLOCK_SIDES = np.array(
    [*zip(WIDTH, HEIGHT, strict=True), (AREA, AREA)]
)  # last, where none is coded


class Canvas(NamedTuple):
    """A tile's planes and notes in whole cells, with the post filter's margin all round."""

    planes: np.ndarray
    notes: np.ndarray

    @classmethod
    def blank(cls, count: int, size: tuple[int, int]) -> "Canvas":
        height, width = (side + -side % CELL + 2 * MARGIN for side in size)
        planes = aligned_empty((max(count, PLANES), height, width), np.int32)
        return cls(planes, np.empty((height // CELL, width // CELL, NOTES), np.int32))

    def middle(self, count: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        planes = self.planes[:count, MARGIN : MARGIN + size[0], MARGIN : MARGIN + size[1]]
        return planes, self.notes[RIM:-RIM, RIM:-RIM]


class Decoded(NamedTuple):
    planes: np.ndarray  # (count, height, width); those that a tile leaves out are 0
    notes: np.ndarray | None  # for the post filter, by cell
    sides: Sides
    canvas: Canvas | None = None  # one whose middle they are, which spares a copy


def plane_header(tools: Tools, planes: int) -> bytes:
    return wire.numbers(8 * planes + tools.guided + 2 * tools.copies + 4 * tools.varies)


def collect(
    coder: TileCoder, planes: Iterable[np.ndarray], k: int, steps: tuple[int, int], noting: bool
) -> Decoded:
    """Copy planes as the coder yields them, k in all, with the post filter's notes."""
    canvas = Canvas.blank(k, coder.shape) if noting else None
    stack, notes = (
        canvas.middle(k, coder.shape) if canvas else (np.empty((k, *coder.shape), np.int32), None)
    )
    if canvas and not k:
        _note(coder, True, steps, canvas.notes)
    for number, plane in enumerate(planes):
        stack[number] = plane
        if canvas and number < 2:
            _note(coder, number == 0, steps, canvas.notes)
    return Decoded(stack, notes, Sides(), canvas)


def _note(coder: TileCoder, is_first: bool, steps: tuple[int, int], notes: np.ndarray) -> None:
    cells = coder.cells[THIS_PLANE].reshape(-1, coder.state["cell_stride"])
    area_steps = np.maximum(STEP_FACTORS[coder.step_offsets()][..., None] * steps >> 8, 1)
    note_plane(cells, is_first, BLOCK_SIDES, area_steps, notes)


def read_tile(data: Buffer, header: Header, parameters: Parameters, tile: Tile, k: int) -> Decoded:
    """Decode a tile's first k planes."""
    reader = Reader(data)
    sides = read_sides(reader, header, tile)
    stored, flags = divmod(reader.number(0, 8 * header.k + 7), 8)
    tools = Tools(guided=bool(flags & 1), copies=bool(flags & 2), varies=bool(flags & 4))
    shape = plane_shape(Layout(header.method, header.patch), tile.size)
    coder, steps = TileReader(bytes(reader.rest()), shape, tools), parameters.steps
    k = min(stored, k)
    planes = (coder.read(steps[min(number, 1)]) for number in range(k))
    return collect(coder, planes, k, steps, bool(parameters.filter_strength))._replace(sides=sides)
