"""A page drawn with everything that `denoise --page` must keep, and a dirty scan of it.

`python -m benchmarks.drawn_page scan.png` saves the scan.
"""

import sys
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

IMAGES = Path(__file__).parent.parent / "images"
SIZE = (1300, 1500)
# Left, top, right and bottom of each thing on the page.
PARTS = {
    "headline": (80, 50, 1000, 190),
    "body": (80, 220, 1240, 530),
    "leaders": (420, 560, 1120, 720),
    "photograph": (80, 770, 680, 1170),
    "chart": (760, 790, 1220, 1170),
    "highlight": (80, 1215, 640, 1260),
    "pencil": (80, 1300, 640, 1430),
    "coloured ink": (700, 1215, 1240, 1430),
}
BLANK = (1020, 40, 1280, 200)
_BODY = """A scan is the paper times whatever lies on it. Light falls off
towards one edge; a cup leaves its ring; the back shows through.
None of that is writing. A naïve filter would also take the dots
from i and j, the accents from café, über and mañana, and the
stops from 3.14, e.g., or the end of this line. They must stay.
So must the pencil, the red and blue ink, and the photograph."""


def _font(name, size):
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), size)


def clean_page():
    page = Image.new("RGB", SIZE, "white")
    draw, body = ImageDraw.Draw(page), _font("DejaVuSerif", 34)
    draw.text((80, 50), "Field notes", "black", _font("DejaVuSerif-Bold", 120))
    draw.multiline_text((80, 220), _BODY, "black", body, spacing=19)
    for row, (title, number) in enumerate([("Paper", 3), ("Ink and pencil", 12), ("Figures", 27)]):
        top = 560 + 52 * row
        draw.text((80, top), title, "black", body)
        draw.text((1160, top), str(number), "black", body)
        for left in range(420, 1120, 28):
            draw.text((left, top), ".", "black", body)
    page.paste(Image.open(IMAGES / "coffee.png"), PARTS["photograph"][:2])
    for bar, (height, colour) in enumerate([(200, "#bbbbbb"), (370, "#6f9fd8"), (290, "#e8a060")]):
        draw.rectangle((790 + 145 * bar, 1165 - height, 895 + 145 * bar, 1165), colour)
    draw.line((760, 1167, 1220, 1167), "black", 3)
    draw.rounded_rectangle(PARTS["highlight"], 14, "#fff566")
    draw.text((90, 1217), "This line has been highlighted.", "black", body)
    hand = _font("DejaVuSans-Oblique", 36)
    draw.text((80, 1300), "a note in pale pencil", "#b4b4b4", hand)
    draw.line([(x, 1395 + 22 * np.sin(x / 19)) for x in range(80, 620, 3)], "#b4b4b4", 3)
    draw.text((700, 1217), "corrected in red ink", "#d8323c", hand)
    draw.text((700, 1300), "and signed in blue", "#2846c8", hand)
    draw.ellipse((720, 1360, 1100, 1425), outline="#2846c8", width=3)
    return ndimage.gaussian_filter(np.asarray(page, np.float32), (0.6, 0.6, 0)).round().astype("u1")


def dirty_scan(clean, seed=0, noise=5.0):
    """`clean` on yellowed paper, with a shadow, stains, show-through, specks and noise."""
    random = np.random.default_rng(seed)
    height, width = clean.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    light = (1 - 0.3 * (y / height) ** 2) * (1 - 0.35 * np.exp(-x / 90))
    wobble = ndimage.zoom(random.normal(size=(30, 26)), (height / 30, width / 26), order=3)
    ring = np.abs(np.hypot(x - 880, y - 400) - 150 + 4 * wobble) < 15 + 4 * wobble
    damp = np.exp(-((x - 1150) ** 2 + (y - 130) ** 2) / 110**2) * (1 + 0.2 * wobble)
    stain = ndimage.gaussian_filter(ring.astype(np.float32), 2) + 0.8 * damp
    back = Image.new("L", (width, height))
    ImageDraw.Draw(back).multiline_text(
        (60, 90), "\n".join([_BODY] * 4), 255, _font("DejaVuSerif", 34), spacing=25
    )
    through = 1 - 0.2 * ndimage.gaussian_filter(np.asarray(back)[:, ::-1] / 255, 2.5)
    dust = np.zeros((height, width), bool)
    dust[random.integers(height, size=500), random.integers(width, size=500)] = True
    dust[:-1, :-1] |= ndimage.binary_dilation(random.random(dust.shape) < 1e-4, np.ones((2, 2)))[
        1:, 1:
    ]
    paper = (light * through * (1 - 0.8 * dust))[..., None] * [240, 230, 205]
    scan = (0.08 + 0.92 * clean / 255) * paper * np.exp(-stain[..., None] * [0.2, 0.32, 0.5])
    return (scan + random.normal(0, noise, scan.shape)).clip(0, 255).round().astype(np.uint8)


if __name__ == "__main__":
    Image.fromarray(dirty_scan(clean_page())).save(sys.argv[1], dpi=(200, 200))
