import numpy as np
import pytest
import tifffile
from PIL import Image

import pcaimage

LENGTHS = {"T": 3, "Z": 2, "C": 4, "S": 3, "Y": 12, "X": 17}
AXES = ["TYX", "CYX", "XY", "YXT", "TZCYX", "ZYXC", "CTXY", "TCYXS"]


def array_for(axes):
    return np.random.default_rng(0).integers(0, 4000, [LENGTHS[axis] for axis in axes], np.uint16)


@pytest.mark.parametrize("axes", AXES)
def test_the_shape_that_went_in_comes_back(axes):
    array = array_for(axes)
    data = pcaimage.compress(array, axes=axes, psnr=60, effort="fast")
    back = pcaimage.decompress(data)
    assert (back.shape, back.dtype) == (array.shape, array.dtype)
    assert np.abs(back - array.astype(int)).max() < 40
    assert pcaimage.info(data).axes == axes
    assert np.array_equal(pcaimage.denoise(array, axes=axes, strength=0), array)
    np.save("stack.npy", array)
    pcaimage.compress_file("stack.npy", axes=axes, psnr=60, effort="fast")
    assert np.array_equal(np.load(pcaimage.decompress_file("stack.pcai").output), back)


def test_a_page_and_a_region_are_parts_of_the_whole():
    data = pcaimage.compress(array_for("TCYX"), axes="TCYX", psnr=40, effort="fast")
    whole = pcaimage.decompress(data)
    assert np.array_equal(pcaimage.decompress(data, page=1), whole[1])
    assert np.array_equal(pcaimage.decompress(data, region=(2, 3, 5, 4)), whole[..., 3:7, 2:7])


def test_plain_axes_change_no_byte(small):
    data = pcaimage.compress(small)
    assert pcaimage.compress(small, axes="yxc") == data and pcaimage.info(data).version == 1


@pytest.mark.parametrize("kind", [{}, {"imagej": True}, {"ome": True}])
def test_a_tiff_brings_its_own_axes(kind):
    array = array_for("TZCYX")
    tifffile.imwrite("in.tif", array, photometric="minisblack", metadata={"axes": "TZCYX"}, **kind)
    output = pcaimage.compress_file("in.tif", psnr=40, effort="fast").output
    back = pcaimage.decompress(output.read_bytes())
    with tifffile.TiffFile(pcaimage.decompress_file(output).output) as tiff:
        assert tiff.series[0].axes == "TZCYX" and np.array_equal(tiff.asarray(), back)
    assert back.shape == array.shape


@pytest.mark.parametrize(("axes", "pages"), [("ZYX", 5), ("CYX", 1), ("YXT", 17)])
def test_axes_give_a_files_array_another_meaning(axes, pages):
    tifffile.imwrite("in.tif", np.arange(5 * 12 * 17, dtype="u2").reshape(5, 12, 17))
    result = pcaimage.compress_file("in.tif", axes=axes, psnr=50, effort="fast")
    assert result.pages == pages
    assert pcaimage.decompress(result.output.read_bytes()).shape == (5, 12, 17)


def test_no_call_takes_the_first_page_unasked(small):
    frames = [Image.fromarray(small), Image.fromarray(255 - small)]
    frames[0].save("two.tif", save_all=True, append_images=frames[1:])
    with Image.open("two.tif") as image:
        assert np.array_equal(pcaimage.denoise(image, strength=0), [small, 255 - small])
        assert pcaimage.decompress(pcaimage.compress(image, k=2)).shape == (2, *small.shape)
        image.seek(1)
        assert np.array_equal(pcaimage.denoise(image, strength=0), 255 - small)
    for call in (pcaimage.files.read_picture, pcaimage.compare, pcaimage.analyze):
        with pytest.raises(pcaimage.SettingError, match="page="):
            call("two.tif")
    frames[0].save("mixed.tif", save_all=True, append_images=[frames[1].crop((0, 0, 9, 9))])
    with pytest.raises(pcaimage.SettingError, match="page="):
        pcaimage.decompress(pcaimage.compress_file("mixed.tif", k=2).output.read_bytes())


@pytest.mark.parametrize("axes", ["YX", "TTYX", "TYA", "TZCYXS", "TZY", 3])
def test_axes_that_do_not_fit_are_refused(axes):
    with pytest.raises(pcaimage.SettingError, match="axes"):
        pcaimage.compress(array_for("TYX"), axes=axes)


def test_a_masked_array_comes_back_masked(small):
    masked = np.ma.masked_less(small.astype(np.float32), 40)
    result = pcaimage.denoise(masked, sigma=5, effort="fast")
    assert masked.mask.any() and np.array_equal(result.mask, masked.mask)
    assert np.array_equal(result.data[masked.mask], small[masked.mask])


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("nodata", [None, 0])
def test_masked_values_are_gaps_in_a_file(small, dtype, nodata):
    frames = np.moveaxis(small // 2 + 1, 2, 0).astype(dtype)
    masked = np.ma.masked_less(frames, 40)
    data = pcaimage.compress(masked, axes="TYX", max_error=3, nodata=nodata, effort="fast")
    back = pcaimage.decompress(data, masked=True)
    assert masked.mask.any() and np.array_equal(back.mask, masked.mask) and back.dtype == dtype
    assert np.abs(back.astype(float) - masked).max() <= 3
    assert nodata is None or not pcaimage.decompress(data)[masked.mask].any()


def test_what_lies_under_an_integer_mask_does_not_reach_the_rest(small):
    mask = np.zeros(small.shape, bool)
    mask[5:12, 7:20] = True
    arrays = [
        np.ma.array(np.where(mask, under, small.astype("i2")), mask=mask) for under in (0, 9000)
    ]
    low, high = (pcaimage.denoise(array, sigma=5, effort="fast") for array in arrays)
    assert np.array_equal(low.compressed(), high.compressed()) and (high.data[mask] == 9000).all()
    assert high.dtype == "i2" and 0 < np.abs(high - small).mean() < 5


def test_a_mask_needs_one_free_value():
    ramp = np.ma.array(np.arange(256, dtype="u1").reshape(16, 16).repeat(2, 0))
    ramp[0, 5] = np.ma.masked
    with pytest.raises(pcaimage.PictureError, match="wider type"):
        pcaimage.compress(ramp)
    ramp[1, 5] = np.ma.masked
    back = pcaimage.decompress(pcaimage.compress(ramp, lossless=True), masked=True)
    assert back.tolist() == ramp.tolist()
