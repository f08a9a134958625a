"""Noise that follows brightness, and the light that denoising must keep."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from pcaimage import SettingError, denoise, estimate_noise
from pcaimage.denoising.light import rounded
from pcaimage.denoising.noise.levels import band_sigmas, draw_noise, signal_count
from pcaimage.denoising.noise.model import find_noise
from pcaimage.denoising.pictures import denoise_picture
from pcaimage.denoising.settings import DenoiseSettings
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def psnr(picture, truth):
    return 10 * np.log10(truth.max() ** 2 / np.mean(np.square(np.float64(picture) - truth)))


def fast(pixels, **asked):
    return denoise(pixels, effort="fast", **asked)


def by_anscombe(counts):
    """With the true noise, and Makitalo and Foi's unbiased inverse."""
    d = np.maximum(fast(2 * np.sqrt(counts + 3 / 8), sigma=1), 1.5**0.5)
    return d**2 / 4 + 1.5**0.5 * (1 / (4 * d) + 5 / (8 * d**3)) - 11 / (8 * d**2) - 1 / 8


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def scene(images):
    return np.asarray(Image.open(images / "camera.png"))[60:252, 160:352] / 255


@pytest.fixture(scope="module")
def colours(photo):
    return photo[40:232, 130:322] / 255


@pytest.fixture(scope="module")
def cube(colours):
    spectra = np.exp(-np.square(np.linspace(0, 2, 60) - np.arange(3)[:, None]))
    return colours[::3, ::3] ** 2 @ spectra / 1.8


class TestPhotons:
    @pytest.mark.parametrize("peak", [3, 30, 300])
    @pytest.mark.parametrize("name", ["scene", "colours", "cube"])
    def test_as_good_as_anscombe_by_hand(self, request, random, name, peak):
        truth = request.getfixturevalue(name) * peak
        counts = np.float32(random.poisson(truth))
        assert estimate_noise(counts) == pytest.approx(truth.mean() ** 0.5, rel=0.08)
        assert psnr(fast(counts), truth) > psnr(by_anscombe(counts), truth) - 0.3

    @pytest.mark.parametrize(
        ("dtype", "scale", "offset"),
        [("int16", 37, -5000), ("float32", 1e-20, 0), ("float64", 1e200, 0), ("float64", 1, 1e12)],
    )
    def test_scale_offset_and_type_do_not_matter(self, scene, random, dtype, scale, offset):
        counts = np.float64(random.poisson(scene * 20))
        result = fast((counts * scale + offset).astype(dtype))
        found = psnr((np.float64(result) - offset) / scale, scene * 20)
        assert found == pytest.approx(psnr(fast(counts), scene * 20), abs=0.05)

    def test_one_bright_star_changes_nothing_else(self, scene, random):
        truth = scene * 20
        counts = np.uint16(random.poisson(truth))
        starred = counts.copy()
        starred[10:13, 10:13] = 60000
        result = fast(starred, dtype="float32")
        assert result[10:13, 10:13].mean() == pytest.approx(60000, rel=0.01)
        alone = psnr(fast(counts, dtype="float32")[32:], truth[32:])
        assert psnr(result[32:], truth[32:]) == pytest.approx(alone, abs=0.1)

    def test_each_band_has_its_own_gain(self, colours, random):
        truth, gains = np.dstack([colours, colours[..., :1]]), np.array([200, 20, 60, 5])
        noisy = random.poisson(truth * gains) / gains
        expected = np.sqrt(truth.mean(axis=(0, 1)) / gains)
        np.testing.assert_allclose(band_sigmas(Picture(noisy)), expected, rtol=0.12)
        assert psnr(fast(noisy)[..., 3], truth[..., 3]) > 26

    def test_after_a_tone_curve_the_shadows_come_clean(self, random):
        grain = ndimage.gaussian_filter(random.normal(size=(192, 192)), 0.6)
        ramp = np.linspace(40, 220, 192) * np.ones((192, 1))
        noisy = np.uint8(np.rint(ramp + grain / grain.std() * 500 / ramp).clip(0, 255))
        cleaned = denoise_picture(Picture(noisy), DenoiseSettings(effort="fast"))
        assert (cleaned.strongest_in, cleaned.white) == ("shadows", False)
        assert (cleaned.picture.pixels - ramp)[:, :40].std() < (noisy - ramp)[:, :40].std() / 2.5

    def test_a_masked_area_stays_as_it_is(self, scene, random):
        noisy = np.float32(random.poisson(scene * 50) + random.normal(10, 1, scene.shape))
        noisy[:, :50] = 0
        assert not fast(noisy)[:, :50].any()

    def test_confocal_frames(self, shared_data):
        noisy, truth = (
            np.asarray(Image.open(shared_data / f"microscopy/Confocal_FISH_1_{kind}.png"))
            for kind in ("real", "mean")
        )
        assert np.mean(np.square(fast(noisy) - np.float64(truth))) < 255**2 / 10**3.2


