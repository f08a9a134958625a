import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pcaimage
from pcaimage import files
from pcaimage.codec.bitstream import container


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


def test_salvage_writes_what_is_intact_and_says_what_is_not(run, photo):
    pages = [pcaimage.compress(page, quality=50) for page in photo[:96, :64].reshape(3, 32, 64, 3)]
    whole = container.file_bytes([one[container.read_head(one).span(0)[0] :] for one in pages])
    Path("cut.pcai").write_bytes(whole[:-10])
    assert "short by 10 bytes; --salvage writes" in run("decompress cut.pcai", 1).stderr
    result = run("decompress cut.pcai --salvage -o out.tif --json", 1)
    assert "tile 1 of page 3 (region 0,0,64,32) is cut off" in result.stderr
    assert [fault["page"] for fault in json.loads(result.stdout)["faults"]] == [None, 3]
    expected = pcaimage.decompress(whole) * np.uint8([1, 1, 0])[:, None, None, None]
    assert np.array_equal([page.pixels for page in files.read_pages("out.tif")], expected)
    assert np.array_equal(pcaimage.decompress(whole[:-10], salvage=True), expected)
    assert pcaimage.decompress_file("cut.pcai", salvage=True).faults[1].lost


def test_salvage_that_loses_nothing_succeeds(run, stored):
    Path("photo.pcai").write_bytes(stored[:-50] + bytes([stored[-50] ^ 4]) + stored[-49:])
    assert "one wrong byte" in run("decompress photo.pcai --salvage").stderr
    assert np.array_equal(Image.open("photo.decoded.png"), pcaimage.decompress(stored))


def test_a_pair_of_files_is_dated_repeated_and_never_piped(run, records, stored):
    run("decompress photo.pcai -o cube.img")
    (record,) = records("decompress photo.pcai -o cube.img")
    pair = Path("cube.img").stat(), Path("cube.hdr").stat()
    assert record["bytes"] == sum(part.st_size for part in pair)
    assert {part.st_mtime_ns for part in pair} == {Path("photo.pcai").stat().st_mtime_ns}
    assert "is an input" in run("compress cube.hdr -o cube.img --force", 1).stderr
    run("compress cube.hdr")
    assert run("decompress cube.pcai -o -").stdout_bytes.startswith(b"II*")
    assert "has two" in run("decompress cube.pcai -o - --format hdr", 2).stderr
