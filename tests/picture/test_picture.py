import numpy as np
import pytest
from PIL import Image

from pcaimage import LimitError, PictureError, SettingError, limits
from pcaimage.picture import storage
from pcaimage.picture.intake import as_picture
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.picture.storage import new_pixels


@pytest.mark.parametrize(
    "image",
    [None, "a.png", [[1], [1, 2]], np.zeros(3), np.zeros((0, 3)), np.zeros((2, 2), complex)],
)
def test_what_is_no_picture_is_refused(image):
    with pytest.raises(PictureError):
        as_picture(image)


def test_arrays_are_not_copied_unless_byte_swapped(photo):
    assert np.shares_memory(as_picture(photo[::2]).pixels, photo)
    pixels = as_picture(np.array([[258]], ">u2")).pixels
    assert pixels.dtype.isnative and pixels[0, 0] == 258


def test_masked_values_become_nan():
    assert as_picture(np.ma.masked_equal([[1.0, 2.0]], 2)).invalid().tolist() == [[False, True]]


@pytest.mark.parametrize(
    "mode, shape, dtype, has_alpha",
    [
        ("1", (3, 4), "bool", False),
        ("LA", (3, 4), "uint8", True),
        ("I;16B", (3, 4), "uint16", False),
        ("F", (3, 4), "float32", False),
        ("YCbCr", (3, 4, 3), "uint8", False),
        ("RGBA", (3, 4, 3), "uint8", True),
        ("CMYK", (3, 4, 4), "uint8", False),
    ],
)
def test_pillow_modes(mode, shape, dtype, has_alpha):
    picture = as_picture(Image.new(mode, (4, 3)))
    assert (picture.pixels.shape, picture.pixels.dtype) == (shape, dtype)
    assert (picture.alpha is not None) == has_alpha


@pytest.mark.parametrize(
    "values, dtype, nodata, expected",
    [
        ([1, 0], "uint8", 0.0, [False, True]),
        ([1, 241], "uint8", -9999.0, None),
        ([np.inf, np.nan, 0.1, 2], "float32", 0.1, [True, True, True, False]),
        ([-3.4028235e38, 2], "float32", -3.40282346638529e38, [True, False]),
        ([1, 2], "float32", np.nan, None),
    ],
)
def test_invalid(values, dtype, nodata, expected):
    marks = Picture(np.array([values], dtype), None, Metadata(nodata=nodata)).invalid()
    assert (marks if marks is None else marks[0].tolist()) == expected


def test_large_arrays_are_file_backed_and_survive_release(monkeypatch):
    monkeypatch.setattr(storage, "LARGEST_IN_MEMORY", 100)
    pixels = new_pixels((100, 100), np.uint8)
    pixels[5] = 7
    storage.release(pixels[5:])
    assert isinstance(pixels, np.memmap) and pixels.sum() == 700


def test_release_spares_copy_on_write_changes(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((4, 4)))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="c")
    mapped[0] = 1
    storage.release(mapped)
    assert mapped.sum() == 4


def test_limits_can_be_raised_for_a_block():
    huge = np.broadcast_to(np.uint8(0), (30_000, 30_000))
    with limits.allowing(pixels=10**9):
        assert as_picture(huge).bands == 1
    with pytest.raises(LimitError, match=r"allowing\(pixels="):
        as_picture(huge)
    with pytest.raises(LimitError, match="samples"):
        limits.check_page(20_000, 20_000, 200)
    with pytest.raises(SettingError), limits.allowing(bands=0):
        pass
