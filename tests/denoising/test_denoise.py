import io
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image
from scipy import ndimage

from pcaimage import PCA, PictureError, SettingError, denoise, estimate_noise, parallel
from pcaimage.denoising.non_local import grouped
from pcaimage.denoising.pictures import denoise_picture
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.denoising.textbook import sweep
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def psnr(picture, truth):
    return 10 * np.log10(255**2 / (np.mean(np.square(np.float64(picture) - truth)) + 1e-12))


def add_noise(picture, sigma):
    return np.float32(picture + sigma * np.random.default_rng(0).normal(size=picture.shape))


def to_bytes(picture):
    return np.uint8(np.rint(picture).clip(0, 255))


def through_jpeg(picture, quality):
    file = io.BytesIO()
    Image.fromarray(to_bytes(picture)).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.fixture(scope="module")
def colour(photo):
    return photo[40:232, 130:322]


@pytest.fixture(scope="module")
def grey(images):
    return np.asarray(Image.open(images / "camera.png"))[60:252, 160:352]


@pytest.fixture(scope="module")
def cube(colour):
    """Three materials, each with a smooth spectrum."""
    spectra = np.exp(-np.square(np.linspace(0, 2, 40) - np.arange(3)[:, None]))
    return colour[:96, :96] @ spectra / 1.8


class TestWhiteNoise:
    @pytest.mark.parametrize(("name", "floor"), [("grey", 29.7), ("colour", 32.1)])
    def test_each_effort_is_cleaner_than_the_last(self, request, name, floor):
        truth = request.getfixturevalue(name)
        noisy = add_noise(truth, 25)
        fast, default, best = (
            psnr(denoise(noisy, sigma=25, effort=effort), truth)
            for effort in ("fast", "default", "best")
        )
        assert floor < fast < default < best

    @pytest.mark.parametrize("sigma", [10, 25, 50])
    @pytest.mark.parametrize("name", ["grey", "colour"])
    def test_needs_no_sigma(self, request, name, sigma):
        truth = request.getfixturevalue(name)
        noisy = add_noise(truth, sigma)
        assert estimate_noise(noisy) == pytest.approx(sigma, rel=0.06)
        blind, told = denoise(noisy, effort="fast"), denoise(noisy, sigma=sigma, effort="fast")
        assert psnr(blind, truth) > psnr(told, truth) - 0.1

    def test_clipped_noise_leaves_black_and_white_as_they_were(self):
        truth = np.repeat([4, 128, 250], 64) * np.ones((128, 1))
        result = denoise(to_bytes(add_noise(truth, 30)))
        means = result.reshape(128, 3, 64)[..., 8:-8].mean(axis=(0, 2))
        np.testing.assert_allclose(means, [4, 128, 250], atol=4)  # uncorrected, 10 out

    def test_photon_noise_is_followed_from_shadows_to_highlights(self, grey):
        noisy = np.random.default_rng(0).poisson(grey / 4) * 4.0
        one_level = denoise(noisy, sigma=float(np.std(noisy - grey)))
        assert psnr(denoise(noisy), grey) > psnr(one_level, grey) + 0.5

    def test_strength_scales_sigma(self, grey):
        noisy = add_noise(grey, 20)
        half = denoise(noisy, sigma=20, strength=0.5, effort="fast")
        np.testing.assert_allclose(half, denoise(noisy, sigma=10, effort="fast"), atol=0.01)
        np.testing.assert_array_equal(denoise(noisy, strength=0), noisy)

    @pytest.mark.parametrize("sigma", [None, 20])
    def test_grey_stored_as_colour(self, grey, sigma):
        noisy = add_noise(grey, 20)
        result = denoise(np.dstack([noisy] * 3), sigma=sigma, effort="fast")
        assert np.ptp(result, axis=2).max() == 0
        assert psnr(result[..., 0], denoise(noisy, sigma=sigma, effort="fast")) > 45


