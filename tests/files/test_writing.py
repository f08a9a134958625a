"""What each format keeps, reports and refuses."""

import numpy as np
import pytest
from PIL import Image

from pcaimage import FileError, SettingError, files
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

GREY, RGB = (), (3,)
EXACT = [
    *[(s, GREY, "bool", False) for s in (".png", ".tif", ".bmp", ".pbm", ".gif", ".npy")],
    *[(s, GREY, "uint8", False) for s in (".png", ".tif", ".bmp", ".pgm", ".gif", ".npy")],
    *[(s, RGB, "uint8", False) for s in (".png", ".TIFF", ".bmp", ".ppm", ".webp")],
    *[(s, b, "uint16", False) for s in (".png", ".tif", ".pnm") for b in (GREY, RGB)],
    *[(s, b, d, True) for s in (".png", ".tif") for b in (GREY, RGB) for d in ("uint8", "uint16")],
    (".webp", RGB, "uint8", True),
    *[(".tif", (5,), d, True) for d in ("int8", "int32", "uint64", "float16", "float64")],
    *[(s, (n,), d, False) for s in (".tif", ".npy") for n in (2, 4) for d in ("uint8", "bool")],
]


@pytest.mark.parametrize("size", [(1, 1), (3, 1), (1, 3), (13, 11)])
@pytest.mark.parametrize("suffix, bands, dtype, has_alpha", EXACT)
def test_pixels_come_back_exactly(
    noise, rewritten, tiny_memory, suffix, size, bands, dtype, has_alpha
):
    picture = Picture(noise(size + bands, dtype), noise(size, dtype) // 2 if has_alpha else None)
    (back,) = rewritten(suffix, picture)
    np.testing.assert_array_equal(back.pixels, picture.pixels, strict=True)
    np.testing.assert_array_equal(back.alpha, picture.alpha, strict=True)
    assert back.metadata.dpi is None


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_bits_in_use_survive(noise, rewritten, suffix, bits):
    picture = Picture(noise((9, 7, 3), "uint16", 2**bits - 1), None, Metadata("rgb", bits))
    (back,) = rewritten(suffix, picture)
    assert back.metadata.bits == bits and (back.pixels == picture.pixels).all()


def test_twelve_bit_white_is_white_in_a_png(tmp_path):
    white = Picture(np.full((2, 2), 4095, np.uint16), None, Metadata("grey", 12))
    files.write_pages(tmp_path / "a.png", [white])
    assert Image.open(tmp_path / "a.png").getextrema() == (65535, 65535)


@pytest.mark.parametrize("suffix", [".jpg", ".avif"])
def test_lossy_formats_stay_close(photo, rewritten, suffix):
    (back,) = rewritten(suffix, Picture(photo[:64, :64]))
    assert np.abs(back.pixels.astype(int) - photo[:64, :64]).mean() < 2


def test_avif_keeps_alpha_exactly(noise, rewritten):
    picture = Picture(noise((16, 16, 3)), noise((16, 16)))
    assert (rewritten(".avif", picture)[0].alpha == picture.alpha).all()


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_stays_cmyk(rewritten, suffix):
    ink = np.full((8, 8, 4), (10, 80, 160, 240), np.uint8)
    (back,) = rewritten(suffix, Picture(ink, None, Metadata("cmyk")))
    assert back.colour == "cmyk" and back.alpha is None
    np.testing.assert_allclose(back.pixels, ink, atol=1)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".avif"])
def test_metadata_survives(noise, rewritten, tmp_path, profile, camera_exif, caplog, suffix):
    xmp = "<x:xmpmeta>é</x:xmpmeta>".encode()
    metadata = Metadata("rgb", None, profile, (300.0, 150.0), camera_exif.tobytes()[6:], xmp)
    (back,) = rewritten(suffix, Picture(noise((8, 8, 3)), None, metadata))
    assert (back.metadata.icc_profile, back.metadata.xmp) == (profile, xmp)
    assert back.metadata.dpi == (300, 150)
    assert back.metadata.describe()["GPS"] == "48.50000 N, 2.25000 W"
    with Image.open(tmp_path / f"out{suffix}") as image:
        exif = image.getexif()
        assert image.info["icc_profile"] == profile
        assert exif[33432].encode("latin-1").decode() == "© Zoë"
        assert exif.get_ifd(34665) == {36867: "2020:01:02 03:04:05", 33434: 1 / 250}
    assert not caplog.messages


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_iptc_survives(noise, rewritten, suffix):
    iptc = b"\x1c\x02\x78\x00\x04Dawn"
    assert (
        rewritten(suffix, Picture(noise((4, 4)), None, Metadata(iptc=iptc)))[0].metadata.iptc
        == iptc
    )


def test_png_keeps_text_and_colour_chunks(noise, rewritten):
    metadata = Metadata(
        "grey", colour_chunks=(("gAMA", b"\0\1\x86\xa0"),), text=(("A", "b"), ("A", "日本"))
    )
    assert rewritten(".png", Picture(noise((4, 4)), None, metadata))[0].metadata == metadata


