"""Forks, temporary disks and tiles of awkward shapes."""

import errno
import os
import shutil
import subprocess
import sys
import tracemalloc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pcaimage import FileError, compress, decompress, files, parallel
from pcaimage.codec.bitstream import container, tiling
from pcaimage.codec.bitstream.alpha_and_gaps import Sides
from pcaimage.codec.bitstream.header import Header
from pcaimage.codec.bitstream.parameters import Parameters
from pcaimage.codec.decoding import assembly
from pcaimage.codec.decoding.tile_planes import Decoded
from pcaimage.picture import storage
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

FORK_DURING_A_FIRST_CALL = """
import os, signal, sys, threading, time
import pcaimage
call = lambda: pcaimage.decompress(open(sys.argv[1], "rb").read())
threading.Thread(target=call).start()
while "llvmlite" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    signal.alarm(30)
    print(call().shape, flush=True)
    os._exit(0)
os.wait()
"""


def test_a_child_forked_during_another_threads_first_call_works(tmp_path, photo):
    (tmp_path / "a").write_bytes(compress(photo[:20, :30]))
    decompress((tmp_path / "a").read_bytes())
    command = [sys.executable, "-c", FORK_DURING_A_FIRST_CALL, tmp_path / "a"]
    assert subprocess.check_output(command, text=True) == "(20, 30, 3)\n"


def test_a_file_system_that_cannot_reserve_room_is_not_full(monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(os, "posix_fallocate", unsupported, raising=False)
    assert storage.new_pixels((storage.LARGEST_IN_MEMORY + 1,), np.uint8)[-1] == 0


def test_more_than_the_disk_has_is_never_reserved(monkeypatch):
    nearly_full = shutil.disk_usage(".")._replace(free=1)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: nearly_full)
    monkeypatch.setattr(os, "posix_fallocate", pytest.fail, raising=False)
    with pytest.raises(FileError, match="no room"):
        storage.new_pixels((storage.LARGEST_IN_MEMORY + 1,), np.uint8)


def test_a_region_of_a_huge_tile_costs_only_its_rows():
    zero_basis = bytes([1, 1, 0, 0, 0, 3, 0])
    tall = Header((1024, 2**17), "uint8", False, Metadata(), "pca", "rows", parameters=zero_basis)
    data = container.file_bytes([container.page_bytes(tall, [b"\0\0"])])
    tracemalloc.start()
    try:
        assert np.array_equal(decompress(data, region=(9, 500, 8, 8)), np.zeros((8, 8)))
        assert tracemalloc.get_traced_memory()[1] < 50 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["rows", "patches", "bands"])
def test_strips_and_regions_give_the_pixels_of_the_whole(photo, monkeypatch, method):
    pixels = photo[100:170, 200:250].astype(np.float32)
    pixels[::7, ::3, 1] = np.nan
    data = compress(pixels, k=2, method=method, quality=50)
    whole = decompress(data)
    monkeypatch.setattr(assembly, "MOST_VALUES", 2000)
    np.testing.assert_array_equal(decompress(data), whole)
    np.testing.assert_array_equal(decompress(data, region=(3, 19, 40, 45)), whole[19:64, 3:43])


def test_a_panorama_holds_few_tiles_at_once(photo, monkeypatch):
    page = container.read_page(compress(photo[:32, :32], quality=50), 0)
    header = replace(page.header, shape=(1100, 30 * 1024, 3))
    parameters, alive, most = Parameters.of(header), weakref.WeakValueDictionary(), 0
    assert parameters.filter_strength

    def read(tile):
        nonlocal most
        alive[tile.number] = planes = np.zeros((0, *tile.size), np.int32)
        most = max(most, len(alive))
        return Decoded(planes, None, Sides())

    monkeypatch.setattr(assembly, "to_pixels", lambda *arguments: None)
    with parallel.using(threads=1):
        numbers = assembly.assemble(header, parameters, range(60), read, lambda t, *_: t.number)
    assert numbers == [*range(60)]
    assert most <= 9


@pytest.mark.parametrize("shape", [(100, 170), (170, 101)], ids=["wide", "tall"])
def test_tiles_get_the_same_surroundings_in_any_order(photo, monkeypatch, shape):
    monkeypatch.setattr(tiling, "LARGEST_SIDE", 32)
    data = compress(photo[100:, 200:][: shape[0], : shape[1]], quality=40)
    header = container.read_page(data, 0).header
    assert Parameters.of(header).filter_strength and len(header.tiling) == 24
    whole = decompress(data)
    monkeypatch.setattr(assembly, "MOST_TILES_IN_MEMORY", 1)
    assert np.array_equal(decompress(data), whole)
    for _, rows, columns in header.tiling:
        box = columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        assert np.array_equal(decompress(data, region=box), whole[rows, columns])


@pytest.mark.parametrize("dtype, bands", [("uint8", 3), ("uint16", 1), ("bool", 1)])
def test_a_large_png_is_written_in_strips(photo, tmp_path, monkeypatch, dtype, bands):
    pixels = (photo[:, :, :bands].squeeze() // 9).astype(dtype)
    files.write_pages(tmp_path / "whole.png", [Picture(pixels)])
    monkeypatch.setattr(storage, "LARGEST_IN_MEMORY", 10_000)
    monkeypatch.setattr(storage, "STRIP_BYTES", pixels.nbytes // 20)
    files.write_pages(tmp_path / "strips.png", [Picture(pixels)])
    assert np.array_equal(Image.open(tmp_path / "strips.png"), pixels)
    whole, strips = ((tmp_path / name).read_bytes() for name in ("whole.png", "strips.png"))
    assert strips != whole and len(strips) < 1.1 * len(whole)
    assert np.array_equal(files.read_picture(tmp_path / "strips.png").pixels, pixels)
