import csv
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

import pcaimage
from pcaimage.picture import storage
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


@pytest.fixture
def crops(scratch, photo):
    """Twelve small pictures in two subfolders of `set`, and their matrix in the order read."""
    pictures = [photo[30 * i : 30 * i + 10, 200:212] for i in range(12)]
    for index, pixels in enumerate(pictures):
        folder = Path("set", "=cats" if index < 6 else "dogs")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{index:02}.png")
    return np.reshape(pictures, (12, -1))


@pytest.fixture
def table(scratch):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 12)) * 3 + rng.normal(size=(80, 12))
    np.save("table.npy", values)
    Path("labels.txt").write_text("a\nb\n" * 40)
    return values


def read_csv(path):
    with Path(path).open(newline="") as file:
        return list(csv.reader(file))


def test_a_picture_gives_the_k_of_each_rule(records):
    (found,) = records("analyze photo.png")
    pixels = np.asarray(Image.open("photo.png"))
    patches = pixels.reshape(8, 8, 12, 24).swapaxes(1, 2).reshape(96, 192).astype(float)
    for share in (90, 95, 99):
        assert found[f"k_{share}"] == PCA(share / 100).fit(patches).n_components_
    assert found["k_kaiser"] == (np.linalg.eigvalsh(np.corrcoef(patches.T)) > 1).sum()
    assert_allclose(found["explained_variance"], PCA(95).fit(patches).explained_variance_)
    assert Image.open(found["output"]).width > 1000 and found["output"] == "photo.analysis.png"


@pytest.mark.parametrize("options", ["--method rows", "--method bands --standardize", "--patch 32"])
def test_each_layout_prints_its_rules_and_draws(run, options):
    printed = run(f"analyze photo.png {options} -o out.svg").stdout
    assert "95% of the variance: k = " in printed and "noise edge: k = " in printed
    assert "PC1" in Path("out.svg").read_text()


def test_a_colour_is_not_taken_for_noise(photo):
    assert pcaimage.analyze(photo, method="bands").recommendation.k == 3


def test_no_component_is_recommended_for_noise_alone(photo):
    noisy = photo[..., 1] + np.random.default_rng(0).normal(0, 40, photo.shape[:2])
    result = pcaimage.analyze(noisy)
    assert result.recommendation.k == result.k_noise < 32
    assert result.recommendation.command == f"pcaimage.compress(data, k={result.k_noise})"


def test_a_cube_leaves_out_missing_pixels_and_dead_bands(records):
    rng = np.random.default_rng(0)
    cube = rng.random((20, 30, 2)) @ rng.random((2, 9)) + rng.normal(0, 0.001, (20, 30, 9))
    cube[0, :4, 1] = cube[..., 8] = np.nan
    np.save("cube.npy", cube)
    (found,) = records("analyze cube.npy -k 2 --scores scores.csv")
    assert (found["samples"], found["k_noise"]) == (596, 2)
    header, first, *_ = read_csv("scores.csv")
    assert header == ["x", "y", "PC1", "PC2"] and first[:2] == ["4", "0"]
    expected = PCA(2).fit_transform(cube[..., :8].reshape(-1, 8)[4:])
    assert_allclose(np.float64(first[2:]), expected[0])


@pytest.mark.parametrize("in_memory", [2**30, 0])
def test_a_set_exports_named_scores_from_memory_or_disk(run, crops, monkeypatch, in_memory):
    monkeypatch.setattr(storage, "LARGEST_IN_MEMORY", in_memory)
    run("analyze set -k 1,3 --dims 3 --scores scores.csv")
    header, *rows = read_csv("scores.csv")
    assert header == ["file", "label", "PC1", "PC2", "PC3"]
    assert [row[:2] for row in rows[5:7]] == [["'=cats/05.png", "'=cats"], ["dogs/06.png", "dogs"]]
    assert_allclose(np.float64([row[2:] for row in rows]), PCA(3).fit_transform(crops), atol=1e-6)
    assert Path("set.analysis.png").exists()


def test_a_figure_written_into_the_set_does_not_join_it(records, crops):
    for output in ("set", "set/figure.png", "set/figure.png"):
        assert records(f"analyze set -o {output}")[0]["samples"] == 12


def test_a_member_is_never_overwritten(run, crops):
    before = Path("set/dogs/06.png").read_bytes()
    assert "is an input" in run("analyze set -o set/dogs/06.png --force", 1).stderr
    assert Path("set/dogs/06.png").read_bytes() == before


def test_a_picture_of_another_size_is_named(run, crops):
    Path("photo.png").rename("set/dogs/big.png")
    message = run("analyze set", 1).stderr
    assert "set/dogs/big.png: it has 96" in message and message.count("\n") == 1


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_a_table_is_standardised_and_scored(records, table, dims):
    line = f"analyze table.npy --table --labels labels.txt --dims {dims} --standardize"
    (found,) = records(f"{line} --scores scores.npy")
    expected = PCA().fit_transform((table - table.mean(axis=0)) / table.std(axis=0, ddof=1))
    assert_allclose(np.load("scores.npy"), expected, atol=1e-9)
    assert found["total_variance"] == pytest.approx(12)


