"""Planes of noise are coded without a search, and nothing else may be taken for one."""

import numpy as np
import pytest

from pcaimage.codec.encoding import noisy
from pcaimage.codec.encoding.pages import EFFORTS
from pcaimage.codec.planes.coder import Tools
from pcaimage.codec.planes.writer import TileWriter

NOISE = np.random.default_rng(0).normal(0, 1000, (96, 96)).astype(np.int32)


def test_only_even_white_noise_counts(photo):
    star, uneven = NOISE.copy(), NOISE * (np.arange(96) > 48)
    star[40, 40] = 8000
    faint_scene = NOISE + 10 * photo[:384:4, :384:4, 1].astype(int)
    found = noisy.deviations(np.array([NOISE, star, uneven, faint_scene, 0 * NOISE]))
    assert found == pytest.approx([1000, 0, 0, 0, 0], rel=0.03)


@pytest.mark.parametrize("step", [0.3, 1.0, 1.35, 2.0])
def test_the_bytes_and_error_of_noise_are_foreseen(step):
    writer = TileWriter(NOISE.shape, Tools(False, False, False), EFFORTS["fast"])
    shapes = np.full(writer.cells.shape[1], noisy.block_shape(step), np.int8)
    error = np.mean((writer.write(NOISE, int(1000 * step), shapes) - NOISE) ** 2.0) / 1000**2
    bits, errors = noisy.bits_and_errors(np.ones(1), np.array([step]))
    assert error == pytest.approx(errors[0], rel=0.1)
    assert 8 * len(writer.finish()) / NOISE.size == pytest.approx(bits[0], rel=0.05, abs=0.08)
