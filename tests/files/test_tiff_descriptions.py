"""What a TIFF says of its pages is true of them, as tifffile's series read it."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

from pcaimage import files
from pcaimage.picture import exif
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture

KINDS = [{"imagej": True}, {"ome": True}, {}]


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.tif"


def series(path):
    with tifffile.TiffFile(path) as tiff:
        (only,) = tiff.series
        return only.axes, only.asarray()


def assert_holds(path, axes, array):
    found = series(path)
    assert found[0] == axes
    np.testing.assert_array_equal(found[1], array, strict=True)


def as_floats(page):
    return replace(page, pixels=page.pixels.astype("f4"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axes, shape", [("TZCYX", (2, 5, 2, 6, 7)), ("TZYXS", (2, 6, 6, 7, 3))])
def test_every_part_of_a_stack_is_described(source, copied, noise, kind, axes, shape):
    array = noise(shape)
    tifffile.imwrite(source, array, metadata={"axes": axes}, byteorder=">", **kind)
    outer = axes.index("Y")
    part = (*[slice(None)] * outer, slice(2, None), slice(1, None))
    page = array.reshape(-1, *shape[outer:])[7]
    assert_holds(copied(source), axes, array)
    assert_holds(copied(source, corner=(1, 2)), axes, array[part])
    assert_holds(copied(source, "one.tif", page=7), axes[outer:], page)
    assert_holds(copied(source, change=Picture.stripped), axes, array)
    assert_holds(copied(source, change=as_floats), axes, array.astype("f4"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axes", ["TZYX", "ZTYX", "TCYX", "TYXC"])
def test_the_users_axes_replace_the_files(source, copied, noise, kind, axes):
    array = noise((2, 5, 6, 7), "u2")
    tifffile.imwrite(source, array, metadata={"axes": "ZCYX"}, **kind)
    found, values = series(copied(source, axes=axes))
    assert found.replace("S", "C") == axes and np.array_equal(values, array)


@pytest.mark.parametrize(
    "shape", [(1, 1, 6, 7), (5, 6, 7, 1), (2, 3, 6, 7), (3, 6, 7), (2, 1, 5, 6, 7)]
)
def test_tifffiles_own_shapes_come_back(source, copied, noise, shape):
    array = noise(shape, "u2")
    tifffile.imwrite(source, array, photometric="rgb" if 3 in shape else "minisblack")
    np.testing.assert_array_equal(tifffile.imread(copied(source, "out.tif")), array, strict=True)


def test_a_page_of_an_ome_stack_keeps_its_channel_and_scale(source, copied, noise):
    notes = {"PhysicalSizeX": 0.25, "Channel": {"Name": ["DAPI", "µGFP"]}}
    notes |= {"axes": "TCYX", "Plane": {"DeltaT": [0, 1, 2, 3]}}
    tifffile.imwrite(source, noise((2, 2, 6, 7)), ome=True, metadata=notes)
    with tifffile.TiffFile(copied(source, page=3)) as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeX"], pixels["Channel"]["Name"]) == (0.25, "µGFP")
    assert pixels["Plane"] == {"TheC": 0, "TheZ": 0, "TheT": 0, "DeltaT": 3}


def test_one_file_of_an_ome_set_no_longer_leads_to_the_others(tmp_path, copied, noise):
    channels = noise((2, 5, 6, 7))
    blocks = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="5">'
        f'<UUID FileName="{c}.ome.tif">urn:{c}</UUID></TiffData>'
        for c in (0, 1)
    )
    for c, planes in enumerate(channels):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:{c}"><Image><Pixels DimensionOrder="XYZCT" '
            'Type="uint8" SizeX="7" SizeY="6" SizeZ="5" SizeC="2" SizeT="1">'
            f'<Channel Name="a"/><Channel Name="b"/>{blocks}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", planes, description=xml, metadata=None)
    assert_holds(tmp_path / "1.ome.tif", "CZYX", channels)
    target = copied(tmp_path / "1.ome.tif", change=lambda p: replace(p, pixels=~p.pixels))
    assert_holds(target, "ZYX", ~channels[1])
    assert b'"b"' in target.read_bytes() and b"FileName" not in target.read_bytes()


def test_several_ome_images_stay_apart(source, copied, noise):
    arrays = [noise((2, 6, 7)), noise((9, 8), "u2")]
    with tifffile.TiffWriter(source, ome=True) as writer:
        for name, array in zip("ab", arrays, strict=True):
            writer.write(array, photometric="minisblack", metadata={"Name": name})
    for corner in (0, 2):
        with tifffile.TiffFile(copied(source, corner=(corner, corner))) as tiff:
            assert tiff.is_ome and [each.name for each in tiff.series] == ["a", "b"]
            for each, array in zip(tiff.series, arrays, strict=True):
                np.testing.assert_array_equal(
                    each.asarray(), array[..., corner:, corner:], strict=True
                )
            pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"][1]["Pixels"]
            assert (pixels["SizeX"], pixels["Type"]) == (8 - corner, "uint16")
    with tifffile.TiffFile(copied(source, page=2)) as tiff:
        assert [each.name for each in tiff.series] == ["b"]


@pytest.mark.parametrize("byteorder", "<>")
def test_imagejs_luts_and_labels_follow_their_pages(source, copied, noise, caplog, byteorder):
    luts = [noise((3, 256)), noise((3, 256))]
    notes = {"axes": "TCYX", "LUTs": luts, "Labels": [*"abcé"], "Ranges": (0, 9, 1, 8), "Info": "i"}
    notes |= {"unit": "um", "mode": "composite"}
    tifffile.imwrite(source, noise((2, 2, 6, 7)), imagej=True, metadata=notes, byteorder=byteorder)
    with tifffile.TiffFile(source) as old, tifffile.TiffFile(copied(source)) as new:
        np.testing.assert_equal(new.imagej_metadata, old.imagej_metadata)
    with tifffile.TiffFile(copied(source, page=3, corner=(2, 0))) as one:
        notes = one.imagej_metadata
    assert (notes["Labels"], notes["Ranges"], notes["xorigin"]) == ("é", (1, 8), -2)
    assert (notes["LUTs"] == luts[1]).all() and not caplog.text


def test_imagejs_tint_is_not_taken_for_colour(source, copied, noise):
    array, green = noise((5, 6, 7)), np.zeros((3, 256), "u2")
    green[1] = np.arange(256) * 256
    tifffile.imwrite(source, array, imagej=True, colormap=green, metadata={"axes": "ZYX"})
    assert_holds(target := copied(source), "ZYX", array)
    with tifffile.TiffFile(target) as tiff:
        assert (tiff.pages[0].colormap == green).all()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_description_from_a_file_of_format_1_is_made_true(source, tmp_path, noise, kind):
    array = noise((2, 5, 6, 7))
    tifffile.imwrite(source, array, metadata={"axes": "TZYX"}, **kind)
    block = exif.build({270: exif.Tag(2, tifffile.tiffcomment(source))})
    pages = [Picture(plane[1:], None, Metadata("grey")) for plane in array.reshape(-1, 6, 7)]
    pages[0] = replace(pages[0], metadata=Metadata("grey", exif=block))
    files.write_pages(tmp_path / "all.tif", pages)
    files.write_pages(tmp_path / "one.tif", pages[:1])
    assert_holds(tmp_path / "all.tif", "TZYX", array[..., 1:, :])
    assert_holds(tmp_path / "one.tif", "YX", array[0, 0, 1:])


def test_strip_keeps_imagejs_calibration_of_the_values(source, copied, noise):
    signed = {"cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "HU"}
    tifffile.imwrite(source, noise((6, 7), "u2"), imagej=True, metadata=signed | {"by": "Zoe"})
    with tifffile.TiffFile(copied(source, change=Picture.stripped)) as file:
        assert signed.items() <= file.imagej_metadata.items() and "by" not in file.imagej_metadata
