"""Lossless gives every bit back, and a bound is never broken."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from pcaimage import SettingError, compress, decompress, info
from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.header import DTYPES

SHAPES = st.tuples(st.integers(1, 20), st.integers(1, 20)).flatmap(
    lambda size: st.sampled_from([size, *((*size, channels) for channels in (1, 2, 3, 9))])
)


@st.composite
def noise(draw):
    """Random bits, or a noisy ramp of any size and offset, with a few odd values."""
    dtype, shape = np.dtype(draw(st.sampled_from(DTYPES[1:]))), draw(SHAPES)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    bits = np.frombuffer(rng.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    most = np.finfo(dtype).maxexp if dtype.kind == "f" else 8 * dtype.itemsize
    size = 2.0 ** rng.uniform(-most * (dtype.kind == "f"), most - 8)
    with np.errstate(all="ignore"):
        ramp = size * (rng.normal(size=shape).cumsum(axis=1) + rng.choice([0, 30]))
        odd = rng.random(shape) < rng.choice([0, 0.02, 1])
        return np.where(odd, bits, ramp.astype(dtype)), size * 2.0 ** rng.uniform(-30, 4)


ARRAYS = noise() | st.tuples(
    hnp.arrays(st.sampled_from(DTYPES), SHAPES), st.floats(0, 1e300) | st.floats(0, 9)
)


def errors(original, decoded):
    """Exactly, for every type. NaN and infinity must keep their bits."""
    assert (decoded.shape, decoded.dtype) == (original.shape, original.dtype)
    gaps = ~np.isfinite(original)
    assert decoded[gaps].tobytes() == original[gaps].tobytes()
    pairs = zip(original[~gaps].tolist(), decoded[~gaps].tolist(), strict=True)
    return [abs(Fraction(a) - Fraction(b)) for a, b in pairs] or [0]


@given(ARRAYS)
@example((np.array([[-0.0, -0.0, 4.1e16, -0.0]], "f4"), 0))
def test_every_bit_comes_back(case):
    array = case[0]
    assert decompress(compress(array, lossless=True)).tobytes() == array.tobytes()


@given(ARRAYS)
def test_no_value_is_off_by_more_than_the_bound(case):
    array, bound = case
    assert max(errors(array, decompress(compress(array, max_error=bound)))) <= bound


@given(ARRAYS, st.sampled_from(["patches", "rows", "bands"]))
def test_a_bound_holds_with_k(case, method):
    array, bound = case
    data = compress(array, max_error=bound, k=1, method=method, patch=3, effort="fast")
    assert max(errors(array, decompress(data))) <= bound


@given(ARRAYS, st.sampled_from([None, 1]))
def test_the_rmse_is_never_above_its_target(case, k):
    array, rmse = case[0], max(case[1], 1e-320)
    found = errors(array, decompress(compress(array, rmse=rmse, k=k, effort="fast")))
    assert sum(error**2 for error in found) <= len(found) * Fraction(rmse) ** 2


@pytest.fixture(scope="module")
def field(photo):
    smooth = photo[100:228, 150:278].astype(float) @ [0.5, 0.3, 0.2]
    return smooth + np.random.default_rng(0).normal(0, 2, smooth.shape)


def bits_each(array, **options):
    return 8 * len(compress(array, **options)) / array.size


def test_the_type_that_holds_whole_numbers_costs_nothing(field):
    counts = np.rint(field + 20).astype(np.uint16)
    plain = bits_each(counts)
    for same in counts * 16, counts.astype("f4"), counts / 4, counts.astype("i8") - 2**60:
        assert bits_each(same) < plain + 0.05
    for table in counts * 37, (counts / 3).astype("f4"):
        assert bits_each(table) < plain + 0.4


def test_floats_cost_no_more_than_their_noise(field):
    signed = (field - field.mean()).astype("f4")
    # Each value's own spacing, against noise that takes this many bits at a spacing of 1.
    ideal = bits_each(np.rint(signed).astype("i2")) - np.log2(np.spacing(np.abs(signed))).mean()
    assert bits_each(signed) < ideal + 0.3
    assert bits_each(signed.astype("f8")) < ideal + 0.3


@pytest.mark.parametrize("bound", [1e-9, 1e-3, 0.5])
def test_each_halving_of_the_bound_costs_a_bit(field, bound):
    assert bits_each(field, max_error=bound) < bits_each(field, max_error=1) - np.log2(bound) + 1


@pytest.mark.parametrize("bound", [0.003, 0.1, 6.8])
@pytest.mark.parametrize("dtype", ["f8", "i8"])
def test_wide_noise_costs_its_entropy(bound, dtype):
    scale = 1 if dtype == "f8" else 10**6
    noise = np.random.default_rng(0).normal(0, 900 * scale, (160, 160)).astype(dtype)
    entropy = np.log2(900 * np.sqrt(2 * np.pi * np.e) / (2 * bound))
    assert bits_each(noise, max_error=bound * scale) < entropy + (0.15 if entropy < 16 else 2)


@pytest.mark.parametrize("options", [{}, {"max_error": 1}, {"rmse": 1}, {"quality": 80}, {"k": 9}])
def test_an_undeclared_fill_harms_nothing_else(field, options):
    clean = field.astype("f4")
    filled = clean.copy()
    filled[:32] = -3.4e38
    data = compress(filled, **options)
    before, after = (decompress(d)[32:] - clean[32:] for d in (compress(clean, **options), data))
    assert (decompress(data)[:32] == filled[:32]).all()
    assert after.std() <= before.std() * 10 ** (1 / 20)
    assert len(data) < len(compress(clean, **options))


@pytest.mark.parametrize("options", [{"max_error": 3}, {"max_error": 3, "k": 4}, {"rmse": 2}])
def test_a_fill_value_among_the_others_stays_apart(field, options):
    heights = np.rint(field).astype(np.int16)
    decoded = decompress(compress(heights, nodata=150, **options))
    assert ((decoded == 150) == (heights == 150)).all()
    assert np.abs(decoded - heights).max() <= options.get("max_error", 20)


def test_corrected_tiles_and_regions_agree(photo):
    wide = np.tile(photo[100:140], (1, 3, 1))[:, :1100]
    for options in {"max_error": 2}, {"max_error": 2, "k": 5}:
        whole = decompress(data := compress(wide, effort="fast", **options))
        assert np.abs(whole - wide.astype(int)).max() == 2
        assert (decompress(data, region=(540, 9, 99, 20)) == whole[9:29, 540:639]).all()


def test_fewer_components_leave_out_the_corrections(photo):
    face = photo[60:156, 170:266]
    data = compress(face, k=12, lossless=True)
    assert (decompress(data) == face).all()
    expected = decompress(compress(face, k=3)).astype(float)
    assert np.std(decompress(data, k=3) - expected) < np.std(face - expected) / 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_error": 0.5}, "no value is off by more than 0.5"),
        ({"rmse": 2}, "an RMSE of at most 2"),
        ({}, "every bit comes back"),
    ],
)
def test_the_file_records_its_promise(field, options, words):
    assert container.read_page(compress(field, **options), 0).header.promise.describe() == words


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lossless": True, "quality": 80}, "lossless and quality conflict"),
        ({"max_error": 1, "rmse": 1}, "rmse and max_error conflict"),
        ({"max_error": -1}, "max_error must be 0 or more"),
        ({"max_error": np.nan}, "max_error must be"),
        ({"rmse": 0}, "rmse must be above 0"),
        ({"nodata": -1}, "uint8 cannot hold"),
        ({"nodata": "none"}, "nodata must be a number"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(SettingError, match=message):
        compress(np.zeros((4, 4), np.uint8), **options)


@pytest.mark.parametrize("method", ["patches", "rows", "bands"])
@pytest.mark.parametrize("options", [{"max_error": 4}, {"lossless": True}])
def test_a_method_without_k_gives_the_picture_under_a_bound(photo, method, options):
    pixels = photo[100:140, 200:248]
    data = compress(pixels, method=method, effort="fast", **options)
    assert (info(data).coding, info(data).method) == ("pca", method)
    assert np.abs(decompress(data) - pixels.astype(int)).max() <= options.get("max_error", 0)


def test_values_that_repeat_their_neighbours_cost_no_more_under_a_bound():
    rng = np.random.default_rng(0)
    enlarged = rng.normal(3000, 300, (60, 60)).astype(np.int16).repeat(2, 0).repeat(2, 1)
    assert len(compress(enlarged, max_error=3)) < 0.8 * len(compress(enlarged, lossless=True))


def test_a_cube_at_its_noise_level_stores_no_component_of_noise(photo):
    rng = np.random.default_rng(0)
    clean = photo[::4, ::4] @ rng.random((3, 24)) * 8 + 200
    cube = rng.normal(clean, 20).astype(np.uint16)
    data = compress(cube, rmse=20.5)
    assert info(data).k <= 3 and 20 < np.std(decompress(data) - cube.astype(float)) <= 20.5
