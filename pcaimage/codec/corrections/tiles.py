"""One tile's corrections: from its pixels to bytes, and back."""

from typing import NamedTuple

import numpy as np

from pcaimage.codec.bitstream import packing, wire
from pcaimage.codec.bitstream.alpha_and_gaps import marked_bytes, read_marked
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.ranges import Ranges
from pcaimage.codec.bitstream.wire import Buffer, Reader, require
from pcaimage.codec.corrections import choosing, palettes
from pcaimage.codec.corrections.kernels.state import WORD_BITS
from pcaimage.codec.corrections.scales import NO_TAILS, Scale
from pcaimage.codec.corrections.stream import Setup, WordReader, WordWriter
from pcaimage.codec.decoding.assembly import copy_pixels
from pcaimage.metrics.errors import beyond
from pcaimage.picture.gaps import step_off_nodata
from pcaimage.picture.model import Picture


class Known(NamedTuple):
    """What the decoder has of a tile before its corrections. Arrays are (H, W, C)."""

    shape: tuple[int, int, int]
    dtype: np.dtype
    period: int  # the channels of one frame
    masked: np.ndarray | None = None  # values that are stored elsewhere
    base: np.ndarray | None = None  # the PCA picture
    ranges: Ranges | None = None
    nodata: np.generic | None = None

    @classmethod
    def of(
        cls,
        header: Header,
        size: tuple[int, int],
        masked: np.ndarray | None,
        base: np.ndarray | None,
    ) -> "Known":
        dtype = np.dtype(header.dtype)
        nodata = Picture(np.empty((0, 0), dtype), metadata=header.metadata).nodata
        period = header.channels // header.depth
        return cls((*size, header.channels), dtype, period, masked, base, Ranges.of(header), nodata)

    def in_places(self) -> "Known":
        height, width, channels = self.shape
        return Known((height, width, channels // self.period), np.dtype(np.uint16), 1)

    @property
    def order(self) -> np.ndarray:
        """The channels as they are coded. Green goes first, since it says most of the others."""
        channels = np.arange(self.shape[2])
        return channels - channels % 3 + (channels + 1) % 3 if self.period == 3 else channels

    def as_bands(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[self.order])

    def setup(self, scale: Scale, tolerance: int, strays: np.ndarray | None) -> Setup:
        base = None if self.base is None else scale.words(scale.numbers(self.as_bands(self.base)))
        marks = [self.as_bands(mask) for mask in (self.masked, strays) if mask is not None]
        skipped = np.logical_or.reduce(marks) if marks else None
        shape = self.shape[2], *self.shape[:2]
        return Setup(shape, self.period, scale.top, tolerance, False, True, base, skipped)

    def as_pixels(self, bands: np.ndarray) -> np.ndarray:
        pixels = np.empty(self.shape, bands.dtype)
        copy_pixels(pixels, bands[np.argsort(self.order)].transpose(1, 2, 0))
        return pixels

    def finished(self, bands: np.ndarray) -> np.ndarray:
        pixels = self.as_pixels(bands)
        pixels = self.ranges.limit(pixels) if self.ranges else pixels
        step_off_nodata(pixels, self.nodata)
        return pixels


def write_corrections(pixels: np.ndarray, known: Known, bound: float) -> bytes:
    """No value will be off by more than `bound`; with 0, every bit comes back."""
    is_plain = known.base is None and known.masked is None
    if not (is_plain and (found := palettes.as_places(pixels, known.period))):
        return wire.numbers(0) + _write_values(pixels, known, bound)
    colours, places = found
    by_place = wire.numbers(len(colours)) + wire.sized(packing.pack(colours, (known.period,)))
    by_place += _write_values(places, known.in_places(), 0)
    return min(by_place, wire.numbers(0) + _write_values(pixels, known, bound), key=len)


def read_corrections(data: Buffer, known: Known) -> np.ndarray:
    reader = Reader(data)
    if not (count := reader.number(0, palettes.MOST_COLOURS)):
        return _read_values(reader, known)
    colours = packing.unpack(reader.sized(), (count, known.period), known.dtype)
    places = _read_values(reader, known.in_places())
    require(places.max() < count, "a pixel is not in its palette")
    return colours[places].reshape(known.shape)


def _write_values(pixels: np.ndarray, known: Known, bound: float) -> bytes:
    values, counted = known.as_bands(pixels), np.True_ if known.masked is None else ~known.masked
    valid = values.ravel() if known.masked is None else values[~known.as_bands(known.masked)]
    valid = valid if len(valid) else np.zeros(1, known.dtype)
    scale, tolerance = choosing.choose(valid, bound)
    scale = choosing.tightened(scale, valid)
    words, tails, unfit = choosing.to_words(scale, values, bound)
    strays = known.as_pixels(unfit) & counted if unfit.any() else None
    setup = known.setup(scale, tolerance, strays)
    if setup.base is not None:
        setup = setup._replace(predicts=choosing.base_falls_short(words, setup.base, tolerance))
    elif not scale.has_tails:
        setup = setup._replace(repeats=choosing.repeats_pay(words, setup))
    writer = WordWriter(setup)
    decoded = writer.write(words)
    if scale.has_tails:
        stream = writer.finish(_widths(scale, decoded, setup), np.ravel(tails))
    else:
        stream = writer.finish(*NO_TAILS)
    # The bound is checked on what the decoder will give, in the page's own type.
    wrong = beyond(pixels, known.finished(scale.values(decoded, tails)), bound) & counted
    repairs = wrong if strays is None else wrong & ~strays
    head = scale.to_bytes() + wire.numbers(tolerance, 2 * setup.predicts + setup.repeats)
    return head + marked_bytes(pixels, strays) + marked_bytes(pixels, repairs) + stream


def _read_values(reader: Reader, known: Known) -> np.ndarray:
    scale = Scale.read(reader, known.dtype)
    tolerance, flags = reader.number(0, 2 ** (WORD_BITS - 1)), reader.number(0, 3)
    require(not flags & 1 or known.base is None, "a tile does not decode")
    strays, repairs = (read_marked(reader, known.shape, known.dtype) for _ in range(2))
    setup = known.setup(scale, tolerance, strays[0])
    setup = setup._replace(repeats=bool(flags & 1), predicts=bool(flags & 2))
    coder = WordReader(setup)
    words = coder.read(reader)
    tails = coder.finish(_widths(scale, words, setup) if scale.has_tails else NO_TAILS[0])
    pixels = known.finished(scale.values(words, tails.reshape(words.shape) if len(tails) else 0))
    for mask, exact in strays, repairs:
        if mask is not None:
            pixels[mask] = exact
    return pixels


def _widths(scale: Scale, words: np.ndarray, setup: Setup) -> np.ndarray:
    widths = scale.widths(words)
    return (widths if setup.skipped is None else widths * ~setup.skipped).ravel()
