import math
import tracemalloc

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from pcaimage import PictureError
from pcaimage.metrics import fidelity, peak_of, psnr, ssim
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


def noisy(pixels, sigma=10):
    noise = np.random.default_rng(0).normal(0, sigma, pixels.shape)
    return np.clip(pixels + noise, 0, 255).astype(pixels.dtype)


def oracle(a, b, peak, **options):
    a, b = np.atleast_3d(a.astype(float), b.astype(float))
    return structural_similarity(a, b, data_range=peak, channel_axis=2, **options)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("u1", 1, 0), (">u2", 200, 9000), ("i2", 3, -400), ("f4", 1e-3, 2), ("f8", 1e30, 0)],
)
@pytest.mark.parametrize("window", [np.s_[:, :], np.s_[:7, :7], np.s_[50:, ::-1, 1]])
def test_equal_to_scikit_image(photo, dtype, gain, offset, window):
    a, b = ((p[window] * float(gain) + offset).astype(dtype) for p in (photo, noisy(photo)))
    peak = 255 * gain
    assert ssim(a, b, peak) == pytest.approx(oracle(a, b, peak), abs=1e-8)
    expected = peak_signal_noise_ratio(a.astype(float), b.astype(float), data_range=peak)
    assert psnr(a, b, peak) == pytest.approx(expected, abs=1e-8)


def test_a_huge_offset_costs_no_precision(photo):
    a, b = photo[:99].astype(float), noisy(photo[:99]).astype(float)
    assert ssim(a + 1e12, b + 1e12, 255) == pytest.approx(oracle(a + 1e5, b + 1e5, 255), abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50, 3), (50, 2), (6, 6, 9)])
def test_pictures_smaller_than_the_window(shape):
    a = np.random.default_rng(1).integers(50, 200, shape, dtype=np.uint8)
    assert ssim(a, a, 255) == pytest.approx(1)
    assert psnr(a, a, 255) == math.inf
    assert ssim(a, a // 2, 255) < ssim(a, a + 1, 255) < 1


def test_invalid_samples_are_left_out(photo):
    changed = noisy(photo)
    expected = [metric(photo[:, 100:], changed[:, 100:], 255) for metric in (psnr, ssim)]
    mask = np.zeros(photo.shape[:2], bool)
    mask[:, :100] = True
    holed = np.where(mask[..., None], np.inf, photo)
    for a, invalid in [(photo, mask), (photo, lambda *window: mask[window]), (holed, None)]:
        found = [metric(a, changed, 255, invalid) for metric in (psnr, ssim)]
        assert found == pytest.approx(expected)


def test_a_mask_that_touches_every_window_still_shows_the_damage(photo):
    mask = np.zeros(photo.shape, bool)
    mask[::3] = True
    assert ssim(photo, noisy(photo, 30), 255, mask) < ssim(photo, noisy(photo), 255, mask) < 0.95
    assert ssim(photo, noisy(photo), 255, np.ones_like(mask)) == 1


def test_a_lost_value_is_not_overlooked():
    a = np.ones((9, 9))
    b = np.where(np.eye(9), np.nan, a)
    assert math.isnan(psnr(a, b, 1)) and math.isnan(ssim(a, b, 1))


def test_the_worst_band_is_named():
    a = np.zeros((4, 4, 6), np.uint16)
    found = fidelity(a, a + np.uint16([1, 0, 2, 10, 3, 1]), 1000)
    assert (found.worst_band, found.worst_band_psnr) == (3, pytest.approx(40))


def test_the_peak_rule():
    assert peak_of(Picture(np.uint8([[3, 9]]))) == 255
    assert peak_of(Picture(np.uint8([[3, 9]])), data_range=16) == 16
    assert peak_of(Picture(np.array([[True]]))) == 1
    assert peak_of(Picture(np.int16([[-30000, 30000]]))) == 60000
    assert peak_of(Picture(np.float32([[np.nan, 1, 3, np.inf]]))) == 2
    assert peak_of(Picture(np.int16([[-999, 5, 9]]), metadata=Metadata(nodata=-999))) == 4
    assert peak_of(Picture(np.float32([[np.nan]]))) == peak_of(Picture(np.uint16([[0]]))) == 1


def test_shapes_must_match():
    with pytest.raises(PictureError, match="shapes"):
        psnr(np.zeros((2, 3)), np.zeros((3, 2)), 1)


def test_memory_does_not_follow_the_picture():
    a = np.broadcast_to(np.float32(1), (3000, 3000))
    ssim(a[:9], a[:9], 1)
    tracemalloc.start()
    ssim(a, a, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6
