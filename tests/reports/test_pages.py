"""The HTML pages, in real browsers."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import pcaimage
from pcaimage.reports.comparison import views
from pcaimage.reports.pages import image_at
from tests.reports import browsers

NAME = "<img src=x onerror=alert(1)>$script&amp;'" + "long" * 20 + ".jpg"
LAPTOP, PHONE = (1280, 620), (360, 600)


@pytest.fixture(scope="module")
def site(tmp_path_factory, photo):
    """A folder with a page of each kind, and what they were made from."""
    folder = tmp_path_factory.mktemp("pages")
    small = photo[80:176, 170:298]
    Image.fromarray(small).save(folder / NAME, quality=30)
    pcaimage.compare(
        folder / NAME,
        [2, 9, 60],
        patch=[4, 8],
        peers=True,
        effort="fast",
        output=folder / "sweep.html",
    )
    noisy = small + np.random.default_rng(0).normal(0, 20, small.shape)
    pcaimage.compare(noisy, [1, 8, 150], reference=small, output=folder / "denoise.html")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(views, "_ALL_PIXELS", 20_000)
        pcaimage.compare(
            photo, 4, crop=(150, 60, 300, 280), effort="fast", output=folder / "large.html"
        )
    (folder / "scans").mkdir()
    for name, result in {"good": small, "wiped": small // 8, "missing": None}.items():
        Image.fromarray(small).save(folder / f"scans/{name}.png")
        if result is not None:
            Image.fromarray(result).save(folder / f"scans/{name}.denoised.png")
    pcaimage.compare(folder / "scans", output=folder / "folder.html")
    (folder / "elsewhere.html").write_text(
        "<!doctype html><meta charset=utf-8><title>Other</title>"
    )
    return folder


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request, tmp_path_factory):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"{request.param} is not installed")
    launch = browsers.chromium if request.param == "chromium" else browsers.firefox
    with launch(program, tmp_path_factory.mktemp("profile")) as launched:
        yield launched


class Page:
    def __init__(self, browser):
        self.browser = browser

    def ask(self, selector, expression):
        self.browser.settled()
        return self.browser.ask(f"document.querySelector({json.dumps(selector)}).{expression}")

    def text(self, selector):
        return self.ask(selector, "textContent")

    def box(self, selector):
        return self.ask(selector, "getBoundingClientRect().toJSON()")

    def middle(self, selector):
        box = self.box(selector)
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]).round()

    def click(self, selector):
        self.browser.drag(self.middle(selector), self.middle(selector))

    def press(self, selector, *keys):
        self.ask(selector, "focus()")
        for key in keys:
            self.browser.press(key)

    def select(self, selector, value):
        self.ask(selector, f"value = {json.dumps(value)}")
        self.ask(selector, "dispatchEvent(new Event('change'))")

    def zoom(self):
        return int(self.text("#zoom").rstrip("%"))

    def painted(self):
        """What the stage shows, cut to the part that is opaque."""
        pixels = np.asarray(image_at(self.ask("#canvas", "toDataURL()")).convert("RGBA"))
        rows, cols = np.nonzero(pixels[..., 3] == 255)
        return pixels[rows.min() : rows.max() + 1, cols.min() : cols.max() + 1, :3]

    def under(self, place):
        """The point of the picture at a place on the screen."""
        stage, view = self.box("#stage"), self.browser.ask("view()")
        return (place - [stage["x"] + view["left"], stage["y"] + view["top"]]) / view["scale"]


@pytest.fixture
def visit(browser, site):
    def visit(name, size=LAPTOP, state=""):
        browser.go((site / "elsewhere.html").as_uri())
        browser.resize(*size)
        browser.go(f"{(site / name).as_uri()}.html#{state}")
        return Page(browser)

    browser.problems.clear()
    yield visit
    assert not browser.problems


def test_picture_figures_and_command_follow_the_controls(visit, site):
    page = visit("sweep", state="right=patches8")
    assert page.text("h1").startswith(NAME)
    page.press("#k", "Home", "End", "ArrowLeft")
    page.select("#right", "patches4")
    command = [
        "pcaimage",
        "compress",
        str(site / NAME),
        "-k",
        "9",
        "--patch",
        "4",
        "--effort",
        "fast",
    ]
    assert shlex.split(page.text("#command")) == command
    page.click("#copy")
    page.browser.settled("document.getElementById('copy').textContent == 'Copied'")
    made = pcaimage.compress_file(site / NAME, k=9, patch=4, effort="fast", force=True)
    assert f"{made.bytes:,}" in page.text("#figures")
    assert f"{made.bytes / made.input_bytes:.0%} of {made.input_bytes / 1000:.1f} kB" in page.text(
        "#figures"
    )
    page.click("#actual")
    page.press("#divider", "Home")
    assert np.array_equal(page.painted(), pcaimage.decompress(made.output.read_bytes()))
    page.press("#divider", "End")
    assert np.array_equal(page.painted(), Image.open(site / NAME))
    assert "AVIF" in page.text("#numbers")


def test_any_two_results_face_each_other_and_k_outlives_a_change_of_layout(visit):
    page = visit("sweep", state="right=patches8&k=60")
    assert page.text("#figures .alarm").endswith("kB")
    page.select("#right", "patches4")
    page.select("#right", "patches8")
    assert page.text("#k-name") == "k = 60"
    page.select("#left", "patches4")
    page.press("#k", "Home")
    assert [page.text(f"#{side}-name")[:8] for side in ("left", "right")] == [
        "k = 2, 4",
        "k = 2, 8",
    ]

    page = visit("denoise")
    assert (page.text("#left-name"), page.text("#right-name")) == ("Noisy input", "k = 8")
    page.select("#left", "patches8-150")
    page.click("#recommended")
    assert (page.text("#left-name"), page.text("#right-name")) == ("k = 150", "Automatic denoiser")
    assert page.text("#command") == "pcaimage.denoise(data)"


def test_the_state_survives_reload_and_back(visit, browser, site):
    page = visit("sweep")
    page.select("#right", "patches8")
    page.select("#left", "patches4-9")
    page.press("#k", "Home")
    page.press("#stage", "+", "+", "ArrowLeft")
    page.click("#tabs button:last-child")
    browser.drag(page.middle("#divider"), page.middle("#divider") - [150, 0])

    def everything():
        values = [page.ask(control, "value") for control in ("#k", "#left", "#right", "#zoom")]
        texts = map(page.text, ("#left-name", "#right-name", "#command", "#chart"))
        return [*values, *texts, page.painted().tobytes()]

    before = everything()
    browser.reload()
    assert everything() == before
    browser.go((site / "elsewhere.html").as_uri())
    browser.back()
    assert everything() == before
    assert visit("sweep", state="left=x&right=y&k=z&chart=9&zoom=1e99").zoom() == 3200


def test_the_wheel_zooms_about_the_pointer_and_a_drag_pans(visit, browser):
    page = visit("sweep", state="zoom=12")
    place = page.middle("#stage") + np.array([120, 60])
    held = page.under(place)
    browser.wheel(place, -120)
    browser.settled("view().scale > 15")
    assert page.under(place) == pytest.approx(held, abs=0.2)
    browser.drag(place, place + np.array([70, -40]))
    assert page.under(place + np.array([70, -40])) == pytest.approx(held, abs=0.2)
    assert page.ask("#divider", "style.left") == "50%"


def test_a_pinch_zooms_and_leaves_the_divider(visit, browser):
    page = visit("sweep", PHONE)
    start, fitted = page.middle("#divider"), page.zoom()
    browser.touch(
        *([start + np.array([side * x + 20, 0]) for x in (20, 30, 40, 60)] for side in (-1, 1))
    )
    assert page.zoom() == pytest.approx(3 * fitted, rel=0.03)
    assert page.ask("#divider", "style.left") == "50%"
    place = start + np.array([80, 30])
    held = page.under(place)
    browser.touch([place, place - [20, 20], place - [40, 40]])
    assert page.under(place - [40, 40]) == pytest.approx(held, abs=0.3)
    browser.touch([start, start - [40, 0], start - [85, 0]])
    assert page.middle("#divider") == pytest.approx(start - [85, 0], abs=1)


@pytest.mark.parametrize("size", [LAPTOP, PHONE, (740, 360)], ids=str)
def test_picture_slider_and_curve_share_one_screen(visit, size):
    page = visit("sweep", size)
    assert page.ask("html", "scrollWidth") <= size[0]
    assert all(page.box(part)["bottom"] <= size[1] for part in ("#stage", "#k", "#chart"))
    assert page.box("#stage")["height"] > size[1] / 3


def test_a_large_picture_shows_true_pixels_or_says_that_it_does_not(visit, photo):
    page = visit("large", PHONE, "divider=100")
    assert page.zoom() == 100
    page.browser.resize(300, 600)
    shown = page.painted()
    top, left = 200 - len(shown) // 2, 300 - shown.shape[1] // 2
    assert not page.text("#warning")
    assert np.array_equal(shown, photo[top : top + len(shown), left : left + shown.shape[1]])
    page.click("#fit")
    assert "reduced 6 times, which hides damage" in page.text("#warning")
    page.press("#stage", *"+++")
    assert page.zoom() == 100


def test_a_folder_lists_the_worst_first_and_keeps_its_place(visit, browser):
    page = visit("folder", PHONE)
    names = browser.ask("[...document.querySelectorAll('#files b')].map((b) => b.textContent)")
    assert names == ["missing.png", "wiped.png", "good.png"]
    assert "no result" in page.text("#advice") and page.ask("html", "scrollWidth") <= PHONE[0]
    page.click("#next")
    browser.reload()
    before, after = np.array_split(page.painted(), 2, axis=1)
    assert after.mean() < 32 < before.mean() and page.text("#place").startswith("2 of 3")


# The colour of each element that holds text, and the first background that lies behind it.
TEXT_COLOURS = """[...document.querySelectorAll('body *')]
  .filter((each) => each.checkVisibility() && !each.closest('#stage') && !each.disabled)
  .filter((each) => [...each.childNodes].some((node) => node.nodeType == 3 && node.data.trim()))
  .map((each) => {
    let behind = each;
    const ground = () => getComputedStyle(behind).backgroundColor;
    while (ground() == 'rgba(0, 0, 0, 0)') behind = behind.parentElement;
    const style = getComputedStyle(each);
    return [each.closest('svg') ? style.fill : style.color, ground()];
  })"""


def luminance(colour):
    """As the guidelines for accessible web content define it."""
    values = np.array(re.findall(r"[\d.]+", colour)[:3], float) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("name", ["sweep", "folder"])
def test_both_themes_can_be_read_and_show_the_same_picture(browser, visit, name):
    if not isinstance(browser, browsers.Chromium):
        pytest.skip("Firefox cannot be told the theme while it runs")
    pictures = []
    for scheme in "dark", "light":
        browser.prefer(scheme)
        pictures.append(visit(name).ask("#canvas", "toDataURL()"))
        pairs = {*map(tuple, browser.ask(TEXT_COLOURS))}
        paper = luminance(browser.ask("getComputedStyle(document.body).backgroundColor"))
        assert len(pairs) > 2 and (paper < 0.05 if scheme == "dark" else paper > 0.9)
        for pair in pairs:
            low, high = sorted(map(luminance, pair))
            assert (high + 0.05) / (low + 0.05) >= 4.5, pair
    assert pictures[0] == pictures[1]
