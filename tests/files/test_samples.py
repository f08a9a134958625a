"""The public sample files, each against a second reading."""

import io

import imagecodecs
import numpy as np
import pikepdf
import pillow_heif
import pytest
from PIL import Image, ImageOps, ImageSequence

from pcaimage import PictureError, files
from pcaimage.codec.bitstream.records import to_bytes
from pcaimage.codec.decoding.decoder import decode
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.settings import Settings
from pcaimage.metrics import peak_of, psnr
from pcaimage.picture import interleaving
from pcaimage.picture.palettes import forgotten

NOT_PICTURES = {"", ".txt", ".pdf"}
BEYOND_PILLOW = {"jasper.tif", "shapes_hyper.tif", "shapes_lzw_12bps.tif"}


@pytest.fixture(scope="module")
def sample_files(shared_data):
    found = (f for name in ("formats", "scans", "cubes") for f in (shared_data / name).rglob("*"))
    return sorted(f for f in found if f.is_file() and f.suffix not in NOT_PICTURES)


def is_invalid(path):
    return path.parent.name == "png" and path.name.startswith("x")


def eight_bit_rgba(channels):
    channels = np.atleast_3d(channels * np.uint8(255) if channels.dtype == bool else channels)
    channels = (channels >> 8).astype(np.uint8) if channels.dtype == np.uint16 else channels
    image = Image.fromarray(channels[..., 0] if channels.shape[2] == 1 else channels)
    return np.asarray(image.convert("RGBA"))


def check_png(path, page):
    """Pillow has a decoder of its own. It cuts colour to the high bytes, unless told the low."""
    ours = interleaving.interleaved(page)
    if page.metadata.bits:
        ours = interleaving.rescaled(ours, 2**page.metadata.bits - 1, np.uint16)
    data = path.read_bytes()
    depth, has_key = data[24], b"tRNS" in data
    if depth == 16 and page.colour == "rgb":
        low = Image.open(path)
        low.tile = [low.tile[0]._replace(args=f"{low.mode};16L")]
        np.testing.assert_array_equal(ours[..., :3] & 255, np.asarray(low)[..., :3])
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode == "I;16":
        np.testing.assert_array_equal(page.pixels, image)
    theirs = (
        eight_bit_rgba(np.asarray(image))
        if image.mode == "I;16"
        else np.asarray(image.convert("RGBA"))
    )
    # Pillow matches a transparent colour rightly only at 8 bits, or in a palette.
    compared = 3 if has_key and depth != 8 and image.mode != "P" else 4
    np.testing.assert_array_equal(eight_bit_rgba(ours)[..., :compared], theirs[..., :compared])


def check_tiff(path, pages):
    """Against Pillow, or libtiff where Pillow falls short; ours is by tifffile."""
    if path.name in BEYOND_PILLOW:
        if pages[0].metadata.bits == 12:  # imagecodecs' libtiff will not unpack these
            twin = np.asarray(Image.open(path.with_name("shapes_uncompressed.tif")))
            np.testing.assert_allclose(pages[0].pixels / 4095 * 255, twin, atol=1)
            return
        theirs = imagecodecs.tiff_decode(path.read_bytes())
        if theirs.shape != pages[0].pixels.shape:
            theirs = np.moveaxis(theirs, 0, 2)
        np.testing.assert_array_equal(pages[0].pixels, theirs, strict=True)
        return
    file = io.BytesIO(path.read_bytes())  # given a name, Pillow maps the file and turns it wrongly
    for page, image in zip(pages, ImageSequence.Iterator(Image.open(file)), strict=True):
        if image.mode == "F" or image.mode.startswith("I;16"):
            np.testing.assert_array_equal(page.pixels, image)
        else:
            np.testing.assert_array_equal(eight_bit_rgba(page.pixels), image.convert("RGBA"))


def check_jpeg(path, page):
    if page.colour == "cmyk":
        theirs = ~imagecodecs.jpeg8_decode(path.read_bytes(), outcolorspace="CMYK")
    else:
        theirs = ImageOps.exif_transpose(Image.open(path))
    np.testing.assert_allclose(page.pixels[::3, ::3], np.asarray(theirs)[::3, ::3], atol=1)


def check_heic(path, page):
    theirs = np.asarray(pillow_heif.open_heif(path))[::5, ::5]
    np.testing.assert_allclose(
        page.pixels[::5, ::5] >> ((page.metadata.bits or 8) - 8), theirs, atol=2
    )


def test_every_valid_sample_is_read_rightly_and_written_whole(sample_files, rewritten):
    valid = [path for path in sample_files if not is_invalid(path)]
    assert len(valid) > 190
    for path in valid:
        print(path)
        pages = list(files.read_pages(path))
        if path.suffix == ".tif":
            check_tiff(path, pages)
        else:
            {".png": check_png, ".jpg": check_jpeg}.get(path.suffix, check_heic)(path, *pages)
        for old, new in zip(
            pages, rewritten(files.suffix_for(pages[0], len(pages)), *pages), strict=True
        ):
            np.testing.assert_array_equal(new.pixels, old.pixels, strict=True)
            np.testing.assert_array_equal(new.alpha, old.alpha, strict=True)
            before, after = old.metadata.describe(), new.metadata.describe()
            before.pop("EXIF", None)  # a TIFF lays it out anew
            before.pop("headers", None)  # and rewrites these
            assert before.items() <= after.items()


def test_every_invalid_png_is_refused_in_one_line(sample_files, capfd):
    invalid = [path for path in sample_files if is_invalid(path)]
    assert len(invalid) == 14
    for path in invalid:
        with pytest.raises(PictureError, match=r"^[^\n]+$"):
            files.read_picture(path)
    assert capfd.readouterr() == ("", "")


def test_sample_pdfs_keep_every_stream_that_is_not_changed(shared_data, tmp_path):
    def images(path):
        with pikepdf.open(io.BytesIO(path.read_bytes())) as pdf:
            return sorted(
                o.read_raw_bytes()
                for o in pdf.objects
                if isinstance(o, pikepdf.Stream) and "/Width" in o
            )

    paths = sorted((shared_data / "formats" / "pdf").glob("*.pdf"))
    assert len(paths) == 5
    for path in paths:
        copy = files.map_pages(path, tmp_path / path.name, lambda picture: picture)
        assert images(copy) == images(path)
        assert copy.stat().st_size <= 1.03 * path.stat().st_size


def test_every_valid_sample_goes_through_the_codec(sample_files):
    for path in (path for path in sample_files if not is_invalid(path)):
        print(path)
        pages = list(files.read_pages(path))
        data = encode(pages, Settings(effort="fast", quality=90, tune="psnr")).data
        for index, old in enumerate(pages):
            new = decode(data, page=index)
            kept = old if old.pixels.dtype == bool else forgotten(old)  # 1-bit is always lossless
            assert to_bytes(new.metadata) == to_bytes(kept.metadata)
            assert (new.pixels.shape, new.pixels.dtype) == (old.pixels.shape, old.pixels.dtype)
            np.testing.assert_array_equal(new.alpha, old.alpha, strict=True)
            np.testing.assert_array_equal(new.invalid(), old.invalid())
            if old.pixels.dtype == bool:
                np.testing.assert_array_equal(new.pixels, old.pixels)
            else:
                unseen = old.invalid if old.alpha is None else old.alpha == 0
                assert psnr(old.pixels, new.pixels, peak_of(old), unseen) > 33
