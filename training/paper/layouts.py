"""Examples for the layout network: thumbnails of pages and of photographs."""

from pathlib import Path

import cv2
import numpy as np

from pcaimage.denoising.paper.layout import in_paper_units
from pcaimage.denoising.paper.network import as_input
from training.paper.damage import Damage, blurred

SIDE = 176
_BROWN = np.array([0.65, 1, 1.5], np.float32)  # what aged paper takes of red, green and blue


def load_photos(folder: Path) -> list[np.ndarray]:
    photos = [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in sorted(folder.glob("*.png"))]
    return [
        cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for photo in photos
        for scale in (0.1, 0.16, 0.25, 0.4, 0.7)
    ]


def _photograph(damage: Damage, photos: list[np.ndarray]) -> np.ndarray:
    random = damage.random
    photo = np.rot90(photos[random.integers(len(photos))], random.choice([0, 0, 0, 1, 2, 3]))
    side = min(*photo.shape[:2], SIDE)
    top, left = (random.integers(length - side + 1) for length in photo.shape[:2])
    crop = np.ascontiguousarray(photo[top : top + side, left : left + side, :])
    tones = cv2.resize(crop[:, :: random.choice([1, -1])], (SIDE, SIDE)).astype(np.float32) / 255
    tones = tones[..., random.permutation(3)] if damage.chance(0.3) else tones
    grey = tones.mean(axis=2, keepdims=True)
    tones = (grey + random.choice([0, 0.5, 1, 1.2]) * (tones - grey)).clip(0, 1)
    if damage.chance(0.15):  # an old print: soft, pale and brown
        tones = (0.15 + 0.8 * blurred(grey, damage.between(0.4, 2)))[..., None] ** _BROWN**0.4
    return tones ** damage.between(0.5, 1.3)


def _shape(damage: Damage, least: float, most: float, ruled: float) -> np.ndarray:
    """The cover of a box, or else of an ellipse or a polygon."""
    random = damage.random
    size = (damage.between(least, most), damage.between(least, most))
    box = (random.uniform(0, SIDE, 2).tolist(), size, random.normal(0, 2))
    cover = np.zeros((SIDE, SIDE), np.uint8)
    if damage.chance(ruled):
        cv2.fillPoly(cover, [cv2.boxPoints(box).astype(np.int32)], 255, cv2.LINE_AA)
    elif damage.chance(0.5):
        cv2.ellipse(cover, box, 255, -1, cv2.LINE_AA)
    else:
        corners = box[0] + random.uniform(-0.6, 0.6, (6, 2)) * size
        cv2.fillPoly(cover, [cv2.convexHull(corners.astype(np.int32))], 255, cv2.LINE_AA)
    return cover.astype(np.float32) / 255


def _colour(damage: Damage) -> np.ndarray:
    """Black, a grey tint, or a colour that may be as pale as a highlighter's."""
    kind = damage.random.integers(5)
    if kind < 2:
        return np.full(3, damage.random.uniform(*[(0, 0.25), (0.3, 0.9)][kind]), np.float32)
    taken = damage.random.permutation([1, damage.random.random(), 0.3 * damage.random.random()])
    return (1 - damage.random.uniform(0.2, 0.9) * taken).astype(np.float32)


