import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio
from sklearn.decomposition import PCA

import pcaimage


@pytest.fixture
def noisy(scratch):
    clean = np.asarray(Image.open("photo.png"))
    noise = np.random.default_rng(0).normal(0, 20, clean.shape)
    pixels = np.clip(clean + noise, 0, 255).astype(np.uint8)
    Image.fromarray(pixels).save("noisy.png")
    return pixels


@pytest.mark.parametrize("layout", ["", "--method rows", "--patch 4 --effort fast"])
def test_the_figures_are_those_of_compress(records, layout):
    rows = records(f"compare photo.png -k 3,20 --no-figure {layout}")
    for row, k in zip(rows, (3, 20), strict=True):
        (alone,) = records(f"compress photo.png -k {k} -o {k}.pcai {layout}")
        assert row["bytes"] == Path(f"{k}.pcai").stat().st_size
        for figure in ("input", "k", "ratio", "psnr", "ssim", "variance_kept"):
            assert row[figure] == alone[figure]


@pytest.mark.parametrize(
    ("options", "ks"), [("--method bands", [1, 2, 3]), ("-k 9,1-7:3", [1, 4, 7, 9])]
)
def test_the_values_of_k(records, options, ks):
    assert [row["k"] for row in records(f"compare photo.png --no-figure {options}")] == ks


def test_the_sweep_closes_in_on_the_k_that_both_commands_recommend(run, records):
    rows = records("compare photo.png --no-figure")
    (chosen,) = [row for row in rows if row["recommended"]]
    assert records("analyze photo.png")[0]["recommendation"]["command"] == chosen["command"]
    assert sum(chosen["k"] / 2 <= row["k"] <= chosen["k"] for row in rows) >= 4

    pixels = np.asarray(Image.open("photo.png"), float)
    patches = pixels.reshape(8, 8, 12, 24).swapaxes(1, 2).reshape(96, 192)

    def share_above_35_db(k):
        pca = PCA(k, svd_solver="full").fit(patches)
        errors = np.square(pca.inverse_transform(pca.transform(patches)) - patches).mean(axis=1)
        return np.mean(errors < 255**2 / 10**3.5)

    assert share_above_35_db(chosen["k"]) > 0.94 and share_above_35_db(chosen["k"] - 1) < 0.95


def test_the_last_line_is_a_command_that_makes_the_recommended_file(run, records):
    Path("photo.png").rename("-my $photo's.png")
    line = """compare "./-my $photo's.png" -k 3,90 --patch 6 --effort fast --no-figure"""
    *_, reason, command = run(line).stdout.splitlines()
    assert reason.startswith("Recommended: k = 90, the first tried above")
    (made,) = records(command.strip().removeprefix("pcaimage"))
    assert made["bytes"] == records(line)[1]["bytes"]


def test_a_file_larger_than_the_input_is_called_so(run, records):
    Image.open("photo.png").save("small.jpg", quality=30)
    (row,) = records("compare small.jpg -k 60 --no-figure")
    excess = row["bytes"] / Path("small.jpg").stat().st_size - 1
    assert f"{excess:.0%} larger than the input" in run("compare small.jpg -k 60").stdout


def test_saving_both_kinds_of_report_sweeps_once(scratch, monkeypatch):
    comparison = pcaimage.compare("photo.png", k=[2, 5])
    monkeypatch.delattr("pcaimage.reports.comparison.sweeps.encode_sweep")
    assert comparison.save("a.html").exists() and comparison.save("a.png").exists()


def test_without_a_twin_the_errors_are_estimated(records, photo):
    clean = photo[40:232, 140:332] * 0.6 + 50
    np.save("clean.npy", clean)
    np.save("noisy.npy", clean + np.random.default_rng(1).normal(0, 15, clean.shape))
    guessed = records("compare noisy.npy --denoise -k 2,6,14,40,100")
    known = records("compare noisy.npy --reference clean.npy -k 2,6,14,40,100 --no-figure")
    for guess, truth in zip(guessed, known, strict=True):
        for side in ("", "automatic_", "noisy_"):
            error = truth["peak"] * 10 ** (-truth[f"{side}psnr"] / 20)
            assert guess[f"{side}estimated_rmse"] == pytest.approx(error, rel=0.2)
        assert guess["best"] == truth["best"]


def test_a_clean_picture_is_left_alone(run):
    np.save("ramp.npy", np.add.outer(range(64), range(64)).astype(np.uint8))
    assert "keep the input" in run("compare ramp.npy --denoise -k 1,4").stdout.splitlines()[-1]


def test_no_k_is_best_while_the_curve_still_rises(run, noisy):
    printed = run("compare noisy.png --reference photo.png -k 1-3 --no-figure").stdout
    assert "best" not in printed and "still improving at k = 3, so try a larger k" in printed
    assert printed.endswith("  pcaimage denoise noisy.png\n")


