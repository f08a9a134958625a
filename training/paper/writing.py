"""Draws sheets of print and of handwriting, as the share of each pixel that ink covers."""

import string
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 1280
LETTER = 64  # the size of the type, in pixels
_LETTERS = list("eeeeettttaaaooiiiinnnsssrrhhlldcumfpgwybvkxjqzéü")
_ENDINGS = [*[""] * 12, ".", ".", ",", ",", ";", ":", "!", "-", "'s", " . . . . . . .", " —"]
_SCRIPTS = ("dancing", "kristi", "typoscript", "ecolier", "joscelyn", "dkg", "breip", "rufscript")
_IDEOGRAPHS = [chr(code) for code in range(0x4E00, 0x9FA0, 7)]


def fonts_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*.[ot]tf") if "Math" not in path.name)


def _word(random: np.random.Generator) -> str:
    letters = list(string.digits) if random.random() < 0.08 else _LETTERS
    word = "".join(random.choice(letters, random.integers(1, 9)))
    return random.choice([word, word.title(), word.upper()], p=[0.75, 0.18, 0.07]) + random.choice(
        _ENDINGS
    )


def _line(random: np.random.Generator, font: Path) -> str:
    count = random.choice([16, 3], p=[0.85, 0.15])
    if "Klee" in font.name and random.random() < 0.7:
        return "".join(random.choice(_IDEOGRAPHS, 2 * count))
    return " ".join(_word(random) for _ in range(count))


def printed(random: np.random.Generator, fonts: list[Path]) -> np.ndarray:
    # Each family is as likely as another, however many styles it has.
    family = random.choice(sorted({path.parent.name for path in fonts}))
    styles = [path for path in fonts if path.parent.name == family]
    sheet = Image.new("L", (SIDE, SIDE))
    draw, leading = ImageDraw.Draw(sheet), random.uniform(0.95, 1.7)
    path, spread = styles[random.integers(len(styles))], random.choice([0, 0, 0, 1])
    top = 0.0
    while top < SIDE:
        size = LETTER * random.choice([1, 0.6, 2.2], p=[0.86, 0.08, 0.06])
        font = ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
        draw.text((0, top), _line(random, path), 255, font, stroke_width=spread)
        top += size * leading
        if random.random() < 0.06:
            draw.line((0, top, SIDE, top), 255, int(random.integers(2, 7)))
    if random.random() < 0.2:
        for left in random.integers(SIDE, size=3):
            draw.line((left, 0, left, SIDE), 255, int(random.integers(2, 7)))
    return np.asarray(sheet)


def _wander(random: np.random.Generator, count: int, period: float) -> np.ndarray:
    knots = random.normal(size=(1, int(count / period) + 3))
    return cv2.resize(knots, (count, 1), interpolation=cv2.INTER_CUBIC)[0]


