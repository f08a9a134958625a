import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcaimage.reports.analysis import spectrum


def planted(samples, variables, rank):
    rng = np.random.default_rng(rank)
    signal = rng.normal(size=(samples, rank)) @ rng.normal(size=(rank, variables))
    return 1000 + signal + rng.normal(size=(samples, variables))


@pytest.mark.parametrize("shape", [(3000, 60), (200, 200), (60, 3000)])
@pytest.mark.parametrize("rank", [0, 1, 7, 40])
def test_the_noise_edge_finds_a_planted_rank(shape, rank):
    matrix = np.column_stack([planted(*shape, rank), np.zeros((shape[0], 30))])
    assert spectrum.decompose(matrix, 1, False)[1].k_noise == rank


@pytest.mark.parametrize("standardize", [False, True])
def test_a_huge_matrix_gets_its_leading_components_only(monkeypatch, standardize):
    matrix = planted(400, 300, 10)
    exact, whole = spectrum.decompose(matrix, 5, standardize)
    monkeypatch.setattr(spectrum, "LARGEST_EXACT_SIDE", 100)
    monkeypatch.setattr(spectrum, "_LEADING_COMPONENTS", 40)
    pca, leading = spectrum.decompose(matrix, 5, standardize)
    assert_allclose(pca.transform(matrix), exact.transform(matrix), atol=1e-2)
    assert_allclose(leading.shares[:10], whole.shares[:10], rtol=1e-5)
    assert leading.k_for_share == {0.9: whole.k_for_share[0.9], 0.95: None, 0.99: None}
    assert (leading.k_noise, leading.k_kaiser) == (whole.k_noise, whole.k_kaiser)
    assert leading.spelled(None) == "k > 40"
