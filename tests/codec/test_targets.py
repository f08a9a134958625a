"""What each setting promises."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from sklearn.decomposition import PCA

import pcaimage
from pcaimage import SettingError, compress, decompress
from pcaimage.codec.bitstream import container
from pcaimage.codec.encoding.encoder import encode, encode_sweep
from pcaimage.codec.settings import Settings
from pcaimage.pca.layouts import Layout
from pcaimage.picture.model import Picture


def psnr(original, decoded, peak=255):
    error = np.mean((original.astype(float) - decoded) ** 2)
    return 10 * np.log10(peak**2 / error) if error else np.inf


def header(data):
    return container.read_page(data, 0).header


def rank_k(pixels, method, k):
    layout = Layout(method)
    matrix = layout.to_matrix(pixels).astype(float)
    pca = PCA(k, svd_solver="full").fit(matrix)
    return layout.from_matrix(pca.inverse_transform(pca.transform(matrix)), pixels.shape)


@pytest.fixture(scope="module")
def face(photo):
    return photo[30:230, 130:386]


@pytest.mark.parametrize(
    ("method", "k"),
    [
        *(("patches", k) for k in (1, 5, 20, 80, 150, 192)),
        *(("rows", k) for k in (1, 20, 120)),
        *(("bands", k) for k in (1, 2, 3)),
    ],
)
def test_k_means_exactly_k(face, method, k):
    data = compress(face, k=k, method=method)
    exact, reached = psnr(face, rank_k(face, method, k).clip(0, 255)), psnr(face, decompress(data))
    assert header(data).k == k
    held = psnr(face, np.rint(rank_k(face, method, k)).clip(0, 255))
    assert reached >= held - 0.5 and reached >= min(exact - 0.5, held - 0.04, 50)


def test_k_is_exact_for_16_bits(face):
    deep = face.astype(np.uint16) * 200 + 3000
    exact = psnr(deep, rank_k(deep, "patches", 20))
    assert exact - 0.5 <= psnr(deep, decompress(compress(deep, k=20))) <= exact


def test_variance_chooses_the_fewest_components_that_hold_it(face):
    wanted = PCA(0.99).fit(Layout().to_matrix(face).astype(float))
    stored = header(compress(face, variance=0.99))
    assert stored.k == wanted.n_components_
    assert stored.variance_kept == pytest.approx(wanted.explained_variance_ratio_.sum())


def test_decompress_can_use_fewer_components(face):
    fewer = decompress(compress(face, k=40), k=5)
    assert psnr(face, fewer) == pytest.approx(psnr(face, rank_k(face, "patches", 5)), abs=0.15)


def test_k_above_the_rank_stores_what_exists(caplog):
    blank = np.full((40, 50, 3), 250, np.uint8)
    data = compress(blank, k=20)
    assert header(data).k == 0
    assert (decompress(data) == blank).all()
    assert "above the picture's rank" in caplog.text


def test_a_sweep_gives_the_files_of_separate_runs(face):
    swept = encode_sweep(Picture(face), Settings(k=9), [2, 9])
    assert [encoded.data for encoded in swept] == [compress(face, k=k) for k in (2, 9)]


@pytest.mark.parametrize("target", [24, 33.3, 42, 56])
@pytest.mark.parametrize("options", [{}, {"effort": "fast"}, {"tune": "visual"}])
def test_psnr_lands_just_above_its_target(face, target, options):
    assert 0 <= psnr(face, decompress(compress(face, psnr=target, **options))) - target <= 0.15


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_psnr_goes_as_high_as_integers_do(dtype):
    held = np.iinfo(dtype)
    noise = np.random.default_rng(0).integers(held.min, held.max, (40, 48, 3), dtype, True)
    assert (decompress(compress(noise, psnr=200)) == noise).all()


@pytest.mark.parametrize("target", [120, 200])
def test_floats_reach_any_psnr(face, target):
    floats = face[:64] / 7
    assert psnr(floats, decompress(compress(floats, psnr=target)), np.ptp(floats)) >= target


@pytest.mark.parametrize("size", [700, 5000, 40_000])
def test_size_lands_just_below_its_target(face, size):
    assert 0.97 * size <= len(compress(face, size=size)) <= size


def test_size_is_for_all_pages_together(face):
    pages = [Picture(face), Picture(face[..., 0] > 99), Picture(face[::-1, :, 1])]
    assert 0.97 * 9000 <= len(encode(pages, Settings(size=9000)).data) <= 9000


def test_targets_beyond_either_end_give_that_end(face):
    assert (decompress(compress(face, size=10**7)) == face).all()
    assert len(compress(face, psnr=3)) < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 20}, r"smallest file possible has \d+ bytes"),
        ({"k": 3, "psnr": 45}, r"k=3 reaches at most 2\d\.\d dB"),
        ({"quality": 50, "size": 9000}, "quality and size conflict"),
        ({"k": 0}, "k must be"),
        ({"k": 193}, "k must be at most 192"),
        ({"effort": "slow"}, "fast, default, best"),
    ],
)
def test_what_cannot_be_met_says_what_can(face, options, message):
    with pytest.raises(SettingError, match=message):
        compress(face / 3, **options)


def test_quality_rises_to_50_db(face):
    files = [compress(face, quality=quality) for quality in (1, 30, 80, 100)]
    reached = [psnr(face, decompress(data)) for data in files]
    assert reached == sorted(reached)
    assert reached[-1] >= 50
    assert (decompress(files[2]) == decompress(compress(face))).all()


def tuned_avif(pixels, quality):
    options = {"subsampling": "4:4:4", "advanced": {"tune": "psnr"}}
    Image.fromarray(pixels).save(file := io.BytesIO(), "AVIF", quality=quality, **options)
    return file.tell(), psnr(pixels, np.asarray(Image.open(file)))


@pytest.mark.parametrize(("effort", "share"), [("fast", 0.9), ("default", 0.83), ("best", 0.82)])
def test_photos_are_smaller_than_avif(photo, effort, share):
    size, decibels = tuned_avif(photo[:256], 60)
    assert len(compress(photo[:256], psnr=decibels, effort=effort)) < share * size


def test_text_is_smaller_than_avif():
    page = Image.new("RGB", (400, 200), "white")
    ImageDraw.Draw(page).text((5, 5), pcaimage.compress.__doc__, "navy", ImageFont.load_default(15))
    size, decibels = tuned_avif(np.asarray(page), 60)
    assert len(compress(page, psnr=decibels)) < 0.8 * size


@pytest.mark.parametrize("colours", [2, 5])
def test_a_few_flat_colours_come_back_exactly(colours):
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(colours, 3), dtype=np.uint8)[
        rng.integers(colours, size=(60, 70))
    ]
    data = compress(pixels)
    assert (decompress(data) == pixels).all()
    assert len(data) < pixels.size / 6


def test_grey_saved_as_rgb_stays_grey(images):
    decoded = decompress(compress(Image.open(images / "camera.png").convert("RGB"), quality=5))
    assert not np.ptp(decoded, axis=2).any()


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_k_follows_the_rank_k_picture_at_any_psnr(face, dtype):
    deep = face[:96, :96, 1].astype(dtype) * 3
    deep[40, 40] = 60_000  # a star, which puts every k above 50 dB
    errors = []
    for k in (2, 20, 21, 22, 63, 64):
        held = rank_k(deep, "patches", k).clip(deep.min(), deep.max())
        errors.append(np.mean((decompress(compress(deep, k=k)) - deep.astype(float)) ** 2))
        assert errors[-1] <= 10**0.05 * np.mean(
            (deep - (np.rint(held) if dtype == "u2" else held)) ** 2
        )
    assert errors == sorted(errors, reverse=True) and errors[-1] == 0
