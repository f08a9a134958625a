"""`compare` and `analyze` where they meet measured data, other commands and other processes."""

import pickle
import shlex

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from spectral.io import envi

import pcaimage
from pcaimage.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, small):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "set").mkdir()
    for name, pixels in ("a", small), ("b", small[::-1]), ("c", small // 2):
        Image.fromarray(pixels).save(f"set/{name}.png")


def save_scaled(name, values, scale, offset):
    image = nibabel.Nifti1Image(np.round((values - offset) / scale).astype("i2").T, np.eye(4))
    image.header.set_slope_inter(scale, offset)
    image.to_filename(name)


@pytest.mark.parametrize("twin", ["clean.nii", "clean.npy"])
@pytest.mark.parametrize("data_range", [None, 300])
def test_a_twin_with_another_scaling_is_compared_by_its_values(small, twin, data_range):
    clean = small[..., 1].astype(float)
    noisy = clean + np.random.default_rng(0).normal(0, 10, clean.shape)
    save_scaled("noisy.nii", noisy, 0.05, 100)
    save_scaled("clean.nii", clean, 0.01, 0)
    np.save("clean.npy", clean)
    asked = {"reference": twin, "data_range": data_range, "effort": "fast", "draw": False}
    (row,) = pcaimage.compare("noisy.nii", 5, **asked).rows
    peak = data_range or np.ptp(clean)
    expected = 10 * np.log10(peak**2 / np.square(noisy - clean).mean())
    assert (row.peak, row.noisy_psnr) == pytest.approx((peak, expected), abs=0.01)
    assert row.automatic_psnr > expected + 2


@pytest.fixture
def cube(small):
    """Two materials in 20 bands, of which one holds only strong noise."""
    random, ramp = np.random.default_rng(0), np.linspace(0, 2, 20)
    values = small[..., 1:2] * (1 + ramp) + small[::-1, :, :1] * (2 - ramp)
    values += random.normal(0, 3, values.shape)
    values[..., 3] = random.normal(0, 1e4, values.shape[:2])
    return values.astype("f4")


def test_a_noisy_band_does_not_push_a_signal_past_the_noise_edge(cube):
    assert pcaimage.analyze(cube).k_noise == 3
    assert pcaimage.analyze(cube, noise_weighted=True).k_noise == 2


def test_a_bad_band_sets_neither_the_peak_nor_the_colours(cube):
    envi.save_image("cube.hdr", cube, metadata={"bbl": [int(band != 3) for band in range(20)]})
    result = pcaimage.compare("cube.hdr", [2, 3], effort="fast", draw=False)
    assert f"peak of {np.ptp(np.delete(cube, 3, 2).astype(float)):g}" in result.summary
    assert "bands 17, 11, 5 shown" in result.summary
    assert (result.recommendation.k, pcaimage.analyze("cube.hdr").recommendation.k) == (3, 2)


def test_a_page_is_set_against_its_share_of_the_file(small):
    np.save("stack.npy", np.stack([small] * 4))
    result = pcaimage.compare("stack.npy", 3, axes="TYXS", page=1, effort="fast", draw=False)
    assert result.rows[0].input_bytes == pytest.approx(small.nbytes, rel=0.01)
    assert "a page" in result.summary


def test_the_command_for_a_pcai_does_not_write_over_it():
    pcaimage.compress_file("set/a.png", "a.pcai", effort="fast")
    k, _, command = pcaimage.compare("a.pcai", 3, effort="fast", draw=False).recommendation
    assert CliRunner().invoke(main, shlex.split(command)[1:]).exit_code == 0
    assert pcaimage.info(f"a.k{k}.pcai").k == k


def test_the_call_for_a_first_page_names_it(small):
    data = np.stack([small] * 2)
    k, _, call = pcaimage.analyze(data, axes="TYXS", page=0, standardize=True).recommendation
    assert eval(call, {"pcaimage": pcaimage, "data": data}).scores.shape[1] == k


@pytest.mark.parametrize("draw", [True, False])
@pytest.mark.parametrize("source", ["set/a.png", "set"])
def test_a_comparison_can_be_sent_to_another_process(source, draw):
    result = pcaimage.compare(source, 3, effort="fast", draw=draw)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.rows == result.rows
    assert copy.save("copy.html").read_bytes() == result.save("own.html").read_bytes()


@pytest.mark.parametrize("source", ["set/a.png", "set", "table.csv"])
def test_an_analysis_can_be_sent_to_another_process(source):
    np.savetxt("table.csv", np.random.default_rng(0).random((9, 3)), delimiter=",")
    result = pcaimage.analyze(source, 2)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.save_scores("copy.csv").read_text() == result.save_scores("own.csv").read_text()


@pytest.mark.parametrize("report", [pcaimage.compare, pcaimage.analyze])
def test_an_input_is_refused_as_the_output_before_it_is_read(tmp_path, report):
    (tmp_path / "empty.png").touch()
    with pytest.raises(pcaimage.FileError, match="is an input"):
        report("empty.png", output="empty.png", force=True)
