"""Files as other programs write them. TIFF and PDF have tests of their own."""

import io
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from pcaimage import FileError, LimitError, PictureError, SettingError, files, limits
from pcaimage.picture.model import Picture

SUFFIXES = [".png", ".jpg", ".tif", ".webp", ".avif", ".gif", ".bmp", ".pgm", ".npy"]


@pytest.fixture
def read(tmp_path):
    """Reads bytes, or a saved Pillow image, under a name that says nothing."""

    def read(content, *format, **options):
        if isinstance(content, Image.Image):
            content.save(tmp_path / "input", *format, **options)
        else:
            (tmp_path / "input").write_bytes(content)
        return files.read_picture(tmp_path / "input", 0)

    return read


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(read, rewritten, noise, tmp_path, format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture = read(Image.fromarray(noise((6, 9, 3))), format, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "input")))
    np.testing.assert_array_equal(picture.pixels, expected)
    np.testing.assert_array_equal(rewritten(".png", picture)[0].pixels, expected)


def test_turning_swaps_the_dpi_and_resets_xmp(read, noise):
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    picture = read(Image.fromarray(noise((6, 9))), "JPEG", xmp=xmp, dpi=(100, 200))
    assert picture.pixels.shape == (9, 6) and picture.metadata.dpi == (200, 100)
    assert picture.metadata.xmp == xmp.replace(b"6", b"1")


def test_a_jpeg_without_resolution_gets_none(read, noise, camera_exif):
    assert read(Image.fromarray(noise((4, 4))), "JPEG", exif=camera_exif).metadata.dpi is None


@pytest.mark.parametrize("bits, options", [(12, {"level": 100}), (16, {"lossless": True})])
def test_deep_jpeg(read, noise, bits, options):
    pixels = noise((16, 24), "uint16", 2**bits - 1)
    data = imagecodecs.jpeg8_encode(pixels, bitspersample=bits, **options)
    picture = read(data)
    assert (picture.metadata.bits or 16) == bits
    np.testing.assert_allclose(picture.pixels, pixels, atol=2)
    with pytest.raises(PictureError, match="cut short"):
        read(data[:-50])


