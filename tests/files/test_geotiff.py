"""GDAL writes these files, and judges our copies."""

import numpy as np
import pytest
import rasterio
from rasterio import Affine
from rasterio.crs import CRS

from pcaimage import PictureError, files
from pcaimage.picture.model import Picture

PLACE = Affine(10, 0, 5e5, 0, -10, 4e6)
LOWEST = float(np.finfo("f4").min)
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.tif"


def create(path, bands, **options):
    count, height, width = bands.shape
    options = {"crs": "EPSG:32633", "transform": PLACE} | options
    dataset = rasterio.open(
        path, "w", height=height, width=width, count=count, dtype=bands.dtype, **options
    )
    dataset.write(bands)
    return dataset


def assert_alike(one, other):
    with rasterio.open(one) as old, rasterio.open(other) as new:
        valid = old.read_masks() > 0
        np.testing.assert_array_equal(new.read_masks(), old.read_masks())
        np.testing.assert_array_equal(new.read()[valid], old.read()[valid], strict=True)
        for name in ("crs", "transform", "descriptions", "scales", "offsets", "colorinterp"):
            assert getattr(new, name) == getattr(old, name), name


@pytest.mark.parametrize(
    "dtype, declared, used",
    [
        ("f4", -3.40282e38, [LOWEST]),
        ("f4", LOWEST, [-3.40282e38, LOWEST]),
        ("f4", -9999.001, [-9999]),
        ("f8", -3.4028235e38, [LOWEST]),
    ],
)
def test_nodata_is_matched_as_gdal_matches_it(source, copied, noise, dtype, declared, used):
    terrain = noise((1, 8, 8), dtype)
    terrain[0, : len(used)] = np.array(used)[:, None]
    create(source, terrain, nodata=declared).close()
    with rasterio.open(source) as dataset:
        gaps = dataset.read_masks(1) == 0
    assert gaps.sum() == 8 * len(used) and (files.read_picture(source).invalid() == gaps).all()
    assert_alike(source, copied(source))


@pytest.mark.parametrize("compress", ["lerc", "lerc_zstd"])
@pytest.mark.parametrize("gap_rows", [[5], [5, 5, 5], [5, 3, 0]])
@pytest.mark.parametrize(
    "layout", [{}, {"interleave": "band"}, {"tiled": True, "blockxsize": 16, "blockysize": 16}]
)
def test_lerc_keeps_its_nan(source, noise, compress, gap_rows, layout):
    bands = noise((len(gap_rows), 21, 35), "f4")
    for band, rows in zip(bands, gap_rows, strict=True):
        band[:rows] = np.nan
    create(source, bands, nodata=np.nan, compress=compress, **layout).close()
    pixels = np.atleast_3d(files.read_picture(source).pixels)
    np.testing.assert_array_equal(pixels, np.moveaxis(bands, 0, 2), strict=True)


@pytest.mark.parametrize("dtype, gap", [("f4", LOWEST), ("f4", np.nan), ("i2", 300), ("i2", -9999)])
@pytest.mark.parametrize("compress", ["deflate", "lerc", None])
def test_sparse_tiles_are_nodata(source, copied, noise, dtype, gap, compress):
    terrain = noise((1, 32, 32), dtype)
    terrain[0, :16] = gap
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    create(source, terrain, nodata=gap, sparse_ok=True, compress=compress, **tiles).close()
    assert files.read_picture(source).invalid().sum() == 512
    assert_alike(source, copied(source))


@pytest.mark.parametrize(
    "count, options",
    [
        (5, {"photometric": "rgb", "alpha": "yes"}),
        (4, {"photometric": "rgb", "alpha": "unspecified"}),
        (4, {"photometric": "minisblack", "alpha": "yes", "interleave": "band"}),
        (4, {"compress": "lerc"}),
        (3, {"compress": "jpeg", "interleave": "band"}),
    ],
)
def test_bands_keep_their_order_and_meaning(source, copied, noise, count, options):
    bands = noise((count, 16, 24))
    bands[3:4] = noise((16, 24), "bool") * 255
    with create(source, bands, **options) as dataset:
        dataset.descriptions = ["R", "G & <b>", "Bleu é", "fourth", "NIR"][:count]
        dataset.scales = range(1, count + 1)
    assert_alike(source, copied(source))


@pytest.mark.parametrize("internal", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_a_mask_stays_a_mask(source, copied, noise, internal, dtype):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal),
        create(source, noise((1, 9, 9), dtype)) as d,
    ):
        d.write_mask(noise((9, 9), "bool"))
    assert_alike(source, copied(source))