def smeared(counts):
    return ndimage.gaussian_filter(np.float64(counts), 0.7)


class TestSharedPhotons:
    """Photon noise that neighbours share, so that its curve and its spectrum both count."""

    @pytest.mark.parametrize("mix", [smeared, lambda a: 0.75 * a + 0.25 * np.roll(a, 1, axis=1)])
    def test_the_curve_and_the_spectrum_are_both_found(self, scene, random, mix):
        light = smeared(scene**2 * 150 + 1)
        noisy, truth = mix(random.poisson(light)), mix(light)
        cleaned = denoise_picture(Picture(noisy), DenoiseSettings(effort="fast"))
        assert (cleaned.strongest_in, cleaned.white) == ("highlights", False)
        assert cleaned.sigma == pytest.approx(np.std(noisy - truth), rel=0.15)
        assert psnr(cleaned.picture.pixels, truth) > psnr(noisy, truth) + 3

    @pytest.mark.parametrize(
        ("scale", "offset", "fill"), [(1e-25, 0, 0), (300, -9e3, -9999), (1, 1e9, 0), (1, 0, -3e38)]
    )
    def test_scale_offset_and_a_fill_do_not_matter(self, scene, random, scale, offset, fill):
        light = scene**2 * 80 + 1
        noisy, truth = smeared(random.poisson(light)), smeared(light)[:, 64:]
        filled = noisy * scale + offset
        filled[:, :40] = fill
        result = fast(filled)
        assert (result[:, :40] == fill).all()
        found = psnr((result[:, 64:] - offset) / scale, truth)
        assert found == pytest.approx(psnr(fast(noisy)[:, 64:], truth), abs=0.5)


class TestTexture:
    @pytest.mark.parametrize("side", [20, 32, 64, 96])
    def test_small_parts_of_clean_photos_are_not_read_as_noisy(self, photo, images, side):
        pictures = photo, photo[..., 1], np.asarray(Image.open(images / "coffee.png"))[..., 1]
        found = [
            estimate_noise(picture[y : y + side, x : x + side])
            for picture in pictures
            for y in range(0, len(picture) - side, 70)
            for x in range(0, picture.shape[1] - side, 70)
        ]
        assert np.quantile(found, 0.9) < 4
        assert max(found) < 10

    def test_a_thin_strip_has_noise_only_if_it_is_white(self, random):
        smooth = ndimage.gaussian_filter(random.normal(0, 100, (6, 400)), 1)
        assert estimate_noise(smooth) == 0
        assert estimate_noise(random.normal(0, 5, smooth.shape)) == pytest.approx(5, rel=0.1)

    def test_a_nearly_clean_photo_in_16_bits_keeps_its_grain(self, photo, random):
        truth = photo[:256, :256] * 250.0 + 500
        assert np.std(fast(np.uint16(np.rint(random.normal(truth, 100)))) - truth) < 110


