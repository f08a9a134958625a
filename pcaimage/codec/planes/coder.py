"""Writes and reads the planes of one tile, which share a stream and its adaptive counts."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.planes.context import NEUTRAL_OFFSET
from pcaimage.codec.planes.model import DCT_BITS, load_model
from pcaimage.codec.planes.rangecoder import FULL_RANGE, WINDOW_BYTES, Stream
from pcaimage.codec.planes.shapes import AREA, CELL
from pcaimage.codec.planes.state import (
    BLOCK,
    CODER,
    FIRST_PLANE,
    NO_SHAPE,
    PREVIOUS_PLANE,
    THIS_PLANE,
)
from pcaimage.codec.planes.syntax import code_area
from pcaimage.compiled.jit import kernel
from pcaimage.compiled.records import new_record
from pcaimage.compiled.simd import LANES
from pcaimage.errors import DamagedFileError


class Tools(NamedTuple):
    """The coding tools that a tile's planes use."""

    guided: bool  # blocks of later planes may subtract a multiple of the first
    copies: bool  # blocks may copy earlier samples
    varies: bool  # each area has its own step


class TileCoder:
    """The state that writing and reading have in common."""

    def __init__(self, shape: tuple[int, int], tools: Tools, model: np.ndarray) -> None:
        self.shape, self.tools, self.model = shape, tools, model
        self.areas = (-(-shape[0] // AREA), -(-shape[1] // AREA))
        # There is room for the largest tile, and no sample counts before it is decoded.
        self.record = new_record(CODER, unset_from="cells")
        self.state = state = self.record[0]
        state["height"], state["width"] = (side + -side % CELL for side in shape)
        state["stride"] = self.areas[1] * AREA + LANES
        state["cell_stride"] = self.areas[1] * AREA // CELL + 1
        state["copies"], state["varies"] = tools.copies, tools.varies
        state["plane_number"], state["range"] = -1, FULL_RANGE
        state["counts"] = model["counts"][0]
        state["waves"] = model["dct"].reshape(2, -1) * 2.0**-DCT_BITS
        state["step_offsets"] = NEUTRAL_OFFSET
        self.cell_grid = self.areas[0] * AREA // CELL + 1, int(state["cell_stride"])
        self.cells = state["cells"][:, : self.cell_grid[0] * self.cell_grid[1]]
        self.cells.view(np.uint8)[:] = 0
        self.cells["shape"] = NO_SHAPE

    def padded(self, samples: np.ndarray) -> np.ndarray:
        """A plane of the coder's records as rows and columns, padding included."""
        stride = self.state["stride"]
        return samples[: self.areas[0] * AREA * stride].reshape(-1, stride)

    def extend(self, plane: np.ndarray, samples: np.ndarray) -> None:
        """Copy a plane into the coder's records, repeating its last row and column."""
        (height, width), padded = plane.shape, self.padded(samples)
        padded[:height, :width] = plane
        padded[:height, width:] = plane[:, -1:]
        padded[height:] = padded[height - 1]

    def rebuilt(self) -> np.ndarray:
        """The plane just coded, valid until the next begins."""
        return self.padded(self.state["plane"])[: self.shape[0], : self.shape[1]]

    def step_offsets(self) -> np.ndarray:
        return self.state["step_offsets"][: self.areas[0] * self.areas[1]].reshape(self.areas)

    def begin_plane(self, step: int) -> None:
        state, cells = self.state, self.cells.view(np.uint8)
        state["plane_number"] += 1
        if state["plane_number"] == 1:
            cells[FIRST_PLANE] = cells[THIS_PLANE]
            if self.tools.guided:
                inside = self.padded(state["plane"])[: state["height"], : state["width"]]
                self.extend(inside, state["guide"])
                state["guided"] = True
        if state["plane_number"] >= 1:
            cells[PREVIOUS_PLANE] = cells[THIS_PLANE]
        state["plane_step"] = step


@kernel(compact=True)
def _read_plane(
    coders: np.ndarray, models: np.ndarray, stream: np.ndarray, plan: np.ndarray
) -> None:
    coder = coders[0]
    for y in range(0, coder.height, AREA):
        for x in range(0, coder.width, AREA):
            if not coder.damaged:
                code_area(coder, models[0], Stream(stream, False), plan, x, y)


class TileReader(TileCoder):
    def __init__(self, stream: bytes, shape: tuple[int, int], tools: Tools) -> None:
        super().__init__(shape, tools, load_model())
        self._stream = np.frombuffer(bytearray(stream), np.uint8)
        self._plan = np.zeros((AREA // CELL) ** 2 + 1, BLOCK)
        self.state["low"] = int.from_bytes(stream[:WINDOW_BYTES].ljust(WINDOW_BYTES, b"\0"))
        self.state["position"] = WINDOW_BYTES

    def read(self, step: int) -> np.ndarray:
        """Decode the next plane."""
        self.begin_plane(step)
        _read_plane(self.record, self.model, self._stream, self._plan)
        if self.state["damaged"]:
            raise DamagedFileError("the file is damaged: a tile does not decode")
        return self.rebuilt()
