"""Examples for the stroke network: damaged writing, and which pixels are its ink."""

import cv2
import numpy as np

from pcaimage.denoising.paper import evidence
from pcaimage.denoising.paper.ground import Levels
from pcaimage.denoising.paper.network import as_input
from training.paper.damage import Damage, blurred

SIDE = 256
_EDGE = 0.42  # of a stroke's own peak: where people who label pages put its outline


def _front(damage: Damage, sheet: list[np.ndarray], letter: float) -> list[np.ndarray]:
    """Cover and density, with the rough edges and uneven inking of a real page."""
    random, front = damage.random, damage.writing(sheet, letter)
    if damage.chance(0.6):
        shifts = [damage.between(0.15, 0.8) * min(letter / 40, 1) * damage.field(4) for _ in "xy"]
        front = cv2.remap(front, damage.x + shifts[0], damage.y + shifts[1], cv2.INTER_LINEAR)
    cover, density = cv2.split(front)
    if damage.chance(0.45):  # a pen that runs dry, or type that was inked unevenly
        fading = np.tanh(damage.field(damage.between(8, 100)) + 0.4)
        density = density * (1 - random.uniform(0.2, 0.85) * (0.5 - 0.5 * fading))
    if damage.chance(0.15):  # thin ink dries darker at its edges
        density = density * (1 - random.uniform(0.2, 0.6) * blurred(cover, 1 + letter / 60) ** 3)
    mottle = damage.between(0.02, 0.3) * damage.field(damage.between(1.5, 5))
    return [cover, density * np.maximum(1 + mottle, 0.1)]


def _passage(damage: Damage) -> np.ndarray:
    """A part of the page, from 0 outside it to 1 within."""
    if damage.chance(0.3):
        return np.ones_like(damage.x)
    inward = damage.line() if damage.chance(0.6) else 60 * damage.field(damage.between(60, 250))
    return 0.5 + 0.5 * np.tanh(inward / damage.between(0.5, 50))


def _show_through(
    damage: Damage, sheet: list[np.ndarray], letter: float, blur: float
) -> np.ndarray:
    """The writing on the back, as a share of the front's depth."""
    random = damage.random
    back = np.ascontiguousarray(damage.writing(sheet, letter, mirrored=True)[..., 1])
    back = np.rot90(back).copy() if damage.chance(0.1) else back
    back *= damage.line() > 0 if damage.chance(0.1) else 1
    scatter = max(0.6, letter / 55) * damage.between(0.35, 2.2)
    back = blurred(back, 0.5 * (blur + scatter + np.hypot(blur, scatter)))
    if damage.chance(0.5):  # acid ink browns the paper around it
        back += random.uniform(0.3, 1.5) * blurred(back, scatter * damage.between(1.5, 4))
    back /= max(float(np.quantile(back[::5, ::5], 0.99)), 0.2)
    back *= np.exp(damage.between(0.08, 0.45) * damage.clouds(damage.between(5, 50), 0.7))
    if damage.chance(0.3):  # it has soaked through only where it lay thickest, along the fibres
        back *= 1 + damage.between(0.05, 0.3) * damage.field(damage.between(2, 5))
        back = np.maximum(back, 0) ** random.uniform(1, 2)
    deepest = random.uniform(0.6, 0.85)
    return deepest * np.tanh(random.uniform(0.08, 0.85) * back / deepest)


def _ruling(damage: Damage, blur: float) -> np.ndarray:
    pitch, width = damage.between(25, 130), damage.between(0.7, 2)
    lines = [damage.line() for _ in range(damage.random.integers(1, 3))]
    ruling = np.max([width - np.abs(line % pitch - pitch / 2) for line in lines], axis=0)
    return blurred(ruling.clip(0, 1), blur)


