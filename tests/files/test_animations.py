import numpy as np
import pytest
from PIL import Image

from pcaimage import files
from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.png"


def rgba(page):
    return np.dstack([page.pixels, page.alpha])


def test_apng_frames_are_blended_over_the_last(path, noise):
    below, above = (Image.fromarray(noise((8, 9, 4)) | 1) for _ in range(2))
    below.save(path, save_all=True, append_images=[above], blend=1, duration=100)
    first, second = files.read_pages(path)
    assert (rgba(first) == np.asarray(below)).all()
    np.testing.assert_allclose(
        rgba(second), np.asarray(Image.alpha_composite(below, above), int), atol=1
    )


@pytest.mark.parametrize("disposal", [0, 1, 2])
def test_apng_frames_may_be_parts_and_come_in_any_order(path, noise, disposal):
    frames = np.repeat(noise((1, 8, 9, 4)), 4, axis=0)
    for index in range(1, 4):
        frames[index, index : index + 2, 3:5] = noise((2, 2, 4))
    images = [*map(Image.fromarray, frames)]
    images[0].save(
        path, save_all=True, append_images=images[1:], disposal=[0, disposal, disposal, 0]
    )
    with files.opened_document(path) as document:
        for index in (3, 1, 1, 2, 0):
            np.testing.assert_array_equal(rgba(document.page(index)), frames[index])


def test_an_apngs_hidden_picture_is_no_frame(path, noise, caplog):
    hidden, *frames = (Image.fromarray(noise((8, 9, 3))) for _ in range(3))
    hidden.save(path, save_all=True, append_images=frames, default_image=True, duration=100)
    np.testing.assert_array_equal([page.pixels for page in files.read_pages(path)], frames)
    assert "still picture" in caplog.text


def test_an_apng_may_have_16_bits(noise, rewritten):
    frames = noise((2, 8, 9, 3), "u2")
    back = rewritten(".png", *(Picture(frame, None, Metadata(duration=40.0)) for frame in frames))
    np.testing.assert_array_equal([page.pixels for page in back], frames, strict=True)


@pytest.mark.parametrize("loop, plays", [(None, 1), (0, 0), (1, 2), (5, 6)])
def test_a_gif_counts_repeats_and_the_others_plays(tmp_path, copied, noise, loop, plays):
    first, second = (Image.fromarray(noise((8, 9))) for _ in range(2))
    count = {} if loop is None else {"loop": loop}
    first.save(tmp_path / "in.gif", save_all=True, append_images=[second], duration=50, **count)
    for name, expected in (("out.gif", loop), ("out.png", plays), ("out.webp", plays)):
        with Image.open(copied(tmp_path / "in.gif", name)) as image:
            assert image.info.get("loop") == expected


@pytest.mark.parametrize("plays", [0, 1, 3])
def test_an_avif_keeps_its_number_of_plays(path, copied, noise, plays):
    first, second = (Image.fromarray(noise((8, 9, 4))) for _ in range(2))
    first.save(path, save_all=True, append_images=[second], duration=[50, 70], loop=plays)
    avif = copied(path, "out.avif")
    # Both tracks, of colour and alpha, say how long all plays last.
    length = (120 * plays or 2**64 - 1).to_bytes(8)
    assert [part[28:36] for part in avif.read_bytes().split(b"tkhd")[1:]] == [length] * 2
    with Image.open(copied(avif, "back.png")) as image:
        assert image.info["loop"] == plays
