"""Zarr, xarray and Dask read and write our chunks, knowing only the codec's name."""

import subprocess
import sys

import numpy as np
import pytest

from pcaimage import DamagedFileError, PictureError, SettingError, decompress

zarr = pytest.importorskip("zarr")


def codec(**options):
    return {"name": "pcaimage", "configuration": options}


def stored(path, array, chunks, **options):
    zarr.create_array(
        path, data=array, chunks=chunks, serializer=codec(**options), compressors=None
    )
    return zarr.open_array(path)[...]


@pytest.fixture(scope="module")
def movie(photo):
    noise = np.random.default_rng(0).normal(0, 2, (6, 40, 50))
    return (photo[100:140, 200:250, 1] + noise).astype("f4")


@pytest.mark.parametrize("shape", [(), (70,), (9, 8), (9, 8, 3), (3, 9, 8), (2, 1, 2, 2, 5, 6)])
@pytest.mark.parametrize("dtype", ["bool", "u1", ">i2", "u8", "f8"])
def test_any_array_is_lossless_by_default(tmp_path, shape, dtype):
    array = np.random.default_rng(0).uniform(0, 250, shape).astype(dtype)
    assert np.array_equal(stored(tmp_path, array, tuple(-(-n // 2) + 1 for n in shape)), array)


def test_a_bound_holds_and_a_chunk_is_a_pcai_file(tmp_path, movie):
    decoded = stored(tmp_path, movie, (4, 32, 32), max_error=0.5, axes="TYX")
    assert 0.4 < np.abs(decoded - movie).max() <= 0.5
    assert (decompress((tmp_path / "c/0/0/0").read_bytes()) == decoded[:4, :32, :32]).all()


def test_the_padding_of_an_edge_chunk_does_not_loosen_the_rmse(tmp_path, movie):
    assert np.std(stored(tmp_path, movie, (8, 64, 64), rmse=1) - movie) <= 1


def test_a_wrong_chunk_is_refused(tmp_path, movie):
    stored(tmp_path / "a", movie, movie.shape), stored(tmp_path / "b", movie, (2, 40, 50))
    (tmp_path / "b/c/0/0/0").write_bytes((tmp_path / "a/c/0/0/0").read_bytes())
    with pytest.raises(DamagedFileError, match="does not fit"):
        zarr.open_array(tmp_path / "b")[0]


@pytest.mark.parametrize("options", [{"max_eror": 1}, {"quality": 0}, {"axes": "YX"}])
def test_bad_settings_are_refused_before_any_chunk(tmp_path, options):
    with pytest.raises(SettingError):
        zarr.create_array(tmp_path, shape=(2, 3, 4), dtype="u1", serializer=codec(**options))


def test_other_types_are_refused(tmp_path):
    with pytest.raises(PictureError, match="complex"):
        zarr.create_array(tmp_path, shape=(2, 3), dtype="c8", serializer=codec())


def test_xarray_writes_and_reads_on_a_dask_cluster(tmp_path, movie):
    for name in "xarray", "distributed":
        pytest.importorskip(name)
    np.save(tmp_path / "movie.npy", movie)
    script = f"""
import distributed, numpy, xarray
movie = numpy.load("movie.npy")
with distributed.Client(n_workers=1, threads_per_worker=2, dashboard_address=None):
    data = xarray.Dataset({{"v": (("t", "y", "x"), movie)}}).chunk(t=3)
    encoding = {{"v": {{"serializer": {codec(max_error=1)}, "compressors": None}}}}
    data.to_zarr("out.zarr", encoding=encoding, consolidated=False)
    print(float(abs(xarray.open_zarr("out.zarr", consolidated=False).v - movie).max()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=200)
    assert 0.9 < float(printed) <= 1
    assert (tmp_path / "out.zarr/v/c/1/0/0").read_bytes().startswith(b"PCAI")
