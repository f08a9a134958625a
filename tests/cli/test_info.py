import gc
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import ExifTags, Image

import pcaimage


@pytest.fixture
def located(scratch):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 30.0, 0.0), 3: "E", 4: (2.0, 15.0, 0.0)}
    Image.open("photo.png").save("located.jpg", exif=exif, dpi=(300, 300))


def test_info_describes_the_file(run, records):
    (written,) = records("compress photo.png -k 12 --patch 4")
    (record,) = records("info photo.pcai")
    expected = {"width": 96, "height": 64, "channels": 3, "dtype": "uint8", "k": 12, "patch": 4}
    assert record.items() >= {**expected, "bytes": written["bytes"], "pages": 1}.items()
    assert "patches of 4 x 4" in run("info photo.pcai").stdout
    assert "96 x 64" in run("info -", input=Path("photo.pcai").read_bytes()).stdout


def test_info_shows_the_position_until_it_is_stripped(run, located):
    run("compress located.jpg")
    assert "48.50000 N, 2.25000 E" in run("info located.pcai").stdout
    run("decompress located.pcai --strip")
    assert not Image.open("located.decoded.png").getexif()
    run("compress located.jpg --strip --force")
    listing = run("info located.pcai").stdout
    assert "GPS" not in listing
    assert "300 x 300" in listing


def test_one_bad_file_does_not_hide_the_next(run):
    run("compress photo.png")
    assert "photo.pcai" in run("info missing.pcai photo.pcai", 1).stdout


@pytest.mark.parametrize("arguments", [["--help"], ["info", "located.pcai"]])
def test_help_and_info_load_no_heavy_library(run, located, program, arguments):
    run("compress located.jpg")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(program + arguments, env=environment, capture_output=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "matplotlib", "multiprocessing"}


def test_a_tree_is_checked_and_each_fault_gets_its_place(run):
    run("compress photo.png -o in/")
    good = Path("in/photo.pcai").read_bytes()
    Path("in/sub").mkdir()
    Path("in/sub/bad.PCAI").write_bytes(good[:-40] + bytes(8) + good[-32:] + b"xx")
    assert run("info in").stdout.count("\n") == 1
    result = run("info in -r", 1)
    _, verdict, end, tile = result.stdout.splitlines()
    assert verdict.startswith("in/sub/bad.PCAI") and verdict.endswith("2 faults")
    assert end.endswith(f"at byte {len(good):,}: it has 2 bytes too many")
    assert tile.endswith("tile 1 of page 1 (region 0,0,96,64) fails its checksum")
    assert result.stderr.endswith("2 files: 1 good, 1 failed (in/sub/bad.PCAI)\n")
    fine, bad = map(json.loads, run("info in -r --json", 1).stdout.splitlines())
    assert (fine["faults"], bad["faults"][1]["region"]) == ([], [0, 0, 96, 64])
    with pytest.raises(pcaimage.DamagedFileError, match="too many; tile 1"):
        pcaimage.info("in/sub/bad.PCAI")


def test_a_folder_without_archives_is_not_called_good(run):
    assert "holds no .pcai files" in run("info .", 1).stderr


def test_info_tells_the_promise_and_the_group(run, records, photo):
    np.save("stack.npy", [photo[:40, :60, 1] + np.uint16(300 + step) for step in range(3)])
    run("compress stack.npy --axes TYX --max-error 2")
    listing = run("info stack.pcai").stdout
    assert "no value is off by more than 2\n" in listing and "variance" not in listing
    pages = records("info stack.pcai")[0]["page_details"]
    told = [(page["promise_kind"], page["promise_value"], page["group"]) for page in pages]
    assert told == [("max_error", 2, [1, 3])] * 3


@pytest.mark.parametrize("line", ["info photo.pcai", "decompress photo.pcai --salvage"])
def test_a_checked_file_is_let_go_at_once(run, line):
    """Windows replaces no file that is still mapped."""
    run("compress photo.png")
    gc.disable()
    try:
        run(line)
        held = [each.path for each in psutil.Process().memory_maps()]
    finally:
        gc.enable()
    assert str(Path("photo.pcai").resolve()) not in held
