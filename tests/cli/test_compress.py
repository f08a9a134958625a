from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import pcaimage


def pixels(name):
    return np.asarray(Image.open(name))


def test_the_figures_are_those_of_the_file_and_its_decoded_pixels(run, records):
    (record,) = records("compress photo.png -k 20")
    run("decompress photo.pcai")
    original, decoded = pixels("photo.png"), pixels("photo.decoded.png")
    size = Path("photo.pcai").stat().st_size
    assert (record["input"], record["output"], record["k"]) == ("photo.png", "photo.pcai", 20)
    assert (record["bytes"], record["input_bytes"]) == (size, Path("photo.png").stat().st_size)
    assert record["ratio"] == pytest.approx(96 * 64 * 3 / size)
    assert record["bits_per_pixel"] == pytest.approx(8 * size / (96 * 64))
    assert record["psnr"] == pytest.approx(peak_signal_noise_ratio(original, decoded))
    assert record["ssim"] == pytest.approx(structural_similarity(original, decoded, channel_axis=2))


def test_the_line_gives_every_figure(run):
    line = run("compress photo.png -k 20").stdout
    for word in ("k=20", "variance kept", "bytes", "of the input", "bpp", "ratio", "PSNR", "SSIM"):
        assert word in line


def test_several_k_give_a_row_a_file_and_a_preview_each(records):
    rows = records("compress photo.png -k 5,10 --preview -o out")
    assert [row["output"] for row in rows] == ["out/photo.k5.pcai", "out/photo.k10.pcai"]
    assert rows[0]["psnr"] < rows[1]["psnr"]
    decoded = pcaimage.decompress(Path("out/photo.k10.pcai").read_bytes())
    assert np.array_equal(pixels("out/photo.k10.png"), decoded)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("", {}),
        ("--variance 0.99 --patch 4", {"variance": 0.99, "patch": 4}),
        ("-k 9 --method rows", {"k": 9, "method": "rows"}),
        ("-q 40 --tune psnr --effort fast", {"quality": 40, "tune": "psnr", "effort": "fast"}),
        ("--psnr 38", {"psnr": 38}),
    ],
)
def test_options_mean_what_they_do_in_python(run, options, arguments):
    run(f"compress photo.png {options}")
    expected = pcaimage.decompress(pcaimage.compress(pixels("photo.png"), **arguments))
    assert np.array_equal(pcaimage.decompress(Path("photo.pcai").read_bytes()), expected)


@pytest.mark.parametrize(("text", "size"), [("1.5kB", 1500), ("1200", 1200), ("'2 KiB'", 2048)])
def test_size_takes_units(records, text, size):
    (record,) = records(f"compress photo.png --size {text}")
    assert 0.9 * size <= record["bytes"] <= size


def test_a_result_larger_than_its_input_is_said_plainly(run):
    Image.open("photo.png").save("small.jpg", quality=10)
    assert "larger than the input" in run("compress small.jpg -q 100").stdout


def test_a_cube_names_its_peak_and_worst_band(run, records):
    cube = np.random.default_rng(0).integers(100, 1100, (24, 24, 6), endpoint=True).astype("u2")
    np.save("cube.npy", cube)
    (record,) = records("compress cube.npy -k 3")
    decoded = pcaimage.decompress(Path("cube.pcai").read_bytes())
    errors = np.square(decoded - cube.astype(float)).mean(axis=(0, 1))
    assert (record["peak"], record["worst_band"]) == (np.ptp(cube), errors.argmax() + 1)
    assert "(peak 4095; worst band" in run("compress cube.npy -k 3 --data-range 4095 -f").stdout


def test_exact_pages_do_not_flatter_the_figures_of_the_others(records):
    photo = Image.open("photo.png")
    photo.convert("1").save("bilevel.tif")
    with tifffile.TiffWriter("mixed.tif") as writer:
        writer.write(pixels("bilevel.tif"), photometric="minisblack")
        writer.write(np.asarray(photo))
    (alone,), (mixed,) = records("compress photo.png"), records("compress mixed.tif")
    (bilevel,) = records("compress bilevel.tif")
    assert (mixed["pages"], mixed["psnr"]) == (2, pytest.approx(alone["psnr"]))
    assert (bilevel["lossless"], bilevel["psnr"]) == (True, None)
    assert bilevel["ratio"] == pytest.approx(96 * 64 / 8 / bilevel["bytes"])


