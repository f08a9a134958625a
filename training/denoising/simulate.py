"""Makes pairs of a noisy picture and its truth, as cameras, scanners and editors would."""

import io
import string
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 256
_MARGIN = 16  # room to crop a JPEG off its grid
_DRAWN = SIDE + _MARGIN
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
Pair = tuple[np.ndarray, np.ndarray]  # noisy, truth
KINDS = {"camera": 0.42, "white": 0.1, "white jpeg": 0.12, "grain": 0.12, "clean": 0.24}


def load_photos(folder: Path, most: int | None = None) -> list[list[np.ndarray]]:
    """Each photo at several sizes: the smaller ones are sharper, cleaner and fuller of texture."""
    photos = [Image.open(path).convert("RGB") for path in sorted(folder.glob("*.png"))[:most]]
    return [
        [
            np.asarray(
                photo.resize(
                    np.asarray(np.divide(photo.size, factor), np.int32), Image.Resampling.LANCZOS
                )
            )
            for factor in (1, 1.5, 2.2, 3.2)
        ]
        for photo in photos
    ]


class Simulator:
    def __init__(self, photos: list[list[np.ndarray]], seed: int) -> None:
        self.photos, self.random = photos, np.random.default_rng(seed)

    def pair(self, kind: str) -> Pair:
        """Noisy bytes and their truth as floats, both (SIDE, SIDE, 1 or 3)."""
        scene = self.scene(sharp=kind != "camera" or self.chance(0.5), collage=self.chance(0.4))
        grey = self.chance(0.08 if kind == "camera" else 0.3)
        if grey and kind != "camera":
            scene = _grey(scene)
        noisy, truth = getattr(self, kind.split()[0])(scene)
        if grey and kind == "camera":
            noisy, truth = _grey(noisy), _grey(truth)
        if self.chance(0.05):  # a border, or a blown-out sky
            rows, shade = self.random.integers(16, 100), self.random.choice([0, 255])
            noisy[:rows] = truth[:rows] = shade
        noisy = _bytes(noisy)
        saved = {"camera": 0.7, "white": 0, "white jpeg": 1, "grain": 0.4, "clean": 0.35}[kind]
        y = x = 0
        if jpeg := self.chance(saved):
            noisy = self.jpeg(noisy, 65 if kind == "white jpeg" or self.chance(0.3) else 88)
            if self.chance(0.4):
                y, x = self.random.integers(_MARGIN, size=2)
        noisy, truth = (picture[y : y + SIDE, x : x + SIDE] for picture in (noisy, truth))
        if jpeg and (y or x) and self.chance(0.6):
            noisy = self.jpeg(noisy, 90)
        return noisy, np.asarray(noisy if kind == "clean" else truth.clip(0, 255), np.float32)

    def scene(self, sharp: bool, collage: bool) -> np.ndarray:
        """Floats from 0 to 255. A collage of one photo's parts stands in for a large picture."""
        if self.chance(0.08):
            return self.document()
        # Photos are mostly flat, and the mistakes are made in their detail.
        crops = [self.crop(sharp, collage) for _ in range(self.random.integers(1, 6))]
        scene = max(
            crops, key=lambda crop: np.abs(np.diff(np.asarray(crop[::8, :, 1], np.int16))).mean()
        )
        return self.recoloured(scene)

    def recoloured(self, scene: np.ndarray) -> np.ndarray:
        scene = np.asarray(np.rot90(scene, int(self.random.integers(4))), np.float32) / 255
        if self.chance(0.3):
            scene = scene[..., self.random.permutation(3)]
        scene = scene ** self.between(0.55, 1.25) * self.between(0.75, 1.15)
        scene *= np.asarray(self.random.uniform(0.9, 1.1, 3), np.float32)
        scene += (scene - _grey(scene)) * (self.between(0.6, 1.5) - 1)
        return np.ascontiguousarray(scene.clip(0, 1) * 255)

    def crop(self, sharp: bool, collage: bool) -> np.ndarray:
        sizes = self.photos[self.random.integers(len(self.photos))]
        photo = sizes[self.random.integers(1, 4) if sharp else self.random.integers(3)]
        count = 2 if collage else 1
        side = _DRAWN // count
        corners = self.random.integers(np.subtract(photo.shape[:2], side), size=(count, count, 2))
        parts = [[photo[y : y + side, x : x + side] for y, x in row] for row in corners]
        return np.vstack([np.hstack(row) for row in parts])

    def document(self) -> np.ndarray:
        paper = tuple(self.random.integers(225, 275, 3).clip(0, 255))
        page = Image.new("RGB", (_DRAWN, _DRAWN), paper)
        draw, size = ImageDraw.Draw(page), int(self.between(9, 48))
        for _ in range(self.random.integers(5)):
            x, y, width, height = self.random.integers(_DRAWN, size=4)
            shape = draw.ellipse if self.chance(0.5) else draw.rectangle
            colour = tuple(self.random.integers(256, size=3))
            shape((x, y, x + width, y + height), colour if self.chance(0.5) else None, colour)
        ink, font = tuple(self.random.integers(100, size=3)), ImageFont.load_default(size)
        letters = list(string.ascii_lowercase * 2 + string.ascii_uppercase + ".,0123" + " " * 16)
        for y in range(self.random.integers(60), _DRAWN, int(size * self.between(1.1, 2.5))):
            draw.text((0, y), "".join(self.random.choice(letters, 600 // size)), ink, font)
        return _blur(np.asarray(page, np.float32), self.between(0.1, 1))

    def clean(self, scene: np.ndarray) -> Pair:
        if self.chance(0.4):
            scene = self.sharpener()(scene)
        if self.chance(0.55):  # most photos that pass for clean have a little grain
            grain = self.normal((*scene.shape[:2], 1))
            grain = _blur(
                grain + self.normal(scene.shape) * self.between(0.05, 1), self.between(0.15, 0.7)
            )
            most = 2.4 if scene.shape[2] == 1 else 1.8  # more, in colour, is a camera's noise
            scene = scene + grain * (self.random.uniform(0.7, most) / grain.std())
        return scene, scene.copy()

    def white(self, scene: np.ndarray) -> Pair:
        sigma = self.between(2, 60)
        if self.chance(0.15):
            sigma = sigma * np.sqrt(scene / 128 + self.between(0.02, 0.5))
        return scene + sigma * self.normal(scene.shape), scene

    def grain(self, scene: np.ndarray) -> Pair:
        """Film, paper and enlarged noise: correlated, and often the same in every channel."""
        noise = self.normal((*scene.shape[:2], 1))
        noise = noise + self.normal(scene.shape) * self.between(0.03, 2)
        radius = self.between(0.3, 1.3)
        noise = _blur(noise, radius) - _blur(noise, 3 * radius) * self.random.uniform(0, 0.8)
        noise *= self.between(2, 22) / noise.std()
        if self.chance(0.5):
            noise *= 0.4 + np.sqrt(np.abs(scene * (255 - scene))) / 160
        scene = _blur(scene, self.between(0.2, radius + 0.2))
        return scene + noise, scene

    def camera(self, scene: np.ndarray) -> Pair:
        """Photon and read noise on a Bayer sensor, then all that a camera does to its pictures."""
        linear = _blur((scene / 255) ** 2.2, self.between(0.3, 1.3))
        saturation = self.between(1.2, 2)
        mixing = saturation * np.eye(3) + (1 - saturation) * self.random.dirichlet([6, 12, 6], 3)
        balance = np.array([self.between(1.2, 2.4), 1, self.between(1.2, 2.8)])
        to_rgb = np.asarray(mixing * balance, np.float32)
        sensor = cv2.transform(linear, np.linalg.inv(to_rgb))
        mosaic = sensor[..., 1].copy()
        mosaic[::2, ::2], mosaic[1::2, 1::2] = sensor[::2, ::2, 0], sensor[1::2, 1::2, 2]
        gain = self.between(1.5e-4, 8e-3)
        deviation = np.sqrt(gain * mosaic.clip(0) + (gain * self.between(0.3, 3)) ** 2)
        develop = self.developer(to_rgb, typical_noise=150 * gain**0.5)
        return develop(mosaic + deviation * self.normal(mosaic.shape)), develop(mosaic)

    def developer(
        self, to_rgb: np.ndarray, typical_noise: float
    ) -> Callable[[np.ndarray], np.ndarray]:
        demosaic = _demosaic_by_gradients if self.chance(0.7) else _demosaic_by_edges
        chroma_radius = self.between(0.7, 2.5) if self.chance(0.85) else 0.1
        smoothing = self.random.uniform(0.3, 0.95, 2) * self.random.integers(2, size=2)
        reach, toe = typical_noise * self.between(0.7, 2.5), self.between(0.002, 0.02)
        sharpen = self.sharpener()
        zoom = self.between(1, 1.7) if self.chance(0.12) else 1

        def develop(mosaic: np.ndarray) -> np.ndarray:
            linear = cv2.transform(demosaic(mosaic), to_rgb).clip(-toe / 2, 1)
            shown = ((linear + toe) ** 0.45 - toe**0.45) / ((1 + toe) ** 0.45 - toe**0.45)
            luma, *chroma = cv2.split(cv2.cvtColor(shown, cv2.COLOR_RGB2YCrCb) * 255)
            chroma = [_blur(plane, chroma_radius) for plane in chroma]
            if smoothing[0]:
                luma += (cv2.bilateralFilter(luma, 5, reach, 2) - luma) * smoothing[0]
            if smoothing[1]:
                for plane in chroma:
                    plane += (cv2.bilateralFilter(plane, 9, reach, 4) - plane) * smoothing[1]
            picture = cv2.cvtColor(cv2.merge([sharpen(luma), *chroma]) / 255, cv2.COLOR_YCrCb2RGB)
            picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            return picture[:_DRAWN, :_DRAWN] * 255

        return develop

    def sharpener(self) -> Callable[[np.ndarray], np.ndarray]:
        amount, radius = self.random.uniform(0, 1.2), self.between(0.7, 1.6)
        return lambda picture: picture + (picture - _blur(picture, radius)) * amount

    def jpeg(self, picture: np.ndarray, lowest_quality: int) -> np.ndarray:
        file = io.BytesIO()
        quality = int(self.random.integers(lowest_quality, 99))
        subsampling = int(self.random.choice([0, 1, 2, 2]))
        Image.fromarray(picture.squeeze()).save(
            file, "JPEG", quality=quality, subsampling=subsampling
        )
        return np.atleast_3d(np.asarray(Image.open(file)))

    def kind(self) -> str:
        return str(self.random.choice(list(KINDS), p=list(KINDS.values())))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: float, high: float) -> float:
        """Log-uniform."""
        return float(low * (high / low) ** self.random.random())

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32)


def _blur(picture: np.ndarray, radius: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), radius).reshape(picture.shape)


