import numpy as np
import pytest
import tifffile
from PIL import Image

from pcaimage import LimitError, PictureError, files, limits
from pcaimage.codec.bitstream import bilevel
from pcaimage.files.formats import tiff_writing
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.tif"


@pytest.fixture
def read(path):
    def read(data, **options):
        tifffile.imwrite(path, data, **options)
        return files.read_picture(path)

    return read


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "bigtiff": True},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 3},
        {"compression": "zstd", "tile": (16, 16), "byteorder": ">"},
        {"tile": (16, 16)},
    ],
)
def test_cubes_are_file_backed_in_every_layout(read, noise, tiny_memory, planar, options):
    cube = noise((21, 35, 5), "uint16")
    stored, layout = (np.moveaxis(cube, 2, 0), "separate") if planar else (cube, "contig")
    picture = read(stored, photometric="minisblack", planarconfig=layout, **options)
    assert picture.colour == "bands" and isinstance(picture.pixels, np.memmap)
    np.testing.assert_array_equal(picture.pixels, cube, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16"])
def test_min_is_white_is_inverted(read, noise, dtype):
    stored = noise((5, 9), dtype)
    np.testing.assert_array_equal(
        read(stored, photometric="miniswhite").pixels, ~stored, strict=True
    )


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt", "packbits"])
@pytest.mark.parametrize("tags", [{}, {262: 0}, {266: 2}])
def test_fax_pages(path, noise, compression, tags):
    Image.fromarray(noise((20, 37), "bool")).save(path, compression=compression, tiffinfo=tags)
    np.testing.assert_array_equal(files.read_picture(path).pixels, Image.open(path))


def test_few_bits_fill_the_range(read):
    assert read(np.array([[0, 5, 15]], np.uint8), bitspersample=4).pixels.tolist() == [[0, 85, 255]]


def test_palette(read, noise):
    table, indices = noise((3, 256)), noise((4, 6))
    picture = read(indices, colormap=table * np.uint16(257), extratags=[(42113, "s", 0, "7")])
    np.testing.assert_array_equal(picture.pixels, table.T[indices], strict=True)
    assert picture.metadata.nodata is None and ((picture.alpha == 0) == (indices == 7)).all()


def test_premultiplied_alpha_is_divided_out(read):
    stored = np.array([[[10, 20, 51, 51], [0, 0, 0, 0]]], np.uint8)
    picture = read(stored, photometric="rgb", extrasamples=["assocalpha"])
    assert picture.pixels.tolist() == [[[50, 100, 255], [0, 0, 0]]]
    assert picture.alpha.tolist() == [[51, 0]]


def test_an_unnamed_fourth_band_is_data(read, noise):
    picture = read(noise((4, 4, 4)), photometric="rgb", extrasamples=["unspecified"])
    assert (picture.colour, picture.bands, picture.alpha) == ("bands", 4, None)


@pytest.mark.parametrize("compression", ["jpeg", "tiff_lzw"])
@pytest.mark.parametrize("orientation, turns", [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_ycbcr_becomes_rgb(path, photo, compression, orientation, turns):
    pixels = photo[100:132, 100:148]
    image = Image.fromarray(pixels).convert("YCbCr")
    image.save(path, compression=compression, tiffinfo={274: orientation})
    assert np.abs(files.read_picture(path).pixels - np.rot90(pixels, turns).astype(int)).mean() < 4


def test_mixed_pages_keep_their_order_and_own_metadata(noise, rewritten, tmp_path, camera_exif):
    exif = camera_exif.tobytes()[6:]
    pages = [
        Picture(noise((9, 20), "bool"), None, Metadata("grey", dpi=(204.0, 98.0))),
        Picture(noise((5, 4, 3)), None, Metadata("rgb", exif=exif)),
        Picture(noise((9, 20), "bool"), None, Metadata("grey", exif=exif)),
    ]
    back = rewritten(".tif", *pages)
    with Image.open(tmp_path / "out.tif") as image:
        for index, (old, new) in enumerate(zip(pages, back, strict=True)):
            image.seek(index)
            np.testing.assert_array_equal(image, old.pixels)
            np.testing.assert_array_equal(new.pixels, old.pixels)
            assert new.metadata.dpi == old.metadata.dpi
            assert ("GPS" in new.metadata.describe()) == bool(old.metadata.exif)


def test_a_one_bit_page_is_written_as_group_4(path, photo):
    page = photo[..., 0] > 128
    files.write_pages(path, [Picture(page)])
    assert path.stat().st_size < len(bilevel.group4(~page)) + 300


def test_a_large_output_is_bigtiff(monkeypatch, noise, rewritten, tmp_path, camera_exif):
    monkeypatch.setattr(tiff_writing, "_LARGEST_CLASSIC", 100)
    page = Picture(noise((8, 8)), None, Metadata(exif=camera_exif.tobytes()[6:]))
    assert all("GPS" in back.metadata.describe() for back in rewritten(".tif", page, page))
    assert (tmp_path / "out.tif").read_bytes().startswith(b"II+")


@pytest.mark.parametrize("byteorder", "<>")
def test_geotiff_tags_and_nodata_survive(read, rewritten, tmp_path, noise, byteorder):
    geo = {33550: ("d", (30.0, 30.0, 0.0)), 34735: ("H", (1, 1, 0, 0)), 34737: ("s", "WGS 84|")}
    geo[42113] = ("s", "-9999")
    tags = [(code, kind, len(value), value) for code, (kind, value) in geo.items()]
    picture = read(noise((4, 4), "int16"), extratags=tags, byteorder=byteorder)
    assert picture.nodata == -9999 and files.suffix_for(picture) == ".tif"
    rewritten(".tif", picture)
    with tifffile.TiffFile(tmp_path / "out.tif") as written:
        assert all(written.pages[0].tags[code].value == geo[code][1] for code in geo)


def test_a_microscopes_scale_survives(read, rewritten, tmp_path, noise):
    picture = read(noise((4, 4)), imagej=True, resolution=(2.5, 4), metadata={"unit": "um"})
    rewritten(".tif", picture)
    with tifffile.TiffFile(tmp_path / "out.tif") as written:
        assert (written.pages[0].resolution, written.imagej_metadata["unit"]) == ((2.5, 4), "um")


def test_overviews_are_reported_and_a_mask_becomes_alpha(path, noise, caplog):
    mask = noise((8, 8), "bool")
    with tifffile.TiffWriter(path) as writer:
        writer.write(noise((8, 8)), subifds=1, extratags=[(65000, "s", 0, "private")])
        writer.write(noise((2, 2)), subfiletype=1)
        writer.write(mask, subfiletype=4)
        writer.write(noise((4, 4)), subfiletype=1)
    (picture,) = files.read_pages(path)
    assert (picture.alpha == mask * 255).all()
    assert "2 reduced copies" in caplog.text and "65000" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "truncate": True},
        {"truncate": True},
        {"volumetric": True, "tile": (2, 16, 16), "compression": "zlib"},
        {"volumetric": True},
        {"ome": True},
    ],
)
def test_every_layer_of_a_stack_is_a_page(path, noise, tmp_path, options):
    stack = noise((5, 6, 7), "uint16")
    tifffile.imwrite(path, stack, **options)
    np.testing.assert_array_equal([page.pixels for page in files.read_pages(path)], stack)
    files.write_pages(tmp_path / "out.tif", files.read_pages(path))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), stack)


