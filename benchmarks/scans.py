"""`denoise --page` against stains, tesseract and unpaper.

python -m benchmarks.scans [stains] [ocr] [timing]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

import pcaimage

OCR_PAGES = ("eurotext", "8087_054.3B")
A4 = (3508, 2480)
# The share of pixels at which a speck starts, and each kind's side and level.
SPECKS = {
    "1 px, black and white": (4e-3, [(1, 0), (1, 255)]),
    "1 to 3 px": (5e-4, [(1, 0), (2, 0), (3, 0)]),
}
# Cleaning only: by default unpaper also moves, turns and crops the page.
UNPAPER = ["unpaper", "--overwrite", "--no-deskew", "--no-mask-scan", "--no-border-scan"]


def grey(path):
    return np.asarray(Image.open(path).convert("L"))


def degraded(page, specks="1 to 3 px", seed=0):
    """Blur of 0.8 px, contrast 0.7, light falling to 55% across the page, noise of 20, specks."""
    random = np.random.default_rng(seed)
    scan = 127.5 + 0.7 * (ndimage.gaussian_filter(page.astype(np.float32), 0.8) - 127.5)
    scan = scan * np.linspace(1, 0.55, page.shape[1]) + random.normal(0, 20, page.shape)
    share, kinds = SPECKS[specks]
    for side, level in kinds:
        starts = random.random(page.shape) < share / len(kinds)
        scan[ndimage.maximum_filter(starts, side)] = level
    return scan.clip(0, 255).round().astype(np.uint8)


def edit_distance(a, b):
    letters, steps = np.array([*map(ord, b)]), np.arange(len(b) + 1)
    row = steps
    for letter in map(ord, a):
        best = np.r_[row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (letters != letter))]
        row = np.minimum.accumulate(best - steps) + steps
    return int(row[-1])


def character_error(page, truth, folder):
    """Tesseract's edit distance from the true text, in percent, with spacing normalised."""
    Image.fromarray(page).save(folder / "ocr.png", dpi=(300, 300), compress_level=1)
    read = subprocess.run(
        ["tesseract", folder / "ocr.png", "-"],
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        capture_output=True,
        check=True,
    ).stdout.decode()
    truth, read = (" ".join(text.split()) for text in (truth, read))
    return 100 * edit_distance(read, truth) / len(truth)


def unpapered(page, folder):
    Image.fromarray(page).save(folder / "in.pgm")
    subprocess.run(
        [*UNPAPER, folder / "in.pgm", folder / "out.pgm"], capture_output=True, check=True
    )
    return grey(folder / "out.pgm")


def stains(scans, folder):
    print("| Page | Stained, dB | Gain: divided by a 5x5 closing | `fast` | `default` |")
    print("|---|---|---|---|---|")
    for name in ("office2", "office3"):
        clean, stained = (grey(scans / f"{name}_{kind}.png") for kind in ("clean", "stained"))
        results = [
            (255.0 * stained / np.maximum(ndimage.grey_closing(stained, 5), 1)).astype(np.uint8),
            *(pcaimage.denoise(stained, page=True, effort=e) for e in ("fast", "default")),
        ]
        before = peak_signal_noise_ratio(clean, stained)
        gains = [f"{peak_signal_noise_ratio(clean, result) - before:+.2f}" for result in results]
        print(f"| {name} | {before:.2f} | {' | '.join(gains)} |")


def ocr(scans, folder):
    print("| Character error, % | Input | As it is | unpaper | 3x3 median | `fast` | `default` |")
    print("|---|---|---|---|---|---|---|")
    for name in OCR_PAGES:
        truth = (scans / f"{name}.txt").read_text(encoding="utf-8")
        bilevel = np.asarray(Image.open(scans / f"{name}.tif"))
        page = grey(scans / f"{name}.tif")
        inputs = {"untouched": bilevel, "untouched, as grey": page}
        inputs |= {f"degraded, specks of {specks}": degraded(page, specks) for specks in SPECKS}
        for label, scan in inputs.items():
            plain = page if scan is bilevel else scan
            results = [
                scan,
                unpapered(plain, folder),
                ndimage.median_filter(plain, 3),
                *(pcaimage.denoise(scan, page=True, effort=e) for e in ("fast", "default")),
            ]
            errors = [f"{character_error(result, truth, folder):.2f}" for result in results]
            print(f"| {name} | {label} | {' | '.join(errors)} |", flush=True)


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def timing(scans, folder):
    print("| A4 at 300 dpi, whole command, s | unpaper | `--page --effort fast` | on one thread |")
    print("|---|---|---|---|")
    notes = np.asarray(Image.open(scans / "notesA1.jpg"))
    pages = {"grey.pgm": grey(scans / "8087_054.3B.tif"), "colour.ppm": notes}
    for name, page in pages.items():
        page = np.tile(page, (2, 2, 1)[: page.ndim])[: A4[0], : A4[1]]
        source, target = folder / name, folder / f"out-{name}"
        Image.fromarray(degraded(page) if page.ndim == 2 else page).save(source)
        ours = [sys.executable, "-m", "pcaimage", "denoise", source, "-fo", target, "--page"]
        commands = [
            ["unpaper", "--overwrite", source, target],
            [*ours, "--effort", "fast"],
            [*ours, "--effort", "fast", "--threads", "1"],
        ]
        times = [f"{min(seconds(command) for _ in range(2)):.2f}" for command in commands]
        print(f"| {source.stem} | {' | '.join(times)} |", flush=True)


def main():
    parts = {part.__name__: part for part in (stains, ocr, timing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    for name in arguments.parts:
        with TemporaryDirectory() as folder:
            parts[name](arguments.data / "scans", Path(folder))
        print()


if __name__ == "__main__":
    main()
