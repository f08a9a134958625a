"""Frames are coded together where that is smaller, under the same promise."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pcaimage import DamagedFileError, compress, decompress
from pcaimage.codec.bitstream import container
from pcaimage.codec.encoding.encoder import encode
from pcaimage.codec.settings import Settings
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


def headers(data):
    return [page.header for page in container.each_page(data)]


@pytest.fixture(scope="module")
def movie(photo):
    """A still scene that brightens, with a little noise."""
    scene = photo[90:138, 180:244, 1] * np.linspace(4, 12, 10)[:, None, None]
    return (scene + np.random.default_rng(0).normal(50, 3, scene.shape)).astype("u2")


@pytest.mark.parametrize(
    "options", [{}, {"max_error": 20}, {"rmse": 10}, {"psnr": 40}, {"quality": 80}]
)
def test_frames_together_are_smaller_than_apart(movie, options):
    whole = decompress(data := compress(movie, axes="TYX", **options))
    assert len(data) < 0.7 * sum(len(compress(frame, **options)) for frame in movie)
    errors = whole - movie.astype(float)
    each = np.sqrt(np.mean(errors**2, axis=(1, 2)))
    assert np.abs(errors).max() <= options.get("max_error", np.inf if options else 0)
    assert (each <= options.get("rmse", np.inf)).all()
    assert "psnr" not in options or (each <= np.ptp(movie, axis=(1, 2)) / 100).all()
    assert (decompress(data, page=7, region=(5, 6, 20, 30)) == whole[7, 6:36, 5:25]).all()


def test_a_size_is_spent_on_frames_together(movie):
    data = compress(movie, axes="TYX", size=3000)
    assert 0.97 * 3000 <= len(data) <= 3000 and headers(data)[0].frames == 10


def test_unrelated_frames_are_coded_apart(photo):
    frames = photo[:256, :256].reshape(2, 128, 2, 128, 3).swapaxes(1, 2).reshape(4, 128, 128, 3)
    data = compress(frames, axes="TYXS", psnr=35)
    assert [header.frames for header in headers(data)] == [1] * 4


def test_a_page_needs_only_its_own_group(movie):
    long = np.concatenate([movie[:, :16, :16]] * 13)
    data = bytearray(compress(long, axes="TYX"))
    assert [header.frames for header in headers(data) if not header.place] == [65, 65]
    data[container.read_page(data, 0).bounds[0] + 9] ^= 1
    assert (decompress(data, page=70) == long[70]).all()
    with pytest.raises(DamagedFileError, match="checksum"):
        decompress(data, page=64)


def test_each_frame_keeps_its_alpha_and_duration(photo):
    frames = np.repeat(photo[None, 90:138, 180:244], 5, axis=0)
    alphas = (np.arange(64) > 9 * np.arange(5)[:, None, None]).repeat(48, 1) * np.uint8(255)
    pages = [Picture(frames[n], alphas[n], Metadata(duration=10.0 + n)) for n in range(5)]
    for settings in Settings(), Settings(lossless=True):
        data = encode(pages, settings).data
        assert [(h.place, h.metadata.duration) for h in headers(data)] == [
            (n, 10 + n) for n in range(5)
        ]
        assert (decompress(data)[..., 3] == alphas).all()


def test_an_animation_is_smaller_than_its_gif(photo, tmp_path):
    frames = [Image.fromarray(photo[50:178, 160:288]).quantize(64) for _ in range(6)]
    for number, frame in enumerate(frames):
        frame.paste(3, (15 * number, 90, 15 * number + 12, 102))
    frames[0].save(path := tmp_path / "a.gif", save_all=True, append_images=frames[1:], duration=80)
    with Image.open(path) as gif:
        data = compress(gif)
    assert len(data) < 0.85 * path.stat().st_size
    assert (
        decompress(data)[..., :3] == [np.asarray(frame.convert("RGB")) for frame in frames]
    ).all()


@pytest.mark.parametrize("change", [{"place": 2}, {"shape": (9, 9)}, {"dtype": "float32"}])
def test_a_member_must_fit_its_group(movie, change):
    data = compress(movie[:2], axes="TYX")
    leader, member = container.each_page(data)
    pages = (
        container.page_bytes(leader.header, [bytes(leader.tile(0))]),
        container.page_bytes(replace(member.header, **change), []),
    )
    with pytest.raises(DamagedFileError, match="group"):
        decompress(container.file_bytes(pages), page=1)


def test_a_group_must_have_all_its_members(movie):
    leader = container.read_page(compress(movie[:3], axes="TYX"), 0)
    loose = replace(leader.header, metadata=Metadata())
    page = container.page_bytes(loose, [bytes(leader.tile(0))])
    for count in 1, 3:
        with pytest.raises(DamagedFileError, match="group"):
            decompress(container.file_bytes([page] * count))
