import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

import pcaimage
from pcaimage.denoising.noise.counts import counted_curve
from pcaimage.denoising.noise.sampling import sample_blocks
from pcaimage.picture.model import Picture


@pytest.fixture(scope="module")
def faint(photo):
    """A scene of little contrast, from 0.8 to 1.2."""
    return 0.8 + 0.4 * photo[:256, :256, 1] / 255


def curve_of(values):
    return counted_curve(sample_blocks(Picture(values)))


@pytest.mark.parametrize("photons", [0.5, 3, 20])
@pytest.mark.parametrize("gain, offset, dtype", [(1, 0, "u1"), (7, 100, "u2"), (0.013, -2, "f4")])
def test_photons_are_known_in_a_flat_scene(faint, photons, gain, offset, dtype):
    counts = np.random.default_rng(0).poisson(photons * faint)
    curve = curve_of((gain * counts + offset).astype(dtype))
    assert curve.typical == pytest.approx(gain * counts.mean() ** 0.5, rel=0.03)


@pytest.mark.parametrize("sigma", [0, 0.7, 2, 10])
def test_rounded_even_noise_is_not_photons(faint, photo, sigma):
    for scene in 40 * faint, photo:
        noisy = np.rint(np.random.default_rng(0).normal(scene, sigma))
        assert curve_of(noisy) is None


def test_a_flat_scene_of_few_photons_comes_near_the_transform_done_by_hand(faint):
    truth = 2 * faint
    counts = np.random.default_rng(0).poisson(truth).astype("f4")
    evened = pcaimage.denoise(2 * np.sqrt(counts + 3 / 8), sigma=1, effort="fast")
    by_hand, ours = evened**2 / 4 - 1 / 8, pcaimage.denoise(counts, effort="fast")
    scores = [peak_signal_noise_ratio(truth, each * 1.0, data_range=2) for each in (by_hand, ours)]
    assert scores[1] > scores[0] - 1, scores
