"""Scientists' files through every job, judged by their own libraries."""

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from astropy.io import fits
from spectral.io import envi

import pcaimage

FAST = {"effort": "fast"}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clean():
    y, x = np.mgrid[:40, :48]
    return np.stack([2000 + 500 * np.sin(x / 9 + z / 4) * np.cos(y / 11) for z in range(6)])


@pytest.fixture
def counts(clean):
    return np.rint(clean + np.random.default_rng(0).normal(0, 30, clean.shape)).astype("i2")


def back(path, **options):
    return pcaimage.decompress_file(pcaimage.compress_file(path, **FAST).output, **options).output


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_a_scaled_nifti_is_measured_in_its_own_units(clean, counts):
    image = nibabel.Nifti1Image(counts.T, np.diag([2, 2, 3, 1]))
    image.header.set_slope_inter(0.125, 5)
    image.to_filename("in.nii.gz")
    values = counts / 8 + 5
    part = nibabel.load(back("in.nii.gz", page=4, region=(8, 2, 16, 20)))
    assert part.get_filename() == "in.decoded.nii.gz" and [*part.affine[:3, 3]] == [16, 4, 12]
    assert (values[4:5, 2:22, 8:24] == part.get_fdata().T).all()
    bounded = pcaimage.compress_file("in.nii.gz", "lossy.pcai", max_error=1, **FAST).output
    assert 0.5 < np.abs(pcaimage.decompress(bounded.read_bytes()) - values).max() <= 1
    result = pcaimage.denoise_file("in.nii.gz", dtype="float32", **FAST)
    assert result.page_details[0].sigma == pytest.approx(30 / 8, rel=0.2)
    assert rms(nibabel.load(result.output).get_fdata().T - (clean / 8 + 5)) < 30 / 8 / 2


def test_a_fits_files_flags_are_never_touched(clean, counts):
    units = [fits.PrimaryHDU(counts[0]), fits.ImageHDU(counts[1], name="DQ")]
    fits.HDUList(units).writeto("in.fits")
    lossy = pcaimage.compress_file("in.fits", rmse=20, **FAST).output
    for result in (pcaimage.denoise_file("in.fits", **FAST), pcaimage.decompress_file(lossy)):
        assert (fits.getdata(result.output, "DQ") == counts[1]).all()
        assert 5 < rms(fits.getdata(result.output) - counts[0]) < 35


def test_an_envi_cubes_bad_bands_and_gaps_are_respected(clean, counts):
    cube = np.moveaxis(counts, 0, 2).copy()
    cube[..., 2] = np.random.default_rng(1).integers(-30_000, 30_000, cube.shape[:2])
    cube[:5] = -9999
    envi.save_image(
        "in.hdr", cube, metadata={"bbl": [1, 1, 0, 1, 1, 1], "data ignore value": -9999}
    )
    assert (envi.open(back("in.hdr")).open_memmap() == cube).all()
    denoised = envi.open(pcaimage.denoise_file("in.img", **FAST).output).open_memmap()
    assert (denoised[..., 2] == cube[..., 2]).all() and (denoised[:5] == -9999).all()
    assert rms(np.delete(denoised - np.moveaxis(clean, 0, 2), 2, axis=2)[5:]) < 15


def test_terrain_beside_the_lowest_float_stays_terrain(counts):
    terrain = counts[0].astype("f4")
    terrain[:5] = np.finfo("f4").min
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(
        "in.tif", "w", "GTiff", 48, 40, 1, dtype="float32", nodata=-3.40282e38, **place
    ) as d:
        d.write(terrain, 1)
    lossy = pcaimage.compress_file("in.tif", quality=80, **FAST).output
    for result in (pcaimage.denoise_file("in.tif", **FAST), pcaimage.decompress_file(lossy)):
        with rasterio.open(result.output) as new:
            heights = new.read(1, masked=True)
        assert heights.mask.sum() == 5 * 48 and np.abs(heights - terrain).max() < 150


def test_one_page_of_an_ome_stack_is_an_ome_tiff_of_its_channel(counts):
    notes = {"axes": "CYX", "Channel": {"Name": [*"abcdef"]}}
    tifffile.imwrite("in.ome.tif", counts, metadata=notes)
    with tifffile.TiffFile(back("in.ome.tif", page=3)) as tiff:
        assert (tiff.asarray() == counts[3]).all() and 'Name="d"' in tiff.ome_metadata