def test_statistics_are_those_of_the_output(source, copied, noise, tiny_memory):
    bands = noise((2, 20, 20), "u2", 9)
    with create(source, bands, nodata=0) as dataset:
        dataset.update_tags(2, STATISTICS_MAXIMUM=999, STATISTICS_MEAN=999, kept="yes")
    part = np.ma.masked_equal(bands[1, 5:, 3:], 0)
    with rasterio.open(copied(source, corner=(3, 5))) as dataset:
        tags = dataset.tags(2)
    figures = [float(tags[f"STATISTICS_{name}"]) for name in ("MAXIMUM", "MEAN", "STDDEV")]
    assert figures == pytest.approx([9, part.mean(), part.std()]) and tags["kept"] == "yes"


def test_new_bands_keep_the_place_and_nothing_of_the_old(source, copied, noise):
    with create(source, noise((3, 8, 8), "u2"), nodata=0) as dataset:
        dataset.scales = [0.1] * 3
        for band in (1, 2, 3):
            dataset.update_tags(band, wavelength=400 + band, wavelength_units="nm")
    metadata = files.read_picture(source).metadata
    assert (metadata.wavelengths, metadata.wavelength_unit) == ((401, 402, 403), "nm")
    scores = Picture(noise((8, 8, 2), "f4"), None, metadata.for_new_bands(["PC1", "<PC2>"]))
    with rasterio.open(copied(source, change=lambda _: scores)) as new:
        assert (new.transform, new.descriptions) == (PLACE, ("PC1", "<PC2>"))
        assert (new.scales, new.nodata) == ((1, 1), None) and "wavelength" not in new.tags(1)


@pytest.mark.parametrize("place", [PLACE, PLACE @ Affine.rotation(30)])
@pytest.mark.parametrize(
    "crs", ["EPSG:32633", "EPSG:4326", "+proj=laea +lat_0=41 +lon_0=7 +datum=WGS84"]
)
@pytest.mark.parametrize("name, options", [("in.tif", {"profile": "baseline"}), ("in.png", {})])
def test_gdals_sidecar_moves_into_the_tags(tmp_path, copied, noise, place, crs, name, options):
    source = tmp_path / name
    with create(source, noise((1, 8, 8)), transform=place, crs=crs, nodata=7, **options) as dataset:
        dataset.descriptions, dataset.scales = ["height"], [0.5]
    assert files.companions(source) == [tmp_path / f"{name}.aux.xml"]
    with rasterio.open(copied(source)) as new:
        assert new.transform.almost_equals(place)
        assert new.crs.to_dict() == CRS.from_user_input(crs).to_dict()
        assert (new.descriptions[0], new.scales[0]) == ("height", 0.5)
        assert new.nodata == 7 or new.count == 2  # a PNG's is a transparent colour


@pytest.mark.parametrize(
    "text",
    ["10\n0\n0\n-10\n500005\n3999995\n", "\ufeff10,0\r\n0\r\n0\r\n-10\r\n\r\n5.00005E5\r\n3999995"],
)
def test_a_world_file_places_the_picture(source, copied, noise, text):
    files.write_pages(source, [Picture(noise((8, 8)))])
    source.with_suffix(".TFW").write_bytes(text.encode())
    with rasterio.open(copied(source, corner=(2, 1))) as new:
        assert new.transform == PLACE @ Affine.translation(2, 1)
    source.with_suffix(".TFW").write_text("10\n0\n")
    with pytest.raises(PictureError, match="world file in"):
        files.read_picture(source)


def test_a_stripped_page_keeps_its_order_of_bands(source, copied, noise):
    bands = noise((5, 8, 8))
    create(source, bands, photometric="rgb", alpha="yes").close()
    with rasterio.open(copied(source, change=lambda p: p.stripped())) as new:
        assert new.crs is None and (new.read() == bands).all()


@pytest.mark.parametrize("way", [["out.tif"], ["out.img"], ["out.img", "back.tif"]])
@pytest.mark.parametrize("change", [lambda page: page, lambda page: page.stripped()])
def test_scales_and_offsets_stay_with_the_values(source, copied, noise, way, change):
    with create(source, noise((2, 8, 8), "u2")) as old:
        old.scales, old.offsets = (0.1, 1), (-273.15, 5)
    for name in way:
        source = copied(source, name, change=change)
    with rasterio.open(source) as new:
        assert (new.scales, new.offsets) == ((0.1, 1), (-273.15, 5))


def test_strip_leaves_units_but_no_other_note(source, copied, noise):
    with create(source, noise((1, 8, 8), "u2")) as old:
        old.units, old.descriptions = ("K",), ("private",)
        old.update_tags(owner="private")
    target = copied(source, change=lambda page: page.stripped())
    with rasterio.open(target) as new:
        assert new.units == ("K",) and b"private" not in target.read_bytes()


def test_scales_that_new_axes_undo_are_reported(source, copied, noise, caplog):
    with create(source, noise((2, 8, 8), "u2")) as old:
        old.scales = (0.1, 0.2)
    copied(source, axes="TYX")
    assert "dropped what was said of each band" in caplog.text
