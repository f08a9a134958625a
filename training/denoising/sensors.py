"""Makes noisy pictures as instruments would, of photos and of what photos lack."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from training.denoising import scenes
from training.denoising.simulate import LUMA, SIDE, Simulator

Filter = Callable[[np.ndarray], np.ndarray]
_MANY_PHOTONS = 60  # from here on, a normal draw stands in for Poisson's


class Exposure(NamedTuple):
    picture: np.ndarray  # (SIDE, SIDE, 1 or 3)
    noise: np.ndarray | None  # in it, before any clipping; None if it is clean
    white: bool = False
    by_camera: bool = False


def exposure(simulator: Simulator) -> Exposure:
    """By a camera, in 8 bits, or by an instrument, in any number."""
    if simulator.chance(0.55):
        return _by_instrument(simulator)
    kind = simulator.kind()
    noisy, truth = simulator.pair(kind)
    if kind != "clean":
        return Exposure(noisy, noisy - truth, kind == "white", kind == "camera")
    if simulator.chance(0.8):
        return Exposure(noisy, None)
    faint = simulator.normal(noisy.shape) * simulator.between(0.05, 1.5)  # and kept in 16 bits
    return Exposure(noisy + faint, faint, white=True)


def _by_instrument(simulator: Simulator) -> Exposure:
    scene = _scene(simulator)
    if simulator.chance(0.28):
        scene = _mixer(simulator)(scene) if simulator.chance(0.3) else scene
        return Exposure(_stored(simulator, scene, None), None)
    if simulator.chance(0.6):
        scene = _blur(scene, simulator.between(0.4, 2))
    if simulator.chance(0.5):
        scene = scene.clip(0) ** simulator.between(1.3, 2.4)
    draw = _detector(simulator)
    noisy, truth = draw(scene)
    if simulator.chance(0.08):  # a correction for vignetting, or an MRI coil's reach
        noisy = truth + (noisy - truth) * np.exp(_clouds(simulator, 2)[..., None] / 5)
    is_difference = simulator.chance(0.12)
    if is_difference:  # of two frames, between which the scene may have moved a little
        moved = simulator.between(0.003, 2)
        other, expected = draw((scene + (np.roll(scene, 1, axis=1) - scene) * moved).clip(0))
        noisy, still = (noisy - other) / 2**0.5, truth
        truth = (truth - expected) / 2**0.5
    white = simulator.chance(0.45)
    if not white and simulator.chance(0.7):
        mix = _mixer(simulator)
        noisy, truth = mix(noisy), mix(truth)
        if simulator.chance(0.3):
            floor = np.abs(noisy - truth)[::4].mean() * simulator.between(0.05, 0.6)
            noisy = noisy + floor * simulator.normal(noisy.shape)
    elif not white:
        noisy = truth + _mixer(simulator)(noisy - truth)
    if is_difference:
        cells = cv2.resize(still, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA)
        return Exposure(
            noisy + np.atleast_3d(cells).repeat(16, 0).repeat(16, 1), noisy - truth, white
        )
    if simulator.chance(0.28):
        toe, power = truth.max() * simulator.between(0.002, 0.05), simulator.between(0.25, 0.7)
        noisy, truth = ((each + toe).clip(toe / 4) ** power for each in (noisy, truth))
    if simulator.chance(0.06):
        noisy, truth = -noisy, -truth
    return Exposure(_stored(simulator, noisy, noisy - truth), noisy - truth, white)


def _scene(simulator: Simulator) -> np.ndarray:
    """From 0 to about 1."""
    random = simulator.random
    drawn = {scenes.fluorescence: 0.12, _stars: 0.07, _terrain: 0.08, _fibres: 0.08}
    if simulator.chance(sum(drawn.values())):
        chances = np.divide([*drawn.values()], sum(drawn.values()))
        scene = [*drawn][random.choice(len(drawn), p=chances)](simulator)[..., None]
        scene = scene / np.quantile(scene[::2, ::2], 0.999)
    else:
        if simulator.chance(0.25):
            scene = _thinned(simulator) / 255
        elif simulator.chance(0.3):
            scene = scenes.photo(simulator) / 255
        else:
            scene = simulator.scene(sharp=True, collage=simulator.chance(0.3))[:SIDE, :SIDE] / 255
        if simulator.chance(0.2):
            scene = simulator.sharpener()(scene).clip(0)
        if simulator.chance(0.75):
            scene = (scene @ LUMA)[..., None]
    if simulator.chance(0.15):  # a thing on an empty ground
        scene = scene * (_clouds(simulator, 4)[..., None] * 20 + random.normal(0, 15)).clip(0, 1)
    if simulator.chance(0.04):
        scene = scene * simulator.between(1e-3, 0.1) + 0.5
    return scene.astype(np.float32)


def _thinned(simulator: Simulator) -> np.ndarray:
    """Every few pixels of a photo, as in a satellite's quick look: texture turns white."""
    photo = simulator.photos[simulator.random.integers(len(simulator.photos))][2]
    photo = photo[:: simulator.random.integers(2, 6), :: simulator.random.integers(2, 6)]
    y, x = simulator.random.integers(photo.shape[:2])
    whole = np.pad(photo, [(0, SIDE), (0, SIDE), (0, 0)], "symmetric")
    return simulator.recoloured(whole[y : y + SIDE, x : x + SIDE])