@pytest.mark.parametrize(
    "suffix, metadata, named",
    [
        (".bmp", Metadata(icc_profile=b"x", xmp=b"y"), "colour profile, XMP"),
        (".png", Metadata(nodata=0), "nodata"),
        (".jpg", Metadata(xmp=bytes(70_000)), "XMP"),
    ],
)
def test_metadata_left_out_is_reported(noise, rewritten, caplog, suffix, metadata, named):
    rewritten(suffix, Picture(noise((4, 4)), None, metadata))
    assert named in caplog.text


@pytest.mark.parametrize("suffix", [".png", ".webp", ".gif", ".avif"])
@pytest.mark.parametrize("plays", [0, 1, 3])
def test_animations_keep_frames_and_timing(noise, rewritten, suffix, plays):
    frames = [
        Picture(
            noise((8, 8, 3)),
            noise((8, 8), "bool") * np.uint8(255),
            Metadata(duration=ms, plays=plays),
        )
        for ms in (40.0, 1500.0, 70.0)
    ]
    back = rewritten(suffix, *frames)
    assert [frame.metadata.duration for frame in back] == [40, 1500, 70]
    assert back[0].metadata.plays == plays
    for old, new in zip(frames, back, strict=True):
        assert (new.alpha == old.alpha).all()
        shown = old.alpha > 0
        np.testing.assert_allclose(
            new.pixels[shown], old.pixels[shown], atol=3 * (suffix == ".avif")
        )


@pytest.mark.parametrize(
    "suffix, shape, dtype, has_alpha, pages, message",
    [
        (".jpg", (4, 4), "uint16", False, 1, "16-bit samples: use .png"),
        (".jpg", (4, 4), "bool", False, 1, "1-bit samples: use .png"),
        (".jpg", (4, 4), "uint8", True, 1, "transparency: use .png"),
        (".png", (4, 4), "float32", False, 1, "float32 samples: use .npy"),
        (".png", (4, 4, 4), "uint8", False, 1, "4 bands of data: use .npy"),
        (".png", (4, 4), "uint8", False, 2, "several pages: use .tif"),
        (".webp", (1, 20_000), "uint8", False, 1, "16,383 pixels: use .png"),
        (".gif", (4, 4), "uint8", True, 1, "partial transparency: use .png"),
        (".heic", (4, 4), "uint8", False, 1, "use one of .png"),
        ("", (4, 4), "uint8", False, 1, "no suffix"),
    ],
)
def test_an_unfit_format_is_refused(
    noise, tmp_path, suffix, shape, dtype, has_alpha, pages, message
):
    picture = Picture(noise(shape, dtype), noise(shape[:2]) if has_alpha else None)
    with pytest.raises(SettingError, match=message):
        files.write_pages(tmp_path / f"out{suffix}", iter([picture] * pages))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "suffix", [".png", ".jpg", ".tif", ".webp", ".avif", ".gif", ".bmp", ".npy"]
)
def test_writing_again_gives_the_same_bytes(noise, tmp_path, suffix):
    path, picture = tmp_path / f"out{suffix}", Picture(noise((9, 9)))
    files.write_pages(path, [picture])
    files.write_pages(path, [picture])
    with pytest.raises(FileError, match="exists"):
        files.write_pages(path, [Picture(noise((9, 9)))])


@pytest.mark.parametrize(
    "dtype, metadata, suffix",
    [
        ("uint16", Metadata("grey", 10), ".png"),
        ("uint16", Metadata("grey", 12), ".tif"),
        ("uint8", Metadata("grey", nodata=0), ".tif"),
        ("float32", Metadata("grey"), ".tif"),
        ("float32", Metadata(), ".npy"),
    ],
)
def test_the_default_suffix(dtype, metadata, suffix):
    assert files.suffix_for(Picture(np.zeros((2, 2), dtype), None, metadata)) == suffix


def test_map_pages_chooses_a_suffix_and_spares_its_input(noise, tmp_path):
    source, pages = tmp_path / "in.tif", [Picture(noise((4, n))) for n in (3, 5)]
    files.write_pages(source, pages)
    written = files.map_pages(source, lambda s: tmp_path / f"out{s}", lambda p: Picture(~p.pixels))
    assert written == tmp_path / "out.tif"
    for old, new in zip(pages, files.read_pages(written), strict=True):
        assert (new.pixels == ~old.pixels).all()
    with pytest.raises(FileError, match="never overwritten"):
        files.map_pages(source, source, pytest.fail, force=True)
    with pytest.raises(SettingError, match="several pages"):
        files.map_pages(source, tmp_path / "out.png", pytest.fail)


@pytest.mark.parametrize("has_alpha", [False, True])
def test_gif_takes_the_nearest_palette_and_says_so(photo, noise, rewritten, caplog, has_alpha):
    pixels = photo[80:144, 170:266]
    opaque = noise(pixels.shape[:2], "bool") | (not has_alpha)
    alpha = opaque * np.uint8(255) if has_alpha else None
    (back,) = rewritten(".gif", Picture(pixels, alpha))
    assert np.abs(back.pixels - pixels.astype(float))[opaque].mean() < 3
    np.testing.assert_array_equal(back.alpha, alpha)
    assert "colours that GIF holds" in caplog.text
