import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pikepdf
import pytest
import tifffile
from PIL import Image

import pcaimage
from pcaimage.files import read_pages


def read(name):
    return np.asarray(Image.open(name))


@pytest.fixture
def noisy(scratch):
    clean = read("photo.png")
    pixels = np.uint8(np.random.default_rng(0).normal(clean, 20).round().clip(0, 255))
    Image.fromarray(pixels).save("noisy.png")
    return pixels


def test_writes_beside_the_input_and_prints_the_noise(run, noisy):
    line = run("denoise noisy.png").stdout
    assert line.startswith("noisy.png -> noisy.denoised.png")
    assert float(re.search(r"sigma ([\d.]+)", line)[1]) == pytest.approx(20, rel=0.1)
    np.testing.assert_array_equal(read("noisy.denoised.png"), pcaimage.denoise(noisy))


def test_reference_and_residual(records, noisy):
    (record,) = records("denoise noisy.png --reference photo.png --residual --sigma 20")
    result = read(record["output"])
    for name, pixels in (("psnr_before", noisy), ("psnr", result)):
        error = np.square(np.float64(pixels) - read("photo.png")).mean()
        assert record[name] == pytest.approx(10 * np.log10(255**2 / error))
    assert record["ssim"] > record["ssim_before"] + 0.3
    np.testing.assert_array_equal(np.int16(read("noisy.residual.png")) - 128 + result, noisy)


def test_the_textbook_method_prints_its_k(run, noisy):
    k = int(re.search(r"k=(\d+)", run("denoise noisy.png --method patches").stdout)[1])
    np.testing.assert_array_equal(read("noisy.denoised.png"), pcaimage.denoise(noisy, k=k))


def test_alpha_and_metadata_survive(run, noisy):
    alpha = noisy[::-1, :, 0]
    Image.fromarray(np.dstack([noisy, alpha])).save("clear.png", dpi=(300, 300))
    run("denoise clear.png")
    np.testing.assert_array_equal(read("clear.denoised.png")[..., 3], alpha)
    assert Image.open("clear.denoised.png").info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_pages_are_denoised_one_by_one(records, noisy):
    pages = [noisy, noisy[..., 1] > 128, np.uint16(noisy[:40, :, 0]) * 257]
    with tifffile.TiffWriter("pages.tif") as file:
        for page in pages:
            file.write(page, photometric="rgb" if page.ndim == 3 else "minisblack")
    found = records("denoise pages.tif --residual")
    assert [record["sigma"] is None for record in found] == [False, True, False]
    for page, stored in zip(pages, read_pages("pages.denoised.tif"), strict=True):
        np.testing.assert_array_equal(stored.pixels, pcaimage.denoise(page))
    with tifffile.TiffFile("pages.residual.tif") as file:
        assert len(file.pages) == 3


def test_a_scanned_pdf(run, noisy):
    Image.fromarray(noisy).save("scan.pdf", quality=95)
    run("denoise scan.pdf")

    def error(name):
        with pikepdf.open(name) as pdf:
            (image,) = pdf.pages[0].Resources.XObject.values()
            return np.std(np.float64(pikepdf.PdfImage(image).as_pil_image()) - read("photo.png"))

    assert error("scan.denoised.pdf") < 0.6 * error("scan.pdf")


@pytest.mark.parametrize(("effort", "is_denoised"), [("fast", False), ("default", True)])
def test_a_fast_page_leaves_its_noise_to_the_paper_step(records, images, effort, is_denoised):
    sigma = 3
    page = np.random.default_rng(0).normal(read(images / "text.png"), sigma).round().clip(0, 255)
    Image.fromarray(np.uint8(page)).save("page.png")
    (record,) = records(f"denoise page.png --page --effort {effort}")
    own = pcaimage.estimate_noise(read(images / "text.png"))  # the photo has grain as well
    assert record["sigma"] == pytest.approx(np.hypot(sigma, own), rel=0.15)
    paper_only = pcaimage.denoise(read("page.png"), page=True, strength=0)
    assert (read("page.denoised.png") != paper_only).any() == is_denoised


def test_a_folder(run, noisy):
    run("denoise . -o out --effort fast --jobs 1")
    assert {path.name for path in Path("out").iterdir()} == {
        "noisy.denoised.png",
        "photo.denoised.png",
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--sigma -1", "sigma must be"),
        ("-k 500", "only 192 values"),
        ("--reference missing.png", "the reference missing.png"),
        ("--reference small.png", "the reference is (8, 8, 3)"),
        ("--reference photo.png -o photo.png --force", "input"),
        ("-o photo.png", "--force"),
    ],
)
def test_one_line_errors_and_nothing_written(run, noisy, scratch, options, cause):
    Image.fromarray(noisy[:8, :8]).save("small.png")
    before = {path: path.read_bytes() for path in scratch.iterdir()}
    (line,) = run(f"denoise noisy.png {options}", status=1).stderr.splitlines()
    assert cause in line
    assert {path: path.read_bytes() for path in scratch.iterdir()} == before


def test_strip_refuses_a_pdf_that_it_would_leave_whole(run, noisy, scratch):
    Image.fromarray(noisy).save("scan.pdf", author="Zoë")
    assert "cannot clear a PDF" in run("denoise scan.pdf --strip", 1).stderr
    assert not (scratch / "scan.denoised.pdf").exists()


def test_strip_takes_the_place_off_the_residual_too(records, noisy):
    tifffile.imwrite("map.tif", noisy, extratags=[(33922, "d", 6, (0, 0, 0, 5, 50, 0))])
    (record,) = records("denoise map.tif --strip --residual --effort fast")
    for name in (record["output"], record["residual"]):
        assert not next(read_pages(name)).metadata.geo_tags


def test_the_noise_is_worded_plainly(run, noisy):
    np.save("flat.npy", np.full((20, 20), 7, np.uint16))
    assert "no noise found" in run("denoise flat.npy").stdout
    assert "noise sigma 6350" in run("denoise flat.npy --sigma 6351 --strength 0").stdout


def test_a_patch_that_would_be_ignored_is_refused(run):
    assert "textbook method" in run("denoise photo.png --patch 4", 1).stderr


@pytest.mark.parametrize("command", ["compress", "denoise"])
def test_blas_runs_on_one_thread(images, tmp_path, command):
    script = (
        "import sys, threadpoolctl, pcaimage.cli\n"
        "pcaimage.cli.main(sys.argv[1:], standalone_mode=False)\n"
        "print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()})"
    )
    arguments = [sys.executable, "-c", script, command, images / "text.png", "-o", tmp_path]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    result = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert result.stdout.endswith("{1}\n"), result.stderr


def test_the_result_line_says_what_noise_was_found(run, scratch):
    scene = np.linspace(2, 60, 64) * np.ones((6, 64, 1))
    np.save("frames.npy", np.uint8(np.random.default_rng(0).poisson(scene)))
    line = run("denoise frames.npy --axes TYX --dtype float32 --effort fast").stdout
    assert line.count("\n") == 1 and "  6 pages  noise sigma " in line
    assert line.endswith("(strongest in the highlights)  6 frames together\n")
    result = np.load("frames.denoised.npy")
    assert result.dtype == np.float32
    assert np.std(result - scene) < 1


def test_a_sigma_for_each_band_and_floats_from_a_png(run, noisy):
    run("denoise noisy.png --sigma 20,20,0 --dtype float32 --effort fast")
    result = tifffile.imread("noisy.denoised.tif")
    np.testing.assert_array_equal(result[..., 2], noisy[..., 2])
    assert np.std(result[..., 0] - noisy[..., 0]) > 10