class TestRealNoise:
    @pytest.mark.parametrize(("quality", "gain"), [(75, 4), (85, 4.7), (95, 4.9)])
    def test_noise_saved_as_jpeg(self, colour, quality, gain):
        noisy = through_jpeg(add_noise(colour, 15), quality)
        assert psnr(denoise(noisy), colour) > psnr(noisy, colour) + gain

    def test_best_is_cleaner_on_noise_that_is_not_white(self, colour):
        noisy = through_jpeg(add_noise(colour, 15), 85)
        assert psnr(denoise(noisy, effort="best"), colour) > psnr(denoise(noisy), colour) + 0.05

    def test_a_rough_picture_is_not_made_worse(self, shared_data):
        rocks = np.asarray(Image.open(shared_data / "kodak/kodim13.png"))[128:384, 256:512]
        noisy = through_jpeg(add_noise(rocks, 10), 95)
        assert psnr(denoise(noisy, effort="fast"), rocks) > psnr(noisy, rocks) + 0.3

    def test_grain(self, grey):
        grain = ndimage.gaussian_filter(add_noise(grey * 0, 1), 0.7)
        noisy = to_bytes(grey + grain * 10 / grain.std())
        assert estimate_noise(noisy) == pytest.approx(10, rel=0.25)
        assert psnr(denoise(noisy), grey) > psnr(noisy, grey) + 2

    def test_sixteen_bits_are_judged_as_eight(self, colour):
        noisy = through_jpeg(add_noise(colour, 15), 85)
        deep = denoise(np.uint16(noisy) * 257, effort="fast")
        assert psnr(deep / 257, denoise(noisy, effort="fast")) > 48

    @pytest.mark.parametrize("name", ["photo", "camera", "coffee"])
    def test_a_clean_photo_is_left_nearly_alone(self, images, name):
        clean = np.asarray(Image.open(images / f"{name}.png"))
        assert psnr(denoise(clean, effort="fast"), clean) > 40

    def test_line_art_is_not_noise(self):
        art = np.uint8(np.random.default_rng(0).random((40, 40)) > 0.7).repeat(3, 0).repeat(3, 1)
        assert psnr(denoise(art * 255), art * 255) > 45

    @pytest.mark.parametrize(
        ("name", "floor"),
        [
            ("camera-noise/d800_iso6400_1_real.png", 35.2),
            ("camera-jpeg/Sony_4_200_3200_door_10_real.JPG", 37.4),
        ],
    )
    def test_cameras(self, shared_data, name, floor):
        truth = np.asarray(Image.open(shared_data / name.replace("_real", "_mean")))
        assert psnr(denoise(Image.open(shared_data / name), effort="fast"), truth) > floor


