"""What time, lamps and scanners do to a page."""

import cv2
import numpy as np

from training.paper.writing import LETTER


class Damage:
    """Random planes of one square size."""

    def __init__(self, random: np.random.Generator, side: int) -> None:
        self.random, self.side = random, side
        self.y, self.x = np.mgrid[:side, :side].astype(np.float32)
        self._grain = random.standard_normal((4 * side, 4 * side), np.float32)

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def between(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def field(self, across: float, down: float | None = None) -> np.ndarray:
        """Noise of deviation about 1 whose features have this size."""
        height, width = (min(int(self.side / s) + 2, self.side) for s in (down or across, across))
        top, left = self.random.integers(3 * self.side, size=2)
        knots = self._grain[top : top + height, left : left + width]
        return cv2.resize(knots, (self.side, self.side), interpolation=cv2.INTER_CUBIC)

    def clouds(self, size: float, roughness: float = 0.5) -> np.ndarray:
        return np.sum([roughness**n * self.field(size / 2.5**n) for n in range(4)], axis=0)

    def line(self) -> np.ndarray:
        """The signed distance from a nearly level or upright line."""
        angle = self.random.integers(4) * np.pi / 2 + self.random.normal(0, 0.06)
        x, y = self.random.uniform(0, self.side, 2).tolist()
        return (self.x - x) * float(np.cos(angle)) + (self.y - y) * float(np.sin(angle))

    def writing(self, sizes: list[np.ndarray], letter: float, mirrored: bool = False) -> np.ndarray:
        """A part of one of `writing.sheets`, with letters of this size."""
        level = int(np.clip(np.log2(LETTER / letter) + 0.3, 0, len(sizes) - 1))
        source = sizes[level]
        turn = cv2.getRotationMatrix2D((0, 0), self.random.normal(0, 2), letter * 2**level / LETTER)
        turn[:, 2] = -self.random.uniform(0, len(source), 2)
        turn[0] *= -1 if mirrored else 1
        plane = cv2.warpAffine(source, turn, (self.side, self.side), borderMode=cv2.BORDER_WRAP)
        return plane.astype(np.float32) / 255

    def stains(self) -> np.ndarray:
        """The light that damp, foxing and folds let through."""
        loss = self.between(0.003, 0.06) * self.clouds(self.between(30, 200), 0.6)
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            edge = self.clouds(self.between(50, 300), self.random.uniform(0.2, 0.6))
            edge = (edge - self.random.uniform(0.3, 1.8)) * self.between(1.5, 20)
            tide = self.random.uniform(0, 0.6) * self.chance(0.5) / (1 + edge**2)
            mottle = 1 + self.between(0.03, 0.3) * self.clouds(self.between(6, 40), 0.7)
            loss += self.between(0.08, 0.8) * (0.5 + 0.5 * np.tanh(edge) + tide) * mottle
        if self.chance(0.3):
            spots = np.maximum(self.clouds(self.between(6, 25), 0.35) - 1.7, 0)
            loss += self.between(0.1, 0.5) * np.minimum(spots, 1)
        if self.chance(0.25):
            across = (self.line() + 2 * self.field(60)) / self.between(2, 25)
            loss += self.between(0.08, 0.6) / (1 + across**2) * (1 + 0.3 * self.field(30))
        if self.chance(0.2):
            loss += self.between(0.1, 0.9) * (1 + np.tanh(self.line() / self.between(1, 60))) / 2
        return np.exp(-loss)

    def texture(self) -> np.ndarray:
        """Grain, fibres and laid lines, of deviation about 1."""
        grain = self.field(self.between(1, 3)) + self.between(0.1, 1) * self.field(5)
        if self.chance(0.3):
            grain += self.field(*self.random.permutation([self.between(2, 6), self.between(8, 90)]))
        if self.chance(0.3):
            grain -= 3 * np.maximum(self.field(self.between(1.5, 5)) - 1.8, 0)
        if self.chance(0.3):
            grain *= np.exp(0.5 * self.field(150))
        return grain / 1.3

    def stored(self, light: np.ndarray) -> np.ndarray:
        """As bytes, perhaps sharpened and through JPEG."""
        if self.chance(0.2):
            light = light + self.random.uniform(0.3, 1.2) * (light - blurred(light, 1.3))
        pixels = (255 * light + 0.5).clip(0, 255).astype(np.uint8)
        if self.chance(0.45):
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(self.random.integers(30, 92))]
            coded = cv2.imencode(".jpg", pixels, quality)[1]
            return np.asarray(cv2.imdecode(coded, cv2.IMREAD_UNCHANGED))
        return pixels


def blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)
