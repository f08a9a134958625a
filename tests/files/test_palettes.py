"""The numbers behind a palette are a map's or a mask's classes. Other libraries judge."""

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import pcaimage
from pcaimage import files

CLASSES = (
    np.random.default_rng(0).choice(np.uint8([0, 3, 4, 9, 15]), (5, 6)).repeat(8, 0).repeat(8, 1)
)
LEGEND = np.random.default_rng(1).integers(0, 256, (16, 3), np.uint8)
LEGENDS = {
    "distinct": LEGEND,
    "two of one colour": LEGEND[[*range(15), 3]],
    "an unused one of the same colour": LEGEND[[0, 9, *range(2, 16)]],
    "grey": LEGEND[:, [0, 0, 0]],
    "all black": 0 * LEGEND,
}


def mask(path, legend=LEGEND, **options):
    image = Image.fromarray(CLASSES)
    image.putpalette(legend.tobytes())
    image.save(path, **options)
    return path


def through_pcai(path, output=None, region=None, **settings):
    packed = pcaimage.compress_file(path, **settings).output
    return pcaimage.decompress_file(packed, output and path.with_name(output), region=region).output


@pytest.mark.parametrize("legend", LEGENDS)
@pytest.mark.parametrize("name", ["in.png", "in.tif", "in.bmp"])
@pytest.mark.parametrize("output", ["out.png", "out.tif"])
def test_classes_and_their_colours_come_back(tmp_path, legend, name, output):
    with Image.open(through_pcai(mask(tmp_path / name, LEGENDS[legend]), output)) as image:
        np.testing.assert_array_equal(image, CLASSES)
        assert image.getpalette()[:48] == LEGENDS[legend].ravel().tolist()


@pytest.mark.parametrize("name", ["in.png", "in.gif"])
def test_a_clear_class_stays_clear(tmp_path, name):
    with Image.open(through_pcai(mask(tmp_path / name, transparency=4, optimize=False))) as image:
        np.testing.assert_array_equal(image, CLASSES)
        np.testing.assert_array_equal(np.asarray(image.convert("RGBA"))[..., 3] == 0, CLASSES == 4)


def test_a_tiff_keeps_the_transparency_and_says_that_the_palette_went(tmp_path, caplog):
    rgba = tifffile.imread(through_pcai(mask(tmp_path / "in.png", transparency=4), "out.tif"))
    np.testing.assert_array_equal(rgba, np.dstack([LEGEND[CLASSES], 255 * (CLASSES != 4)]))
    assert "dropped the palette" in caplog.text


@pytest.mark.parametrize("name", ["in.png", "in.tif"])
def test_classes_of_one_colour_follow_a_turn_and_a_region(tmp_path, name):
    turn = Image.Exif()
    turn[274] = 6
    path = mask(tmp_path / name, LEGENDS["all black"], exif=turn)
    with Image.open(through_pcai(path, region=(5, 9, 20, 30), strip=True)) as image:
        np.testing.assert_array_equal(image, np.rot90(CLASSES, -1)[9:39, 5:25])


def test_an_array_holds_the_colours(tmp_path):
    packed = pcaimage.compress_file(mask(tmp_path / "in.png")).output
    np.testing.assert_array_equal(pcaimage.decompress(packed.read_bytes()), LEGEND[CLASSES])


def test_changed_colours_have_no_palette(tmp_path):
    path = mask(tmp_path / "in.png", LEGEND[:, [0, 0, 0]] // 128 * 200 + np.uint8([[0], [55]] * 8))
    assert files.read_picture(path).metadata.headers
    assert not files.read_picture(pcaimage.compress_file(path, quality=30).output).metadata.headers
    with Image.open(pcaimage.denoise_file(path, page=True, bilevel=True).output) as image:
        assert image.mode == "1"


def test_denoising_leaves_a_mask_as_it_is(tmp_path):
    with Image.open(pcaimage.denoise_file(mask(tmp_path / "in.png")).output) as image:
        np.testing.assert_array_equal(image, CLASSES)


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "palette"},
        {"photometric": "palette", "nodata": 9},
        {"photometric": "palette", "nbits": 4},
        {"photometric": "palette", "dtype": "uint16"},
        {"nbits": 4},
        {"nbits": 4, "nodata": 15},
        {"nbits": 1},
        {"nbits": 1, "nodata": 0},
        {"nbits": 1, "photometric": "miniswhite"},
        {"photometric": "miniswhite", "nodata": 3},
    ],
    ids=str,
)
def test_gdal_reads_the_same_classes_from_a_map(tmp_path, options):
    path, classes = tmp_path / "in.tif", CLASSES % 2 ** options.get("nbits", 4)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    form = {"height": 40, "width": 48, "count": 1, "dtype": "uint8"}
    with rasterio.open(path, "w", **form | place | options) as dataset:
        if options.get("photometric") == "palette":
            dataset.write_colormap(
                1, {n: (*colour, 255) for n, colour in enumerate(LEGEND.tolist())}
            )
        dataset.write(classes, 1)
        dataset.set_band_description(1, "cover")
    with rasterio.open(path) as old, rasterio.open(through_pcai(path)) as new:
        np.testing.assert_array_equal(new.read(), classes[None])
        np.testing.assert_array_equal(new.read_masks(), old.read_masks())
        assert (new.nodata, new.descriptions, new.crs) == (old.nodata, ("cover",), old.crs)
        if "photometric" in options:
            assert all(new.colormap(1)[n][:3] == old.colormap(1)[n][:3] for n in np.unique(classes))


@pytest.mark.parametrize("dialect", [{"imagej": True}, {"ome": True}, {}], ids=str)
def test_a_stack_of_labels_keeps_its_numbers(tmp_path, dialect):
    path, labels = tmp_path / "in.tif", np.stack([CLASSES, CLASSES[::-1], CLASSES[:, ::-1]])
    table = np.random.default_rng(2).integers(0, 256, (3, 256), np.uint16) * 257
    options = {} if "imagej" in dialect else {"photometric": "palette"}
    tifffile.imwrite(path, labels, colormap=table, metadata={"axes": "ZYX"}, **options, **dialect)
    for output in through_pcai(path, quality=20), pcaimage.denoise_file(path, sigma=9).output:
        with tifffile.TiffFile(output) as tiff:
            np.testing.assert_array_equal(tiff.asarray(), labels)
            np.testing.assert_array_equal(tiff.pages.first.colormap, table)


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
@pytest.mark.parametrize("shape", [(40, 48), (2, 20, 48)])
def test_an_array_of_bits_is_not_inverted(tmp_path, photometric, shape):
    bits = (CLASSES > 3).reshape(shape)
    tifffile.imwrite(tmp_path / "in.tif", bits, photometric=photometric)
    output = through_pcai(tmp_path / "in.tif", "out.tif", strip=True)
    np.testing.assert_array_equal(tifffile.imread(output), bits)
    with Image.open(tmp_path / "in.tif") as old, Image.open(output) as new:
        np.testing.assert_array_equal(new.convert("L"), old.convert("L"))
