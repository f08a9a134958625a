"""Each kernel against the same sum in plain NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from pcaimage.denoising.kernels.convolution import CHANNELS, RUN, Layer, convolve
from pcaimage.denoising.kernels.matching import LARGEST_WINDOW, STRIP
from pcaimage.denoising.non_local import efforts, passes
from pcaimage.denoising.non_local.passes import Pass, denoise_planes


def groups_of(planes, step):
    padded = passes._with_margins(planes)
    groups = passes._find_groups(padded, step, 0).transpose(0, 2, 1).reshape(-1, step.members)
    return np.divmod(groups, padded.shape[2])


@pytest.mark.parametrize("patch", [5, 12])
def test_groups_are_the_nearest_patches(patch):
    # The window holds every patch of this picture.
    planes = np.random.default_rng(0).normal(size=(3, 23 + patch, 31 + patch))
    step = Pass(patch, patch, 16, 24, 32, 1.0)
    ys, xs = groups_of(planes, step)
    patches = sliding_window_view(planes, (3, patch, patch))[0]
    distances = np.square(patches - patches[0, 0]).sum(axis=(2, 3, 4))
    found = np.sort(distances[ys[0], xs[0]])
    np.testing.assert_allclose(found, np.sort(distances, axis=None)[:16], rtol=1e-3)


def test_every_pixel_is_in_a_group_when_all_patches_are_equal():
    ys, xs = groups_of(np.zeros((1, 70, 90)), Pass(6, 6, 12, 48, 32, 1.0))
    covered = np.zeros((70, 90), bool)
    for y, x in zip(ys.ravel(), xs.ravel(), strict=True):
        covered[y : y + 6, x : x + 6] = True
    assert covered.all()


@pytest.mark.parametrize(("patch", "sharpenings"), [(5, 0), (8, 1), (12, 2)])
def test_a_pass_scales_each_groups_principal_components(patch, sharpenings):
    planes = np.random.default_rng(1).normal(size=(1, 40, 45)) + 4 * np.sin(np.arange(45) / 3)
    step = Pass(patch, patch, 20, 16, 16, 1.0, sharpenings)
    total, weights = np.zeros((2, 40, 45))
    for ys, xs in zip(*groups_of(planes, step), strict=True):
        group = sliding_window_view(planes[0], (patch, patch))[ys, xs].reshape(20, -1)
        centred = group - group.mean(axis=0)
        values, vectors = np.linalg.eigh(centred @ centred.T)
        gains = values / (values + (20**0.5 + patch) ** 2)
        for _ in range(sharpenings):
            gains = 3 * gains**2 - 2 * gains**3
        shrink = vectors * gains @ vectors.T
        for y, x, row in zip(ys, xs, shrink, strict=True):
            weight, place = (row @ row + 1 / 20) ** -1.25, np.s_[y : y + patch, x : x + patch]
            total[place] += weight * (row @ centred + group.mean(axis=0)).reshape(patch, patch)
            weights[place] += weight
    np.testing.assert_allclose(denoise_planes(planes, [step])[0], total / weights, atol=5e-3)


def test_convolution():
    random = np.random.default_rng(2)
    source = random.normal(size=(11, 2 * RUN + 4, CHANNELS)).astype(np.float32)
    weights = random.normal(size=(3, 3, CHANNELS, CHANNELS)).astype(np.float32)
    bias, out = np.arange(CHANNELS, dtype=np.float32), np.zeros_like(source)
    convolve(source, Layer(weights, bias, 2, adds=False), 2, out)
    taps = sliding_window_view(source, (5, 5), (0, 1))[..., ::2, ::2]
    expected = np.maximum(np.einsum("yxcij,ijco->yxo", taps, weights) + bias, 0)
    np.testing.assert_allclose(out[2:-2, 2:-2], expected, atol=1e-3)


def test_blur():
    values = np.random.default_rng(3).random((9, 21), np.float32)
    expected = ndimage.uniform_filter(values, 3)[1:-1, 1:-1]
    blurred = passes.blur(values, np.full(3, 1 / 3, np.float32))
    np.testing.assert_allclose(blurred[:-2, :-2], expected, atol=1e-5)


def test_every_pass_suits_the_kernels_which_check_nothing():
    plans = [*efforts.WHITE.values(), *efforts.CORRELATED.values()]
    for step in {step for plan in plans for scale in plan.scales for step in scale}:
        assert step.stride <= step.patch <= passes._SMALLEST_SIDE - 15
        assert step.members % 4 == step.rows % STRIP == step.columns % 16 == 0
        assert max(step.rows, step.columns) <= LARGEST_WINDOW
        assert step.members <= STRIP * 16
