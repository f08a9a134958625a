"""Only an ordinary picture loses anything unasked, and quality means the same on deep data."""

import io

import numpy as np
import pytest
from PIL import Image

from pcaimage import compress, decompress
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.measuring import measure
from pcaimage.codec.settings import Settings
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


@pytest.fixture(scope="module")
def face(photo):
    return photo[50:178, 160:288]


def regions(classes):
    seeds = np.random.default_rng(0).random((classes, 2, 1, 1)) * 128
    return np.hypot(*(np.mgrid[:128, :128] - seeds).swapaxes(0, 1)).argmin(axis=0).astype("u1")


def rmse(first, second):
    return np.sqrt(np.mean((first - second.astype(float)) ** 2, axis=(0, 1)))


def test_all_but_ordinary_pictures_are_lossless(face):
    palette = np.asarray(Image.fromarray(face).quantize(200).convert("RGB"))
    masks = regions(8), regions(200), face[..., 0] // 8
    deep = face.astype("u2"), face.astype("i1"), face.astype("f2"), np.dstack([face, face])
    for array in (palette, *masks, *deep):
        assert (decompress(compress(array)) == array).all()
    assert (decompress(compress(face, axes="YXT")) == face).all()


def test_ordinary_pictures_keep_quality_80(face):
    Image.fromarray(regions(8) * 9).save(jpeg := io.BytesIO(), "JPEG")
    for image in face, face[..., 1], face[..., [1, 1, 1]], Image.open(jpeg):
        decoded = decompress(data := compress(image))
        assert data.startswith(b"PCAI\1")
        assert (decoded == decompress(compress(image, quality=80))).all()
        assert (decoded != np.asarray(image)).any()


def test_a_mask_is_smaller_than_its_png():
    Image.fromarray(mask := regions(200)).save(png := io.BytesIO(), "PNG", optimize=True)
    assert len(compress(mask)) < 0.7 * png.tell()


def test_flags_are_exact_whatever_is_asked(face):
    flags = Picture(face[..., 0], metadata=Metadata(is_verbatim=True))
    assert (decompress(encode([flags], Settings(quality=10)).data) == flags.pixels).all()


def test_errors_of_scaled_data_are_in_its_own_units(face):
    page = Picture(face[..., 0] * np.int16(40), metadata=Metadata(scaling=(0.01, 273.15)))
    encoded = encode([page], Settings(max_error=0.5))
    found = np.abs(decompress(encoded.data) - (page.pixels * 0.01 + 273.15)).max()
    assert 0.45 < found <= 0.5
    assert measure([page], encoded).max_error == pytest.approx(found, abs=1e-3)


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_quality_on_deep_data_is_that_of_each_band_stretched(face, dtype):
    low, high = np.percentile(face, [1, 99], axis=(0, 1))
    shown = np.rint((face - low) / (high - low) * 255).clip(0, 255).astype("u1")
    gains = np.array([1, 200, 14])
    deep = (shown * gains + 1000).astype(dtype)
    expected = rmse(shown, decompress(compress(shown, quality=60, tune="psnr")))
    found = rmse(deep, decompress(compress(deep, quality=60, tune="psnr"))) / gains
    assert np.abs(20 * np.log10(found / expected)).max() < 0.5


@pytest.mark.parametrize("odd", [3e3, 65535, -3.4e38])
@pytest.mark.parametrize("side", [1, 24])
def test_odd_values_change_the_error_elsewhere_by_under_1_db(photo, odd, side):
    clean = photo[:256, :256].astype("f4")
    marked = clean.copy()
    marked[4 : 4 + side, 4 : 4 + side] = odd
    before, after = (decompress(compress(array, quality=70)) for array in (clean, marked))
    change = rmse(clean[32:], after[32:]) / rmse(clean[32:], before[32:])
    assert np.abs(20 * np.log10(change)).max() < 1


@pytest.mark.parametrize(
    "options", [{"quality": 20}, {"psnr": 25}, {"k": 2}, {"rmse": 9}, {"max_error": 30}]
)
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_no_value_leaves_its_bands_range(face, options, dtype):
    clipped = (face.clip([90, 20, 60], [200, 110, 140]) * 1.1).astype(dtype)
    decoded = decompress(compress(clipped, **options))
    assert (clipped.min(axis=(0, 1)) <= decoded).all() and (decoded <= clipped.max((0, 1))).all()


@pytest.mark.parametrize("options", [{}, {"k": 8}, {"psnr": 35}, {"size": 1500}])
def test_colour_under_alpha_0_costs_nothing(face, options):
    seen = np.hypot(*(np.mgrid[:128, :128] - 64))[..., None] < 40
    cutouts = (
        np.dstack([np.where(seen, face, under), seen * np.uint8(255)]) for under in (0, face)
    )
    assert len({compress(Image.fromarray(cutout), **options) for cutout in cutouts}) == 1


@pytest.mark.parametrize(("options", "bound"), [({"lossless": True}, 0), ({"max_error": 2}, 2)])
def test_a_bound_holds_under_alpha_0_too(face, options, bound):
    clear = np.dstack([face, np.zeros_like(face[..., 0])])
    assert (
        np.abs(decompress(compress(Image.fromarray(clear), **options)) - 1.0 * clear).max() == bound
    )


def test_the_figures_are_those_of_the_decoded_values(face):
    page = Picture(face.astype("f4") / 7)
    figures = measure([page], encoded := encode([page], Settings(quality=50)))
    errors = np.abs(decompress(encoded.data) - page.pixels.astype(float))
    assert figures.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert figures.max_error == errors.max()
