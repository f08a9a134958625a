"""astropy writes these files, and judges our copies."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable

from pcaimage import LimitError, PictureError, SettingError, files, limits
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 10.0, "CRVAL2": 41.0}
SKY |= {"CRPIX1": 3.5, "CRPIX2": 2.0, "CDELT1": -0.01, "CDELT2": 0.01}
SPECTRUM = {"CTYPE3": "WAVE", "CUNIT3": "nm", "CRVAL3": 500.0, "CRPIX3": 2.0, "CDELT3": 10.0}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.fits"


def write(path, array, **cards):
    unit = fits.PrimaryHDU(array)
    unit.header.update(cards)
    unit.writeto(path)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(6, 7), (3, 6, 7), (5, 6, 7), (2, 1, 6, 7)])
def test_a_copy_has_the_same_bytes(source, copied, noise, dtype, shape):
    array = noise(shape, dtype)
    write(source, array, OBJECT="M 31", HISTORY="flat-fielded")
    assert copied(source).read_bytes() == source.read_bytes()
    np.testing.assert_array_equal(np.load(copied(source, "out.npy")), array, strict=True)


@pytest.mark.parametrize("axes", ["YXC", "CYX", "TYX", "YXT", "XYC"])
def test_the_users_axes_leave_the_cube_as_it_lay(source, copied, noise, axes):
    write(source, array := noise((5, 6, 7), "u2"), **SKY)
    assert copied(source, axes=axes).read_bytes() == source.read_bytes()
    starts = [{"X": 2, "Y": 1}.get(axis, 0) for axis in axes]
    part, header = fits.getdata(copied(source, axes=axes, corner=(2, 1)), header=True)
    assert np.array_equal(part, array[starts[0] :, starts[1] :, starts[2] :])
    assert header["CRPIX1"] == SKY["CRPIX1"] - starts[2]


def test_a_gzipped_file_comes_back_gzipped(tmp_path, copied, noise, tiny_memory):
    write(tmp_path / "in.fits.gz", array := noise((5, 6, 7), "u2"))
    target = copied(tmp_path / "in.fits.gz")
    assert target.name == "out.fits.gz" and target.read_bytes().startswith(b"\x1f\x8b")
    assert (fits.getdata(target) == array).all()


def test_scaled_integers_stay_so_and_become_floats_elsewhere(source, copied, noise):
    stored = noise((6, 7), "i2")
    stored[0, 0] = -1
    write(source, stored, BSCALE=0.25, BZERO=100.0, BLANK=-1)
    physical = fits.getdata(source)
    page = files.read_picture(source)
    assert (page.pixels == stored).all() and page.metadata.unit == 0.25
    assert copied(source).read_bytes() == source.read_bytes()
    np.testing.assert_array_equal(np.load(copied(source, "out.npy")), physical, strict=True)
    floats = copied(source, change=lambda p: replace(p, pixels=p.pixels.astype("f4")))
    np.testing.assert_array_equal(fits.getdata(floats), physical)
    assert not {"BSCALE", "BZERO", "BLANK"} & {*fits.getheader(floats)}
    with pytest.raises(SettingError, match="scaled samples"):
        copied(source, "out.png")


def test_a_spectral_axis_gives_bands_and_their_wavelengths(source, copied, noise):
    write(source, noise((1, 4, 6, 7), "f4"), **SKY, **SPECTRUM)
    page = files.read_picture(source)
    assert page.pixels.shape == (6, 7, 4) and page.metadata.wavelength_unit == "nm"
    assert page.metadata.wavelengths == (490, 500, 510, 520)
    assert copied(source).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("strip", [False, True])
def test_a_part_keeps_its_place_in_the_sky(source, copied, noise, strip):
    array = noise((4, 6, 7), "u2")
    write(source, array, **SKY, **SPECTRUM, OBSERVER="someone", DATASEC="[1:7,1:6]")
    change = Picture.stripped if strip else lambda page: page
    target = copied(source, axes="ZYX", page=2, corner=(3, 1), change=change)
    old, new = fits.getheader(source), fits.getheader(target)
    np.testing.assert_array_equal(fits.getdata(target), array[2:3, 1:, 3:])
    expected = WCS(old).pixel_to_world_values(3, 1, 2)
    np.testing.assert_allclose(WCS(new).pixel_to_world_values(0, 0, 0), expected, rtol=1e-12)
    assert ("OBSERVER" in new) != strip and "DATASEC" not in new


@pytest.fixture
def exposure(source, noise):
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])])
    images = {"SCI": noise((6, 7), "f4"), "DQ": noise((6, 7), "u2"), "CUBE": noise((2, 3, 4, 5))}
    units = [fits.ImageHDU(array, name=name) for name, array in images.items()]
    primary = fits.PrimaryHDU(header=fits.Header({"TELESCOP": "HST"}))
    fits.HDUList([primary, units[0], table, *units[1:], table.copy()]).writeto(
        source, checksum=True
    )
    return source


def test_extensions_keep_their_order_and_true_checksums(exposure, copied):
    verbatim = [page.metadata.is_verbatim for page in files.read_pages(exposure)]
    assert verbatim == [False, True, False]
    target = copied(exposure, change=lambda page: replace(page, pixels=page.pixels[::-1]))
    with fits.open(exposure) as old, fits.open(target) as new:
        new.verify("exception")
        assert all(unit.verify_checksum() == unit.verify_datasum() == 1 for unit in new)
        for before, after in zip(old[1:], new[1:], strict=True):
            expected = np.flip(before.data, -2) if before.is_image else before.data
            assert after.name == before.name and np.array_equal(after.data, expected)


def test_one_extension_keeps_the_primary_header(exposure, copied):
    assert np.array_equal(fits.getdata(copied(exposure, page=2)), fits.getdata(exposure, "CUBE"))
    with fits.open(copied(exposure, page=1)) as units:
        assert (units[0].header["TELESCOP"], units[1].name, len(units)) == ("HST", "DQ", 2)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_compressed_tiles_are_read(source, copied, noise, dtype):
    fits.CompImageHDU(noise((20, 30), dtype), fits.Header(SKY), name="SCI").writeto(source)
    with fits.open(source) as old, fits.open(copied(source)) as new:
        np.testing.assert_array_equal(new["SCI"].data, old["SCI"].data)
        assert new["SCI"].header["CRVAL2"] == 41


def test_pages_from_other_formats(source, noise):
    rgb, heights = noise((6, 7, 3)), noise((6, 7), "f4")
    gap = Metadata(nodata=float(heights[0, 0]))
    files.write_pages(source, [Picture(rgb), Picture(heights, None, gap)])
    with fits.open(source) as units:
        units.verify("exception")
        assert (units[0].data == np.moveaxis(rgb, 2, 0)).all()
        assert np.isnan(units[1].data).sum() == 1


def test_a_header_as_a_cameras_program_writes_it(source, copied, noise):
    write(source, array := noise((6, 7), "u2"), SITE="a-b", OBSERVER="Jose", EXPTIME=1.5)
    data = source.read_bytes().replace(b"a-b", b"a\tb", 1).replace(b"Jose", b"Jos\xe9", 1)
    source.write_bytes(data.replace(b"1.5", b"1,5", 1)[: 2880 + array.nbytes])
    copy, header = fits.getdata(copied(source), header=True)
    assert (copy == array).all() and (header["SITE"], header["EXPTIME"]) == ("a b", "1,5")


def test_a_cut_or_large_file_is_refused(exposure):
    with limits.allowing(pixels=40), pytest.raises(LimitError):
        files.count_pages(exposure)
    data = exposure.read_bytes()
    for length in (100, 2880 + 100, 2 * 2880 + 100):
        exposure.write_bytes(data[:length])
        with pytest.raises(PictureError, match="cut short"):
            files.count_pages(exposure)


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize(("images", "page"), [(1, None), (2, None), (2, 0), (2, 1)])
def test_tables_of_distortion_are_no_pictures_and_follow_a_crop(
    source, copied, noise, images, page
):
    sky = WCS(SKY)
    for name in ("cpdis1", "cpdis2", "det2im1", "det2im2"):
        table = noise((5, 6), "f4") / 100
        setattr(sky, name, DistortionLookupTable(table, (0, 0), (0, 0), (8, 8)))
    first, *tables = sky.to_fits()
    sciences = [fits.ImageHDU(noise((30, 40)), first.header, "SCI") for _ in range(images)]
    fits.HDUList([fits.PrimaryHDU(), *sciences, *tables]).writeto(source, checksum=True)
    assert files.count_pages(source) == images
    with fits.open(source) as old, fits.open(copied(source, page=page, corner=(9, 5))) as new:
        expected = WCS(old["SCI"].header, old).all_pix2world([[9 + 11, 5 + 7]], 0)
        found = WCS(new["SCI"].header, new).all_pix2world([[11, 7]], 0)
        np.testing.assert_allclose(found, expected, rtol=1e-10)
        assert len(new) == len(old) - (page is not None)
        assert all(unit.verify_checksum() == 1 for unit in new)
