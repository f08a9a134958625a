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
from pcaimage.codec.postfilter.features import (
    ACTIVITIES,
    EDGE_WEIGHTS,
    NOTES,
    SIDES,
    STEPS,
    VALUE_BITS,
)
from pcaimage.pca.layouts import Layout

MOST_OCTAVES = 12


class Decoded(NamedTuple):
    planes: np.ndarray  # (count, height, width); those that a tile leaves out are 0
    notes: np.ndarray | None  # for the post filter, by cell
    sides: Sides


def plane_header(tools: Tools, planes: int) -> bytes:
    return wire.numbers(8 * planes + tools.guided + 2 * tools.copies + 4 * tools.varies)


def collect(
    coder: TileCoder, planes: Iterable[np.ndarray], k: int, steps: tuple[int, int], noting: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Copy planes as the coder yields them, k in all, with the post filter's notes."""
    stack = np.empty((k, *coder.shape), np.int32)
    down, across = (-(-side // CELL) for side in coder.shape)
    notes = np.zeros((down, across, NOTES), np.int32)
    notes[..., SIDES : SIDES + 2], notes[..., EDGE_WEIGHTS:] = AREA, 1
    notes[:, [0, -1], EDGE_WEIGHTS] = notes[[0, -1], :, EDGE_WEIGHTS + 1] = 2
    for number, plane in enumerate(planes):
        stack[number] = plane
        if noting and number < 2:
            cells = coder.cells[THIS_PLANE].reshape(-1, coder.state["cell_stride"])
            cells = cells[1 : 1 + down, 1 : 1 + across]
            octaves = np.minimum(np.frexp(cells["activity"].astype(np.float32))[1], MOST_OCTAVES)
            notes[..., ACTIVITIES + number] = octaves << (VALUE_BITS - 2)
            if number == 0:
                notes[..., SIDES], notes[..., SIDES + 1] = (
                    WIDTH[cells["shape"]],
                    HEIGHT[cells["shape"]],
                )
    if not noting:
        return stack, None
    area_steps = np.maximum(STEP_FACTORS[coder.step_offsets()][..., None] * steps >> 8, 1)
    cell_steps = area_steps.repeat(AREA // CELL, 0).repeat(AREA // CELL, 1)
    notes[..., STEPS : STEPS + 2] = cell_steps[:down, :across]
    return stack, notes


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
    return Decoded(*collect(coder, planes, k, steps, bool(parameters.filter_strength)), sides)
