from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import IFDRational

from pcaimage import files
from pcaimage.codec.bitstream import records
from pcaimage.picture import storage


@pytest.fixture
def noise():
    """Makes seeded arrays that use the whole range of their dtype."""
    generator = np.random.default_rng(0)

    def make(shape, dtype="uint8", top=None):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return generator.normal(0, 100, shape).astype(dtype)
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return generator.integers(low, top or high, shape, dtype, endpoint=True)

    return make


@pytest.fixture
def rewritten(tmp_path):
    """Writes pages under a suffix and reads them back."""

    def rewrite(suffix, *pages):
        files.write_pages(tmp_path / f"out{suffix}", pages, force=True)
        return list(files.read_pages(tmp_path / f"out{suffix}"))

    return rewrite


@pytest.fixture
def copied(tmp_path):
    """Copies a file as `compress` and `decompress` would, but without coding its pixels."""

    def copy(source, name="out", *, page=None, corner=None, axes=None, change=lambda page: page):
        pages = [
            replace(p, metadata=records.from_bytes(records.to_bytes(p.metadata)))
            for p in files.read_pages(source, axes=axes)
        ]
        if corner:
            pages = [from_corner(each, *corner) for each in pages]
        if page is not None:
            pages = [pages[page].alone(page, pages[0].metadata)]
        pages = [*map(change, pages)]
        target = tmp_path / (name if "." in name else name + files.suffix_for(pages[0], len(pages)))
        files.write_pages(target, pages, force=True)
        return target

    return copy


def from_corner(page, left, top):
    pixels = page.pixels[top:, left:]
    metadata = page.metadata.cropped(left, top, pixels.shape[1::-1], page.pixels.shape[1::-1])
    return type(page)(pixels, None if page.alpha is None else page.alpha[top:, left:], metadata)


@pytest.fixture(scope="session")
def profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.fixture
def camera_exif():
    exif = Image.Exif()
    exif[271], exif[272], exif[33432] = "Acme", "One", "© Zoë".encode()
    exif[34665] = {36867: "2020:01:02 03:04:05", 33434: IFDRational(1, 250)}
    exif[34853] = {1: "N", 2: (48.0, 30.0, 0.0), 3: "W", 4: (2.0, 15.0, 0.0)}
    return exif


@pytest.fixture
def tiny_memory(monkeypatch):
    """Every array of a test counts as huge, and takes several strips."""
    monkeypatch.setattr(storage, "LARGEST_IN_MEMORY", 256)
    monkeypatch.setattr(storage, "STRIP_BYTES", 256)
