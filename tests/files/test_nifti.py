"""nibabel writes these files, and judges our copies."""

import gzip
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import tifffile

from pcaimage import PictureError, files
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

AFFINE = np.array([[0, -2, 0, 90], [2, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]], float)


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.nii"


def write(path, array, kind=nibabel.Nifti1Image, order="<", scaling=(None, None)):
    image = kind(array, AFFINE, kind.header_class(endianness=order), dtype=array.dtype)
    image.set_qform(AFFINE, 1)
    image.header["descrip"] = "patient 7"
    image.header.set_slope_inter(*scaling)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a private note"))
    image.to_filename(path)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("order, dtype", [("<", "i2"), (">", "f4"), ("<", "u1,u1,u1")])
@pytest.mark.parametrize("shape", [(7, 6), (7, 6, 5), (7, 6, 3, 2), (7, 6, 2, 1, 3)])
def test_a_copy_has_the_same_bytes(source, copied, noise, kind, order, dtype, shape):
    colour = [(name, "u1") for name in "RGB"]
    array = noise((*shape, 3)).view(colour)[..., 0] if "," in dtype else noise(shape, dtype)
    write(source, array, kind, order)
    assert copied(source).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("axes", ["YXC", "CYX", "TYX", "XYZ"])
def test_the_users_axes_leave_the_volume_as_it_lay(source, copied, noise, axes):
    write(source, noise((7, 6, 5), "i2"))
    assert copied(source, axes=axes).read_bytes() == source.read_bytes()


def test_a_gzipped_series_is_tzyx(tmp_path, copied, noise, tiny_memory):
    source = tmp_path / "in.nii.gz"
    write(source, array := noise((7, 6, 5, 2), "u2"))
    target = copied(source)
    assert target.name == "out.nii.gz"
    assert gzip.decompress(target.read_bytes()) == gzip.decompress(source.read_bytes())
    with tifffile.TiffFile(copied(source, "out.tif")) as tiff:
        assert tiff.series[0].axes == "TZYX" and (tiff.asarray() == array.T).all()


def test_scaled_integers_stay_so_and_become_floats_elsewhere(source, copied, noise):
    write(source, noise((7, 6, 5), "i2"), scaling=(0.5, -10))
    physical = nibabel.load(source).get_fdata()
    assert copied(source).read_bytes() == source.read_bytes()
    np.testing.assert_array_equal(np.load(copied(source, "out.npy")).T, physical)
    floats = nibabel.load(copied(source, change=lambda p: replace(p, pixels=p.pixels.astype("f4"))))
    assert floats.get_data_dtype() == "f4" and (floats.get_fdata() == physical).all()


def test_a_part_keeps_its_place_in_the_scanner(source, copied, noise):
    write(source, array := noise((7, 6, 5, 2), "i2"))
    part = nibabel.load(copied(source, page=8, corner=(2, 1)))
    expected = nibabel.load(source).slicer[2:, 1:, 3:4, 1:2]
    np.testing.assert_array_equal(part.dataobj, array[2:, 1:, 3:4, 1:2], strict=True)
    for affine in (part.get_sform(), part.get_qform()):
        np.testing.assert_allclose(affine, expected.affine, atol=1e-5)


def test_strip_keeps_left_and_right_but_no_text(source, copied, noise):
    write(source, array := noise((7, 6, 5), "i2"))
    target = copied(source, change=Picture.stripped)
    image = nibabel.load(target)
    assert (image.affine == AFFINE).all() and (image.get_fdata() == array).all()
    assert b"patient" not in target.read_bytes() and b"private" not in target.read_bytes()


def test_a_time_lapse_from_another_format_has_time_fourth(tmp_path, copied, noise):
    np.save(tmp_path / "in.npy", array := noise((5, 6, 7), "u2"))
    image = nibabel.load(copied(tmp_path / "in.npy", "out.nii", axes="TYX"))
    np.testing.assert_array_equal(image.dataobj, array.T[:, :, None], strict=True)


def test_a_header_that_makes_no_sense_is_named(source, noise):
    page = Picture(noise((6, 7)), None, Metadata(headers=(("NIfTI", b"too short"),)))
    with pytest.raises(PictureError, match="NIfTI header cannot be written"):
        files.write_pages(source, [page])
    assert not source.exists()


def test_labels_are_marked_and_other_kinds_refused(tmp_path, source, noise):
    image = nibabel.Nifti1Image(noise((7, 6, 5)), AFFINE)
    image.header.set_intent("label")
    image.to_filename(source)
    assert all(page.metadata.is_verbatim for page in files.read_pages(source))
    source.write_bytes(source.read_bytes()[:-1])
    with pytest.raises(PictureError, match="cut short"):
        files.count_pages(source)
    nibabel.save(image, tmp_path / "pair.hdr")
    with pytest.raises(PictureError, match="two-file NIfTI"):
        files.count_pages(tmp_path / "pair.hdr")