def _blemishes(damage: Damage, ink: float, letter: float) -> np.ndarray:
    """The light that stains, cracks, blots, dust and the paper's own grain let through."""
    random = damage.random
    light = damage.stains() ** min(1, 1.6 * ink)
    if damage.chance(0.1):  # creases and cracks
        cracks = np.exp(-((damage.clouds(damage.between(12, 90)) * damage.between(6, 25)) ** 2))
        light *= 1 - ink * damage.between(0.04, 0.25) * cracks * np.maximum(damage.field(25), 0)
    if damage.chance(0.12):  # splashes
        blots = np.tanh(np.maximum(damage.clouds(damage.between(15, 50), 0.3) - 1.5, 0) * 6)
        light *= 1 - ink * random.uniform(0.15, 0.55) * blurred(blots, damage.between(0.8, 3))
    if damage.chance(0.1):  # grime, which thickens towards an edge or within a stain
        grime = damage.field(damage.between(1.2, 3)) + 0.6 * damage.field(damage.between(3, 30), 4)
        grime = np.tanh(np.maximum(grime + 2.5 * _passage(damage) - random.uniform(2, 3.5), 0))
        light *= 1 - ink * random.uniform(0.2, 0.6) * grime
    if damage.chance(0.06):  # laid lines, or the rows of a card
        light *= 1 - ink * damage.between(0.03, 0.12) * damage.field(120, damage.between(4, 14))
    if damage.chance(0.15):  # dust too fine to be a full stop
        dust = np.abs(damage.field(1)) > random.uniform(2.7, 3.6)
        light *= 1 - dust * np.sign(damage.field(1)) * random.uniform(0.3, 1) * (letter > 24)
    grain = ink * damage.between(0.006, 0.11) * damage.texture()
    return light * (1 + grain / np.maximum(light, 0.3) ** random.choice([0, 0, 1.3]))


def _outlined(cover: np.ndarray, blur: float) -> np.ndarray:
    soft = blurred(cover, max(blur, 0.6))
    peak = np.maximum(cv2.dilate(soft, np.ones((7, 7) if blur > 1.4 else (5, 5))), 0.2)
    return (0.5 + 4 * (soft / peak - _EDGE)).clip(0, 1)


