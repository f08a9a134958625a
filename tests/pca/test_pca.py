import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.decomposition import PCA as Oracle

from pcaimage import PCA, PictureError, SettingError


def table(samples, variables, dtype=np.float64, offset=128, seed=0):
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.standard_normal((variables, variables))).Q
    values = rng.standard_normal((samples, variables)) * 30 * 0.85 ** np.arange(variables)
    return (values @ rotation + offset).astype(dtype)


@pytest.mark.parametrize("shape", [(5000, 12), (12, 12), (9, 40)])
@pytest.mark.parametrize(
    ("dtype", "offset"),
    [("u1", 128), ("i1", 0), (">u2", 60000), ("i4", -2e9), ("f4", 1e5), ("f8", 1e9)],
)
def test_agrees_with_scikit_learn(shape, dtype, offset):
    data = table(*shape, dtype, offset)
    exact = data.astype(np.float64)
    ours, oracle = PCA(5).fit(data), Oracle(5, svd_solver="full").fit(exact)
    for name in [name for name in vars(oracle) if name.endswith("_")]:
        assert_allclose(getattr(ours, name), getattr(oracle, name), 1e-5, 1e-5, err_msg=name)
    scores = ours.transform(data)
    assert_allclose(scores, oracle.transform(exact), atol=1e-3)
    assert_allclose(ours.inverse_transform(scores), oracle.inverse_transform(scores), 2e-7, 1e-3)


@pytest.mark.parametrize(("dtype", "offset"), [("u1", 128), ("u2", 60000), ("f4", 1e6)])
def test_partial_fits_add_up_to_one_fit(dtype, offset):
    data = table(3000, 10, dtype, offset)
    pieces = PCA()
    for rows in np.split(data, [1, 4, 2000]):
        assert pieces.partial_fit(rows).mean_.shape == (10,)
    whole = Oracle(svd_solver="full").fit(data.astype(np.float64))
    assert_allclose(pieces.explained_variance_, whole.explained_variance_, rtol=1e-9)
    assert_allclose(pieces.components_, whole.components_, atol=1e-8)


def test_a_refused_batch_leaves_the_fit_as_it_was():
    data = table(50, 4)
    pca = PCA().partial_fit(data)
    with pytest.raises(PictureError, match="NaN"):
        pca.partial_fit(np.full((3, 4), np.nan))
    assert_allclose(pca.mean_, data.mean(axis=0))


def test_bytes_give_the_same_bits_in_any_order():
    data = np.random.default_rng(0).choice(np.uint8([0, 1, 255]), (5000, 6))
    assert (PCA().fit(data).components_ == PCA().fit(data[::-1]).components_).all()


@pytest.mark.parametrize("shape", [(200, 20), (10, 20)])
def test_standardising_decomposes_the_correlations(shape):
    data = table(*shape) * np.logspace(-4, 4, 20)
    expected = np.linalg.eigvalsh(np.corrcoef(data.T))[::-1]
    data = np.column_stack([data, np.full(len(data), 0.1)])
    pca = PCA("kaiser", standardize=True).fit(data)
    assert_allclose(pca.explained_variance_, expected[expected > 1])
    whole = PCA(standardize=True)
    assert_allclose(whole.inverse_transform(whole.fit_transform(data)), data)


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_a_share_of_variance_chooses_k(share):
    data = table(300, 30)
    assert PCA(share).fit(data).n_components_ == Oracle(share).fit(data).n_components_


@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (1, 5), (1, 1)])
@pytest.mark.parametrize("rank", [0, 1, 3])
def test_low_rank_data_has_zero_variances_and_orthonormal_components(shape, rank):
    rng = np.random.default_rng(1)
    data = rng.random((shape[0], rank)) @ rng.random((rank, shape[1])) + 0.1
    pca = PCA().fit(data)
    assert np.count_nonzero(pca.spectrum_) == min(rank, shape[0] - 1)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(min(shape)), atol=1e-9)
    assert np.isfinite(pca.explained_variance_ratio_).all()
    assert PCA(1.0).fit(data).n_components_ == max(1, min(rank, shape[0] - 1))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_float32_of_any_size_keeps_its_variance(scale):
    data = table(100, 4)
    ratios = PCA().fit((data * scale).astype(np.float32)).explained_variance_ratio_
    assert_allclose(ratios, PCA().fit(data).explained_variance_ratio_, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_the_table_is_not_copied(dtype):
    data = table(200_000, 16, dtype)
    tracemalloc.start()
    PCA(2).fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 10


@pytest.mark.parametrize(
    "data",
    [[1, 2], [[1, 2], [3]], [["a"]], [[1j]], np.empty((0, 3)), [[np.inf], [1]], [[np.nan, 1]]],
)
def test_bad_tables_are_refused(data):
    with pytest.raises(PictureError):
        PCA().fit(data)


@pytest.mark.parametrize("wanted", [0, -1, 5, 1.5, "all", "kaiser"])
def test_bad_component_counts_are_refused(wanted):
    with pytest.raises(SettingError):
        PCA(wanted).fit(table(10, 4))


def test_misuse_is_named():
    with pytest.raises(SettingError, match="not fitted"):
        PCA().transform([[1]])
    with pytest.raises(PictureError, match="3 features, but PCA is expecting 4"):
        PCA().fit(table(10, 4)).transform(table(10, 3))
    with pytest.raises(SettingError, match="cannot continue"):
        PCA().fit(table(2, 4)).partial_fit(table(2, 4))


def test_clones_and_pickles():
    pca = PCA(2, standardize=True).fit(table(10, 4))
    assert clone(pca).get_params() == {"n_components": 2, "standardize": True, "whiten": False}
    assert not hasattr(clone(pca), "components_")
    assert_allclose(pickle.loads(pickle.dumps(pca)).components_, pca.components_)


def test_needs_only_numpy():
    program = (
        "import sys, pcaimage; pcaimage.PCA(1).fit_transform([[1, 2], [3, 5]]);"
        "print({'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
