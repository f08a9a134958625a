"""Arithmetic at its limits, which no encoder's file reaches. Release 1.0 gave the checksums."""

import zlib
from contextlib import suppress
from hashlib import shake_128

import numpy as np

from pcaimage.codec.planes.coder import TileReader, Tools
from pcaimage.codec.planes.state import SAMPLE_LIMIT
from pcaimage.codec.postfilter import filter_planes
from pcaimage.errors import DamagedFileError


def noise(seed, size):
    return shake_128(str(seed).encode()).digest(size)


def test_noise_decodes_to_the_same_planes_at_any_step():
    checksum = clamped = 0
    for seed in range(600):
        shape, tools = (1 + seed % 97, 1 + seed % 89), Tools(bool(seed & 1), False, bool(seed & 2))
        reader = TileReader(noise(seed, 30_000), shape, tools)
        with suppress(DamagedFileError):
            for _ in range(2):
                plane = reader.read(3 << seed % 29).copy()
                checksum = zlib.crc32(plane, checksum)
                clamped += np.abs(plane).max() == SAMPLE_LIMIT
    assert clamped > 50
    assert checksum == 3889682707


def test_noise_is_filtered_alike_at_any_size_and_step():
    checksum = 0
    for seed in range(100):
        down, across, bits = 7 + seed % 5, 7 + seed % 23, 1 + seed % 25
        words = np.frombuffer(noise(seed, 3 * 64 * down * across), "<i4")
        planes = words.reshape(3, 4 * down, 4 * across) >> (31 - bits)
        notes = np.empty((down, across, 8), np.int32)
        notes[...] = 3 << max(bits - seed % 7, 0), 5 << bits, 4 << seed % 4, 8, 192, 768, 1, 2
        checksum = zlib.crc32(filter_planes(planes, notes, 1 + seed % 16).copy(), checksum)
    assert checksum == 1724246750