def example(damage: Damage, sheets: list[list[np.ndarray]]) -> list[np.ndarray]:
    """Signed bytes: the network's planes and clues, then the ink and what keeps its tone."""
    random = damage.random
    sheet, other = (sheets[index] for index in random.integers(len(sheets), size=2))
    letter = damage.between(26, 90) if damage.chance(0.72) else damage.between(10, 200)
    blur = min(damage.between(0.45, 2.4), letter / 22)
    ink = random.uniform(0.5, 1) if damage.chance(0.78) else random.uniform(0.12, 0.5)
    cover, density = _front(damage, sheet, letter)
    if ink < 0.4 and damage.chance(0.5):  # a washed-out copy, soft and uneven all over
        blur = max(blur, min(letter * random.uniform(0.03, 0.06), 2.6))
        density = density * np.exp(0.45 * damage.clouds(damage.between(20, 150), 0.8) - 0.5)
        density = np.minimum(density, 1)
    lift = 1 / max(float(blurred(density, blur).max()), 0.4) ** random.uniform(0, 1)
    halo, halo_reach = random.uniform(0.15, 0.6) * damage.chance(0.3), damage.between(2, 7)
    black = random.uniform(1.1, 1.7) / ink if damage.chance(0.15) else 1  # clipped by the scanner

    def written(density: np.ndarray, blur: float) -> np.ndarray:
        marks = lift * blurred(density, blur)
        if halo:  # ink that has crept into the paper
            marks += halo * blurred(marks, halo_reach) * (1 - marks)
        return 1 - np.minimum(ink * black * marks, 0.99)

    elsewhere = written(density, blur)  # what the rest of the page is like
    column = damage.line() > 0 if damage.chance(0.4) else damage.chance(0.8)
    cover, density = cover * column, density * column
    left, is_faded, own_blur = np.ones_like(cover), damage.chance(0.3), blur
    if is_faded:
        left -= (1 - damage.between(max(0.09, 0.035 / ink), 0.6)) * _passage(damage)
        own_blur *= damage.between(1, 1.3) if damage.chance(0.15) else 1
    is_washed = is_faded and damage.chance(0.4)  # by glare or water, which pale the blemishes too
    if damage.chance(0.12):  # a note in pencil
        note, pressure = _front(damage, other, damage.between(25, 70))
        room = damage.line() > 30 if damage.chance(0.5) else blurred(cover, 12) < 0.01
        cover = np.maximum(cover, note * room)
        density = np.maximum(density, damage.between(0.2, 0.5) * pressure * room)
    light = written(density if is_washed else density * left, own_blur)
    wear = 1 if damage.chance(0.6) else damage.between(0.15, 0.7)
    paper = 1 - wear * (1 - _blemishes(damage, ink, letter))
    front_paper = paper
    if damage.chance((0.35 if is_faded and not is_washed else 0.75) * min(2.5 * ink, 1) ** 2):
        back = _show_through(damage, sheet, letter, blur) * min(ink * black, 1) * min(2.5 * ink, 1)
        paper = paper * (1 - back * (1 if is_washed else np.sqrt(left)))
        if damage.chance(0.92):  # or else the back is written on only here
            front_paper = front_paper * (1 - back)
    elsewhere *= front_paper
    inked = _outlined(cover, own_blur)
    kept = cv2.dilate(inked, np.ones((3, 3)))
    if damage.chance(0.08):  # pale ruling keeps its tone, but it is not black
        ruling = _ruling(damage, blur)
        paper *= 1 - ink * damage.between(0.08, 0.3) * ruling
        kept = np.maximum(kept, (5 * ruling / ruling.max() - 0.7).clip(0, 1))
    light *= paper
    if is_washed:
        bare = blurred(cv2.dilate(blurred(paper, 1.5), np.ones((15, 15))), 5)
        light = bare - left * (bare - light)
    if damage.chance(0.04):  # a page that is clean already, perhaps in black and white
        cover = (cover > 0.4).astype(np.float32) if damage.chance(0.4) else cover
        light = elsewhere = 1 - ink * cover
        inked, noise, exposure = cover, np.zeros_like(cover), 1.0
        kept = cv2.dilate(inked, np.ones((3, 3)))
    else:
        noise = (
            wear * ink * damage.between(0.003, 0.13 * float(left.min()) ** 0.7) * damage.field(1)
        )
        exposure = random.uniform(0.45, 1.05)
    if damage.chance(0.07):  # a deep shadow, in which the grain is as strong as the writing
        light = light * (1 - random.uniform(0.4, 0.8) * blurred(_passage(damage), 12))
        noise = noise + damage.between(0.005, 0.03) * damage.texture()
    scan, elsewhere = np.hsplit(
        damage.stored(np.hstack([p * exposure + noise for p in (light, elsewhere)])), 2
    )
    if not is_faded and not inked.any() and damage.chance(0.6 * (paper is front_paper)):
        elsewhere = scan  # the whole page is blank
    turns = random.choice(4, p=[0.88, 0.05, 0.02, 0.05])
    labels = np.rot90(as_input(np.stack([inked, kept])), turns, (1, 2))
    return [*_inputs(damage, np.ascontiguousarray(np.rot90(scan, turns)), elsewhere), labels]


def _inputs(damage: Damage, scan: np.ndarray, elsewhere: np.ndarray) -> list[np.ndarray]:
    page = evidence.gather(elsewhere)
    paper, grain, ink = page.levels  # margins make a whole page's grain seem finer
    levels = Levels(paper, grain * damage.between(0.45, 1.1), ink * damage.between(0.85, 1.25))
    sharpness, back, back_sharpness = evidence.habits_of(page)
    habits = evidence.Habits(
        sharpness * damage.between(0.94, 1.1), back * damage.between(0.6, 1.4), back_sharpness
    )
    found = evidence.gather(scan, levels)
    return [found.planes, evidence.clues_of(found, habits)]
