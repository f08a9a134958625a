"""PNG, read through libpng: Pillow would cut 16-bit colour to 8 bits."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import count as counting
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

from pcaimage.errors import SettingError
from pcaimage.files import catalogue
from pcaimage.files.catalogue import Loader, PageSink
from pcaimage.files.formats import apng, png_chunks, png_strips
from pcaimage.files.orientation import upright
from pcaimage.picture import interleaving, storage
from pcaimage.picture.model import Picture

_HEADER = struct.Struct(">IIBB3x")  # width, height, bit depth, colour type
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 3, _GREY_ALPHA: 2, _RGBA: 4}
_COLOUR_TYPES = {1: _GREY, 2: _GREY_ALPHA, 3: _RGB, 4: _RGBA}


@contextmanager
def pages(file: BinaryIO) -> Iterator[list[Loader]]:
    width, height, depth, colour_type = _HEADER.unpack_from(file.read(29), 16)
    catalogue.check_size(catalogue.PNG, height, width)
    if colour_type not in _CHANNELS:
        raise ValueError(f"there is no colour type {colour_type}")
    data: Any = np.memmap(file, np.uint8, "r")
    chunks = list(png_chunks.split(data.data))
    named = dict(chunks)
    if "IDAT" not in named:
        raise ValueError("it has no pixels")
    metadata = png_chunks.to_metadata(chunks)
    dropped = png_chunks.dropped(named, colour_type >= _GREY_ALPHA or "tRNS" in named)

    channels = _CHANNELS[colour_type] + ("tRNS" in named and colour_type < _GREY_ALPHA)
    dtype = np.uint16 if depth == 16 else np.uint8

    def load() -> Picture:
        catalogue.report_dropped(dropped)
        decoded = storage.new_pixels((height, width, channels)[: 2 + (channels > 1)], dtype)
        imagecodecs.png_decode(data, out=decoded)
        storage.release(data)
        picture = as_picture(decoded, True)
        return interleaving.without_unused_colour(picture) if colour_type == _PALETTE else picture

    def as_picture(decoded: np.ndarray, is_first: bool) -> Picture:
        bits = max(named.get("sBIT", b"\x10"), default=16)
        shallow = depth == 16 and 8 < bits < 16 and _is_scaled_from(decoded, bits)
        is_fewer = "sBIT" in named and bits < (8 if colour_type == _PALETTE else depth)
        if is_fewer and is_first and not shallow:
            catalogue.report_dropped(["the number of significant bits"])
        if shallow:
            decoded = storage.converted(lambda strip: strip >> (16 - bits), decoded)
        picture = interleaving.from_channels(
            decoded, replace(metadata, bits=bits if shallow else None)
        )
        if depth == 1 and colour_type != _PALETTE:
            picture = replace(picture, pixels=storage.converted(lambda v: v > 0, picture.pixels))
        return upright(picture)

    if "acTL" not in named:
        yield [load]
        return
    frames = apng.frames_in(chunks, height, width)
    count, plays = struct.unpack(">II", named["acTL"])
    if len(frames) < count:
        raise EOFError(f"frame {len(frames) + 1} is missing")
    names = [name for name, _ in chunks]
    dropped += ["the still picture for viewers without animation"] * (
        "fcTL" not in names[: names.index("IDAT")]
    )
    shown = apng.composer(
        named, frames, lambda: storage.new_pixels((height, width, channels), dtype)
    )

    def load_frame(index: int) -> Picture:
        catalogue.report_dropped(dropped if index == 0 else ())
        picture = as_picture(shown(index), index == 0)
        timed = replace(picture.metadata, duration=frames[index].duration, plays=plays)
        return replace(picture, metadata=timed)

    yield [partial(load_frame, index) for index in range(len(frames))]


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    sequence = counting()
    first_header, control_offset, frames, plays = b"", 0, 0, 0

    def write(picture: Picture) -> None:
        nonlocal first_header, control_offset, frames, plays
        header, compressed = _encode(picture)
        duration = picture.metadata.duration
        if not frames:
            first_header, plays = header, picture.metadata.plays or 0
            _write_head(file, header, picture)
            if duration is not None:
                control_offset = file.tell()
                png_chunks.put(file, "acTL", bytes(8))  # filled in once the frames are counted
        elif header != first_header or not control_offset:
            raise SettingError("PNG cannot hold frames of different sizes or kinds: use .tif")
        if duration is not None:
            png_chunks.put(file, "fcTL", _frame_control(next(sequence), header, duration))
        for part in compressed:
            if frames:
                png_chunks.put(file, "fdAT", struct.pack(">I", next(sequence)), part)
            else:
                png_chunks.put(file, "IDAT", part)
        frames += 1

    yield write
    png_chunks.put(file, "IEND")
    if control_offset:
        file.seek(control_offset)
        png_chunks.put(file, "acTL", struct.pack(">II", frames, plays))


def _encode(picture: Picture) -> tuple[bytes, Iterable[bytes]]:
    """The IHDR chunk's body and the compressed pixels."""
    channels = interleaving.interleaved(picture)
    height, width = channels.shape[:2]
    depth, bits = 8 * channels.itemsize, picture.metadata.bits
    if channels.dtype == bool:
        # PNG filters work on bytes, so packed bits compress as an 8-bit picture would.
        depth, channels = 1, np.packbits(channels, axis=1)
    elif bits and bits < depth:
        channels = storage.converted(lambda strip: _scaled_up(strip, bits), channels)
    colour_type = _COLOUR_TYPES[channels.shape[2] if channels.ndim == 3 else 1]
    return _HEADER.pack(width, height, depth, colour_type), png_strips.compressed(channels)


def _write_head(file: BinaryIO, header: bytes, picture: Picture) -> None:
    _, _, depth, colour_type = _HEADER.unpack(header)
    file.write(png_chunks.SIGNATURE)
    png_chunks.put(file, "IHDR", header)
    if (bits := picture.metadata.bits) and bits < depth:
        png_chunks.put(file, "sBIT", bytes([bits] * _CHANNELS[colour_type]))
    for name, body in png_chunks.from_metadata(picture.metadata):
        png_chunks.put(file, name, body)


def _frame_control(number: int, header: bytes, milliseconds: float) -> bytes:
    """A frame that replaces the whole canvas. Its delay is a fraction of 16-bit numbers."""
    seconds = min(Fraction(milliseconds) / 1000, Fraction(0xFFFE))
    delay = seconds.limit_denominator(0xFFFF // (int(seconds) + 1))
    return struct.pack(">I8s8xHH2x", number, header[:8], delay.numerator, delay.denominator)


def _scaled_up(values: np.ndarray, bits: int) -> np.ndarray:
    """PNG has no 10 or 12 bits: they fill the range, and the sBIT chunk gives their number."""
    return interleaving.rescaled(values, 2**bits - 1, values.dtype)


def _is_scaled_from(values: np.ndarray, bits: int) -> bool:
    return all(
        np.array_equal(_scaled_up(values[rows] >> (16 - bits), bits), values[rows])
        for rows in storage.strips(values)
    )