@pytest.mark.parametrize("label", ["{}", "sample {}"])
def test_a_label_for_every_row_is_not_listed(run, table, label):
    Path("labels.txt").write_text("\n".join(map(label.format, range(80))))
    run("analyze table.npy --table --labels labels.txt -o out.svg")
    assert ("Label" if label == "{}" else "80 groups") in Path("out.svg").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.png", "missing.png: cannot be read"),
        ("photo.png --table", "it is not text"),
        ("photo.png -o out.jpg", "must end in .png, .svg or .pdf"),
        ("photo.png -o nowhere/out.png", "folder does not exist"),
        ("photo.png -o photo.png -f", "is an input"),
        ("photo.png --patch 0", "patch must be"),
        ("photo.png --labels labels.txt", "goes with --table"),
        ("table.npy --table --method rows", "for a single picture"),
        ("table.npy --table --labels short.txt", "short.txt: there are 2 labels for 80 rows"),
        ("flat.npy --table", "no variance"),
        ("holed.npy --table", "NaN"),
        ("cut.npy --table", "cannot read the array"),
        ("empty", "holds no pictures"),
    ],
)
def test_bad_input_gets_one_line(run, table, line, cause):
    np.save("flat.npy", np.ones((5, 3)))
    np.save("holed.npy", [[1, np.nan], [2, 3], [4, 5]])
    Path("cut.npy").write_bytes(Path("table.npy").read_bytes()[:300])
    Path("short.txt").write_text("a\nb\n")
    Path("empty").mkdir()
    usage = any(words in cause for words in ("must end", "goes with", "single picture"))
    message = run(f"analyze {line}", 2 if usage else 1).stderr
    assert cause in message and message.count("\n") == 1


def test_a_csv_table_is_named_labelled_and_advised_to_standardise(run, records):
    wine = load_wine(as_frame=True)
    wine.data.assign(grape=wine.target).to_csv("wine.csv", sep=";", decimal=",", index=False)
    *_, reason, command = run(
        "analyze wine.csv --table --label-column grape -o w.svg"
    ).stdout.splitlines()
    assert "k = 3" in reason and "proline" in reason and "flavanoids" in Path("w.svg").read_text()
    (found,) = records(command.strip().removeprefix("pcaimage"))
    expected = PCA(3).fit((wine.data - wine.data.mean()) / wine.data.std())
    assert list(found["loadings"]) == wine.feature_names
    assert_allclose(list(found["loadings"].values()), expected.components_.T)
    assert [row[1] for row in read_csv("wine.scores.csv")[1:]] == [*map(str, wine.target)]


@pytest.fixture
def cube():
    """Two materials in 20 bands, one of which holds far more noise than they hold signal."""
    rng = np.random.default_rng(0)
    shares = gaussian_filter(rng.normal(size=(48, 40, 2)), (4, 4, 0)) * 20
    noise = rng.normal(size=(48, 40, 20)) * np.where(np.arange(20) == 7, 30, 0.1)
    return shares, (100 + shares @ rng.normal(size=(2, 20)) + noise).astype(np.float32)


def test_noise_weighting_puts_the_signal_first(cube):
    shares, values = cube

    def explained(**options):
        result = pcaimage.analyze(values, k=2, **options)
        return result.k_noise, LinearRegression().fit(result.scores, shares.reshape(-1, 2)).score(
            result.scores, shares.reshape(-1, 2)
        )

    assert explained()[1] < 0.7
    assert explained(noise_weighted=True) == (2, pytest.approx(1, abs=0.01))


def test_score_images_keep_their_place_on_the_map(run, cube):
    values = cube[1]
    values[3, 4] = -9999
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
    with rasterio.open(
        "cube.tif", "w", "GTiff", 40, 48, 20, dtype="float32", nodata=-9999, **place
    ) as file:
        file.write(values.transpose(2, 0, 1))
        file.descriptions = [f"band {number}" for number in range(20)]
    run("analyze cube.tif -k 3 --scores pcs.tif")
    valid = values[..., 0] != -9999
    with rasterio.open("pcs.tif") as file:
        assert (file.crs, file.transform) == (place["crs"], place["transform"])
        assert file.descriptions == ("PC1", "PC2", "PC3")
        scores = file.read(masked=True).transpose(1, 2, 0)
    assert np.array_equal(scores.mask.any(axis=2), ~valid)
    assert_allclose(scores[valid], PCA(3).fit_transform(values[valid].astype(float)), atol=1e-3)


def test_loadings_are_drawn_by_wavelength_without_bad_bands(cube):
    wavelengths = tuple(range(400, 800, 20))
    metadata = Metadata("bands", wavelengths=wavelengths, wavelength_unit="nm", bad_bands=(7,))
    result = pcaimage.analyze(Picture(cube[1], metadata=metadata))
    charts = [axes for axes in result.figure().axes if axes.get_xlabel() == "Wavelength (nm)"]
    x, y = charts[0].lines[-1].get_data()
    assert tuple(x) == wavelengths and np.isnan(y[7]) and result.k_99 == 2
