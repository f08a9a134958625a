import imagecodecs
import numpy as np
import pytest

from pcaimage import files
from pcaimage.files.formats import png_strips
from pcaimage.picture import storage
from pcaimage.picture.model import Picture


def test_the_prediction_is_paeths_for_every_three_bytes():
    above, corner = np.indices((256, 256))
    for left in range(256):
        near = np.stack([np.full_like(above, left), above, corner])
        nearest = np.choose(np.abs(left + above - corner - near).argmin(axis=0), near)
        assert np.array_equal(png_strips._paeth(*near.astype(np.uint8)), nearest)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(1, 1), (300, 1, 3), (2, 50_000, 3), (400, 301), (400, 301, 3)])
def test_libpng_reads_strips_of_either_filter(tmp_path, monkeypatch, shape, dtype):
    monkeypatch.setattr(storage, "STRIP_BYTES", 40_000)
    monkeypatch.setattr(png_strips, "_CACHED_BYTES", 9_000)
    random = np.random.default_rng(0)
    pixels = random.integers(0, 3, shape).cumsum(0).cumsum(1).astype(dtype)
    pixels[::-1][: len(pixels) // 2] = 255 * (random.random(shape)[: len(pixels) // 2] < 0.1)
    files.write_pages(tmp_path / "out.png", iter([Picture(pixels)]), count=1)
    assert np.array_equal(imagecodecs.png_decode((tmp_path / "out.png").read_bytes()), pixels)
