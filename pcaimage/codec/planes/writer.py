"""Encodes the planes of one tile."""

from functools import cache

import numpy as np

from pcaimage.codec.planes.coder import TileCoder, Tools
from pcaimage.codec.planes.context import enter_area
from pcaimage.codec.planes.copies import hash_windows, offer_area
from pcaimage.codec.planes.model import load_model, projections_of
from pcaimage.codec.planes.partition import plan_area
from pcaimage.codec.planes.rangecoder import FULL_RANGE, WINDOW_BYTES, Stream
from pcaimage.codec.planes.search import SEARCH, Effort, adopt, update_costs
from pcaimage.codec.planes.shapes import AREA
from pcaimage.codec.planes.state import BLOCK, THIS_PLANE
from pcaimage.codec.planes.syntax import code_area
from pcaimage.compiled.jit import kernel
from pcaimage.compiled.records import new_record

PRICE = 0.375  # the squared error, in steps, that saving one bit is worth
STREAM_BYTES_PER_SAMPLE = 16  # more than the costliest symbols can take


@kernel(compact=True)
def _write_plane(
    coders: np.ndarray,
    models: np.ndarray,
    searches: np.ndarray,
    projections: np.ndarray,
    stream: np.ndarray,
    log: np.ndarray,
) -> int:
    """Plan and write each area. Blocks are copied to `log` while it has room; return how many."""
    logged = 0
    coder, model, search = coders[0], models[0], searches[0]
    if coder.copies:
        hash_windows(coder, search)
    for y in range(0, coder.height, AREA):
        for x in range(0, coder.width, AREA):
            enter_area(coder, x, y)
            update_costs(coder, search)
            plan_area(coder, model, search, projections, x, y)
            code_area(coder, model, Stream(stream, True), search.plan[:], x, y)
            if coder.copies:
                offer_area(coder, search, x, y)
            for number in range(min(search.planned, len(log) - logged)):
                adopt(log[logged], search.plan[number])
                logged += 1
    return logged


@cache
def _shipped_model() -> tuple[np.ndarray, np.ndarray]:
    return load_model(), projections_of(load_model())


class TileWriter(TileCoder):
    def __init__(
        self,
        shape: tuple[int, int],
        tools: Tools,
        effort: Effort,
        trained: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """`trained` replaces the shipped model and its projections, for training."""
        model, self._projections = trained or _shipped_model()
        super().__init__(shape, tools, model)
        self._stream = np.empty(0, np.uint8)
        self.log, self.logged = np.empty(0, BLOCK), 0  # training gives it room
        self.searches = new_record(SEARCH, unset_from="source")
        self.search = search = self.searches[0]
        used = (self.areas[0] * AREA + 1) * self.state["stride"]
        self.state["plane"][:used] = self.state["guide"][:used] = search["source"][:used] = 0
        self.set_effort(effort)
        search["price"] = PRICE
        waves = self.state["waves"].reshape(2, AREA, AREA)
        search["dct"] = np.stack([waves, waves.transpose(0, 2, 1)], axis=1).reshape(2, 2, -1)

    def set_effort(self, effort: Effort) -> None:
        for name, value in effort._asdict().items():
            self.search[name] = value

    def write(self, plane: np.ndarray, step: int, follow: np.ndarray | None = None) -> np.ndarray:
        """Encode the next plane and return it as decoded.

        `follow` is an earlier `partition()` of this plane; keeping it saves most of the search.
        """
        self.begin_plane(step)
        self.extend(plane, self.search["source"])
        self.search["follows"] = follow is not None
        if follow is not None:
            self.search["earlier_shapes"][: len(follow)] = follow
        written = self._stream[: self.state["position"]]
        room = len(written) + STREAM_BYTES_PER_SAMPLE * self.padded(self.state["plane"]).size
        if len(self._stream) < room:
            self._stream = np.empty(2 * room, np.uint8)
            self._stream[: len(written)] = written
        records = self.record, self.model, self.searches
        self.logged = _write_plane(*records, self._projections, self._stream, self.log)
        return self.rebuilt()

    def partition(self) -> np.ndarray:
        return self.cells["shape"][THIS_PLANE].astype(np.int8)

    def finish(self) -> bytes:
        """The stream, ended as briefly as can be: a reader takes bytes past its end as 0."""
        written = self._stream[: self.state["position"]].tobytes()
        low = int.from_bytes(written) * FULL_RANGE + int(self.state["low"])
        unit = 1 << int(self.state["range"]).bit_length() - 1
        return (low + -low % unit).to_bytes(len(written) + WINDOW_BYTES).rstrip(b"\0")
