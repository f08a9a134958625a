import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pcaimage.pca.layouts import Layout

sides = st.integers(1, 20)


@given(
    st.sampled_from(["patches", "rows", "bands"]),
    st.integers(1, 9),
    st.tuples(sides, sides) | st.tuples(sides, sides, st.integers(1, 5)),
)
def test_any_picture_comes_back_from_its_matrix(method, patch, shape):
    pixels = np.arange(np.prod(shape), dtype=np.uint16).reshape(shape)
    layout = Layout(method, patch)
    matrix = layout.to_matrix(pixels)
    assert matrix.shape == (np.prod(layout.grid(shape)), layout.sample_length(shape))
    assert matrix.dtype == pixels.dtype
    np.testing.assert_array_equal(layout.from_matrix(matrix, shape), pixels, strict=True)


def test_a_patch_runs_by_row_column_and_channel_and_repeats_the_edge():
    pixels = np.arange(12).reshape(2, 3, 2)
    assert Layout("patches", 2).to_matrix(pixels).tolist() == [
        [0, 1, 2, 3, 6, 7, 8, 9],
        [4, 5, 4, 5, 10, 11, 10, 11],
    ]
    assert Layout("rows").to_matrix(pixels)[1].tolist() == [6, 7, 8, 9, 10, 11]
    assert Layout("bands").to_matrix(pixels)[1].tolist() == [2, 3]