class TestBands:
    def test_a_cube_with_unequal_noise(self, cube):
        sigmas = np.linspace(3, 40, 40)
        noisy = add_noise(cube, sigmas)
        assert estimate_noise(noisy) == pytest.approx(np.sqrt(np.mean(sigmas**2)), rel=0.02)
        assert psnr(denoise(noisy), cube) > max(41, psnr(denoise(noisy, method="bands"), cube) + 3)

    def test_a_lone_pixel_of_another_material_survives(self, cube):
        truth = cube.copy()
        truth[50, 50, 20:23] += 70
        result = denoise(add_noise(truth, 5))
        assert (result - cube)[50, 50, 20:23].min() > 50

    def test_dead_and_missing_bands_stay_as_they_are(self, cube):
        noisy = add_noise(cube, 10)
        noisy[..., 3], noisy[..., 7] = 5, np.nan
        result = denoise(noisy)
        np.testing.assert_array_equal(result[..., [3, 7]], noisy[..., [3, 7]])
        assert psnr(result[..., 8:], cube[..., 8:]) > 40

    @pytest.mark.parametrize("bands", [2, 4, 7])
    def test_a_few_bands_in_different_units(self, cube, bands):
        truth, units = cube[..., :: 40 // bands][..., :bands], 10.0 ** np.arange(bands)
        assert psnr(denoise(add_noise(truth, 15) * units) / units, truth) > 33

    def test_a_cube_on_disk_goes_through_in_tiles(self, cube, tmp_path, monkeypatch):
        noisy = add_noise(cube, 20)
        whole = denoise(noisy)
        np.save(tmp_path / "cube.npy", noisy)
        monkeypatch.setattr(grouped, "_TILE_SAMPLES", 1)
        tiled = denoise(np.load(tmp_path / "cube.npy", mmap_mode="r"))
        assert 0 < abs(psnr(tiled, cube) - psnr(whole, cube)) < 0.1


class TestTextbook:
    def test_rows_is_the_rank_k_reconstruction(self, grey):
        noisy = np.float64(add_noise(grey, 20))
        pca = PCA(12).fit(noisy)
        expected = pca.inverse_transform(pca.transform(noisy))
        np.testing.assert_allclose(denoise(noisy, k=12, method="rows"), expected, atol=1e-6)

    def test_patches_is_the_mean_of_all_overlapping_reconstructions(self, photo):
        noisy = np.float64(add_noise(photo[:300, :280], 20))  # large enough for one grid to do
        pca = PCA(9).fit(noisy.reshape(75, 4, 70, 12).swapaxes(1, 2).reshape(-1, 48))
        total = np.zeros_like(noisy)
        for y, x in np.ndindex(4, 4):
            cut = np.s_[y : y + 296, x : x + 276]
            samples = noisy[cut].reshape(74, 4, 69, 12).swapaxes(1, 2).reshape(-1, 48)
            rebuilt = pca.inverse_transform(pca.transform(samples))
            total[cut] += rebuilt.reshape(74, 69, 4, 12).swapaxes(1, 2).reshape(296, 276, 3)
        inner = np.s_[4:-8, 4:-8]
        np.testing.assert_allclose(
            denoise(noisy, k=9, patch=4)[inner], total[inner] / 16, atol=1e-6
        )

    def test_all_the_components_give_the_picture_back(self, colour):
        np.testing.assert_array_equal(denoise(colour, k=192), colour)

    @pytest.mark.parametrize("method", ["patches", "rows"])
    def test_the_chosen_k_is_about_the_best(self, grey, method):
        picture = Picture(add_noise(grey, 25))
        chosen = denoise_picture(picture, DenoiseSettings(method=method))
        best = max(psnr(page.pixels, grey) for page in sweep(picture, range(2, 40, 2), method))
        assert psnr(chosen.picture.pixels, grey) > best - 0.2

    def test_variance_keeps_the_fewest_components_that_hold_it(self, grey):
        picture = Picture(add_noise(grey, 25))
        result = denoise_picture(picture, DenoiseSettings(variance=0.9))
        fewer = denoise_picture(picture, DenoiseSettings(k=result.k - 1))
        assert fewer.variance_kept < 0.9 <= result.variance_kept


@pytest.mark.parametrize("asked", [{"effort": "fast"}, {"k": 14}], ids=["automatic", "textbook"])
class TestMaskedValues:
    def test_nan_stays_and_disturbs_nothing(self, grey, asked):
        noisy = add_noise(grey, 20)
        holed = np.where(np.random.default_rng(1).random(grey.shape) < 0.03, np.nan, noisy)
        holed[:70, :90], holed[100, 100] = np.nan, -np.inf
        result, valid = denoise(holed, **asked), np.isfinite(holed)
        np.testing.assert_array_equal(result[~valid], holed[~valid])
        unmasked = psnr(denoise(noisy, **asked)[valid], grey[valid])
        assert psnr(result[valid], grey[valid]) > unmasked - 0.5

    def test_nodata_is_neither_lost_nor_made(self, grey, asked):
        pixels = to_bytes(add_noise(grey, 20))
        pixels[:50] = 30
        picture = Picture(pixels, grey, Metadata(nodata=30, dpi=(300, 300)))
        result = denoise_picture(picture, DenoiseSettings(**asked)).picture
        np.testing.assert_array_equal(result.pixels == 30, pixels == 30)
        assert result.alpha is grey
        assert result.metadata == picture.metadata

    def test_the_nodata_value_itself_makes_no_difference(self, grey, asked):
        results = []
        for nodata in (-9999, 3e38):
            pixels = add_noise(grey, 20)
            pixels[:, 100:130] = nodata
            picture = Picture(pixels, metadata=Metadata(nodata=nodata))
            results.append(denoise_picture(picture, DenoiseSettings(**asked)).picture.pixels)
        np.testing.assert_array_equal(results[0][:, :100], results[1][:, :100])


class TestAnyInput:
    @pytest.mark.parametrize(
        ("dtype", "scale", "offset"),
        [
            ("uint16", 100, 20000),
            (">i2", 20, -3000),
            ("int64", 1e6, 1e15),
            ("float16", 1 / 255, 0),
            ("float32", 1e-20, 0),
            ("float64", 1, 1e12),
            ("float64", 1e200, 0),
        ],
    )
    def test_types_and_ranges(self, grey, dtype, scale, offset):
        noisy = add_noise(grey, 20)
        result = denoise((np.float64(noisy) * scale + offset).astype(dtype), effort="fast")
        assert result.dtype.name == np.dtype(dtype).name
        expected = psnr(denoise(noisy, effort="fast"), grey)
        assert psnr((np.float64(result) - offset) / scale, grey) == pytest.approx(
            expected, abs=0.05
        )

    def test_faint_noise_beside_huge_edges(self):
        truth = np.kron(np.random.default_rng(0).integers(100, 60000, (3, 3)), np.ones((48, 48)))
        error = denoise(np.uint16(np.rint(add_noise(truth, 3)))) - truth
        assert error.std() < 2
        assert np.abs(error).max() < 20

    @given(
        pixels=arrays.arrays(
            st.sampled_from(["uint8", "int8", "uint16", "int32", "uint64", "float16", "float32"]),
            st.tuples(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 3, 4, 17])),
        ),
        asked=st.sampled_from(
            [
                {},
                {"sigma": 5, "effort": "best"},
                {"k": 1},
                {"method": "rows"},
                {"method": "patches", "patch": 3},
            ]
        ),
    )
    def test_any_array_keeps_its_shape_type_and_gaps(self, pixels, asked):
        result = denoise(pixels, **asked)
        assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
        np.testing.assert_array_equal(np.isfinite(result), np.isfinite(pixels))

    @pytest.mark.parametrize("shape", [(1, 1), (1, 50), (5, 3, 3), (64, 64), (40, 40, 20)])
    @pytest.mark.parametrize("asked", [{}, {"sigma": 10}, {"method": "patches", "patch": 2}])
    def test_a_constant_picture_is_unchanged(self, shape, asked):
        for value in (0, 77, 255):
            assert (denoise(np.full(shape, value, np.uint8), **asked) == value).all()

    def test_a_narrow_strip(self, grey):
        assert psnr(denoise(add_noise(grey[:9], 25)), grey[:9]) > 26

    def test_one_bit_pages_come_back_as_copies(self, grey):
        page = grey > 100
        result = denoise(page, sigma=25)
        np.testing.assert_array_equal(result, page)
        assert not np.shares_memory(result, page)

    def test_read_only_strided_arrays_and_pillow_images(self, colour):
        noisy = to_bytes(add_noise(colour[:64, :64], 20))
        expected = denoise(noisy)
        strided = np.asfortranarray(noisy[::-1])[::-1]
        strided.flags.writeable = False
        np.testing.assert_array_equal(denoise(strided), expected)
        alpha = colour[:64, :64, 0]
        result = denoise(Image.fromarray(np.dstack([noisy, alpha])))
        np.testing.assert_array_equal(result, np.dstack([expected, alpha]))

    @pytest.mark.parametrize(
        "asked",
        [
            {"sigma": -1},
            {"sigma": np.nan},
            {"strength": "1"},
            {"effort": "most"},
            {"k": 0},
            {"k": 65},
            {"k": 3, "variance": 0.9},
            {"k": 3, "sigma": 5},
            {"method": "columns"},
        ],
    )
    def test_bad_settings(self, grey, asked):
        with pytest.raises(SettingError):
            denoise(grey, **asked)

    def test_not_a_picture(self):
        with pytest.raises(PictureError):
            denoise(np.zeros(5))


