import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw

from pcaimage import DamagedFileError
from pcaimage.codec.bitstream import bilevel


@pytest.fixture(scope="module")
def page():
    image = Image.new("1", (300, 200), 1)
    for line in range(6):
        ImageDraw.Draw(image).text((5, 30 * line), f"{7**line} quick brown foxes", 0, font_size=24)
    return np.asarray(image.convert("L")) > 0


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_round_trip(bits):
    np.testing.assert_array_equal(
        bilevel.decode(bilevel.encode(bits), bits.shape), bits, strict=True
    )


@pytest.mark.parametrize("view", [np.asarray, np.logical_not, np.transpose])
def test_never_larger_than_group_4(page, tmp_path, view):
    Image.fromarray(~page).save(tmp_path / "fax.tif", compression="group4")
    with Image.open(tmp_path / "fax.tif") as fax:
        group4_bytes = sum(fax.tag_v2[279])
    data = bilevel.encode(view(page))
    assert len(data) <= group4_bytes + 1
    np.testing.assert_array_equal(bilevel.decode(data, view(page).shape), view(page))


def test_runs_longer_than_any_one_code():
    bits = np.zeros((3, 70_000), bool)
    bits[1, 9000:] = True
    np.testing.assert_array_equal(bilevel.decode(b"\4" + bilevel.group4(bits), bits.shape), bits)


@given(st.integers(0, 16), st.integers(0, 2000), st.binary(max_size=8), st.integers(0, 2000))
def test_damage_gives_our_error_or_the_right_shape(page, flags, start, patch, end):
    stream = bilevel.group4(~page)
    try:
        bits = bilevel.decode(bytes([flags]) + stream[:start] + patch + stream[end:], page.shape)
    except DamagedFileError:
        return
    assert bits.shape == page.shape and bits.view(np.uint8).max() <= 1