def test_a_blank_page_says_that_it_has_fewer_components(run):
    Image.new("L", (40, 40), 200).save("blank.png")
    assert run("compress blank.png -k 20").stderr.startswith("blank.png: ")


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("missing.png", 1, "missing.png: cannot be read"),
        ("empty.png", 1, "empty.png: the file is empty"),
        ("cut.png", 1, "cut.png: the PNG file is damaged"),
        ("text.png", 1, "text.png: not a picture"),
        ("photo.png -k 193", 1, "photo.png: k"),
        ("photo.png -k 0", 2, "a k of 1 or more"),
        ("photo.png -k 1-99999999999999999999", 2, "a k of 1 or more"),
        ("photo.png --size big", 2, "200kB"),
        ("photo.png --psnr nan", 1, "psnr must be"),
        ("photo.png --psnr 40 --size 2kB", 1, "conflict"),
        ("photo.png -o nowhere/x.pcai", 1, "nowhere/x.pcai"),
        ("photo.png -o other.png", 1, "--preview"),
        ("photo.png --max-pixels 100", 1, "--max-pixels"),
        ("photo.png --nonsense", 2, "--nonsense"),
        ("'new\nline\x1b.png'", 1, r"new\nline\x1b.png"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, scratch, line, status, words):
    Path("empty.png").touch()
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:3000])
    Path("text.png").write_text("hello")
    before = set(scratch.iterdir())
    result = run(f"compress {line}", status)
    (message,) = result.stderr.splitlines()
    assert words in message
    assert (result.stdout, set(scratch.iterdir())) == ("", before)


def test_only_force_replaces_a_different_file(run):
    run("compress photo.png -k 5")
    first = Path("photo.pcai").read_bytes()
    run("compress photo.png -k 5")
    assert "--force" in run("compress photo.png -k 6", 1).stderr
    assert Path("photo.pcai").read_bytes() == first
    run("compress photo.png -k 6 --force")
    assert Path("photo.pcai").read_bytes() != first


def test_not_even_force_replaces_the_input(run):
    original = Path("photo.png").rename("misnamed.pcai").read_bytes()
    assert "never overwritten" in run("compress misnamed.pcai --force", 1).stderr
    assert Path("misnamed.pcai").read_bytes() == original


def test_deep_data_is_lossless_and_the_line_says_what_is_smaller(run, records):
    tifffile.imwrite("deep.tif", deep := pixels("photo.png") * np.uint16(99))
    line = run("compress deep.tif").stdout
    assert "lossless (--max-error, --rmse or --quality give" in line and "k=" not in line
    (record,) = records("compress deep.tif --max-error 250 --nodata 0 --force")
    errors = pcaimage.decompress(Path("deep.pcai").read_bytes()) - deep.astype(float)
    assert record["max_error"] == np.abs(errors).max() <= 250
    assert record["rmse"] == pytest.approx(np.sqrt(np.mean(errors[deep > 0] ** 2)))


def test_k_is_printed_only_where_it_was_asked_for(run):
    line = run("compress photo.png").stdout
    assert "RMSE" in line and "max error" in line
    assert "k=" not in line and "variance" not in line and "--psnr" not in line


def test_a_k_line_hints_at_psnr_where_that_is_much_smaller(run, records, images):
    (by_k,) = records(f"compress {images / 'photo.png'} -k 20 -o k.pcai")
    (by_psnr,) = records(f"compress {images / 'photo.png'} --psnr {by_k['psnr']} -o psnr.pcai")
    assert by_k["bytes_by_psnr"] == pytest.approx(by_psnr["bytes"], rel=0.3)
    assert "(--psnr " in run(f"compress {images / 'photo.png'} -k 20 -o k.pcai --force").stdout


def test_a_k_that_costs_more_than_lossless_says_so(run, records, photo):
    Image.fromarray(photo[:192, 128:320]).save("large.png")
    (exact,) = records("compress large.png --lossless --effort fast -o exact.pcai")
    line = run("compress large.png -k 150 --effort fast").stdout
    assert f"--lossless without -k would take only {exact['bytes']:,} bytes" in line
