from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pcaimage


@pytest.fixture
def stored(run):
    run("compress photo.png -k 20")
    return Path("photo.pcai").read_bytes()


def test_k_uses_the_first_components(run, stored):
    run("decompress photo.pcai -k 5 -o five.png")
    assert np.array_equal(Image.open("five.png"), pcaimage.decompress(stored, k=5))


def test_a_region_is_that_part_of_the_whole(run, stored):
    run("decompress photo.pcai --region 10,20,50,30 -o part.png")
    assert np.array_equal(Image.open("part.png"), pcaimage.decompress(stored)[20:50, 10:60])


def test_format_chooses_the_suffix(run, stored):
    run("decompress photo.pcai --format JPG")
    assert Image.open("photo.decoded.jpg").format == "JPEG"


def test_pages_come_back_together_or_one_by_one(run, photo):
    with tifffile.TiffWriter("book.tif") as writer:
        writer.write(photo[:32, :48])
        writer.write(photo[:40, :24, 0])
    run("compress book.tif")
    run("decompress book.pcai")
    run("decompress book.pcai --page 2 -o second.png")
    with tifffile.TiffFile("book.decoded.tif") as book:
        assert [page.shape for page in book.pages] == [(32, 48, 3), (40, 24)]
        assert np.array_equal(Image.open("second.png"), book.pages[1].asarray())
    assert "no such page: the file has 2" in run("decompress book.pcai --page 3", 1).stderr
    assert ".tif" in run("decompress book.pcai -o book.png", 1).stderr


@pytest.mark.parametrize("command", ["decompress", "info"])
@pytest.mark.parametrize("name", ["cut.pcai", "flipped.pcai", "empty.pcai", "photo.png", "no.pcai"])
def test_a_bad_file_gets_one_line(run, stored, command, name):
    Path("cut.pcai").write_bytes(stored[:-1])
    Path("flipped.pcai").write_bytes(stored[:-20] + bytes([stored[-20] ^ 1]) + stored[-19:])
    Path("empty.pcai").touch()
    (message,) = run(f"{command} {name}", 1).stderr.splitlines()
    assert message.startswith(f"Error: {name}: ")
    assert "unexpected" not in message
    assert not list(Path().glob("*.decoded.*"))
