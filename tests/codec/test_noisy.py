"""Planes of noise are coded without a search, and nothing else may be taken for one."""

import numpy as np
import pytest

from pcaimage.codec.encoding import noisy
from pcaimage.codec.encoding.pages import EFFORTS
from pcaimage.codec.planes.coder import Tools
from pcaimage.codec.planes.writer import TileWriter

NOISE = np.random.default_rng(0).normal(0, 1000, (84, 68)).astype(np.int32)


def test_only_even_white_noise_counts(photo):
    star, uneven = NOISE.copy(), NOISE * (np.arange(68) > 34)
    star[40, 40] = 8000
    faint_scene = NOISE + 10 * photo[:336:4, :272:4, 1].astype(int)
    found = noisy.deviations(np.array([NOISE, star, uneven, faint_scene, 0 * NOISE]))
    assert found == pytest.approx([1000, 0, 0, 0, 0], rel=0.03)


@pytest.mark.parametrize(
    "step, size", [(0.3, (80, 64)), (1.2, (80, 64)), (2.0, (80, 64)), (1.0, (84, 68))]
)
def test_the_bytes_and_error_of_noise_are_foreseen(step, size):
    plane = NOISE[: size[0], : size[1]]
    writer = TileWriter(size, Tools(False, False, False), EFFORTS["fast"])
    rebuilt = writer.write(plane, int(1000 * step), noisy.partition(size, writer.cell_grid, step))
    bits, errors = noisy.bits_and_errors(np.ones(1), np.array([step * 1000 / plane.std()]))
    assert np.mean((rebuilt - plane) ** 2.0) / plane.var() == pytest.approx(errors[0], rel=0.1)
    assert 8 * len(writer.finish()) / plane.size == pytest.approx(bits[0], rel=0.05, abs=0.08)
