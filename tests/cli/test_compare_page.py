"""The HTML page, in a real browser."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import pcaimage
from pcaimage.reports.comparison import sweeps


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def visit(browser, scratch):
    """Opens `page.html` offline. It may raise no error and ask for nothing but itself."""
    context = browser.new_context(offline=True)
    address, problems = (scratch / "page.html").as_uri(), []

    def visit(width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield visit
    context.close()
    assert not problems


def pixels_of(page, side):
    encoded = page.get_attribute(side, "src").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))


def test_the_keyboard_alone_works_every_control(records, visit, scratch):
    rows = records("compare photo.png -k 1,5,20 -o page.html")
    original = np.asarray(Image.open("photo.png"))
    page = visit()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "End")
    assert page.inner_text("#k-name") == "k = 20"
    assert f"{rows[2]['psnr']:.2f} dB" in page.inner_text("#figures")
    assert (
        pixels_of(page, "#after") == pcaimage.decompress(pcaimage.compress(original, k=20))
    ).all()
    marker = float(page.get_attribute("circle.now", "cx"))
    press("Home")
    assert f"{rows[0]['bytes']:,}" in page.inner_text("#figures")
    assert float(page.get_attribute("circle.now", "cx")) < marker

    def on_screen():
        return np.asarray(Image.open(io.BytesIO(page.locator("#stage").screenshot())), float)

    press("Tab", "Home")
    blurred = on_screen()
    press("End")
    assert np.diff(on_screen()[60:], axis=1).std() != np.diff(blurred[60:], axis=1).std()
    assert (pixels_of(page, "#before") == original).all()

    fitted = page.locator("#after").bounding_box()
    press("Tab", *["ArrowRight"] * 4)
    zoomed = page.locator("#after").bounding_box()
    assert zoomed["width"] == pytest.approx(2 * fitted["width"], abs=1)
    press(*["Shift+Tab"] * 3, "ArrowLeft", "ArrowUp")
    assert page.locator("#after").bounding_box() != zoomed
    assert page.locator("#after").bounding_box() == page.locator("#before").bounding_box()


def test_the_divider_follows_the_pointer(run, visit):
    run("compare photo.png -k 2 -o page.html")
    page = visit()
    stage = page.locator("#stage").bounding_box()
    page.mouse.move(stage["x"] + stage["width"] / 2, stage["y"] + 100)
    page.mouse.down()
    page.mouse.move(stage["x"] + stage["width"] / 5, stage["y"] + 100)
    page.mouse.up()
    page.mouse.move(stage["x"] + stage["width"] * 0.9, stage["y"] + 100)
    assert page.input_value("#divider") == "20"


def test_names_stay_text_and_the_page_fits_a_phone(run, visit):
    name = "<img src=x onerror=alert(1)>$script&amp;" + "long" * 20 + ".png"
    Path("photo.png").rename(name)
    run(f"compare '{name}' -k 2,9 --patch 4,8 --peers -o page.html")
    page = visit(width=360)
    assert page.inner_text("h1").startswith(name) and page.title().startswith(name)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    before = page.inner_text("#figures")
    page.select_option("#layout", index=1)
    assert page.inner_text("#k-name") == "k = 9" and page.inner_text("#figures") != before
    assert "AVIF" in page.inner_text("#charts")


def test_a_large_picture_offers_its_detail_at_full_size(run, visit, monkeypatch):
    monkeypatch.setattr(sweeps, "_FRAME_PIXELS", 2000)
    run("compare photo.png -k 4 --crop 10,20,30,40 -o page.html")
    page = visit()
    assert pixels_of(page, "#before").shape == (32, 48, 3)
    page.select_option("#area", index=1)
    assert (pixels_of(page, "#before") == np.asarray(Image.open("photo.png"))[20:60, 10:40]).all()


def test_denoising_opens_on_the_best_k(records, visit):
    clean = np.asarray(Image.open("photo.png"))
    np.save("noisy.npy", clean + np.random.default_rng(0).normal(0, 20, clean.shape))
    rows = records("compare noisy.npy --reference photo.png -k 1,6,150 -o page.html")
    page = visit()
    assert rows[1]["best"] and page.inner_text("#k-name") == "k = 6, the best k"
    assert page.inner_text("#before-name") == "Noisy input"
    page.select_option("#left", label="Automatic denoiser")
    assert page.inner_text("#before-name") == "Automatic denoiser"
