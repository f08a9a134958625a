import copy
import io
import pickle

import numpy as np
import pytest
from PIL import Image, ImageSequence, UnidentifiedImageError

import pcaimage
import pcaimage.pillow


@pytest.fixture
def image(photo):
    return Image.fromarray(photo[100:140, 100:164])


def reopened(image, **options):
    file = io.BytesIO()
    image.save(file, "PCAI", **options)
    return Image.open(file)


def test_save_and_open_by_suffix(image, tmp_path):
    image.save(tmp_path / "x.pcai", quality=80)
    data = (tmp_path / "x.pcai").read_bytes()
    assert data == pcaimage.compress(image, quality=80)
    with Image.open(tmp_path / "x.pcai") as back:
        assert (back.format, back.mode, back.size) == ("PCAI", "RGB", (64, 40))
        np.testing.assert_array_equal(back, pcaimage.decompress(data))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA", "CMYK", "I;16", "I", "F"])
def test_modes_survive_and_can_be_drawn_on(image, mode):
    original = image.convert("L").convert(mode) if mode == "I;16" else image.convert(mode)
    back = reopened(original, psnr=55)
    assert back.mode == mode
    np.testing.assert_allclose(
        np.asarray(back, float), np.asarray(original, float), atol=3 * (mode != "1")
    )
    value = original.getpixel((30, 30))
    back.load()[0, 0] = value
    assert back.getpixel((0, 0)) == value


def test_metadata_is_given_or_inherited(image):
    exif = Image.Exif()
    exif[271], exif[274] = "Acme", 6
    first = reopened(image, exif=exif, icc_profile=b"profile", dpi=(300, 300), xmp=b"<x/>")
    for back in (first, reopened(first)):
        assert back.size == image.size and dict(back.getexif()) == {271: "Acme", 274: 6}
        assert [back.info[key] for key in ("icc_profile", "dpi", "xmp")] == [
            b"profile",
            (300, 300),
            b"<x/>",
        ]
    assert reopened(first, exif=None, icc_profile=None).info.keys() == {"dpi", "xmp"}


def test_pages(image):
    pages = [image, image.convert("1"), image.convert("L").resize((9, 7))]
    back = reopened(image, save_all=True, append_images=pages[1:], duration=[10, 20, 30])
    found = [
        (f.copy().mode, f.copy().size, f.info["duration"]) for f in ImageSequence.Iterator(back)
    ]
    assert found == [("RGB", (64, 40), 10), ("1", (64, 40), 20), ("L", (9, 7), 30)]
    back.seek(1)
    assert reopened(back).mode == "1" and reopened(back, save_all=True).n_frames == 3
    assert back.tell() == 1


def test_what_pillow_cannot_hold_is_refused():
    data = pcaimage.compress(np.zeros((4, 4, 3), np.uint16))
    with pytest.raises(pcaimage.PictureError, match="decompress"):
        Image.open(io.BytesIO(data))


def test_bad_files_and_settings(image, tmp_path):
    with pytest.raises(pcaimage.DamagedFileError):
        Image.open(io.BytesIO(pcaimage.compress(image)[:-5])).load()
    with pytest.raises(UnidentifiedImageError):
        Image.open(io.BytesIO(b"something else"), formats=["PCAI"])
    with pytest.raises(pcaimage.SettingError):
        image.save(tmp_path / "x.pcai", quality=0)
    assert not list(tmp_path.iterdir())


def saved(*frames):
    file = io.BytesIO()
    frames[0].save(file, "PCAI", effort="fast", save_all=True, append_images=frames[1:])
    return file.getvalue()


def test_an_open_image_pickles_and_copies_with_all_its_frames(photo):
    data = saved(Image.fromarray(photo[:40, :50]), Image.fromarray(photo[40:80, :50]))
    for copier in (copy.deepcopy, lambda image: pickle.loads(pickle.dumps(image))):
        twin = copier(Image.open(io.BytesIO(data)))
        for page in (0, 1):
            twin.seek(page)
            assert np.array_equal(twin, pcaimage.decompress(data, page=page))


def test_damage_is_an_os_error_and_fails_verify(photo):
    data = bytearray(saved(Image.fromarray(photo[:80, :80])))
    Image.open(io.BytesIO(data)).verify()
    with pytest.raises(OSError, match="cut short"):
        Image.open(io.BytesIO(data[:-10])).load()
    data[-20] ^= 1
    with pytest.raises(OSError, match="checksum"):
        Image.open(io.BytesIO(data)).verify()


def test_a_tiffs_copyright_is_saved(photo, tmp_path):
    notes = Image.Exif()
    notes[33432] = "(c) the owner"
    Image.fromarray(photo[:20, :20]).save(tmp_path / "a.tif", exif=notes)
    data = saved(Image.open(tmp_path / "a.tif"))
    assert Image.open(io.BytesIO(data)).getexif()[33432] == "(c) the owner"
