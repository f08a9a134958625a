"""A tile's words to bytes and back, band by band."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.wire import Reader, require
from pcaimage.codec.corrections import weights
from pcaimage.codec.corrections.kernels import bands, state
from pcaimage.codec.corrections.kernels.state import LEAST_STATE, PAD, RUN
from pcaimage.codec.corrections.kernels.symbols import code_tails
from pcaimage.codec.corrections.taps import SHARED, Grid
from pcaimage.codec.corrections.weights import Weights
from pcaimage.compiled.records import new_record
from pcaimage.compiled.simd import LANES

MOST_WORDS_EACH = 4  # of the stream, for one sample, whose symbols take under 120 bits
MOST_LEARNERS = 4  # the channels of a colour picture each learn for themselves
FIRST_SIZE = 16


class Setup(NamedTuple):
    """What both sides know of a tile before its words. Arrays are (bands, height, width)."""

    shape: tuple[int, ...]
    period: int
    top: int  # the highest word
    tolerance: int
    repeats: bool
    predicts: bool
    base: np.ndarray | None
    skipped: np.ndarray | None

    @property
    def has_base(self) -> bool:
        return self.base is not None

    @property
    def has_levels(self) -> bool:
        """Whether each band is taken about its own mean. Repeats cross bands, and so cannot be."""
        return self.base is None and not self.repeats


class _Coder:
    def __init__(self, setup: Setup) -> None:
        count, height, width = setup.shape
        self.setup, self.grid = setup, Grid(height, width, count, setup.period, setup.has_base)
        self.planes, self.record = self.grid.new_planes(), state.new_coder()
        self.state = coder = self.record[0]
        coder["height"], coder["width"], coder["stride"] = height, width, self.grid.stride
        for name in "tolerance", "top", "repeats", "predicts":
            coder[name] = getattr(setup, name)
        # Hints say most of a colour picture, whose channels often differ by the same amounts.
        coder["hint_share"] = 3 if setup.period == 3 and not setup.tolerance else 2
        self.stream = np.zeros(0, np.uint32)
        if setup.base is not None:
            padded = self.grid.padded(self.planes)[SHARED + count :]
            padded[:, PAD:-PAD, PAD:-PAD] = setup.base
            _repeat_edges(padded)

    def code(self, levels: np.ndarray, stored: Weights | None) -> np.ndarray:
        """Code every band, and return the words as the decoder has them."""
        grid, setup, size = self.grid, self.setup, self.grid.plane_size
        padded, across = grid.padded(self.planes), grid.width + 2 * LANES
        sums, work = np.zeros(across, np.int64), np.zeros(bands.WORK_ROWS * across, np.int32)
        none = np.zeros(setup.shape[1:], bool)
        learners = [new_record(state.BAND) for _ in range(min(grid.period, MOST_LEARNERS))]
        of_taps = stored.of_taps(grid) if stored else np.zeros_like(grid.offsets)
        table = np.stack([grid.offsets, of_taps], axis=1).astype(np.int32)
        used = table[:, 1] != 0
        used[:, : bands.LEFT_TAPS] = True
        table = np.take_along_axis(table, np.argsort(~used, kind="stable")[:, None], axis=2)
        for number, count in enumerate(used.sum(axis=1)):
            record, numbers = learners[number % len(learners)], grid.planes_of(number)
            fields = *(plane * size for plane in numbers), levels[number], count, 0
            record.view(np.int64)[: len(fields)] = fields
            own, previous, _, _, sizes, earlier_sizes = numbers[:6]
            padded[own, :PAD] = padded[previous, PAD]
            padded[sizes, :PAD] = padded[earlier_sizes, PAD] if number else FIRST_SIZE
            skipped = none if setup.skipped is None else np.ascontiguousarray(setup.skipped[number])
            self.make_room(MOST_WORDS_EACH * none.size)
            bands.code_band(
                self.record,
                record,
                self.stream,
                self.planes,
                np.ascontiguousarray(table[number]),
                skipped,
                sums,
                work,
            )
            require(self.is_sound(), "a tile does not decode")
            grid.add_to_mean(self.planes, number)
        words = grid.own(self.planes)
        words += levels[:, None, None] if setup.base is None else setup.base
        return words

    def make_room(self, words: int) -> None:
        """A reader needs none."""

    def is_sound(self) -> bool:
        return not self.state["damaged"] and self.state["position"] <= len(self.stream)


class WordWriter(_Coder):
    def write(self, words: np.ndarray) -> np.ndarray:
        """Code words, each to within the tolerance, and return what they decode to."""
        setup, own = self.setup, self.grid.own(self.planes)
        levels, stored = np.zeros(len(words), np.int32), None
        if setup.has_levels:
            levels[:] = words[:, ::3, ::3].mean(axis=(1, 2))
        np.subtract(words, levels[:, None, None] if setup.base is None else setup.base, out=own)
        self._head = wire.sized(packing.pack(levels, (1,))) if setup.has_levels else b""
        if setup.predicts:
            padded = self.grid.padded(self.planes)[SHARED : SHARED + len(words)]
            _repeat_edges(padded)
            stored = weights.fit(self.grid, self.planes, setup.skipped, 2 * setup.tolerance + 1)
            padded[:, -PAD:] = 0
            self._head += stored.to_bytes()
        self.state["writing"] = True
        return self.code(levels, stored)

    def finish(self, widths: np.ndarray, tails: np.ndarray) -> bytes:
        self.make_room(2 * len(widths))
        code_tails(self.record, self.stream, widths, tails)
        return self._head + self.stream[: self.state["position"]].astype("<u4").tobytes()

    def make_room(self, words: int) -> None:
        used = self.state["position"]
        if used + words + RUN + 2 > len(self.stream):
            grown = np.empty(2 * (used + words) + RUN + 2, np.uint32)
            grown[:used], self.stream = self.stream[:used], grown


class WordReader(_Coder):
    def read(self, reader: Reader) -> np.ndarray:
        levels = np.zeros(self.grid.bands, np.int32)
        if self.setup.has_levels:
            levels = packing.unpack(reader.sized(), levels.shape, levels.dtype)
            require(0 <= levels.min() <= levels.max() <= self.setup.top, "a level is out of range")
        stored = Weights.read(reader, self.grid) if self.setup.predicts else None
        rest = reader.rest()
        require(len(rest) % 4 == 0, "a tile does not decode")
        self.stream = np.frombuffer(rest, "<u4").astype(np.uint32)
        self.state["state"], self.state["count"] = LEAST_STATE, RUN
        return self.code(levels, stored)

    def finish(self, widths: np.ndarray) -> np.ndarray:
        tails = np.zeros(len(widths), np.int64)
        code_tails(self.record, self.stream, widths, tails)
        ends = self.state["state"] == LEAST_STATE and self.state["position"] == len(self.stream)
        require(ends and self.is_sound(), "a tile does not decode")
        return tails


def _repeat_edges(padded: np.ndarray) -> None:
    padded[:, :, :PAD], padded[:, :, -PAD:] = padded[:, :, PAD, None], padded[:, :, -PAD - 1, None]
    padded[:, :PAD], padded[:, -PAD:] = padded[:, PAD, None], padded[:, -PAD - 1, None]