def handwritten(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Loops of a pen that presses harder on its way down. Also gives the ink's density."""
    cover, density = np.zeros((2, SIDE, SIDE), np.uint8)
    slant, nib = random.uniform(-0.1, 0.9), random.uniform(3, 8)
    swell, paling = random.uniform(0, 1.3), random.uniform(0, 0.7)
    for base in np.arange(40, SIDE, LETTER * random.uniform(1.3, 2.8)):
        left = random.uniform(-60, 60)
        while left < SIDE:
            count = 12 * int(random.integers(2, 14))
            turn = np.cumsum(0.52 + 0.1 * _wander(random, count, 8)) + random.uniform(0, 6)
            tall = 13 + 30 * np.maximum(_wander(random, count, 7) - 0.5, 0)
            y = tall * np.sin(turn) + 3 * _wander(random, count, 9)
            x = np.cumsum(1.9 + _wander(random, count, 9)) + left - slant * y
            x += (4 + 6 * _wander(random, count, 9)) * np.cos(turn)
            down = np.clip(np.gradient(y) / 6 + 0.4 * _wander(random, count, 10), -1, 1)
            widths = np.maximum(nib * (1 + 0.6 * swell * down), 1.5).round().astype(int)
            inks = 1 - paling * (0.5 - 0.5 * down) - 0.1 * np.abs(_wander(random, count, 20))
            points = np.column_stack([x, y + base]).round().astype(int).tolist()
            dot = [int(x[count // 2]) + 10, int(base - 36)]
            pieces = [*zip(points, points[1:], widths, inks, strict=False), (dot, dot, nib + 3, 1)]
            if random.random() < 0.1:
                pieces.append((dot, [dot[0] + int(random.integers(300)), dot[1] - 8], 3, 0.7))
            for start, end, width, ink in sorted(pieces, key=lambda piece: piece[3]):
                cv2.line(cover, start, end, 255, int(width))
                cv2.line(density, start, end, 255 * max(ink, 0.2), int(width))
            left = x[-1] + random.uniform(15, 70)
    return cover, density


def penned(random: np.random.Generator, fonts: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    """A script font, bent and slanted into a hand whose pen swells, thins and runs dry."""

    def field(size: float) -> np.ndarray:
        knots = random.standard_normal((int(SIDE / size), int(SIDE / size)), np.float32)
        return cv2.resize(knots, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)

    scripts = [path for path in fonts if any(name in path.name.lower() for name in _SCRIPTS)]
    y, x = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    zoom, slant = random.uniform(0.55, 0.9), random.uniform(-0.1, 0.6)
    across = zoom * random.uniform(0.7, 1.1) * (x + slant * y) + 2.5 * field(40)
    type_set = printed(random, scripts or fonts)
    bent = cv2.remap(
        type_set, across, zoom * y + 3 * field(50), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )
    nib = random.uniform(0.8, 1.8)
    soft = cv2.GaussianBlur(bent / np.float32(255), (0, 0), nib)
    ridge = np.maximum(cv2.dilate(soft, np.ones((7, 7))), 0.25)
    edge = (random.uniform(0.45, 0.8) + 0.08 * field(25)).clip(0.3, 0.88)
    cover = (0.5 + 5 * (soft / ridge - edge)).clip(0, 1)
    flow = ridge ** random.uniform(0, 1.2) * (1 + random.uniform(0, 0.2) * field(30))
    density = cover * (flow / np.quantile(flow[cover > 0.5], 0.9)).clip(0.2, 1)
    return (255 * cover).astype(np.uint8), (255 * density).astype(np.uint8)


def drawing(random: np.random.Generator) -> np.ndarray:
    """The lines, rings, dots and hatching of diagrams and engravings."""
    sheet = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(60):
        start, end = random.integers(SIDE, size=(2, 2))
        width, kind = int(random.integers(2, 7)), random.integers(4)
        if kind == 0:
            cv2.line(sheet, start.tolist(), end.tolist(), 255, width, cv2.LINE_AA)
        elif kind == 1:
            box = start.tolist(), random.uniform(10, 300, 2).tolist(), random.uniform(0, 180)
            cv2.ellipse(sheet, box, 255, width, cv2.LINE_AA)
        else:
            along = random.normal(0, 70, 2)
            step = along[::-1] * [1, -1] / np.hypot(*along) * width * random.uniform(2, 5)
            for foot in start + np.outer(np.arange(random.integers(5, 25)), step):
                one, other = (
                    np.array([foot, foot + along * (kind == 2)]).round().astype(int).tolist()
                )
                cv2.line(sheet, one, other, 255, width + 4 * (kind == 3), cv2.LINE_AA)
    return sheet


def sheets(random: np.random.Generator, fonts: list[Path], count: int) -> list[list[np.ndarray]]:
    """Each sheet's cover and density as (H, W, 2), at full size and at each half of the last."""
    drawn = []
    for number in range(count):
        if number % 4 == 0:
            planes = handwritten(random)
        elif number % 4 == 1:
            planes = penned(random, fonts)
        else:
            planes = (drawing(random) if number % 32 == 31 else printed(random, fonts),) * 2
        sizes = [np.dstack(planes)]
        for _ in range(4):
            sizes.append(cv2.resize(sizes[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        drawn.append(sizes)
    return drawn