def _page(
    damage: Damage, sheets: list[list[np.ndarray]], photos: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    random, letter = damage.random, damage.between(3, 14 if damage.chance(0.5) else 70)
    sheet = sheets[random.integers(len(sheets))]
    column = np.full((SIDE, SIDE), damage.chance(0.9), np.float32)
    for _ in range(random.integers(4)):
        column *= damage.line() > 0
    if damage.chance(0.3):  # scattered notes
        column *= damage.field(8 * letter, 3 * letter) > random.uniform(-0.5, 0.5)
    text = damage.writing(sheet, letter)[..., 1] * column
    if damage.chance(0.35):  # a fine pen
        text = text * blurred(text, max(letter / 25, 0.5)) ** 2 if letter > 16 else 0.6 * text
    if damage.chance(0.15):
        text, column = np.ascontiguousarray(text.T), column.T
    if damage.chance(0.15):  # ruled or squared paper
        pitch, depth = damage.between(5, 18), damage.between(0.05, 0.4)
        for along in (damage.y, damage.x)[: random.integers(1, 3)]:
            text = np.maximum(text, depth * (1 - np.abs(along % pitch - 1)))
    text = blurred(text, damage.between(0.3, 0.8))[..., None]
    ink = 1 - (_colour(damage) if damage.chance(0.2) else _BROWN[::-1] * random.uniform(0, 0.3))
    ink = ink * (random.uniform(0.2, 1) if damage.chance(0.4) else 1)
    light = 1 - np.minimum(text * random.uniform(1, 1.4), 1) * ink
    photograph, panel = np.zeros((2, SIDE, SIDE), np.float32)
    for _ in range(random.choice([0, 0, 0, 1, 2, 4, 7])):
        cover, colour = _shape(damage, 6, 110, 0.75), _colour(damage)
        cover = np.ones_like(cover) if colour.max() < 0.25 and damage.chance(0.04) else cover
        lettering = text * damage.chance(0.6 if cover.min() == 0 else 1)
        fill = colour + lettering * (1 - colour) if colour.max() < 0.4 else colour * (1 - lettering)
        light += cover[..., None] * (fill - light)
        panel = np.maximum(panel, cover)
    for _ in range(random.choice([0, 0, 0, 0, 1, 1, 2])):
        cover = _shape(damage, 25, 200, 0.85)
        light += cover[..., None] * (_photograph(damage, photos) - light)
        photograph, panel = np.maximum(photograph, cover), panel * (1 - cover)
    if damage.chance(0.5):
        back = blurred(damage.writing(sheet, letter, mirrored=True)[..., 1], 0.5 + letter / 40)
        light *= 1 - (random.uniform(0.1, 0.6) * back[..., None]) * ink
    if damage.chance(0.6):
        light *= damage.stains()[..., None] ** (_BROWN ** random.uniform(0, 1.2))
    light *= 1 + damage.between(0.0005, 0.05) * damage.texture()[..., None]
    light *= np.exp(-damage.between(0.02, 0.6) * _BROWN**2 + random.normal(0, 0.04, 3))
    for _ in range(random.choice([0, 0, 0, 0, 1, 2])):  # a desk, a scanner's lid or the book's edge
        beyond = ((damage.line() - 45) / damage.between(1, 15)).clip(0, 1)
        grain = damage.field(*random.permutation([damage.between(1, 8), 80]))[..., None]
        desk = np.exp(-damage.between(0.02, 3) * _BROWN ** random.uniform(-0.3, 1.2))
        light += beyond[..., None] * (desk * (1 + damage.between(0.01, 0.15) * grain) - light)
        photograph, panel, column = (plane * (1 - beyond) for plane in (photograph, panel, column))
    lamp = damage.between(0.01, 0.3) * damage.field(damage.between(90, 300))[..., None]
    for _ in range(random.integers(3)):  # a gutter, or a corner that the lamp misses
        fall = np.logaddexp(0, (damage.line() - 30) / damage.between(4, 40))
        lamp -= damage.between(0.05, 0.4) * np.minimum(fall, 3)[..., None]
    light *= np.exp(lamp * _BROWN ** random.uniform(0, 0.8))
    written = (blurred(column, 3) > 0.3) * (1 - photograph) * (1 - panel)
    return light, np.stack([photograph, panel, written])


def example(
    damage: Damage, sheets: list[list[np.ndarray]], photos: list[np.ndarray]
) -> list[np.ndarray]:
    """Signed bytes: the network's input, then where photographs, panels and writing are."""
    if damage.chance(0.15):
        light, labels = _photograph(damage, photos), np.zeros((3, SIDE, SIDE))
        # A bare sky or wall cannot be told from bare paper, so only what is near detail counts.
        detail = np.abs(blurred(light, 1) - blurred(light, 3)).max(axis=2)
        labels[0] = blurred(detail, 7) > 0.006 * light.max()
    else:
        light, labels = _page(damage, sheets, photos)
    light = blurred(light, damage.between(0.2, 0.8))
    planes = light.clip(0, 1 if damage.chance(0.3) else None).transpose(2, 0, 1)
    planes = planes.mean(axis=0, keepdims=True) if damage.chance(0.25) else planes
    return [as_input(in_paper_units(planes)), as_input(labels)]
