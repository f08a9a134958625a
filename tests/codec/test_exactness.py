"""Nothing is lost where keeping it costs less, and printed figures use the data's own units."""

import numpy as np
import pytest

from pcaimage import compress, decompress
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.encoding.exactness import fewest_exact_bytes
from pcaimage.codec.encoding.groups import Group
from pcaimage.codec.encoding.hints import lossless_bytes
from pcaimage.codec.measuring import measure
from pcaimage.codec.settings import Settings
from pcaimage.picture.intake import as_pages
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


@pytest.fixture(scope="module")
def grey(photo):
    return photo[60:156, 170:266, 1]


@pytest.mark.parametrize("options", [{"quality": 80}, {"psnr": 60}, {"rmse": 0.02}])
@pytest.mark.parametrize("kind", ["counts", "float counts", "labels"])
def test_a_lossy_file_is_no_larger_than_the_lossless_one(grey, kind, options):
    counts = np.random.default_rng(0).poisson(grey / 60).astype("u2")
    array = {"counts": counts, "float counts": np.float32(counts), "labels": grey // 40 * 1000.0}
    assert compress(array[kind], **options) == compress(array[kind], lossless=True)


def test_a_photo_at_the_default_quality_is_not_tried_without_loss(photo):
    guess = fewest_exact_bytes(Group([Picture(photo)], Settings()))
    assert 2 * len(compress(photo, effort="fast")) < guess < len(compress(photo, lossless=True))


def test_lossless_is_named_only_where_it_is_smaller(grey):
    exact = len(compress(grey, lossless=True))
    assert lossless_bytes(Picture(grey), Settings(k=60), exact + 1) == exact
    assert lossless_bytes(Picture(grey), Settings(k=60), exact) is None


def test_photons_over_a_dark_level_cost_little_more_than_their_entropy():
    rng = np.random.default_rng(0)
    hits = rng.poisson(0.6, (200, 200))
    frame = (rng.gamma(2 * hits, 8).clip(0, 250) + rng.integers(3, 5, hits.shape)).astype("u1")
    shares = np.unique(frame, return_counts=True)[1] / frame.size
    data = compress(frame, lossless=True)
    assert 8 * len(data) / frame.size < 1.04 * -(shares @ np.log2(shares))
    assert (decompress(data) == frame).all()


def test_a_data_range_is_in_the_units_of_scaled_data(grey):
    page = Picture(grey * np.int16(20), metadata=Metadata(scaling=(0.05, 0.0)))
    encoded = encode([page], Settings(psnr=30, data_range=255))
    figures = measure([page], encoded, data_range=255)
    assert figures.peak == pytest.approx(255)
    assert figures.rmse == pytest.approx(255 / 10**1.5, rel=0.02)


def test_a_bad_band_does_not_set_the_peak(grey):
    junk = np.random.default_rng(0).normal(0, 1e4, grey.shape)
    page = Picture(np.dstack([grey, junk, grey]), metadata=Metadata("bands", bad_bands=(1,)))
    assert measure([page], encode([page], Settings(k=2, method="bands"))).peak == np.ptp(grey)


def test_blank_frames_do_not_flatter_a_stack(grey):
    stack = np.zeros((12, *grey.shape), "u2")
    stack[5] = grey * np.uint16(20)
    encoded = encode(as_pages(stack, "TYX"), Settings(rmse=9))
    worst = np.sqrt(np.mean((decompress(encoded.data, page=5) - np.float64(stack[5])) ** 2))
    assert measure(as_pages(stack, "TYX"), encoded).rmse == pytest.approx(worst)


def test_the_figures_see_small_errors_in_huge_integers(grey):
    huge, small = (
        measure([page], encode([page], Settings(max_error=9)))
        for page in (Picture(grey + np.uint64(offset)) for offset in (2**63, 0))
    )
    assert huge.peak == small.peak
    assert huge.psnr == pytest.approx(small.psnr, abs=0.5)
    assert huge.ssim == pytest.approx(small.ssim, abs=0.02)
