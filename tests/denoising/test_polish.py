"""The polishing network and its kernel."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pcaimage import denoise
from pcaimage.denoising.kernels.convolution import LEAK, convolve, prepare_layer
from pcaimage.denoising.non_local.plans import mirrored
from pcaimage.denoising.non_local.polish import correction


@pytest.mark.parametrize("adds", [False, True])
def test_convolution_is_the_plain_sum(adds):
    random = np.random.default_rng(2)
    source = random.normal(size=(22, 30, 32)).astype(np.float32)  # more squares than one batch
    weights, bias = random.normal(size=(96, 32, 3, 3)), random.normal(size=96)
    out = np.ones((22, 30, 96), np.float32)
    convolve(source, prepare_layer(weights, bias), out, adds)
    sums = np.tensordot(
        sliding_window_view(source, (3, 3), (0, 1)), weights, ((2, 3, 4), (1, 2, 3))
    )
    sums += bias
    expected = np.ones_like(out)
    expected[1:-1, 1:-1] = 1 + sums if adds else np.where(sums > 0, sums, LEAK * sums)
    np.testing.assert_allclose(out, expected, atol=2e-3)


@pytest.mark.parametrize("model", ["white", "correlated", "guided"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 43), (1, 50, 9)])
def test_the_correction_stays_small_for_any_shape_and_range(model, shape):
    random = np.random.default_rng(3)
    estimate = np.float32(random.normal(size=shape) * 1e5)
    noisy, pilot = estimate + np.float32(random.normal(size=(2, *shape)))
    change = correction(estimate, [noisy, estimate + (pilot - estimate) / 5], model, shift=3)
    assert change.shape == shape
    assert np.abs(change).max() < 8


def test_the_eight_mirror_images_differ():
    planes = np.arange(9).reshape(1, 3, 3)
    assert len({mirrored(planes, view).tobytes() for view in range(8)}) == 8


@pytest.mark.parametrize("shift", [1, 3])
def test_a_shifted_grid_gives_a_like_correction_in_the_same_place(shift):
    random = np.random.default_rng(4)
    noisy = np.float32(random.normal(size=(1, 48, 56)))
    estimate = noisy / 2  # half of the noise is left, for the network to find
    plain, moved = (correction(estimate, [noisy], "white", shift=by) for by in (0, shift))
    assert 0.5 < np.corrcoef(plain.ravel(), moved.ravel())[0, 1] < 0.9999


@pytest.mark.parametrize("effort", ["default", "best"])
@pytest.mark.parametrize("sigma", [0.01, 0.5, 3])
def test_detail_that_dwarfs_the_noise_is_not_made_worse(effort, sigma):
    random = np.random.default_rng(5)
    truth = random.uniform(0, 255, (40, 40, 3))
    noisy = truth + random.normal(0, sigma, truth.shape)
    error = denoise(noisy, sigma=sigma, effort=effort) - truth
    assert error.std() < 1.03 * (noisy - truth).std()
