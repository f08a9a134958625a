import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

from pcaimage import PCA, PictureError

pytestmark = pytest.mark.filterwarnings("ignore:Estimator PCA does not inherit")
TABLE = np.random.default_rng(0).normal(size=(50, 3)) * [1, 10, 100]


@pytest.mark.parametrize("pca", [PCA(), PCA(whiten=True, standardize=True)], ids=repr)
def test_passes_the_estimator_checks(pca):
    results = checks.check_estimator(pca, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]


@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_passes_the_checks_for_data_frames(check):
    check("PCA", PCA())


def test_reordered_columns_are_refused_and_a_clone_keeps_its_output():
    frame = pd.DataFrame(TABLE, columns=list("abc"), index=range(7, 57))
    pca = clone(PCA(2).set_output(transform="pandas")).fit(frame)
    assert list(pca.transform(frame).index) == list(frame.index)
    with pytest.raises(PictureError, match="same order"):
        pca.transform(frame[list("cba")])


def test_whitening_agrees_with_scikit_learn_and_is_undone():
    pca = PCA(whiten=True)
    scores = pca.fit_transform(TABLE)
    assert np.allclose(scores, decomposition.PCA(whiten=True).fit_transform(TABLE))
    assert np.allclose(pca.inverse_transform(scores), TABLE)
