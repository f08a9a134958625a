"""Simulated salt and pepper, stripes, halftones and dust, against the usual remedies.

python -m benchmarks.defects [impulses] [stripes] [halftones] [dust] [unharmed] [timing]

It reports on the odd Kodak photos. The even ones set the constants, and `--tuning` uses those.
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.stats import rankdata
from skimage.metrics import peak_signal_noise_ratio

import pcaimage
from pcaimage import parallel
from pcaimage.denoising.defects.repair import remove_defects
from pcaimage.picture.model import Picture


def psnr(result, truth):
    with np.errstate(divide="ignore"):
        return peak_signal_noise_ratio(np.float64(truth), np.float64(result), data_range=255)


def to_bytes(values):
    return np.uint8(np.rint(values).clip(0, 255))


def grey(photo):
    return np.asarray(Image.fromarray(photo).convert("L"))


def middle(photo, side=320):
    top, left = ((length - side) // 2 for length in photo.shape[:2])
    return photo[top : top + side, left : left + side]


def salted(picture, share, random, whole_pixels=False, ends=(0, 255)):
    draws, result = random.random(picture.shape[: 2 if whole_pixels else 3]), picture.copy()
    result[draws < share / 2], result[draws > 1 - share / 2] = ends
    return result


def stripes_for(shape, rows, columns, random, shared=False, width=1):
    """Offsets with these deviations. Unless they are `shared`, each band has its own."""
    bands = [1 if shared else length for length in shape[2:]]
    down = random.normal(0, rows, (shape[0], 1, *bands)).repeat(width, 0)[: shape[0]]
    across = random.normal(0, columns, (1, shape[1], *bands)).repeat(width, 1)[:, : shape[1]]
    return down + across


def halftone(picture, pitch, angle, random, blur=0.7, grain=2, finer=3, lines=False):
    """Printed at `finer` times the resolution, then scanned. A pitch of 0 diffuses the error."""
    if picture.ndim == 3:
        inks = zip(np.moveaxis(picture, 2, 0), (0, 60, 30), strict=True)
        scan = partial(halftone, random=random, blur=blur, grain=grain, finer=finer)
        return np.dstack([scan(band, pitch, angle + turn) for band, turn in inks])
    height, width = picture.shape
    plate = Image.fromarray(picture).resize((width * finer, height * finer), Image.BICUBIC)
    if pitch:
        y, x = np.indices(plate.size[::-1]) * (2 * np.pi / pitch / finer)
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        spot = np.cos(x * cos - y * sin) + (0 if lines else np.cos(x * sin + y * cos))
        thresholds = (rankdata(spot) - 0.5) / spot.size  # so that each tone keeps its lightness
        paper = np.asarray(plate) / 255 > thresholds.reshape(spot.shape)
    else:
        paper = np.asarray(plate.convert("1"))
    scan = 255 * paper.reshape(height, finer, width, finer).mean(axis=(1, 3))
    return to_bytes(ndimage.gaussian_filter(scan, blur) + random.normal(0, grain, scan.shape))


def best_blur(scan, truth):
    """The PSNR of the Gaussian blur that, knowing the truth, does best."""
    widths = 0.5 * 1.08 ** np.arange(32)
    return max(psnr(ndimage.gaussian_filter(scan * 1.0, w, axes=(0, 1)), truth) for w in widths)


def dusty(picture, count, random):
    """With soft specks 1 to 5 pixels wide that are white on dark and black on light; and where."""
    result = np.atleast_3d(picture).astype(float)
    places = random.integers(6, np.array(picture.shape[:2]) - 6, (count, 2))
    for y, x in places:
        cover = (random.uniform(1, 3) - np.hypot(*np.mgrid[-5:6, -5:6])).clip(0, 1)[..., None]
        patch = result[y - 5 : y + 6, x - 5 : x + 6]
        patch += cover * random.uniform(0.6, 1) * (255 * (patch.mean() < 128) - patch)
    return to_bytes(result).reshape(picture.shape), tuple(places.T)


def report(name, pairs):
    """A table row from (ours, theirs) for each picture."""
    ours, theirs = np.transpose(pairs)
    gain = ours - theirs
    figures = f"{ours.mean():.2f} | {theirs.mean():.2f} | {gain.mean():+.2f} | {gain.min():+.2f}"
    print(f"| {name} | {figures} |", flush=True)


def impulses(photos, random):
    print("| Salt and pepper | pcaimage | 3x3 median | Gain | Worst |")
    for name, pictures, share, whole, sigma in [
        ("3% of samples", photos, 0.03, False, 0),
        ("3% of pixels", photos, 0.03, True, 0),
        ("3%, grey", map(grey, photos), 0.03, True, 0),
        ("30%, crops", map(middle, photos), 0.3, False, 0),
        ("3% on noise of sigma 15, crops", map(middle, photos), 0.03, False, 15),
    ]:
        pairs = []
        for truth in pictures:
            noisy = salted(to_bytes(random.normal(truth, sigma)), share, random, whole)
            median = ndimage.median_filter(noisy, 3, axes=(0, 1))
            pairs.append((psnr(pcaimage.denoise(noisy), truth), psnr(median, truth)))
        report(name, pairs)


def stripes(photos, random):
    print("| Noise, stripes | pcaimage | Without stripes | Change | Worst |")
    for kind, sigma, cases in [
        ("grey", 8, {"rows 5": (5, 0), "columns 10": (0, 10), "both 5": (5, 5)}),
        ("grey", 8, {"rows 20": (20, 0), "columns 5, 4 wide": (0, 5, False, 4)}),
        ("grey", 3, {"columns 5": (0, 5)}),
        ("grey", 20, {"rows 15": (15, 0)}),
        ("colour", 8, {"rows 5": (5, 0, True), "columns 8, by band": (0, 8)}),
    ]:
        pictures = [grey(photo) if kind == "grey" else middle(photo) for photo in photos]
        noisy = [random.normal(truth, sigma) for truth in pictures]
        bare = [
            psnr(pcaimage.denoise(to_bytes(own)), truth)
            for own, truth in zip(noisy, pictures, strict=True)
        ]
        for name, (rows, columns, *more) in cases.items():
            ours = []
            for own, truth in zip(noisy, pictures, strict=True):
                striped = to_bytes(own + stripes_for(own.shape, rows, columns, random, *more))
                ours.append(psnr(pcaimage.denoise(striped, remove="stripes"), truth))
            report(f"{kind}, sigma {sigma}, {name}", list(zip(ours, bare, strict=True)))


def halftones(photos, random):
    print("| Halftone | pcaimage | Best blur | Gain | Worst |")
    greys, colours = [middle(grey(own)) for own in photos], [middle(own, 256) for own in photos]
    for name, pictures, pitch, angle, more in [
        ("3.6 pixels, 45 degrees", greys, 3.6, 45, {"blur": 0.5}),
        ("5.3 pixels, 22 degrees", greys, 5.3, 22, {}),
        ("7 pixels, 0 degrees", greys, 7, 0, {"blur": 1, "grain": 4, "finer": 2}),
        ("10 pixels, 75 degrees", greys, 10, 75, {"blur": 1.2, "finer": 1}),
        ("4.7 pixels, 45 degrees, 1-bit", greys, 4.7, 45, {"blur": 0, "grain": 0, "finer": 1}),
        ("lines of 4.5 pixels, 53 degrees", greys, 4.5, 53, {"lines": True, "finer": 2}),
        ("colour, 5 pixels", colours, 5, 15, {"finer": 2}),
        ("error diffusion", greys, 0, 0, {"blur": 0.4, "finer": 1}),
    ]:
        pairs = []
        for truth in pictures:
            scan = halftone(truth, pitch, angle, random, **more)
            result = pcaimage.denoise(scan, remove="screen")
            pairs.append((psnr(result, truth), best_blur(scan, truth)))
        report(name, pairs)


def dust(photos, random):
    print("| Dust | After | Before | Gain | Worst |")
    pairs, gone = [], []
    for truth in photos:
        scan, places = dusty(truth, 150, random)
        result = remove_defects(Picture(scan), ("specks",)).picture.pixels
        before, after = (abs(own[places] * 1.0 - truth[places]).sum(1) for own in (scan, result))
        gone.append(np.mean(after < before / 3))
        pairs.append((psnr(result, truth), psnr(scan, truth)))
    report(f"150 specks: {np.mean(gone):.0%} go, and {min(gone):.0%} at worst", pairs)


def unharmed(photos, _):
    print("| Asked of a clean photo | Left alone | Median PSNR | Worst |")
    for name in "specks", "stripes", "screen":
        scores = [psnr(remove_defects(Picture(own), (name,)).picture.pixels, own) for own in photos]
        alone = f"{np.isinf(scores).sum()} of {len(scores)}"
        print(f"| {name} | {alone} | {np.median(scores):.1f} | {min(scores):.1f} |")


def timing(photos, random):
    print("| On one thread, 768 x 512 in colour | ms |")
    photo = photos[0]
    noisy = to_bytes(random.normal(photo, 25))
    struck = salted(photo, 0.03, random)
    striped = to_bytes(photo + stripes_for(photo.shape, 5, 5, random))

    def repair(pixels, *names):
        return partial(remove_defects, Picture(pixels), names)

    for name, work in {
        "Looking for salt and pepper, clean": repair(photo),
        "Looking for salt and pepper, clipped noise": repair(noisy),
        "Removing 3% of it": repair(struck),
        "SciPy's 3x3 median": partial(ndimage.median_filter, struck, 3, axes=(0, 1)),
        "specks": repair(dusty(photo, 150, random)[0], "specks"),
        "stripes": repair(striped, "stripes"),
        "screen": repair(halftone(photo, 5, 15, random, finer=1), "screen"),
        "All of denoise, clipped noise": partial(pcaimage.denoise, noisy),
    }.items():
        with parallel.using(threads=1):
            print(f"| {name} | {1000 * min(timeit.repeat(work, number=1, repeat=3)):.1f} |")


def main():
    parts = {own.__name__: own for own in (impulses, stripes, halftones, dust, unharmed, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    paths = sorted(arguments.data.glob("kodak/*.png"))[arguments.tuning :: 2]
    photos = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    for name in arguments.parts or parts:
        parts[name](photos, np.random.default_rng(0))


if __name__ == "__main__":
    main()
