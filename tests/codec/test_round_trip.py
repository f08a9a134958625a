"""Every kind of array and page comes back as it should."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from PIL import Image

from pcaimage import PictureError, SettingError, compress, decompress, metrics, parallel
from pcaimage.checks import METHODS
from pcaimage.codec.bitstream import container, tiling
from pcaimage.codec.bitstream.header import DTYPES
from pcaimage.codec.decoding.decoder import decode
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.planes import shapes
from pcaimage.codec.settings import Settings
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 40)).flatmap(
    lambda size: st.sampled_from([size, *((*size, channels) for channels in (1, 2, 3, 4, 7))])
)
ARRAYS = hnp.arrays(st.sampled_from(DTYPES), SHAPES).filter(
    lambda array: not (np.isfinite(array) & (np.abs(array, dtype=float) > 1e299)).any()
)


def fidelity(original, decoded):
    picture = Picture(original)
    return metrics.psnr(original, decoded, metrics.peak_of(picture), picture.invalid)


@given(ARRAYS, st.sampled_from(METHODS))
def test_any_array_meets_a_psnr_target(array, method):
    decoded = decompress(compress(array, psnr=45, method=method, patch=3))
    assert (decoded.shape, decoded.dtype) == (array.shape, array.dtype)
    assert fidelity(array, decoded) >= 45
    gaps = ~np.isfinite(array)
    assert decoded[gaps].tobytes() == array[gaps].tobytes()
    assert np.isfinite(decoded[~gaps]).all()


@given(ARRAYS, st.sampled_from([{}, {"k": 1}, {"variance": 0.9}, {"size": 10**6}, {"quality": 1}]))
def test_any_array_keeps_its_shape_and_type(array, options):
    before = array.tobytes()
    decoded = decompress(compress(array, **options))
    assert (decoded.shape, decoded.dtype) == (array.shape, array.dtype)
    assert array.tobytes() == before


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("options", [{}, {"k": 1}, {"quality": 1}])
def test_a_flat_picture_is_exact(dtype, options):
    held = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    for value in (held.min, 0, 77, held.max):
        flat = np.full((9, 13, 3), value, dtype)
        assert (decompress(compress(flat, **options)) == flat).all()


@pytest.fixture(scope="module")
def wide(photo):
    """Three tiles across."""
    return np.hstack([photo[100:170], photo[100:170, ::-1]] * 3)[:, :2100]


@pytest.mark.parametrize("options", [{"quality": 30}, {"psnr": 35}, {"k": 6}])
def test_bytes_and_pixels_do_not_depend_on_threads(wide, options):
    results = []
    for threads in (1, 3):
        with parallel.using(threads=threads):
            data = compress(wide, effort="fast", **options)
            results.append((data, decompress(data).tobytes()))
    assert results[0] == results[1]


def test_tile_borders_show_no_seam():
    y, x = np.mgrid[:256, :1280]
    noise = np.random.default_rng(0).normal(0, 2, x.shape)
    sky = (128 + 50 * np.sin(x / 70 + y / 45) * np.cos(y / 60) + noise).astype(np.uint8)
    data = compress(sky, quality=5)
    jumps = np.abs(np.diff(decompress(data).astype(float), 2, axis=1)).mean(axis=0)
    border = container.read_page(data, 0).header.tiling.tile_width
    assert jumps[border - 1] < 1.5  # grey levels; rounding alone gives 0.6


@pytest.mark.parametrize("options", [{}, {"k": 6}, {"k": 6, "method": "rows"}])
def test_a_region_equals_that_part_of_the_whole(wide, options):
    data = compress(wide, effort="fast", **options)
    whole = decompress(data)
    for x, y, width, height in ((0, 0, 1, 1), (690, 5, 30, 60), (2000, 69, 100, 1)):
        part = decompress(data, region=(x, y, width, height))
        assert (part == whole[y : y + height, x : x + width]).all()
    with pytest.raises(SettingError, match="not inside"):
        decompress(data, region=(2090, 0, 11, 1))


def test_a_region_reads_only_the_tiles_near_it(wide):
    data = bytearray(compress(wide, effort="fast"))
    data[-20] ^= 1
    assert decompress(data, region=(0, 0, 50, 50)).shape == (50, 50, 3)
    with pytest.raises(PictureError, match="tile 3"):
        decompress(data)


def test_alpha_comes_back_exactly(photo):
    rgba = np.dstack([photo[:90, :70], photo[200:290, :70, 0]])
    assert (decompress(compress(Image.fromarray(rgba)))[..., 3] == rgba[..., 3]).all()


@pytest.mark.parametrize("options", [{"k": 2, "method": "bands"}, {"k": 10}, {"psnr": 40}])
def test_masked_values_do_not_disturb_the_rest(photo, options):
    results = []
    for nodata in (-9999, 30000):
        pixels = photo[:96, :96].astype(np.int16)
        pixels[20:50, 30:77] = nodata
        data = encode([Picture(pixels, metadata=Metadata(nodata=nodata))], Settings(**options)).data
        decoded = decode(data).pixels
        assert ((decoded == nodata) == (pixels == nodata)).all()
        results.append(np.where(pixels == nodata, 0, decoded))
    assert (results[0] == results[1]).all()


@pytest.mark.parametrize("nodata", [0, 100, 255])
def test_a_valid_pixel_never_becomes_nodata(photo, nodata):
    picture = Picture(photo[300:], metadata=Metadata(nodata=nodata))
    decoded = decode(encode([picture], Settings(quality=10, effort="fast")).data).pixels
    assert ((decoded == nodata) == (picture.pixels == nodata)).all()


def test_twelve_bit_values_stay_within_twelve_bits():
    pixels = np.random.default_rng(0).choice(np.array([0, 4095], np.uint16), (40, 40))
    data = encode([Picture(pixels, metadata=Metadata(bits=12))], Settings(quality=10)).data
    assert decompress(data).max() == 4095


def test_pages_differ_freely(photo):
    pages = [photo[:40, :50], photo[:33, :20, 0] > 99, photo[:9, :9].astype(np.float32)]
    data = encode(pages, Settings()).data
    for number, page in enumerate(pages):
        decoded = decompress(data, page=number)
        assert (decoded.shape, decoded.dtype) == (page.shape, page.dtype)
        assert fidelity(page, decoded) > 30
    with pytest.raises(SettingError, match="no page 3"):
        decompress(data, page=3)


def test_strided_and_byte_swapped_input_gives_the_same_file(photo):
    view = photo.astype(">u2")[90:10:-2, ::7, ::-1]
    assert compress(view) == compress(np.ascontiguousarray(view, np.uint16))


def test_threads_and_forked_children_get_the_same_bytes(wide):
    crops = [wide[:, :1100], wide[:, 40:90]] * 2
    expected = [compress(crop) for crop in crops]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compress, crops)) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(compress, crops[:2]).get(120) == expected[:2]


@pytest.mark.parametrize(
    "junk", ["photo.png", np.zeros(5), np.zeros((0, 4)), np.zeros((2, 2), "c8"), [[-1e308, 1e308]]]
)
def test_what_is_no_picture_is_refused(junk):
    with pytest.raises(PictureError):
        compress(junk, quality=80)


@pytest.fixture(scope="module")
def cube(photo):
    rng = np.random.default_rng(0)
    return (photo[60:124, 170:234] @ rng.random((3, 40)) + rng.normal(0, 1, (64, 64, 40))).astype(
        "f4"
    )


@pytest.mark.parametrize("gaps", ["scattered", "most of a band", "a whole band"])
def test_gaps_in_a_cube_cost_the_rest_no_fidelity(cube, gaps):
    holed = cube.copy()
    if gaps == "scattered":
        holed[np.random.default_rng(1).random(cube.shape) < 0.1] = np.nan
    else:
        holed[4 if gaps == "most of a band" else 0 :, :, 3] = np.nan
    whole = fidelity(cube, decompress(compress(cube, quality=80)))
    assert fidelity(holed, decompress(compress(holed, quality=80))) > whole - 7
    assert fidelity(holed, decompress(compress(holed, quality=100))) >= 50


def test_a_lone_odd_pixel_in_a_cube_survives(cube):
    marked = np.tile(cube, (3, 3, 1))
    marked[50, 50, 7] += 250
    assert decompress(compress(marked, quality=80))[50, 50, 7] == pytest.approx(
        marked[50, 50, 7], abs=80
    )


def test_a_photo_can_come_back_exactly(photo):
    corner = photo[448:, 320:448]
    assert (decompress(compress(corner, psnr=200)) == corner).all()


@pytest.mark.parametrize("values", [[[2**62, 2**62 + 200]], [[0, 1e-320]]])
def test_values_too_close_to_measure_are_refused(values):
    with pytest.raises(PictureError, match="too close"):
        compress(values, psnr=40)


def test_numpy_integers_serve_as_settings(photo):
    small = photo[:64, :64]
    assert compress(small, k=np.uint8(9), patch=np.uint8(16)) == compress(small, k=9, patch=16)


@pytest.mark.parametrize("effort", ["fast", "default"])
def test_lone_stars_survive(effort):
    sky = np.random.default_rng(0).normal(20, 1, (128, 128)).astype(np.uint8)
    sky[13::37, 21::41] += 60
    assert decompress(compress(sky, effort=effort))[13::37, 21::41].min() > 50


def test_tiles_fit_the_plane_coders_buffers():
    assert (tiling.LARGEST_SIDE, tiling.ALIGNMENT) == (shapes.LARGEST_TILE, shapes.AREA)