class TestLight:
    @pytest.mark.parametrize("sigma", [None, 25])
    @pytest.mark.parametrize("black", [0, 0.2, 0.5, 0.8])
    def test_undoing_clipped_noise_keeps_the_total(self, scene, random, black, sigma):
        noisy = np.uint8(np.rint(random.normal((scene - black).clip(0) * 200, 25)).clip(0, 255))
        assert fast(noisy, sigma=sigma).mean() == pytest.approx(noisy.mean(), rel=0.01)

    def test_a_chance_clump_on_an_empty_sky_is_no_star(self, random):
        squared = np.square(np.mgrid[-128:128, -128:128]).sum(axis=0)
        star = np.exp(-squared / 3.4)
        noise = random.normal(size=star.shape)
        noise -= star * np.sum(noise * star) / np.sum(star**2)
        # These stand 4.4 and 8 deviations high, once their pixels are summed.
        clump, real = (fast(noise + height * star)[squared < 16].max() for height in (1.9, 3.5))
        assert clump < 0.5 < 2 < real

    @pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
    @pytest.mark.parametrize("mean", [0.1, 0.5, 3.3])
    @pytest.mark.parametrize("flat", [False, True])
    def test_the_total_is_kept(self, scene, random, dtype, mean, flat):
        truth = np.full(scene.shape, mean) if flat else scene * mean / scene.mean()
        counts = random.poisson(truth).astype(dtype)
        result = fast(counts)
        assert result.mean() == pytest.approx(counts.mean(), rel=0.01)
        assert result.min() >= 0
        assert mean < 0.5 or np.std(result - truth) < 0.75 * np.std(counts - truth)

    def test_a_sparse_cube_keeps_its_total(self, random):
        shape = 48, 64, 20
        counts = 3 + 96.0 * (random.random(shape) < 0.002) + (random.random(shape) < 0.001)
        assert fast(counts).sum() == pytest.approx(counts.sum(), rel=0.001)

    def test_rounding_keeps_the_sums_of_dim_regions(self):
        values = np.repeat([0.02, 0.4, 2.6, 1000.4], 40)[:, None, None] * np.ones((61, 1))
        whole = rounded(values)
        assert np.abs(whole - values).max() < 1
        np.testing.assert_allclose(whole.reshape(4, -1).mean(axis=1), [0.02, 0.4, 2.6, 1000], 0.02)

    def test_dtype_gives_the_result_before_rounding(self, scene, random):
        counts = np.uint16(random.poisson(scene * 300))
        unrounded = fast(counts, dtype=np.float32)
        assert unrounded.dtype == np.float32
        assert 0.2 < np.abs(unrounded - fast(counts)).mean() < 0.3

    def test_faint_stars_keep_their_flux(self, random):
        y, x = np.mgrid[:24, :24]
        distance = np.tile(np.hypot(y - 11.7, x - 12.2), (8, 8))
        noisy = 1000 + 60 * np.exp(-(distance**2) / 3.4) + random.normal(0, 20, distance.shape)
        before, after = ((each - 1000)[distance < 4].sum() for each in (noisy, fast(noisy)))
        assert after == pytest.approx(before, rel=0.09)


