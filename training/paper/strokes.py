"""Examples for the stroke network: damaged writing, and which pixels are its ink."""

import cv2
import numpy as np

from pcaimage.denoising.paper import ground
from pcaimage.denoising.paper.network import as_input
from training.paper.damage import Damage, blurred

SIDE = 288
_EDGE = 0.42  # of a stroke's own peak: where people who label pages put its outline


def _front(damage: Damage, sheet: list[np.ndarray], letter: float) -> np.ndarray:
    """Cover and density, with the rough edges and margins of a real page."""
    front = damage.writing(sheet, letter)
    if damage.chance(0.6):
        shifts = [damage.between(0.15, 0.7) * min(letter / 40, 1) * damage.field(4) for _ in "xy"]
        front = cv2.remap(front, damage.x + shifts[0], damage.y + shifts[1], cv2.INTER_LINEAR)
    if damage.chance(0.45):
        front *= (damage.line() > 0)[..., None]
    return front * damage.chance(0.96)


def _show_through(
    damage: Damage, sheet: list[np.ndarray], letter: float, blur: float
) -> np.ndarray:
    """The writing on the back, as a share of the front's depth. The deeper, the more blurred."""
    back = damage.writing(sheet, letter, mirrored=True)[..., 1]
    back = np.rot90(back).copy() if damage.chance(0.12) else back
    back *= damage.line() > 0 if damage.chance(0.2) else 1
    depth = damage.random.uniform(0.1, 0.62)
    back = blurred(back, blur + max(0.5, letter / 55) * damage.between(0.45, 2))
    back /= max(float(np.quantile(back[::3, ::3], 0.99)), 0.2)
    back *= np.exp(damage.between(0.08, 0.45) * damage.clouds(damage.between(5, 50), 0.7))
    return np.minimum(depth * back, 0.72)


def example(damage: Damage, sheets: list[list[np.ndarray]]) -> np.ndarray:
    """(3, H, W) bytes: the network's input, the ink, and the ink with its fringe."""
    random = damage.random
    sheet, other = (sheets[index] for index in random.integers(len(sheets), size=2))
    letter = damage.between(28, 100) if damage.chance(0.72) else damage.between(10, 240)
    blur = min(damage.between(0.45, 2.4), letter / 22)
    cover, density = _front(damage, sheet, letter).transpose(2, 0, 1)
    if damage.chance(0.5):  # ink that has faded in places
        fading = np.tanh(damage.field(damage.between(12, 200)) + 0.3)
        density = density * (1 - random.uniform(0.2, 0.8) * (0.5 - 0.5 * fading))
    has_pencil = damage.chance(0.15)
    if has_pencil:
        note = damage.writing(other, damage.between(25, 70))[..., 0] * (damage.line() > 30)
        note *= 1 - cv2.dilate(cover, np.ones((5, 5))) if damage.chance(0.3) else 1
        cover, density = (
            np.maximum(cover, note),
            np.maximum(density, random.uniform(0.17, 0.45) * note),
        )
    mottle = 1 + damage.between(0.02, 0.25) * damage.field(damage.between(1.5, 5))
    ink = random.uniform(0.5, 0.97) if damage.chance(0.7) else random.uniform(0.12, 0.5)
    marks = blurred(density * mottle, blur)
    marks /= max(float(marks.max()), 0.4) ** random.uniform(0, 1)
    if damage.chance(0.3):  # ink that has crept into the paper
        halo = random.uniform(0.15, 0.6) * blurred(marks, damage.between(2, 7))
        marks += halo * (1 - marks)
    if damage.chance(0.15):  # a scanner whose black point clips the ink
        ink, marks = 1, marks * random.uniform(1, 1.6)
    light = 1 - np.minimum(ink * marks, 0.99)
    if damage.chance(0.3 if has_pencil else 0.65):
        light *= 1 - ink * _show_through(damage, sheet, letter, blur)
    if damage.chance(0.12):  # dust too fine to be a full stop
        dust = np.abs(damage.field(1)) > random.uniform(2.7, 3.6)
        light *= 1 - dust * np.sign(damage.field(1)) * random.uniform(0.3, 1) * (letter > 24)
    light *= damage.stains() ** min(1, 1.6 * ink)
    light *= 1 + ink * damage.between(0.008, 0.11) * damage.texture()
    light = light * random.uniform(0.45, 1.05) + ink * damage.between(0.002, 0.13) * damage.field(1)
    if damage.chance(0.05):  # a page that is clean already, perhaps in black and white
        cover = (cover > 0.4).astype(np.float32) if damage.chance(0.4) else cover
        light = 1 - ink * cover
    scan = damage.stored(light)

    depth = ground.depth_of(scan, ground.find_ground(scan), slice(0, len(scan)))
    levels = ground.measure_levels(depth[::2, ::2])
    levels = levels._replace(ink=levels.ink * damage.between(0.85, 1.25))  # the rest of the page
    soft = blurred(np.ascontiguousarray(cover), max(blur, 0.6))
    peak = np.maximum(cv2.dilate(soft, np.ones((7, 7) if blur > 1.4 else (5, 5))), 0.2)
    inked = (0.5 + 4 * (soft / peak - _EDGE)).clip(0, 1)
    fringe = cv2.dilate(inked, np.ones((3, 3)))
    planes = as_input(np.stack([ground.in_ink_units(depth, levels), inked, fringe]))
    return np.rot90(planes, random.choice(4, p=[0.85, 0.06, 0.03, 0.06]), (1, 2))