@pytest.mark.parametrize("sign", ["DNG tag", "mosaic", "suffix"])
def test_camera_raw_is_not_read_as_its_thumbnail(tmp_path, noise, sign):
    path = tmp_path / ("shot.NEF" if sign == "suffix" else "shot.tif")
    with tifffile.TiffWriter(path) as writer:
        version = [(50706, "B", 4, (1, 4, 0, 0))] * (sign == "DNG tag")
        writer.write(noise((4, 4, 3)), subifds=1, subfiletype=1, extratags=version)
        writer.write(noise((8, 8), "uint16"), photometric="cfa" if sign == "mosaic" else None)
    with pytest.raises(PictureError, match="camera RAW"):
        files.read_picture(path)


def test_a_file_cut_between_pages_is_refused(path, noise):
    files.write_pages(path, [Picture(noise((8, 8)))] * 3)
    with tifffile.TiffFile(path) as whole:
        last = whole.pages[2].offset
    path.write_bytes(path.read_bytes()[:last])
    with pytest.raises(PictureError, match="cut short"):
        files.read_picture(path)


@pytest.mark.parametrize("limit", ["pages", "bands"])
def test_limits(path, noise, limit):
    files.write_pages(path, [Picture(noise((2, 2, 5)))] * 5)
    with limits.allowing(**{limit: 4}), pytest.raises(LimitError, match=f"allowing.{limit}="):
        files.count_pages(path)