class TestSensors:
    @pytest.mark.parametrize("shape", [(192, 192), (191, 189)])
    def test_a_bayer_mosaic(self, colours, random, shape):
        truth = colours[..., 1] * 4000
        truth[::2, ::2] = colours[::2, ::2, 0] * 1500
        truth[1::2, 1::2] = colours[1::2, 1::2, 2] * 2000
        truth = truth[: shape[0], : shape[1]] + 1000
        noisy = np.uint16(np.rint(truth + random.normal(0, 100, shape)))
        cleaned = denoise_picture(Picture(noisy), DenoiseSettings(effort="fast"))
        assert cleaned.mosaic
        assert cleaned.sigma == pytest.approx(100, rel=0.15)
        assert psnr(cleaned.picture.pixels, truth) > psnr(noisy, truth) + 3

    def test_a_mosaic_with_texture_everywhere_still_has_noise(self, random):
        scene = ndimage.gaussian_filter(data.grass()[:256, :256] * 12.0, 0.8)
        truth = scene * np.tile([[0.6, 1], [1, 0.5]], (128, 128)) + 200
        noisy = np.uint16(np.rint(truth + random.normal(0, 30, truth.shape)))
        cleaned = denoise_picture(Picture(noisy), DenoiseSettings(effort="fast"))
        assert cleaned.sigma == pytest.approx(30, rel=0.25)
        assert psnr(cleaned.picture.pixels, truth) > psnr(noisy, truth) + 0.5

    @pytest.mark.parametrize("scene, gain", [("grass", -0.1), ("brick", 1.5)])
    def test_sharp_detail_in_a_mosaic_is_not_noise(self, random, scene, gain):
        light = (getattr(data, scene)()[:256, :256] / 255) ** 2.2 * 3000
        truth = light * np.tile([[0.5, 1], [1, 0.6]], (128, 128)) + 256
        noisy = np.uint16(np.rint(random.normal(truth, 8)))
        assert psnr(fast(noisy), truth) > psnr(noisy, truth) + gain

    def test_white_noise_on_steep_shading_is_white(self, random):
        y, x = np.mgrid[:160, :192]
        noisy = 2000 + 500 * np.sin(x / 9) * np.cos(y / 11) + random.normal(0, 30, x.shape)
        cleaned = denoise_picture(Picture(noisy), DenoiseSettings(effort="fast"))
        assert cleaned.white
        assert cleaned.sigma == pytest.approx(30, rel=0.05)

    def test_label_maps_and_dither_have_no_noise(self, random):
        blobs = ndimage.gaussian_filter(random.normal(size=(4, 256, 256)), 2) > 0.02
        labels = np.uint16([ndimage.label(plane)[0] for plane in blobs])
        dither = np.uint8(Image.fromarray(data.camera()[:128, 128:256]).convert("1")) * 255
        for picture, axes in (labels[0], None), (labels, "ZYX"), (dither, None):
            np.testing.assert_array_equal(denoise(picture, axes=axes, effort="fast"), picture)

    def test_a_long_dark_tail_leaves_no_pepper(self, random):
        noisy = random.normal(500, 25, (128, 128))
        noisy -= (random.random(noisy.shape) < 0.02) * random.uniform(50, 220, noisy.shape)
        assert fast(noisy).min() > 470

    def test_grain_far_below_the_range_is_found(self, random):
        grain = ndimage.gaussian_filter(random.normal(size=(160, 160)), 0.7)
        truth = np.pad(np.full((40, 40), 50000.0), 60) + 1000
        noisy = np.uint16(np.rint(truth + grain * 20 / grain.std()))
        assert estimate_noise(noisy) == pytest.approx(20, rel=0.3)
        assert np.std((fast(noisy) - truth)[:50]) < 8

    def test_an_empty_channel_stays_empty(self, colours, random):
        truth = colours * [40, 40, 0]
        result = fast(np.float32(random.poisson(truth)))
        assert not result[..., 2].any()
        assert psnr(result, truth) > 31

    def test_bad_bands_and_masks_pass_through(self, cube, random):
        noisy, settings = cube + random.normal(0, 0.05, cube.shape), DenoiseSettings(effort="fast")
        result = denoise_picture(Picture(noisy, metadata=Metadata(bad_bands=(7,))), settings)
        np.testing.assert_array_equal(result.picture.pixels[..., 7], noisy[..., 7])
        assert psnr(result.picture.pixels[..., 8:], cube[..., 8:]) > 36
        mask = Picture(noisy[..., 0], metadata=Metadata(is_verbatim=True))
        assert denoise_picture(mask, settings).picture is mask

    def test_a_cube_with_few_pixels(self, random):
        truth = random.random((24, 24, 3)) @ random.uniform(0, 300, (3, 200))
        noisy = truth + random.normal(0, 30, truth.shape)
        assert estimate_noise(noisy) == pytest.approx(30, rel=0.03)
        assert signal_count(Picture(noisy)) == 3

    def test_the_edge_of_an_eels_map(self, shared_data):
        assert signal_count(Picture(np.load(shared_data / "measured/eels.npy"))) in (3, 4)


class TestGivenSigma:
    @pytest.mark.parametrize("name", ["colours", "cube"])
    def test_one_for_each_band(self, request, random, name):
        truth = request.getfixturevalue(name)
        sigmas = np.linspace(0, 0.2, truth.shape[2])
        noisy = truth + random.normal(size=truth.shape) * sigmas
        result = fast(noisy, sigma=sigmas)
        np.testing.assert_allclose(result[..., 0], noisy[..., 0], atol=1e-12)
        assert psnr(result, truth) > psnr(fast(noisy, sigma=0.1), truth) + 2

    @pytest.mark.parametrize("sigma", [[1, 2], [1, -2, 3], [], "123"])
    def test_wrong_lists(self, colours, sigma):
        with pytest.raises(SettingError, match="sigma"):
            denoise(colours, sigma=sigma)

    def test_it_is_in_the_files_own_units(self, scene, random):
        stored = np.int16(scene * 1000 + random.normal(0, 50, scene.shape))
        scaled = Picture(stored, metadata=Metadata(scaling=(0.01, 3.0)))
        cleaned = denoise_picture(scaled, DenoiseSettings(sigma=0.5, effort="fast"))
        assert cleaned.sigma == pytest.approx(0.5)
        np.testing.assert_array_equal(cleaned.picture.pixels, fast(stored, sigma=50))


def test_drawn_noise_is_like_the_pictures_own(scene, random):
    truth = scene * 100
    picture = Picture(np.float32(random.poisson(truth)))
    drawn = draw_noise(find_noise(picture), picture, random)
    for part in (truth < 20, truth > 60):
        assert drawn[part].var() == pytest.approx(truth[part].mean(), rel=0.25)