def test_layouts_each_take_the_k_that_they_can(records):
    rows = records("compare photo.png -k 2,30 --method patches,rows --patch 2,8")
    assert [(row["method"], row["patch"], row["k"]) for row in rows] == [
        ("patches", 2, 2),
        ("patches", 8, 2),
        ("patches", 8, 30),
        ("rows", None, 2),
        ("rows", None, 30),
    ]
    assert Path(rows[0]["output"]) == Path("photo.compare.png")


def test_csv_has_a_row_for_each_k_and_keeps_the_name_as_text(run):
    Path("photo.png").rename("=$1+1$.png")
    printed = run("compare =$1+1$.png -k 2,4 --csv -o out.pdf").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [(row["input"], row["k"]) for row in rows] == [("'=$1+1$.png", k) for k in "24"]
    assert Path("out.pdf").read_bytes().startswith(b"%PDF")


def test_csv_passes_no_escape_to_the_terminal(run):
    Path("photo.png").rename("a\x1b]0;b\x07.png")
    printed = run("compare 'a\x1b]0;b\x07.png' -k 2 --csv -o 'c\x1b.svg'").stdout
    assert "a\\x1b]0;b" in printed and "\x1b" not in printed and "\x07" not in printed


def test_peers_are_read_at_the_same_size(records):
    (row,) = records("compare photo.png -k 20 --peers -o out.svg")
    photo = Image.open("photo.png")
    for quality in range(1, 100):
        photo.save("peer.jpg", quality=quality, optimize=True)
        if Path("peer.jpg").stat().st_size >= row["bytes"]:
            break
    jpeg = peak_signal_noise_ratio(np.asarray(photo), np.asarray(Image.open("peer.jpg")))
    assert row["jpeg_psnr"] == pytest.approx(jpeg, abs=0.5)
    (own,) = records(f"compress photo.png --size {row['bytes']} --tune psnr")
    assert row["psnr_mode_psnr"] == pytest.approx(own["psnr"], abs=0.5)
    assert row["avif_psnr"] > row["webp_psnr"] > row["jpeg_psnr"]
    assert all(name in Path("out.svg").read_text() for name in ("JPEG", "WebP", "AVIF"))


def test_peers_that_cannot_hold_the_picture_are_left_out(run):
    np.save("deep.npy", np.asarray(Image.open("photo.png")) * np.uint16(9))
    result = run("compare deep.npy -k 5,10 --peers --no-figure")
    assert "left out JPEG, WebP, AVIF" in result.stderr
    assert "--psnr" in result.stdout and "against a peak of" in result.stdout


def test_a_reference_finds_the_best_k_beside_the_automatic_denoiser(records, noisy):
    clean = np.asarray(Image.open("photo.png"))
    (best,) = [row for row in records("compare noisy.png --reference photo.png") if row["best"]]
    every = records("compare noisy.png --reference photo.png -k 1-30 --no-figure")
    assert best["k"] == max(every, key=lambda row: row["psnr"])["k"]
    for figure, result in {
        "psnr": pcaimage.denoise(noisy, k=best["k"]),
        "automatic_psnr": pcaimage.denoise(noisy),
        "noisy_psnr": noisy,
    }.items():
        assert best[figure] == pytest.approx(peak_signal_noise_ratio(clean, result))


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 1), "u1"), ((3, 900), "u2"), ((30, 100, 3), "u1"), ((400, 9), "f4"), ((20, 20, 7), "i2")],
)
def test_any_shape_makes_a_figure_of_sensible_size(run, shape, dtype):
    np.save("odd.npy", np.random.default_rng(0).uniform(0, 200, shape).astype(dtype))
    run("compare odd.npy")
    width, height = Image.open("odd.compare.png").size
    assert 0.5 < height / width < 1.3


@pytest.mark.parametrize("options", ["", "--reference page.npy"])
def test_a_one_bit_page_is_refused(run, options):
    np.save("page.npy", np.eye(20, dtype=bool))
    assert "1-bit page" in run(f"compare page.npy {options}", 1).stderr


def test_a_blank_picture_is_exact(run):
    np.save("blank.npy", np.zeros((20, 20), np.uint8))
    assert "exact" in run("compare blank.npy -k 1,5 --peers").stdout


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("-k 193", 1, "photo.png: k can be at most 192"),
        ("--crop 90,0,20,20", 1, "reaches outside"),
        ("--reference small.npy", 1, "the reference is (4, 4)"),
        ("--reference missing.png", 1, "missing.png: cannot be read"),
        ("-k 2 -o photo.png -f", 1, "is an input"),
        ("--patch 4,99", 1, "patch must be"),
        ("--method rows --patch 4", 2, "--patch"),
        ("--method cubes", 2, "cubes"),
        ("--json --csv", 2, "conflict"),
        ("-o out.gif", 2, ".pdf or .html"),
    ],
)
def test_bad_input_gets_one_line(run, options, status, cause):
    np.save("small.npy", np.zeros((4, 4), np.uint8))
    message = run(f"compare photo.png {options}", status).stderr
    assert cause in message and message.count("\n") == 1
