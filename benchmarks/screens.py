"""Screenshots and crisp text to compress, made on the spot. Needs Chromium."""

import html
import inspect
import io
import shutil
import textwrap
from pydoc_data.topics import topics

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright


def _pages() -> dict[str, str]:
    prose = "".join(f"<p>{html.escape(part)}" for part in topics["objects"].split("\n\n"))
    rng = np.random.default_rng(0)
    rows = "".join(
        f"<tr style='background:{'#eef3fb' if n % 2 else '#fff'}'><td><input type=checkbox checked>"
        f"<td><a href=#>{name}</a><td>{rng.integers(10**6):,}<td><progress value={rng.random()}>"
        "</progress><td><button>Open</button><td><select><option>Archive</select>"
        for n, name in enumerate(topics)
    )
    code = html.escape(inspect.getsource(textwrap.TextWrapper)[2500:])
    return {
        "web page": "<body style='font:16px/1.5 Liberation Serif;margin:0 90px'>"
        f"<h1 style='color:#25578a;font-family:Liberation Sans'>Objects and values</h1>{prose}",
        "table": f"<table style='font:13px Liberation Sans;width:100%'>{rows}</table>",
        "editor": "<body style='background:#1e1e2e;color:#cde'>"
        f"<pre style='font:14px Liberation Mono;columns:2'>{code}</pre>",
    }


def _chart() -> Image.Image:
    figure, rng = Figure(figsize=(10, 6), dpi=100), np.random.default_rng(0)
    lines, bars = figure.subplots(1, 2)
    lines.plot(rng.normal(size=(80, 4)).cumsum(axis=0), label=["north", "east", "south", "west"])
    lines.legend()
    lines.grid()
    bars.bar(list("abcdefgh"), rng.random(8), color=[f"C{n}" for n in range(8)])
    figure.savefig(file := io.BytesIO(), format="png")
    return Image.open(file)


def _text() -> Image.Image:
    page = Image.new("L", (900, 700), 255)
    ImageDraw.Draw(page).text((20, 10), topics["execmodel"], 0, ImageFont.load_default(20))
    return page


def screens() -> dict[str, Image.Image]:
    made = {"chart": _chart(), "text": _text()}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab = browser.new_page(viewport={"width": 1280, "height": 720})
        for name, source in _pages().items():
            tab.set_content(source)
            made[name] = Image.open(io.BytesIO(tab.screenshot()))
    return {name: image.convert("RGB") for name, image in made.items()}