def _grey(picture: np.ndarray) -> np.ndarray:
    return (picture @ LUMA)[..., None]


def _bytes(picture: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(picture).clip(0, 255), np.uint8)


def _demosaic_by_edges(mosaic: np.ndarray) -> np.ndarray:
    offset, scale = 0.25, 40000  # keeps negative noise within 16 bits
    counts = np.asarray(((mosaic + offset) * scale).clip(0, 65535), np.uint16)
    return np.asarray(cv2.cvtColor(counts, cv2.COLOR_BayerRGGB2RGB_EA), np.float32) / scale - offset


def _demosaic_by_gradients(mosaic: np.ndarray) -> np.ndarray:
    """Green corrected by the other colours' curvature, then red and blue as differences from it."""
    taps = np.zeros((5, 5), np.float32)
    taps[2] += np.asarray([-1, 2, 2, 2, -1], np.float32) / 8
    green = cv2.filter2D(mosaic, -1, taps + taps.T)
    green[::2, 1::2], green[1::2, ::2] = mosaic[::2, 1::2], mosaic[1::2, ::2]
    tent = np.asarray([0.5, 1, 0.5], np.float32)
    planes = []
    for first in (0, 1):
        difference = np.zeros_like(mosaic)
        difference[first::2, first::2] = (mosaic - green)[first::2, first::2]
        planes.append(green + cv2.sepFilter2D(difference, -1, tent, tent))
    return cv2.merge([planes[0], green, planes[1]])