class TestTilesAndThreads:
    def test_no_seams_and_one_result_for_any_thread_count(self, grey, monkeypatch):
        noisy = add_noise(grey, 25)
        whole = denoise(noisy)
        monkeypatch.setattr(grouped, "_TILE", 64)
        results = []
        for threads in (1, 3):
            with parallel.using(threads=threads):
                results.append(denoise(noisy))
        np.testing.assert_array_equal(*results)
        assert 0 < abs(psnr(results[0], grey) - psnr(whole, grey)) < 0.1
        steps = np.abs(np.diff(results[0] - whole, axis=1))
        assert steps[:, [63, 127]].mean() < 1  # less than a grey level, under noise of 25

    @pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
    def test_from_threads_and_after_fork(self, colour):
        noisy = add_noise(colour[:64, :64], 20)
        expected = denoise(noisy)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(denoise, [noisy] * 4))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply(denoise, [noisy]))
        for result in results:
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("bands", [(), (3,)])
@pytest.mark.parametrize("share", [0.01, 0.03])
def test_stars_are_not_noise(share, bands):
    random = np.random.default_rng(1)
    stars = (random.random((128, 128)) < share) * random.exponential(60, (128, 128))
    sky = 20 + np.multiply.outer(stars, np.ones(bands))
    noisy = add_noise(sky, 2)
    assert estimate_noise(noisy) == pytest.approx(2, rel=0.2)
    assert psnr(denoise(noisy, effort="fast"), sky) > psnr(noisy, sky) + 3


def test_a_small_clean_face_is_not_taken_for_noise(photo):
    face = photo[80:144, 170:266]
    assert np.abs(denoise(face, effort="fast") - face.astype(int)).mean() < 0.5