def _clouds(simulator: Simulator, cells: int) -> np.ndarray:
    return cv2.resize(simulator.normal((cells, cells)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _stars(simulator: Simulator) -> np.ndarray:
    count, points = int(simulator.between(5, 3000)), np.zeros((SIDE, SIDE), np.float32)
    points[*simulator.random.integers(SIDE, size=(2, count))] = simulator.random.pareto(1.2, count)
    points = cv2.GaussianBlur(points, (0, 0), simulator.between(0.3, 2.2))
    glow = np.exp(_clouds(simulator, int(simulator.between(2, 12))) * simulator.between(0.003, 1))
    return points + glow * np.quantile(points, 0.999) * simulator.between(0.005, 1) + 1e-3


def _terrain(simulator: Simulator) -> np.ndarray:
    """Heights or a computed field: shading at every size, less and less towards the finest."""
    fall, finest = simulator.between(0.15, 0.6), simulator.random.integers(2, 9)
    field = sum(_clouds(simulator, 2**size) * fall**size for size in range(1, finest + 1))
    if simulator.chance(0.4):
        field = np.abs(field)
    return field - np.min(field)


def _fibres(simulator: Simulator) -> np.ndarray:
    """Fur, grass or gravel: small things that hide each other, with no flat place between."""
    random, side = simulator.random, 2 * SIDE
    canvas = np.full((side, side), 60, np.uint8)
    length, thickness = simulator.between(3, 40), int(simulator.between(1, 9))
    heading, disorder = random.uniform(0, np.pi), simulator.between(0.2, 3)
    count = int(min(side**2 / ((length + thickness) * thickness), 16000) / 40)
    for _ in range(40):
        angles = random.normal(heading, disorder, count)
        starts = random.uniform(0, side, (count, 2))
        reach = length * random.exponential(size=(count, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        lines = np.stack([starts, starts + reach], axis=1).astype(np.int32)
        cv2.polylines(canvas, list(lines), False, int(random.integers(20, 256)), thickness)
    scene = cv2.GaussianBlur(canvas.astype(np.float32), (0, 0), simulator.between(0.3, 2))
    method = cv2.INTER_AREA if simulator.chance(0.7) else cv2.INTER_NEAREST
    scene = cv2.resize(scene, (SIDE, SIDE), interpolation=method)
    return scene * np.exp(_clouds(simulator, int(simulator.between(3, 40))) * 0.3 * random.random())


def _detector(simulator: Simulator) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Gives a scene with noise that is independent from pixel to pixel, and its truth."""
    random = simulator.random
    sigma = (
        simulator.between(0.01, 0.25) if simulator.chance(0.8) else simulator.between(1e-4, 0.01)
    )
    photons = (
        simulator.between(0.7, 1000) if simulator.chance(0.75) else simulator.between(1e3, 1e5)
    )
    dark = photons * simulator.between(1e-3, 0.3) * simulator.chance(0.6)
    read = simulator.between(0.1, 5) * simulator.chance(0.7)
    multiplier = simulator.between(1, 4) * simulator.chance(0.25)

    def even(scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scene + sigma * simulator.normal(scene.shape), scene

    def magnitude(scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        noisy = np.hypot(even(scene)[0], sigma * simulator.normal(scene.shape))
        return noisy, np.sqrt(scene**2 + sigma**2 * (1 + 0.57 / (1 + (scene / sigma) ** 2)))

    def counted(scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = scene.clip(0) * photons + dark
        counts = np.rint(mean + np.sqrt(mean) * simulator.normal(mean.shape))
        counts[mean < _MANY_PHOTONS] = random.poisson(mean[mean < _MANY_PHOTONS])
        if multiplier:
            counts = random.standard_gamma(counts * multiplier).astype(np.float32) / multiplier
        return counts + read * simulator.normal(mean.shape), mean

    return counted if simulator.chance(0.62) else even if simulator.chance(0.82) else magnitude


def _mixer(simulator: Simulator) -> Filter:
    """What makes neighbours share their noise: optics, a slow amplifier, resampling."""
    radius, leak = simulator.between(0.4, 1.4), simulator.between(0.1, 1)
    zoom, axis = simulator.between(1.05, 2.5), int(simulator.chance(0.8))
    method = cv2.INTER_CUBIC if simulator.chance(0.5) else cv2.INTER_LINEAR
    sharpen, box = simulator.sharpener(), int(simulator.random.integers(2, 4))

    def enlarged(picture: np.ndarray) -> np.ndarray:
        return np.atleast_3d(cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=method))

    mixers: list[Filter] = [
        lambda picture: _blur(picture, radius),
        lambda picture: _blur(picture, radius),
        lambda picture: sharpen(_blur(picture, radius)),
        lambda picture: (picture + leak * np.roll(picture, 1, axis)) / (1 + leak),
        lambda picture: np.atleast_3d(cv2.blur(picture, (box, box))),
        lambda picture: enlarged(picture)[:SIDE, :SIDE],
    ]
    return mixers[simulator.random.integers(len(mixers))]


def _stored(simulator: Simulator, picture: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
    """Perhaps saturated, cut off at black, masked and rounded."""
    low, high = np.quantile(picture[::4, ::4], [0.001, 0.999])
    if simulator.chance(0.2):
        picture = picture.clip(None, high - (high - low) * simulator.between(0.02, 0.5))
    if simulator.chance(0.15):
        picture = picture.clip(np.quantile(picture[::4, ::4], simulator.between(0.005, 0.3)))
    if simulator.chance(0.06):
        picture = np.where(_clouds(simulator, 3)[..., None] > 0.3, low - high / 8, picture)
    step = (high - low) / (simulator.between(60, 255) if simulator.chance(0.6) else 4000)
    if noise is not None:
        step = min(step, noise.std() * 0.7)
    if step and simulator.chance(0.7):
        picture = np.rint(picture / step) * np.float64(step)
    return picture


def _blur(picture: np.ndarray, radius: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), radius).reshape(picture.shape)
