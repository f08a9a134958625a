"""Each kernel against the same sum in plain NumPy."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from pcaimage.checks import EFFORTS
from pcaimage.denoising.kernels.matching import BUCKETS, LARGEST_WINDOW, SPAN, STRIP
from pcaimage.denoising.non_local import efforts, passes
from pcaimage.denoising.non_local.passes import Pass, denoise_planes


def groups_of(planes, step):
    padded = passes._with_margins(planes)
    tile = passes._Tile(padded.shape[1:], planes.shape[2], None)
    groups = passes._find_groups(tile, padded, step, 0).transpose(0, 2, 1)
    return np.divmod(groups.reshape(-1, step.members), tile.pitch)


@pytest.mark.parametrize(("patch", "cells"), [(5, [1]), (6, [1, 3, 3]), (12, [1, 4, 4])])
def test_groups_are_the_nearest_patches_in_order(patch, cells):
    # The window holds every patch of this picture.
    planes = np.random.default_rng(0).normal(size=(len(cells), 31 + patch, 31 + patch))
    ys, xs = groups_of(planes, Pass(patch, patch, 16, 32, 32, 1.0))
    sums = [
        sliding_window_view(plane, (patch, patch))
        .reshape(32, 32, patch // cell, cell, patch // cell, cell)
        .sum(axis=(3, 5))
        .reshape(32, 32, -1)
        / cell
        for plane, cell in zip(planes, cells, strict=True)
    ]
    patches = np.dstack(sums)
    for y, x in zip(ys, xs, strict=True):
        distances = np.square(patches - patches[y[0], x[0]]).sum(axis=2)
        np.testing.assert_allclose(distances[y, x], np.sort(distances, axis=None)[:16], rtol=1e-3)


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


def test_a_pilot_guides_as_an_earlier_pass_would():
    planes = np.random.default_rng(5).normal(size=(3, 40, 45)) + 4 * np.sin(np.arange(45) / 3)
    step = Pass(6, 2, 16, 16, 16, 1.0)  # at this stride, every pass has the same grid
    pilot = denoise_planes(planes, [step])
    guided = denoise_planes(planes, [step], pilot=pilot)
    np.testing.assert_allclose(guided, denoise_planes(planes, [step, step]), atol=1e-5)
    assert np.abs(guided - pilot).max() > 0.01


def test_a_processor_with_narrow_vectors_gives_the_same_picture(tmp_path):
    planes = np.random.default_rng(4).normal(size=(3, 60, 75)) + 4 * np.sin(np.arange(75) / 3)
    steps = [Pass(12, 12, 12, 48, 16, 1.0, 1), Pass(5, 5, 24, 32, 32, 1.5, 1)]
    np.save(path := tmp_path / "planes.npy", planes)
    script = f"""
import sys, numpy as np
from pcaimage.denoising.non_local.passes import WIDTH, Pass, denoise_planes
assert WIDTH == 8
np.save(sys.argv[1], denoise_planes(np.load(sys.argv[1]), {steps}))
"""
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script, path], env=plain, check=True)
    # Rounding may swap two candidates that are all but equally near.
    assert np.abs(np.load(path) - denoise_planes(planes, steps)).mean() < 1e-3


def test_blur():
    values = np.random.default_rng(3).random((9, 21), np.float32)
    expected = ndimage.uniform_filter(values, 3)[1:-1, 1:-1]
    blurred = passes.blur(values, np.full(3, 1 / 3, np.float32))
    np.testing.assert_allclose(blurred[:-2, :-2], expected, atol=1e-5)


def test_every_pass_suits_the_kernels_which_check_nothing():
    plans = [efforts.plan_for(*case) for case in product(EFFORTS, (False, True), (False, True))]
    runs = [run for plan in plans for run in plan.runs + plan.guided]
    for step in {step for run in runs for scale in run.scales for step in scale}:
        assert step.stride <= step.patch <= passes._SMALLEST_SIDE - 15
        assert step.members % 4 == step.rows % STRIP == step.columns % SPAN == 0
        assert max(step.rows, step.columns) <= LARGEST_WINDOW
        assert step.members <= BUCKETS


def test_the_weaker_planes_can_sit_a_pass_out():
    planes = np.random.default_rng(6).normal(size=(3, 40, 50)).astype(np.float32)
    step = Pass(6, 6, 16, 16, 16, 1.0, matched_planes=1)
    both, first = (denoise_planes(planes, [step._replace(first_only=only)]) for only in (0, 1))
    np.testing.assert_array_equal(first[0], both[0])
    np.testing.assert_array_equal(first[1:], planes[1:])
    assert both[1:].std() < 0.5
