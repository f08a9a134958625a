"""Clean pictures for the polishers: photos seen anew each time, and what photos lack."""

import cv2
import numpy as np

from training.denoising.simulate import LUMA, SIDE, Pair, Simulator

_RESAMPLINGS = (cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_CUBIC)


class Textured(Simulator):
    """Real scenes have a fine texture, which shrunken photos lack and a network would erase."""

    def scene(self, sharp: bool, collage: bool) -> np.ndarray:
        scene = super().scene(sharp, collage)
        if self.chance(0.4):
            scene = self.sharpener()(scene)
        if self.chance(0.75):
            texture = cv2.GaussianBlur(self.normal(scene.shape[:2]), (0, 0), self.between(0.3, 1.2))
            scene = scene + texture[..., None] * (self.between(1, 5) / texture.std())
        return scene.clip(0, 255)


def photo(simulator: Simulator) -> np.ndarray:
    """A busy part of a photo, turned and shrunk at random: (SIDE, SIDE, 3) from 0 to 255."""
    random = simulator.random

    def part() -> np.ndarray:
        whole = simulator.photos[random.integers(len(simulator.photos))][random.integers(3)]
        side = min(int(SIDE * simulator.between(1.15, 2.2)), *whole.shape[:2])
        y, x = random.integers(np.subtract(whole.shape[:2], side - 1))
        return whole[y : y + side, x : x + side]

    parts = [part() for _ in range(random.integers(1, 5))]
    scene = max(parts, key=lambda each: np.abs(np.diff(np.int16(each[::16, ::2, 1]))).mean())
    if simulator.chance(0.35):
        turn = cv2.getRotationMatrix2D((len(scene) / 2,) * 2, random.uniform(0, 90), 1)
        scene = cv2.warpAffine(
            scene, turn, scene.shape[:2], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
    scene = cv2.resize(scene, (SIDE, SIDE), interpolation=int(random.choice(_RESAMPLINGS)))
    return simulator.recoloured(scene)


def with_soft_colour(simulator: Simulator, scene: np.ndarray) -> np.ndarray:
    """Cameras and JPEG record colour less sharply than brightness, which shrinking has hidden."""
    luma = (scene @ LUMA)[..., None]
    colour = cv2.GaussianBlur(scene - luma, (0, 0), simulator.between(0.5, 1.4))
    return luma + colour * simulator.between(0.6, 1.1)


def leaves(simulator: Simulator) -> np.ndarray:
    """Shapes of all sizes that hide each other, filled with parts of a photo or with stripes."""
    random, side = simulator.random, 2 * SIDE
    source = cv2.resize(photo(simulator), (side, side), interpolation=cv2.INTER_CUBIC)
    scene = source.copy()
    for _ in range(int(simulator.between(10, 150))):
        size = int(simulator.between(10, 300))
        y, x, from_y, from_x = random.integers(side - size, size=4)
        mask = np.zeros((size, size), np.uint8)
        corners = random.integers(size, size=(random.integers(3, 6), 2), dtype=np.int32)
        if simulator.chance(0.4):
            axes = size // 2, int(size * random.uniform(0.1, 0.5))
            cv2.ellipse(mask, (size // 2,) * 2, axes, random.uniform(0, 180), 0, 360, 1, -1)
        elif simulator.chance(0.6):
            cv2.fillPoly(mask, [corners], 1)
        else:
            cv2.polylines(mask, [corners[:2]], False, 1, int(simulator.between(1, 8)))
        fill = source[from_y : from_y + size, from_x : from_x + size] + random.normal(0, 25)
        if simulator.chance(0.25):
            down, across = np.indices((size, size), np.float32)
            angle, bend = random.uniform(0, np.pi), random.normal(0, 0.3 / size)
            along = down * np.sin(angle) + across * np.cos(angle) + bend * down * across
            wave = np.sin(along * simulator.between(0.25, 1.1)) * simulator.between(8, 50)
            fill = fill + wave[..., None]
        np.copyto(scene[y : y + size, x : x + size], fill, where=mask[..., None] > 0)
    scene = cv2.GaussianBlur(scene, (0, 0), simulator.between(0.4, 1.6))
    return cv2.resize(scene, (SIDE, SIDE), interpolation=cv2.INTER_AREA).clip(0, 255)


def fluorescence(simulator: Simulator) -> np.ndarray:
    """Mean photon counts (SIDE, SIDE) of cells, filaments and puncta on dark ground."""
    random = simulator.random

    def clouds(radius: float) -> np.ndarray:
        field = cv2.GaussianBlur(simulator.normal((SIDE, SIDE)), (0, 0), radius)
        return field / field.std()

    cells = (2 * (clouds(simulator.between(4, 20)) - random.uniform(-0.7, 1.2))).clip(0, 1)
    grain = np.exp(clouds(simulator.between(0.8, 4)) * simulator.between(0.1, 0.6))
    threads = np.zeros((SIDE, SIDE), np.float32)
    heading, disorder, length = random.uniform(0, np.pi), simulator.between(0.1, 3), 60
    pace, curl = simulator.between(0.2, 3), simulator.between(0.01, 0.2)
    for _ in range(int(simulator.between(2, 300)) if simulator.chance(0.75) else 0):
        angles = random.normal(heading, disorder) + random.normal(0, curl, length).cumsum()
        path = random.uniform(0, SIDE, 2) + pace * np.c_[np.cos(angles), np.sin(angles)].cumsum(0)
        thread = np.zeros((SIDE, SIDE), np.uint8)
        sixteenths, thickness = (16 * path).astype(np.int32), int(random.integers(1, 3))
        cv2.polylines(thread, [sixteenths], False, 255, thickness, cv2.LINE_AA, shift=4)
        threads += thread * np.float32(simulator.between(0.2, 1.5) / 255)
    count = int(simulator.between(2, 500))
    threads[*random.integers(SIDE, size=(2, count))] += random.lognormal(1.2, 0.8, count)
    scene = cells * grain * simulator.between(0.05, 1) + threads * (cells + random.random() ** 2)
    scene = cv2.GaussianBlur(scene, (0, 0), simulator.between(0.7, 3))
    scene += cv2.GaussianBlur(scene, (0, 0), 6) * simulator.between(0.05, 1)  # out of focus
    return scene * (simulator.between(4, 150) / np.quantile(scene, 0.995)) + simulator.between(
        0.5, 10
    )


def photon_counts(simulator: Simulator) -> Pair:
    """A micrograph and its mean, (SIDE, SIDE, 1), on the scale where the noise is about 1."""
    random, light = simulator.random, fluorescence(simulator)[..., None]
    counts, excess = random.poisson(light).astype(float), 1.0
    if simulator.chance(0.5):  # a photomultiplier's pulses vary in height, and trail along a row
        evenness, leak = simulator.between(1, 4), random.uniform(0, 0.12)
        counts, excess = random.gamma(counts * evenness) / evenness, 1 + 1 / evenness
        counts, light = (each + leak * (np.roll(each, 1, 1) - each) for each in (counts, light))
        excess *= 1 - 2 * leak * (1 - leak)
    noisy = 2 * np.sqrt(counts / excess + 3 / 8, dtype=np.float32)
    truth = 2 * np.sqrt(light / excess + 1 / 8, dtype=np.float32)
    return noisy, truth + (noisy - truth).mean()
