"""Draws pages and screenshots, which photos teach nothing about."""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

LETTERS = np.array(list("eeeeettttaaaaoooiiinnnssshhrrrddlllccuummwffggyppbvkjxqz"))
SIGNS = np.array(list("ABCDEFGHIKLMNOPRSTUVWY0123456789.,:;()[]-_=/#%"))


@cache
def _font_files() -> list[Path]:
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    patterns = ("DejaVuS*[!y].ttf", "STIXGeneral*.ttf", "cm[rst][1st]*.ttf")
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _words(rng: np.random.Generator, count: int) -> str:
    alphabets = (SIGNS if rng.random() < 0.15 else LETTERS for _ in range(count))
    return " ".join("".join(rng.choice(alphabet, rng.integers(1, 9))) for alphabet in alphabets)


def _colour(rng: np.random.Generator, light: bool) -> tuple[int, ...]:
    depth = rng.integers(0, rng.choice([1, 40, 160]), 3 if rng.random() < 0.5 else 1)
    return tuple(np.broadcast_to(255 - depth // 2 if light else depth, 3).tolist())


def _draw_panel(rng: np.random.Generator, width: int, height: int) -> Image.Image:
    light, is_text = rng.random() < 0.75, rng.random() < 0.7
    zoom = 1 if is_text else int(rng.choice([1, 3]))  # shrinking afterwards smooths the lines
    panel = Image.new("RGB", (width * zoom, height * zoom), _colour(rng, light))
    draw = ImageDraw.Draw(panel)
    if is_text:
        size = int(np.exp(rng.uniform(np.log(10), np.log(40))))
        font = ImageFont.truetype(str(rng.choice([*map(str, _font_files())])), size)
        for y in range(int(rng.integers(size)), height, int(size * rng.uniform(1.15, 2))):
            line = _words(rng, int(rng.integers(2, 16)))
            draw.text((int(rng.integers(4, 12)), y), line, _colour(rng, not light), font)
    for _ in range(rng.integers(0, 3) if is_text else rng.integers(4, 20)):
        corners = np.sort(rng.integers(0, panel.size, (2, 2)), axis=0).ravel().tolist()
        ink, pen = _colour(rng, not light), int(rng.integers(1, 3 * zoom))
        fill = _colour(rng, rng.random() < 0.5) if not is_text and rng.random() < 0.5 else None
        kind = 0 if is_text else int(rng.integers(4))
        if kind < 2:
            draw.rounded_rectangle(corners, kind * 6 * zoom, fill, ink, pen)
        elif kind == 2:
            draw.ellipse(corners, fill, ink, pen)
        else:
            draw.line(rng.integers(0, panel.size, (4, 2)).ravel().tolist(), ink, pen)
    return panel.reduce(zoom)


def draw_screen(rng: np.random.Generator, side: int) -> Image.Image:
    """Four panels of text or shapes."""
    screen = Image.new("RGB", (side, side))
    x, y = rng.integers(side // 4, 3 * side // 4, 2).tolist()
    for left, right in ((0, x), (x, side)):
        for top, bottom in ((0, y), (y, side)):
            screen.paste(_draw_panel(rng, right - left, bottom - top), (left, top))
    return screen
