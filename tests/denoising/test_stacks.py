"""Frames and slices that are denoised together, and pages that must not be."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from pcaimage import denoise, denoise_file, estimate_noise, files, parallel
from pcaimage.denoising import stacks
from pcaimage.denoising.non_local import frames
from pcaimage.picture import storage

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def error(result, truth):
    return 10 * np.log10(np.mean(np.square(np.float64(result) - truth)))


def fast(pixels, axes="TYX", **asked):
    return denoise(pixels, axes=axes, effort="fast", **asked)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def scene(images):
    return np.asarray(Image.open(images / "camera.png"))[60:252, 160:352] / 8 + 2


@pytest.fixture(scope="module")
def still(scene):
    return np.array([scene[40:104, 40:104]] * 24)


def test_a_still_scene_gains_and_keeps_its_flashes_and_its_light(still, random):
    y, x = np.mgrid[:64, :64]
    flashes = np.zeros_like(still)
    for start, (row, column) in enumerate(random.uniform(8, 56, (12, 2))):
        flashes[start : start + 3] += 25 * np.exp(-(np.square(y - row) + np.square(x - column)) / 8)
    truth = still + flashes
    counts = np.uint16(random.poisson(truth))
    result = fast(counts)
    assert error(result, truth) < error(fast(counts, separate=True), truth) - 4
    peaks = flashes > 20
    assert (result - still)[peaks].sum() > 0.9 * flashes[peaks].sum()
    np.testing.assert_allclose(result.sum(axis=(1, 2)), counts.sum(axis=(1, 2)), rtol=0.01)
    assert estimate_noise(counts, axes="TYX") == pytest.approx(truth.mean() ** 0.5, rel=0.05)


@pytest.mark.parametrize("speed", [1, 10])
def test_a_moving_scene_is_no_worse_than_frame_by_frame(scene, random, speed):
    truth = np.array([scene[40:136, step * speed :][:, :96] for step in range(8)])
    noisy = truth + random.normal(0, 2, truth.shape)
    assert error(fast(noisy), truth) < error(fast(noisy, separate=True), truth)


@pytest.mark.parametrize("height", [-10, 10])
def test_a_small_fast_particle_keeps_its_contrast(still, random, height):
    particle = np.zeros((10, 64, 64), bool)
    for step, frame in enumerate(particle):
        frame[4 + 6 * step : 6 + 6 * step, 20:22] = True
    noisy = still[:10] + height * particle + random.normal(0, 2, particle.shape)
    assert np.mean((fast(noisy) - still[:10])[particle]) / height > 0.9


def test_frames_of_unequal_noise_each_lose_their_own(still, random):
    sigmas = np.geomspace(0.4, 4, 8)
    noisy = still[:8] + random.normal(size=(8, 64, 64)) * sigmas[:, None, None]
    for joined, alone in zip(fast(noisy), fast(noisy, separate=True), strict=True):
        assert error(joined, still[0]) < error(alone, still[0]) - 2


def test_channels_across_pages_have_their_own_noise(still, random):
    truth = np.stack([still[:8], still[:8, ::-1] * 100], axis=1)
    noisy = truth + random.normal(size=truth.shape) * np.array([1, 400])[:, None, None]
    result = fast(noisy[..., None], axes="TCYXS")[..., 0]
    for channel in range(2):
        np.testing.assert_allclose(result[:, channel], fast(noisy[:, channel]), rtol=1e-4)


@pytest.mark.parametrize("drift", [0, 2])
def test_cubes_go_together(photo, random, drift):
    spectra = np.exp(-np.square(np.linspace(0, 2, 20) - np.arange(3)[:, None]))
    cube = (photo[40:184:3, 130:274:3] / 255) ** 2 @ spectra * 10
    truth = np.array([np.roll(cube, drift * step, axis=1) for step in range(8)])
    counts = np.float32(random.poisson(truth))
    result = fast(counts, axes="TYXS")
    assert error(result, truth) < error(fast(counts, axes="TYXS", separate=True), truth) - 3
    np.testing.assert_allclose(result.sum(axis=(1, 2)), counts.sum(axis=(1, 2)), rtol=0.01)


def test_mosaics_go_together(photo, random):
    colours = photo[40:167, 130:257] / 255
    mosaic = colours[..., 1] * 200
    mosaic[::2, ::2], mosaic[1::2, 1::2] = colours[::2, ::2, 0] * 80, colours[1::2, 1::2, 2] * 100
    counts = np.uint16(random.poisson(mosaic, (10, *mosaic.shape)))
    assert error(fast(counts), mosaic) < error(fast(counts, separate=True), mosaic) - 1.5


def test_a_mask_in_depth_is_unchanged(random):
    mask = np.uint8(random.random((7, 5, 40)) < 0.5) * 255
    np.testing.assert_array_equal(fast(mask, axes="ZYX"), mask)


def test_anatomy_that_changes_from_slice_to_slice_is_not_noise(shared_data):
    slices = [page.pixels for page in files.read_pages(shared_data / "measured/example4d.nii.gz")]
    assert estimate_noise(np.array(slices[:24]), axes="ZYX") < 12  # they differ by over 30


def test_a_series_of_volumes_with_gaps(still, random):
    truth = np.stack([still[:6], still[:6, ::-1]], axis=1)
    noisy = np.float32(truth + random.normal(0, 3, truth.shape))
    noisy[2, 1, 5:20, 5:20] = np.nan
    result, valid = fast(noisy, axes="TZYX"), np.isfinite(noisy)
    np.testing.assert_array_equal(np.isfinite(result), valid)
    assert error(result[valid], truth[valid]) < error(noisy[valid], truth[valid]) - 10


def test_blocks_tiles_and_files_on_disk(still, random, monkeypatch):
    truth = np.tile(still[:12], (1, 1, 2))
    noisy = np.uint16(random.poisson(truth))
    whole = error(fast(noisy), truth)
    monkeypatch.setattr(stacks, "_BLOCK", 7)
    monkeypatch.setattr(frames, "_TILE_SAMPLES", 1)
    monkeypatch.setattr(storage, "LARGEST_IN_MEMORY", 0)
    results = []
    for threads in (1, 2):
        with parallel.using(threads=threads):
            results.append(fast(noisy))
    np.testing.assert_array_equal(*results)
    assert whole < error(results[0], truth) < whole + 2


@pytest.mark.parametrize("shape", [(2, 1, 1), (3, 5, 40), (6, 20, 20), (7, 33, 33)])
def test_small_and_constant_stacks(random, shape):
    assert (fast(np.full(shape, 9, np.uint8)) == 9).all()
    assert (fast(np.full(shape, 9, np.uint8), sigma=3) == 9).all()
    noisy = random.normal(100, 5, shape)
    assert np.std(fast(noisy)) <= np.std(noisy) + 1e-9


class TestFiles:
    def joined(self, pages, path, **asked):
        first, *rest = (Image.fromarray(np.uint8(np.clip(page, 0, 255))) for page in pages)
        first.save(path, save_all=True, append_images=rest)
        result = denoise_file(path, effort="fast", force=True, **asked)
        return [page.frames for page in result.page_details]

    def test_unnamed_pages_of_one_scene_are_frames(self, still, random, tmp_path):
        pages = random.poisson(still[:4]) * 3
        assert self.joined(pages, tmp_path / "a.tif", residual=True) == [4] * 4
        removed = [page.pixels for page in files.read_pages(tmp_path / "a.residual.tif")]
        clean = tifffile.imread(tmp_path / "a.denoised.tif", key=range(4))
        np.testing.assert_array_equal(clean + np.int16(removed) - 128, pages)
        assert self.joined(pages, tmp_path / "a.tif", separate=True) == [None] * 4

    def test_other_pages_stay_separate(self, scene, random, tmp_path):
        unrelated = [scene[:64, :64], scene[128:, 64:128], scene[64:128, 128:]]
        assert self.joined(random.poisson(unrelated), tmp_path / "a.tif") == [None] * 3
        sizes = [random.poisson(scene[:side, :side]) for side in (64, 64, 60)]
        assert self.joined(sizes, tmp_path / "b.tif") == [None] * 3
        form = 230 - 200 * (random.random((16, 16)) < 0.1).repeat(4, 0).repeat(4, 1)
        assert self.joined(random.normal(form, 5, (3, 64, 64)), tmp_path / "c.tif") == [None] * 3

    @pytest.mark.parametrize("name", ["two_photon.tif", "calcium.tif"])
    def test_real_time_lapses_keep_each_frames_light(self, shared_data, name):
        noisy = tifffile.imread(shared_data / "measured" / name)[:12, :64, :128]
        result = fast(noisy)
        np.testing.assert_allclose(result.mean(axis=(1, 2)), noisy.mean(axis=(1, 2)), rtol=0.01)
        assert (
            np.diff(np.float64(result), axis=0).std() < np.diff(np.float64(noisy), axis=0).std() / 2
        )
