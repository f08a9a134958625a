"""The noise model on simulated instruments, and on small parts of clean photos.

python -m benchmarks.instruments
"""

import argparse
from pathlib import Path

import numpy as np
import skimage.data
from scipy import ndimage, special
from threadpoolctl import threadpool_limits

import pcaimage
from benchmarks.denoising import print_table, read
from pcaimage import parallel

SIDE = 192
SAMPLES = ("coffee", "chelsea", "immunohistochemistry", "gravel", "brick", "coins")


def photos(data):
    paths = [sorted(data.glob(f"{name}/*.png"))[::2] for name in ("kodak", "set12")]
    return [*map(read, paths[0] + paths[1]), *(getattr(skimage.data, name)() for name in SAMPLES)]


def crop(photo, size, random):
    y, x = random.integers(np.subtract(photo.shape[:2], size) + 1)
    return photo[y : y + size[0], x : x + size[1]]


def blur(picture, width):
    return ndimage.gaussian_filter(np.float64(picture), width, axes=(0, 1))


def stored(values, bits):
    return np.rint(values).clip(0, 2**bits - 1).astype(np.uint8 if bits == 8 else np.uint16)


def exposures(scene, random):
    """Each instrument's name, its picture of a scene from 0 to 1, and the truth."""

    def between(low, high):
        return low * (high / low) ** random.random()

    grey = scene if scene.ndim == 2 else scene.mean(axis=2)
    linear, normal = scene**2.2, random.normal(size=scene.shape)
    yield "White noise, 8 bits", stored(scene * 255 + normal * between(3, 30), 8), scene * 255
    well = between(100, 4000)
    electrons = random.poisson(linear * well) + 2 * normal
    yield "CMOS, 12 bits", stored(electrons / well * 3600 + 200, 12), linear * 3600 + 200
    yield "The same, saturated", stored(electrons / well * 400, 8), (linear * 400).clip(0, 255)
    yield (
        "After a tone curve",
        stored((electrons.clip(0) / well) ** (1 / 2.2) * 255, 8),
        scene * 255,
    )
    grain, soft = blur(normal, between(0.5, 1)), blur(scene, 0.7) * 4e4 + 3000
    yield "Grain, 16 bits", stored(soft + grain / grain.std() * between(500, 2500), 16), soft
    light, gain = blur(grey**2.2, 1) * between(3, 60), between(5, 300)
    counts = random.poisson(light)
    yield "Photon counts", stored(counts, 16), light
    multiplied = random.normal(random.gamma(counts), 1 / 8) * gain + 500
    yield "Electron multiplier", stored(multiplied, 16), light * gain + 500
    light = blur(grey**2.2, 1) * between(20, 500) + 1
    counts, width = random.poisson(light), between(0.5, 0.9)
    yield "Photons, blurred", blur(counts, width), blur(light, width)
    yield "Photons, slow scan", *(0.75 * a + 0.25 * np.roll(a, 1, axis=1) for a in (counts, light))
    tissue = (blur(grey, 0.6) - np.quantile(grey, 0.3)).clip(0) / between(0.01, 0.06)
    magnitude = np.hypot(random.normal(tissue), random.normal(size=grey.shape))
    yield "MRI magnitude", magnitude, (np.pi / 2) ** 0.5 * special.hyp1f1(-0.5, 1, -(tissue**2) / 2)


def instruments(pictures, random):
    found = {}
    for number, photo in enumerate(pictures):
        scene = crop(photo, (SIDE, SIDE), random) / 255
        scene = scene.mean(axis=2) if scene.ndim == 3 and number % 2 else scene
        for name, noisy, truth in exposures(scene, random):
            before, after = (
                np.mean(np.square(each - np.float64(truth)))
                for each in (noisy, pcaimage.denoise(noisy, effort="fast"))
            )
            ratio = pcaimage.estimate_noise(noisy) / before**0.5
            found.setdefault(name, []).append((10 * np.log10(before / after), ratio))
    rows = (
        (name, gains.mean(), gains.min(), np.median(ratios), ratios.min(), ratios.max())
        for name, (gains, ratios) in ((name, np.transpose(own)) for name, own in found.items())
    )
    header = ["Instrument", "Gain in dB", "Least", "Sigma found / true", "Lowest", "Highest"]
    print_table("Simulated instruments", header, rows)


def textures(pictures, random):
    def row(size):
        parts = (crop(photo, size, random) for photo in pictures for _ in range(16))
        found = np.array([pcaimage.estimate_noise(part) for part in parts])
        shares = (f"{np.mean(found > sigma):.1%}" for sigma in (3, 6))
        return f"{size[0]} x {size[1]}", *shares, found.max()

    rows = map(row, [(32, 32), (64, 96), (128, 128)])
    print_table("Parts of clean photos", ["Size", "Sigma over 3", "Over 6", "Highest"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    pictures = photos(parser.parse_args().data)
    with threadpool_limits(1), parallel.using(threads=1):
        for part in (instruments, textures):
            part(pictures, np.random.default_rng(7))


if __name__ == "__main__":
    main()
