"""The denoiser on measured data, with nothing given: photon noise, stacks and faint stars.

python -m benchmarks.sensors [microscopy] [cubes] [light] [stacks] [stars] [timing]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio
from threadpoolctl import threadpool_limits

import pcaimage
from benchmarks.denoising import print_table, psnrs, read
from pcaimage import files, parallel


def psnr(result, truth):
    return peak_signal_noise_ratio(truth, np.float64(result), data_range=truth.max())


def pages(path):
    return np.array([page.pixels for page in files.read_pages(path)])


def microscopy(data):
    paths = sorted(data.glob("microscopy/*_real.png"))
    noisy = [*map(read, paths)]
    truths = [read(path.with_name(path.name.replace("_real", "_mean"))) for path in paths]
    before, after = psnrs(noisy, truths), psnrs(map(pcaimage.denoise, noisy), truths)
    kinds = np.array([path.name.rsplit("_", 2)[0] for path in paths])
    chosen = {kind: kinds == kind for kind in np.unique(kinds)} | {"All": kinds != ""}
    rows = (
        (name, before[at].mean(), after[at].mean(), after[at].min(), (after - before)[at].min())
        for name, at in chosen.items()
    )
    print_table("Fluorescence", ["Frames", "Untouched", "Denoised", "Worst", "Least gain"], rows)


def by_anscombe(counts):
    """The same filter, told the true noise, with Makitalo and Foi's unbiased inverse."""
    d = np.maximum(pcaimage.denoise(2 * np.sqrt(counts + 3 / 8), sigma=1), 1.5**0.5)
    return d**2 / 4 + 1.5**0.5 * (1 / (4 * d) + 5 / (8 * d**3)) - 11 / (8 * d**2) - 1 / 8


def cubes(data):
    def rows():
        for name in ("measured/moffett.npy", "cubes/jasper.tif"):
            cube = np.float64(files.read_picture(data / name).pixels)
            for peak in (5, 100):
                truth = cube * (peak / cube.max())
                counts = np.float32(np.random.default_rng(0).poisson(truth))
                results = counts, by_anscombe(counts), pcaimage.denoise(counts)
                yield Path(name).stem, str(peak), *(psnr(result, truth) for result in results)

    print_table("Poisson noise", ["Cube", "Peak", "Untouched", "By hand", "Automatic"], rows())


def light(data):
    def rows():
        for name in ("two_photon.tif", "calcium.tif"):
            frames = pages(data / "measured" / name)
            ratios = pcaimage.denoise(frames, axes="TYX").mean((1, 2)) / frames.mean((1, 2))
            yield name, f"{np.abs(ratios - 1).max():.3%}"

    print_table("Light", ["Time-lapse", "Largest change of a frame's mean"], rows())


def time_lapse(drift=0.0, frames=120, side=96, cells=60):
    """Photon counts, their truth, and the flashes in it: each cell has two, of four frames."""
    random = np.random.default_rng(7)
    places, resting = random.uniform(6, side - 6, (cells, 2)), random.uniform(7, 20, cells)
    lit = np.zeros((frames, cells))
    for cell, starts in enumerate(random.integers(frames - 4, size=(cells, 2))):
        lit[starts[:, None] + np.arange(4), cell] = 20
    moved = places + np.arange(frames)[:, None, None] * np.array([0.6, 1]) * drift
    down, across = np.exp(-np.square(np.arange(side) - moved.transpose(2, 0, 1)[..., None]) / 8)
    flashes, scene = (
        (down * heights[..., None]).swapaxes(1, 2) @ across for heights in (lit, resting)
    )
    truth = 5 + scene + flashes
    return np.float32(random.poisson(truth)), truth, flashes


def by_mppca(frames):
    """The frames as DIPY's volumes, in patches of radius 5."""
    from dipy.denoise.localpca import mppca

    volumes = np.moveaxis(frames, 0, -1)[:, :, None]
    return np.moveaxis(mppca(volumes, patch_radius=np.array([5, 5, 0]))[:, :, 0], -1, 0)


def together(frames):
    return pcaimage.denoise(frames, axes="TYX")


def stacks(data):
    def with_noise(truth, sigma):
        noise = np.random.default_rng(7).normal(0, sigma, truth.shape)
        return np.float32(truth + noise), np.float64(truth), None

    photo = read(data / "kodak/kodim23.png")[100:300, 100:300, 1].astype(float)
    panned = np.array([ndimage.shift(photo, (-0.7 * n, -1.3 * n))[:128, :128] for n in range(24)])
    cases = {
        "Time-lapse": time_lapse(),
        "Drift of 0.1 pixel a frame": time_lapse(drift=0.085),
        "Panned photo, sigma 15": with_noise(panned, 15),
        "MRI, 24 slices, sigma 60": with_noise(pages(data / "measured/example4d.nii.gz")[24:], 60),
        "MRI, 10 slices, sigma 150": with_noise(pages(data / "measured/S0_10slices.nii.gz"), 150),
    }

    def rows():
        for name, (noisy, truth, flashes) in cases.items():
            results = by_mppca(noisy), pcaimage.denoise(noisy, axes="TYX", separate=True)
            result, height = together(noisy), ""
            if flashes is not None:
                peaks = flashes > 16
                height = f"{1 + (result - truth)[peaks].sum() / flashes[peaks].sum():.0%}"
            yield name, *(psnr(each, truth) for each in (noisy, *results, result)), height

    header = ["Stack", "Untouched", "mppca", "--separate", "Together", "Flash height"]
    print_table("Stacks", header, rows())


def stars(_):
    random = np.random.default_rng(7)
    centres = random.uniform(10, 14, (2, 20, 1, 20, 1))
    y, x = np.arange(24)[:, None, None] - centres[0], np.arange(24) - centres[1]
    distance = np.hypot(y, x).reshape(480, 480)
    noise = random.normal(size=distance.shape)

    def kept(height):
        noisy = height * np.exp(-(distance**2) / 3.4) + noise
        return f"{pcaimage.denoise(noisy)[distance < 4].sum() / noisy[distance < 4].sum():.0%}"

    heights = (1, 2, 3, 5, 10)
    header = ["Peak, in sigmas", *map(str, heights)]
    print_table("400 stars, 3 pixels wide", header, [["Flux kept", *map(kept, heights)]])


def timing(_):
    def seconds(method, frames):
        method(frames[:12, :32, :32])
        start = time.perf_counter()
        method(frames)
        return time.perf_counter() - start

    def rows():
        for name, drift in (("Time-lapse", 0), ("With drift", 0.085)):
            theirs, ours = (seconds(each, time_lapse(drift)[0]) for each in (by_mppca, together))
            yield name, theirs, ours, f"{theirs / ours:.1f}x"

    print_table("Seconds on one thread", ["Stack", "mppca", "pcaimage", "Faster"], rows())


def main():
    parts = {part.__name__: part for part in (microscopy, cubes, light, stacks, stars, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with threadpool_limits(1), parallel.using(threads=1):
        for name in options.parts or parts:
            parts[name](options.data)


if __name__ == "__main__":
    main()
