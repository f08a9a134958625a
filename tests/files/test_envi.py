"""spectral and GDAL write these files, and judge our copies."""

import numpy as np
import pytest
import rasterio
from rasterio import Affine
from spectral.io import envi

from pcaimage import FileError, PictureError, files
from pcaimage.picture.model import Picture

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
NOTES = {
    "description": "a field,\nin June",
    "wavelength": [400.5, 500, 600, 700],
    "wavelength units": "Nanometers",
    "fwhm": [9, 9, 10, 10],
    "band names": ["a", "b", "c c", "d"],
    "bbl": [1, 0, 1, 1],
    "data ignore value": -9999,
    "reflectance scale factor": 10000,
}


@pytest.fixture
def header(tmp_path):
    return tmp_path / "in.hdr"


def write(header, cube, **options):
    envi.save_image(str(header), cube, metadata=dict(NOTES), **options)


def assert_alike(one, other):
    old, new = envi.open(one), envi.open(other)
    np.testing.assert_array_equal(new.open_memmap(), old.open_memmap())
    assert np.dtype(new.dtype).name == np.dtype(old.dtype).name
    assert new.bands.centers == old.bands.centers
    for key in {*old.metadata, *new.metadata} - {"wavelength", "byte order"}:
        assert new.metadata[key] == old.metadata[key], key


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("dtype, order", [("i2", 0), ("f4", 1), ("u8", 0)])
@pytest.mark.parametrize("given", [".hdr", ".img"])
def test_a_cube_comes_back_alike(
    header, copied, noise, tiny_memory, interleave, dtype, order, given
):
    write(header, cube := noise((6, 7, 4), dtype), interleave=interleave, byteorder=order)
    page = files.read_picture(header.with_suffix(given))
    np.testing.assert_array_equal(page.pixels, cube, strict=True)
    assert (page.metadata.bad_bands, page.metadata.nodata) == ((1,), -9999)
    assert_alike(header, copied(header.with_suffix(given)))


def test_a_tiff_holds_what_is_said_of_the_bands(header, copied, noise):
    write(header, noise((6, 7, 4), "i2"))
    with rasterio.open(tiff := copied(header, "out.tif")) as dataset:
        assert (dataset.descriptions, dataset.nodata) == (("a", "b", "c c", "d"), -9999)
        assert dataset.tags(1)["wavelength"] == "400.5"
    back = envi.open(copied(tiff, "back.hdr"))
    assert (back.bands.centers, back.metadata["bbl"]) == (NOTES["wavelength"], NOTES["bbl"])


def test_strip_keeps_what_the_values_mean(header, copied, noise):
    write(header, noise((6, 7, 4), "i2"))
    kept = envi.open(copied(header, change=Picture.stripped)).metadata
    assert {*NOTES} - {*kept} == {"description", "band names"}


@pytest.mark.parametrize("turn", [0, 30])
@pytest.mark.parametrize("crs", ["EPSG:32733", "EPSG:4326", "EPSG:3035"])
@pytest.mark.parametrize("name", ["out.hdr", "out.tif"])
def test_a_part_keeps_its_place_on_the_map(tmp_path, copied, noise, turn, crs, name):
    place = Affine(0.5, 0, 20, 0, -0.5, 40) @ Affine.rotation(turn)
    size = {"height": 6, "width": 7, "count": 2, "dtype": "uint8"}
    with rasterio.open(tmp_path / "in.dat", "w", "ENVI", crs=crs, transform=place, **size) as old:
        old.write(noise((2, 6, 7)))
    target = copied(tmp_path / "in.dat", name, corner=(2, 1))
    with rasterio.open(str(target).replace(".hdr", ".img")) as new:
        assert new.transform.almost_equals(place @ Affine.translation(2, 1))
        assert new.crs.to_dict() == rasterio.CRS.from_string(crs).to_dict()


def test_a_geotiff_keeps_its_place(tmp_path, copied, noise):
    place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(tmp_path / "in.tif", "w", "GTiff", 7, 6, 2, dtype="uint8", **place) as old:
        old.write(bands := noise((2, 6, 7)))
    with rasterio.open(copied(tmp_path / "in.tif", "out.bil")) as new:
        assert (new.crs, new.transform) == tuple(place.values()) and (new.read() == bands).all()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(" = ", "=").replace("lines", "Lines ").encode("cp1252"),
        lambda text: (text.replace(" , ", ",\n  ") + "\n; bands = 9\n").encode(),
    ],
)
def test_headers_as_people_save_them(header, noise, saved):
    write(header, cube := noise((6, 7, 4), "i2"))
    header.write_bytes(saved(header.read_text().replace("Nanometers", "µm")))
    page = files.read_picture(header)
    assert (page.pixels == cube).all() and page.metadata.wavelength_unit == "µm"
    assert page.metadata.wavelengths == (400.5, 500, 600, 700)


def test_neither_half_of_an_input_is_overwritten(header, noise):
    write(header, noise((6, 7, 4)), ext=".dat")
    before = header.read_bytes()
    with pytest.raises(FileError, match="is an input"):
        files.map_pages(
            header.with_suffix(".dat"), header.with_suffix(".img"), lambda p: p, force=True
        )
    assert header.read_bytes() == before and not header.with_suffix(".img").exists()


def test_a_missing_or_short_half_is_named(header, noise):
    write(header, noise((6, 7, 4)))
    header.with_suffix(".img").write_bytes(bytes(10))
    with pytest.raises(PictureError, match="cut short"):
        files.read_picture(header)
    header.with_suffix(".img").unlink()
    with pytest.raises(FileError, match="no file of samples"):
        files.read_picture(header)