def test_broken_exif_does_not_stop_the_picture(read, rewritten, noise):
    picture = read(Image.fromarray(noise((4, 5))), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\0\0junk")
    assert picture.metadata.describe()["EXIF"] == "12 bytes"
    for suffix in (".tif", ".avif", ".webp", ".png"):
        assert rewritten(suffix, picture)[0].pixels.shape[:2] == (4, 5)


def test_a_phones_further_pictures_are_reported(read, noise, tmp_path, caplog):
    first, second = (Image.fromarray(noise(shape)) for shape in ((8, 8, 3), (4, 4, 3)))
    assert read(first, "MPO", save_all=True, append_images=[second]).pixels.shape == (8, 8, 3)
    assert files.count_pages(tmp_path / "input") == 1
    assert "further embedded pictures" in caplog.text
    read(first, "JPEG", xmp=b'<x hdrgm:Version="1.0"/>')
    assert "gain map" in caplog.text


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP"])
def test_palettes_are_looked_up(read, format):
    image = Image.fromarray(np.array([[0, 1, 1]], np.uint8))
    image.putpalette([200, 0, 0, 0, 0, 90])
    assert read(image, format).pixels.tolist() == [[[200, 0, 0], [0, 0, 90], [0, 0, 90]]]
    image.putpalette([255, 255, 255, 0, 0, 0])
    np.testing.assert_array_equal(read(image, format).pixels, [[True, False, False]], strict=True)


def test_a_transparent_colour_becomes_alpha(read):
    picture = read(Image.fromarray(np.array([[7, 300]], np.uint16)), "PNG", transparency=300)
    assert (picture.pixels.tolist(), picture.alpha.tolist()) == ([[7, 300]], [[65535, 0]])


def test_png_metadata_after_the_pixels_is_found(read, noise):
    data, late = imagecodecs.png_encode(noise((4, 4))), io.BytesIO()
    PngImagePlugin.putchunk(late, b"zTXt", b"Title\0\0" + zlib.compress(b"caf\xe9"))
    assert read(data[:-12] + late.getvalue() + data[-12:]).metadata.text == (("Title", "café"),)


@pytest.mark.parametrize(
    "content, values, bits",
    [
        (b"P1\n# note\n2 1\n1 0\n", [False, True], None),
        (b"P2 2 1 15\n0 # note\n15\n", [0, 255], None),
        (b"P3 1 1 1023\n1 2 1023\n", [[1, 2, 1023]], 10),
        (b"P5 2 1 4095\n\x00\x01\x0f\xff", [1, 4095], 12),
        (b"P5 2 1 1000\n\x00\x00\x03\xe8", [0, 65535], None),
        (b"P6 1 1 65535\n\x01\x02\x03\x04\x05\x06", [[0x102, 0x304, 0x506]], None),
        (b"Pf 1 1 -1.0\n" + struct.pack("<f", 2.5), [2.5], None),
    ],
)
def test_pnm(read, content, values, bits):
    picture = read(content)
    assert (picture.pixels.tolist(), picture.metadata.bits) == ([values], bits)


def test_a_pnm_stream_has_pages(tmp_path):
    (tmp_path / "scans").write_bytes(b"P5 1 1 255\n\x07P4 2 1\n\x80P5 2 1 255\n\x08\x09\n")
    pages = [page.pixels.tolist() for page in files.read_pages(tmp_path / "scans")]
    assert pages == [[[7]], [[False, True]], [[8, 9]]]


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("bands", [(), (3,)])
def test_deep_avif_keeps_its_depth(read, noise, bits, bands):
    pixels = noise((16, 16, *bands), "uint16", 2**bits - 1)
    picture = read(imagecodecs.avif_encode(pixels, level=100, bitspersample=bits, speed=10))
    assert picture.metadata.bits == bits
    np.testing.assert_array_equal(picture.pixels, pixels)


def test_avif_colour_space_is_kept(read, noise):
    data = imagecodecs.avif_encode(noise((16, 16, 3)), speed=10, primaries=9, transfer=16)
    assert read(data).metadata.colour_chunks == (("cICP", bytes([9, 16, 0, 1])),)


def heic_of(pixels, mode, **options):
    file = io.BytesIO()
    heif = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    heif.save(file, quality=-1, chroma=444, **options)
    return file.getvalue()


def test_heic_is_turned_once_and_keeps_its_metadata(read, rewritten, photo, profile, camera_exif):
    camera_exif[274] = 6
    pixels = photo[:32, :48]
    picture = read(heic_of(pixels, "RGB", exif=camera_exif.tobytes(), icc_profile=profile))
    np.testing.assert_allclose(picture.pixels, np.rot90(pixels, -1), atol=3)
    assert picture.metadata.icc_profile == profile and "GPS" in picture.metadata.describe()
    assert rewritten(".jpg", picture)[0].pixels.shape == (48, 32, 3)


@pytest.mark.parametrize("mode, bands", [("RGB;16", (3,)), ("I;16", ())])
def test_heic_keeps_ten_bits(read, photo, mode, bands):
    pixels = (photo[:32, :32] if bands else photo[:32, :32, 0]).astype(np.uint16) * 257
    picture = read(heic_of(pixels, mode))
    assert picture.metadata.bits == 10
    np.testing.assert_allclose(picture.pixels, pixels >> 6, atol=3)


@pytest.mark.parametrize("content, extra", [(b"%PDF-1.4", "pdf"), (b"\0\0\0\x18ftypheic", "heic")])
def test_a_missing_extra_gets_the_install_command(read, monkeypatch, content, extra):
    monkeypatch.delitem(sys.modules, f"pcaimage.files.formats.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, {"pdf": "pikepdf", "heic": "pillow_heif"}[extra], None)
    with pytest.raises(FileError, match=rf"pip install '\.\[{extra}\]'"):
        read(content)


def test_npy_in_any_order(tmp_path, noise, tiny_memory):
    cube = noise((9, 7, 5), "float32")
    for name, stored in enumerate([cube, np.asfortranarray(cube), cube.astype(">f4")]):
        np.save(tmp_path / f"{name}.npy", stored)
        pixels = files.read_picture(tmp_path / f"{name}.npy").pixels
        assert isinstance(pixels, np.memmap) and pixels.flags.c_contiguous
        np.testing.assert_array_equal(pixels, cube, strict=True)


@pytest.mark.parametrize("array", [np.zeros(3), np.zeros((2, 2), complex), np.array([[None]])])
def test_npy_that_is_no_picture(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(PictureError, match="a picture"):
        files.read_picture(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "empty"),
        (b"Dear Sir", "not a picture"),
        (b"FUJIFILMCCD-RAW 0201", "camera RAW"),
        (b"II*\0\x10\0\0\0CR\x02\0", "camera RAW"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1crx isom", "camera RAW"),
    ],
)
def test_other_files_are_refused(read, content, message):
    with pytest.raises(PictureError, match=message):
        read(content)


def test_missing_files_and_pages(tmp_path, images):
    with pytest.raises(FileError, match="no such file"):
        files.read_picture(tmp_path / "missing.png")
    with pytest.raises(SettingError, match="no such page"):
        files.read_picture(images / "photo.png", 1)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_cut_short_is_refused_quietly(read, noise, tmp_path, capfd, suffix):
    files.write_pages(tmp_path / f"whole{suffix}", [Picture(noise((40, 40)))])
    data = (tmp_path / f"whole{suffix}").read_bytes()
    for length in (*range(1, 200, 7), len(data) // 2, len(data) - 20):
        with pytest.raises(PictureError) as refusal:
            read(data[:length])
        assert "\n" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_pixel_limit_is_applied_from_the_header(noise, tmp_path, suffix):
    files.write_pages(tmp_path / f"a{suffix}", [Picture(noise((10, 10)))])
    with limits.allowing(pixels=99), pytest.raises(LimitError, match=r"allowing\(pixels="):
        files.count_pages(tmp_path / f"a{suffix}")
    with limits.allowing(pixels=100):
        assert files.count_pages(tmp_path / f"a{suffix}") == 1


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP"])
def test_the_metadata_limit_counts_inflated_bytes(read, noise, format):
    with limits.allowing(metadata=5000), pytest.raises(LimitError, match=r"allowing\(metadata="):
        read(Image.fromarray(noise((4, 4))), format, icc_profile=bytes(6000))


def test_a_plain_png_loads_no_other_library(images):
    script = (
        "import sys; from pcaimage import files; assert 'numpy' not in sys.modules;"
        f"files.read_picture({str(images / 'photo.png')!r});"
        "print({'tifffile', 'PIL.Image', 'pikepdf', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return bytearray(file.getvalue())


def version_5_bmp(pixels, space, profile=b""):
    plain = saved(Image.fromarray(pixels), "BMP")
    body = plain[54:]
    tail = struct.pack("<16x4s52xII4x", space, 124 + len(body), len(profile))
    return b"BM" + struct.pack("<8xII", 138, 124) + plain[18:54] + tail + body + profile


def test_a_bmp_keeps_its_profile(read, noise, profile, caplog):
    pixels = noise((5, 7, 3))
    picture = read(version_5_bmp(pixels, b"DEBM", profile))
    np.testing.assert_array_equal(picture.pixels, pixels)
    assert picture.metadata.icc_profile == profile
    assert read(version_5_bmp(pixels, b"BGRs")).metadata.icc_profile is None
    assert not caplog.text
    read(version_5_bmp(pixels, b"KNIL", b"monitor.icm\0"))
    assert "dropped the colour space" in caplog.text


def test_a_gif_keeps_its_profile_and_xmp(read, noise, profile, tmp_path):
    frames = [noise((5, 7, 3)) for _ in range(2)]
    first, second = map(Image.fromarray, frames)
    plain = saved(first, "GIF", save_all=True, append_images=[second], duration=50)
    parts = [profile[start : start + 255] for start in range(0, len(profile), 255)]
    extensions = b"!\xff\x0bICCRGBG1012" + b"".join(bytes([len(p)]) + p for p in parts) + b"\0"
    extensions += b"!\xff\x0bXMP DataXMP<x/>\x01" + bytes(range(255, -1, -1)) + b"\0"
    read(plain.replace(b"!\xf9", extensions + b"!\xf9", 1))
    for page, frame in zip(files.read_pages(tmp_path / "input"), frames, strict=True):
        np.testing.assert_array_equal(page.pixels, frame)
        assert (page.metadata.icc_profile, page.metadata.xmp) == (profile, b"<x/>")


@pytest.mark.parametrize(
    ("name", "body", "said"),
    [
        (b"bKGD", bytes(2), "the background colour"),
        (b"sCAL", b"\x011\x001", "the physical scale"),
        (b"pHYs", struct.pack(">IIB", 1, 2, 0), "the shape of its pixels"),
        (b"sBIT", b"\x05\x05", "the number of significant bits"),
        (b"prVt", b"mine", "the PNG chunk 'prVt'"),
        (b"pHYs", struct.pack(">IIB", 1, 1, 0), None),
        (b"tIME", struct.pack(">H5B", 2020, 1, 2, 3, 4, 5), None),
    ],
)
def test_dropped_png_chunks_are_reported(read, caplog, name, body, said):
    plain = saved(Image.new("LA", (4, 4)), "PNG")
    chunk = struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
    read(plain[:33] + chunk + plain[33:])
    assert [r.message for r in caplog.records if r.name == "pcaimage"] == (
        [f"dropped {said}"] if said else []
    )


@pytest.mark.parametrize(
    ("segment", "said"),
    [
        (b"\xeb\0\x0aJP  c2pa", "content credentials"),
        (b"\xed\0\x1ePhotoshop 3.0\08BIM\x07\xd0\0\0\0\0\0\x02..", "Photoshop paths"),
    ],
)
def test_dropped_jpeg_segments_are_reported(read, caplog, segment, said):
    read(Image.new("L", (4, 4)), "JPEG", extra=b"\xff" + segment)
    assert f"dropped {said}" in caplog.text


@pytest.mark.parametrize(
    ("format", "mark", "skip", "size"),
    [
        ("AVIF", b"ispe", 8, struct.pack(">II", 20_000, 20_000)),
        ("AVIF", b"ispe", 8, struct.pack(">II", 40_000, 8)),
        ("PNG", b"IHDR", 4, struct.pack(">II", 1_000_001, 1)),
        ("JPEG", b"\xff\xc0", 5, struct.pack(">HH", 8, 65_530)),
    ],
)
def test_a_size_past_the_library_is_not_called_damage(read, format, mark, skip, size):
    data = saved(Image.new("RGB", (8, 8)), format)
    start = data.index(mark) + skip
    data[start : start + len(size)] = size
    with pytest.raises(LimitError, match=f"too large to read as {format}"):
        read(data)
