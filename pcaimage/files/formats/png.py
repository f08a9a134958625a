"""PNG, read through libpng: Pillow would cut 16-bit colour to 8 bits."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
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
from pcaimage.picture import interleaving, palettes, storage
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
        if colour_type != _PALETTE:
            return picture
        numbers = upright(Picture(_numbers(chunks, height, width), None, metadata)).pixels
        picture = interleaving.without_unused_colour(picture)
        return palettes.remembered(picture, numbers, _table(named))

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


def _numbers(chunks: list[png_chunks.Chunk], height: int, width: int) -> np.ndarray:
    """libpng always looks a palette up, unless it is told that the samples are greys."""
    header = bytearray(dict(chunks)["IHDR"])
    depth, header[9] = header[8], _GREY
    parts = [body for name, body in chunks if name == "IDAT"]
    greys = apng.decoded({"IHDR": bytes(header)}, parts, height, width)
    return np.floor_divide(greys, 255 // (2**depth - 1), out=greys)


def _table(named: dict[str, bytes | memoryview]) -> np.ndarray:
    colours = np.frombuffer(named["PLTE"], np.uint8).reshape(-1, 3)
    alpha = bytes(named.get("tRNS", b"")).ljust(len(colours), b"\xff")
    return np.column_stack([colours, np.frombuffer(alpha, np.uint8, len(colours))])


@contextmanager
def writer(file: BinaryIO, count: int) -> Iterator[PageSink]:
    sequence = counting()
    first_header, control_offset, frames, plays = b"", 0, 0, 0

    def write(picture: Picture) -> None:
        nonlocal first_header, control_offset, frames, plays
        duration = picture.metadata.duration
        picture, table = _as_numbers(picture)
        header, compressed = _encode(picture, table is not None)
        if not frames:
            first_header, plays = header, picture.metadata.plays or 0
            _write_head(file, header, picture, table)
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


def _as_numbers(picture: Picture) -> tuple[Picture, np.ndarray | None]:
    """With its palette, if it has one that a PNG can hold: 256 colours of 8 bits."""
    if not (indexed := palettes.indexed(picture)):
        return picture, None
    if len(indexed.table) > 256 or (indexed.table % 257).any():
        catalogue.report_dropped(["the palette, which has more than 8 bits"])
        return picture, None
    return indexed.picture, (indexed.table // 257).astype(np.uint8)


def _encode(picture: Picture, has_palette: bool) -> tuple[bytes, Iterable[bytes]]:
    """The IHDR chunk's body and the compressed pixels."""
    channels = interleaving.interleaved(picture)
    height, width = channels.shape[:2]
    depth, bits = 8 * channels.itemsize, picture.metadata.bits
    if channels.dtype == bool:
        # PNG filters work on bytes, so packed bits compress as an 8-bit picture would.
        depth, channels = 1, np.packbits(channels, axis=1)
    elif bits and bits < depth:
        channels = storage.converted(lambda strip: _scaled_up(strip, bits), channels)
    colour_type = _PALETTE if has_palette else _COLOUR_TYPES[np.atleast_3d(channels).shape[2]]
    return _HEADER.pack(width, height, depth, colour_type), png_strips.compressed(channels)


def _write_head(file: BinaryIO, header: bytes, picture: Picture, table: np.ndarray | None) -> None:
    _, _, depth, colour_type = _HEADER.unpack(header)
    file.write(png_chunks.SIGNATURE)
    png_chunks.put(file, "IHDR", header)
    if (bits := picture.metadata.bits) and bits < depth:
        png_chunks.put(file, "sBIT", bytes([bits] * _CHANNELS[colour_type]))
    for name, body in png_chunks.from_metadata(picture.metadata):
        png_chunks.put(file, name, body)
    if table is not None:
        png_chunks.put(file, "PLTE", table[:, :3].tobytes())
        if alpha := table[:, 3].tobytes().rstrip(b"\xff"):
            png_chunks.put(file, "tRNS", alpha)


def _frame_control(number: int, header: bytes, milliseconds: float) -> bytes:
    """A frame that replaces the whole canvas. Its delay is a fraction of 16-bit numbers."""
    from fractions import Fraction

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
