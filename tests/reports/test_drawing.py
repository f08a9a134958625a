import io
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from pcaimage.picture.metadata import Metadata
from pcaimage.picture.model import Picture
from pcaimage.reports import display, text
from pcaimage.reports.display import Box, Display
from pcaimage.reports.sheet import DPI, Drawing, Rect
from pcaimage.wording import printable


def shown(picture, factor=1):
    return np.asarray(Display(picture).render(picture.pixels, Box.around(picture), factor))


def test_a_picture_lands_upright_where_it_is_placed():
    corners = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [9, 9, 9]]])

    def draw(sheet):
        sheet.take(3)
        sheet.picture(Rect(1, 2, 2, 2), Image.fromarray(corners))

    page = np.asarray(Image.open(io.BytesIO(Drawing("", "", draw).rendered(".png"))))
    assert (page[5 * DPI // 2 :: DPI, 3 * DPI // 2 :: DPI][:2, :2, :3] == corners).all()


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_a_figure_repeats_byte_for_byte_whatever_its_title(suffix):
    title = printable("$\\broken{$ <b>--> \x1b \udcff 写真.png")
    first, second = (Drawing(title, "", lambda sheet: None).rendered(suffix) for _ in range(2))
    assert first == second
    if suffix == ".svg":
        assert ElementTree.fromstring(first).tag.endswith("svg")


def test_photos_keep_their_tones_at_any_depth(photo):
    for pixels in (photo, photo * np.uint16(257), photo / 255):
        assert (shown(Picture(pixels)) == photo).all()


def test_faint_data_is_stretched_and_gaps_are_marked():
    pixels = np.linspace(900, 1000, 400).reshape(20, 20).astype(np.uint16)
    pixels[9, 9] = 0
    grey = shown(Picture(pixels, metadata=Metadata(nodata=0)))[..., 0]
    assert (grey[0, 0], grey[-1, -1], grey[9, 9]) == (0, 255, display.NO_DATA_GREY)


def test_ink_and_transparency_are_shown_on_white():
    cyan = Picture(np.uint8([[[255, 0, 0, 0]] * 2]), np.uint8([[255, 0]]), Metadata("cmyk"))
    assert shown(cyan).tolist() == [[[0, 255, 255], [255, 255, 255]]]


def test_strips_leave_no_seams(photo, monkeypatch):
    monkeypatch.setattr(display, "_STRIP_SAMPLES", 20_000)
    assert (shown(Picture(photo), 3) == np.asarray(Image.fromarray(photo).reduce(3))).all()


def test_errors_are_mean_squares_in_units_of_the_peak():
    picture = Picture(np.full((2, 2, 3), 10, np.uint8))
    errors = Display(picture).errors(picture.pixels - np.uint8([6, 0, 0]), peak=2)
    assert np.asarray(errors).tolist() == [[3, 3], [3, 3]]


def test_the_crop_goes_to_the_texture():
    pixels = np.zeros((240, 400), np.uint8)
    pixels[:, 100:] = 255
    pixels[150:198, 300:348] = np.random.default_rng(0).integers(0, 255, (48, 48))
    box = display.detailed_box(Picture(pixels))
    assert abs(box.x - 300) <= 1 and abs(box.y - 150) <= 1


def test_csv_keeps_names_as_text_and_numbers_as_numbers():
    file = io.StringIO()
    text.write_csv(file, ["name"], [["=1+1", " @a", "-1", "-1+2", -0.5, 'a,"b"', None]])
    assert file.getvalue() == 'name\n\'=1+1,\' @a,-1,\'-1+2,-0.5,"a,""b""",\n'


def test_only_the_whole_reads_as_100_percent():
    assert [*map(text.percent, (0.5, 0.9996, 1))] == ["50.0%", "99.960%", "100.0%"]
