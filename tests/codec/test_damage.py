"""A damaged file gives our own error, never wrong pixels."""

import gc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from benchmarks import fuzz
from pcaimage import DamagedFileError, LimitError, compress, decompress, parallel
from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.planes.coder import TileReader
from pcaimage.picture.metadata import Metadata

VECTORS = Path(__file__).parents[1] / "vectors"


@pytest.fixture(scope="module")
def data(photo):
    return compress(photo[100:140, 200:240], quality=30)


def test_every_truncation_is_refused(data):
    for length in range(len(data)):
        with pytest.raises(DamagedFileError):
            decompress(data[:length])


def test_every_bit_flip_is_refused(data):
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(DamagedFileError):
            decompress(flipped)


def test_added_bytes_are_refused(data):
    with pytest.raises(DamagedFileError, match="1 bytes too many"):
        decompress(data + b"\0")


def test_a_newer_version_says_to_upgrade(data):
    with pytest.raises(DamagedFileError, match=r"version 3.*upgrade"):
        decompress(data[:4] + b"\3" + data[5:])


def test_a_header_over_the_limits_is_refused():
    huge = Header((10**6, 10**6), "uint8", False, Metadata())
    with pytest.raises(LimitError, match=r"allowing\(pixels="):
        decompress(container.file_bytes([container.page_bytes(huge, [])]))


def test_mutations_behind_repaired_checksums_decode_or_are_refused():
    outcomes = fuzz.run(fuzz.seed_groups(VECTORS), np.random.default_rng(1), 1500)
    assert min(outcomes["decoded"], outcomes["refused"]) > 100


def test_a_tiny_page_cannot_ask_for_a_huge_basis():
    parameters = bytes([1, 1, 0, 0, 0, 3, 0])  # an empty table, which stands for zeros
    tiny = Header((1, 1, 128), "uint8", False, Metadata(), "pca", "patches", 32, 512, 1, parameters)
    with pytest.raises(DamagedFileError, match="more components"):
        decompress(container.file_bytes([container.page_bytes(tiny, [b"\0\0"])]))


def test_a_refused_tile_is_freed_without_the_garbage_collector(data):
    header = container.read_page(data, 0).header
    one_bad_plane = b"\0\x08" + b"\xff" * 20
    damaged = container.file_bytes([container.page_bytes(header, [one_bad_plane])])
    gc.collect()
    gc.disable()
    try:
        with parallel.using(threads=1), suppress(DamagedFileError):
            decompress(damaged)
            pytest.fail("the tile decoded")
        assert not any(type(held) is TileReader for held in gc.get_objects())
    finally:
        gc.enable()


def test_a_long_book_of_format_1_is_not_refused_for_its_total():
    def book(tile_bytes, version):
        header = Header((7000, 5000), "bool", False, Metadata(), "palette")
        pages = [container.page_bytes(header, [bytes(tile_bytes)])] * 1000
        return container.file_bytes(pages, version)

    container.check_total(book(4000, 1))
    for refused in book(40, 1), book(4000, 2):
        with pytest.raises(LimitError, match="total="):
            container.check_total(refused)
