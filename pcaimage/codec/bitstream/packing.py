"""Lossless coding of what must come back exactly: alpha, masked samples and the basis."""

import math
import zlib

import numpy as np

from pcaimage.codec.bitstream import bilevel, wire
from pcaimage.codec.bitstream.wire import RAW_DEFLATE, Buffer, Reader


def pack(values: np.ndarray, lags: tuple[int, ...]) -> bytes:
    """Deflate each value's difference from the one `lag` before it, for the lag that does best.

    Lag 0 keeps the values themselves. Floats go by their bits, so that NaN keeps its payload.
    """
    words = values.ravel().view(f"i{values.itemsize}")
    best = b""
    for lag in {lag if lag < len(words) else 0 for lag in lags}:
        differences = words.copy()
        if lag:
            differences[lag:] -= words[:-lag]
        folded = (differences << 1) ^ (differences >> (8 * words.itemsize - 1))
        planes = folded.astype(f"<i{words.itemsize}").view(np.uint8).reshape(len(words), -1).T
        stream = planes.tobytes().rstrip(b"\0")
        for strategy in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_RLE):
            deflater = zlib.compressobj(wbits=RAW_DEFLATE, strategy=strategy)
            packed = wire.numbers(lag) + deflater.compress(stream) + deflater.flush()
            best = min(best or packed, packed, key=len)
    return best


def unpack(data: Buffer, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    reader, count, size = Reader(data), math.prod(shape), dtype.itemsize
    lag = reader.number(0, count - 1)
    stream = wire.inflate(reader.rest(), count * size)
    planes = np.frombuffer(stream.ljust(count * size, b"\0"), np.uint8).reshape(size, count)
    folded = np.ascontiguousarray(planes.T).view(f"<u{size}").ravel().astype(f"u{size}")
    words = (folded >> 1) ^ -(folded & 1)
    if lag:
        rows = np.pad(words, (0, -count % lag)).reshape(-1, lag)
        words = rows.cumsum(axis=0, dtype=words.dtype).ravel()[:count]
    return words.view(dtype).reshape(shape)


def pack_bits(bits: np.ndarray) -> bytes:
    """Code (H, W, C) booleans: bands are stacked, each after the first as its change."""
    bands = bits.transpose(2, 0, 1)
    changes = bands if len(bands) == 1 else np.concatenate([bands[:1], bands[1:] ^ bands[:-1]])
    return bilevel.encode(changes.reshape(-1, bits.shape[1]))


def unpack_bits(data: Buffer, shape: tuple[int, int, int]) -> np.ndarray:
    height, width, channels = shape
    changes = bilevel.decode(data, (channels * height, width)).reshape(channels, height, width)
    return (changes if channels == 1 else np.logical_xor.accumulate(changes)).transpose(1, 2, 0)
