"""`denoise --page` on real pages, beside ISauvola and unpaper.

python -m benchmarks.scans [dibco] [photographs] [faded] [words] [divided] [shifted] [skew] [books]
[stains] [ocr] [timing]
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

import pcaimage
from pcaimage import files
from pcaimage.denoising.paper.layout import find_layout
from pcaimage.denoising.paper.sheet import Sheet

OCR_PAGES = ("eurotext",)
HELD_OUT = ("2010", "2017")
CONFIDENT = 80  # Tesseract's confidence in a word, of 100
SKEW_PAGES = (
    "scans/eurotext.tif",
    "scans/8087_054.3B.tif",
    "pages/feyn.tif",
    "pages/pageseg1.tif",
    "pages/lighttext.jpg",
    "pages/breviar.38.150.jpg",
    "pages/lapide.052.100.jpg",
    "pages/w91frag.jpg",
)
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


def tesseract(page, folder, *options):
    Image.fromarray(page).save(folder / "ocr.pnm", "PPM")
    return subprocess.run(
        ["tesseract", folder / "ocr.pnm", "-", *options],
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        capture_output=True,
        check=True,
    ).stdout.decode()


def character_error(page, truth, folder):
    """Tesseract's edit distance from the true text, in percent, with spacing normalised."""
    read = tesseract(page, folder, "--dpi", "300")
    truth, read = (" ".join(text.split()) for text in (truth, read))
    return 100 * edit_distance(read, truth) / len(truth)


def unpapered(page, folder):
    Image.fromarray(page).save(folder / "in.pgm")
    subprocess.run(
        [*UNPAPER, folder / "in.pgm", folder / "out.pgm"], capture_output=True, check=True
    )
    return grey(folder / "out.pgm")


def dibco(scans, folder):
    import doxapy

    print("| Year | F-measure | ISauvola | Ink turned white, % | Worst page | Paper white, % |")
    print("|---|--:|--:|--:|--:|--:|")
    years = defaultdict(list)
    for path in sorted((scans.parent / "dibco").glob("*_ink.png")):
        ink, source = grey(path) < 128, path.with_name(path.name.replace("_ink", ""))
        page, peer = np.asarray(Image.open(source)), grey(source).copy()
        sauvola = doxapy.Binarization(doxapy.Binarization.Algorithms.ISAUVOLA)
        sauvola.initialize(grey(source).copy())
        sauvola.to_binary(peer, {"window": 75, "k": 0.2})
        found = [~pcaimage.denoise(page, bilevel=True), peer == 0]
        scores = [2 * np.sum(black & ink) / (black.sum() + ink.sum()) for black in found]
        toned = Image.fromarray(pcaimage.denoise(page, page=True, effort="fast"))
        white = np.asarray(toned.convert("L")) >= 245
        for year in (path.name[:4], "All"):
            years[year].append([*scores, white[ink].mean(), white[~ink].mean()])
    for year, rows in sorted(years.items()):
        ours, peer, lost, paper = 100 * np.mean(rows, axis=0)
        worst = 100 * np.max(rows, axis=0)[2]
        print(f"| {year} | {ours:.1f} | {peer:.1f} | {lost:.2f} | {worst:.1f} | {paper:.1f} |")


def photographs(scans, folder):
    for name in ("dibco", "pages", "kodak"):
        paths = [p for p in sorted((scans.parent / name).iterdir()) if "_ink" not in p.name]
        pictures = ((path.stem, files.read_picture(path)) for path in paths)
        found = [
            stem
            for stem, picture in pictures
            if picture.pixels.dtype != bool and find_layout(Sheet(picture).planes).is_photograph
        ]
        print(f"{name}: {len(found)} of {len(paths)} are taken for photographs:", *found)


def faded(scans, folder):
    """Every third page, with its right quarter faded towards the paper."""
    print("| Depth left, % | F-measure | Ink turned white, % | Worst page |")
    print("|--:|--:|--:|--:|")
    paths = sorted((scans.parent / "dibco").glob("*_ink.png"))
    for share in (0.3, 0.15):
        rows = []
        for path in [path for path in paths if path.name[:4] in HELD_OUT][::3]:
            page = grey(path.with_name(path.name.replace("_ink", ""))).astype(np.float32)
            crests = ndimage.grey_closing(ndimage.uniform_filter(page, 3), 41)
            paper, part = 0.97 * ndimage.uniform_filter(crests, 21), np.s_[:, -len(page.T) // 4 :]
            grain = np.random.default_rng(0).normal(0, 1.5, page.shape)
            page[part] = (paper - share * (paper - page) + grain)[part]
            page, ink = page.clip(0, 255).astype(np.uint8), grey(path)[part] < 128
            black = ~pcaimage.denoise(page, bilevel=True, effort="fast")[part]
            white = pcaimage.denoise(page, page=True, effort="fast")[part] >= 245
            rows.append([2 * np.sum(black & ink) / (black.sum() + ink.sum()), white[ink].mean()])
        (score, lost), worst = 100 * np.mean(rows, axis=0), 100 * np.max(rows, axis=0)[1]
        print(f"| {100 * share:.0f} | {score:.1f} | {lost:.1f} | {worst:.1f} |", flush=True)


def divided_by_paper(page):
    """The plainest whitening, which leaves every stroke's shape as it was."""
    sides = (25, 25, 1)[: page.ndim]
    paper = ndimage.uniform_filter(ndimage.grey_closing(page, sides), sides)
    return (255.0 * page / np.maximum(paper, 1)).clip(0, 255).astype(np.uint8)


def compare_words(scans, change, folder, one_bit=False):
    def read(page):
        rows = (line.split("\t") for line in tesseract(page, folder, "tsv").splitlines()[1:])
        return [(row[11], float(row[10]) >= CONFIDENT) for row in rows if row[11].strip()]

    print("| Page | Confident words, untouched | Changed | The same words found again |")
    print("|---|--:|--:|--:|")
    for path in sorted((scans.parent / "pages").iterdir()):
        page = files.read_picture(path).pixels
        if page.dtype == bool and not one_bit:
            continue
        before, after = read(page), read(change(page))
        sure = Counter(word for word, is_sure in before if is_sure)
        again = (sure & Counter(word for word, _ in after)).total()
        print(
            f"| {path.name} | {sure.total()} | {sum(s for _, s in after)} | {again} |", flush=True
        )


def words(scans, folder):
    compare_words(scans, lambda page: pcaimage.denoise(page, page=True), folder, one_bit=True)


def divided(scans, folder):
    """How much Tesseract's reading changes under a harmless whitening."""
    compare_words(scans, divided_by_paper, folder)


def shifted(scans, folder):
    """And when a page loses one row and one column."""
    compare_words(scans, lambda page: page[1:, 1:], folder)


def skew(scans, folder):
    """The angle found on a turned page, less the turn and the page's own skew."""

    def angle_of(image):
        image.save(folder / "turned.pgm")
        options = {"straighten": True, "bilevel": True, "effort": "fast", "force": True}
        return pcaimage.denoise_file(folder / "turned.pgm", folder / "level.tif", **options).angle

    random = np.random.default_rng(0)
    for name in SKEW_PAGES:
        page = Image.open(scans.parent / name).convert("L")
        own, turns = angle_of(page), random.uniform(-9, 9, 3)
        turned = (page.rotate(turn, Image.BICUBIC, True, fillcolor=255) for turn in turns)
        errors = np.array([*map(angle_of, turned)]) - turns - own
        print(f"{name}: own skew {own:.2f}, largest error {np.abs(errors).max():.2f}", flush=True)


def books(scans, folder):
    paths = sorted((scans.parent / "pages").glob("*.jpg"))
    given = sum(path.stat().st_size for path in paths)
    for bilevel in (True, False):
        book = folder / f"{bilevel}.pdf"
        pcaimage.denoise_file(paths, book, straighten=True, bilevel=bilevel)
        size = book.stat().st_size
        print(f"bilevel={bilevel}: {size:,} of {given:,} bytes ({size / given:.1%})", flush=True)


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
        noise = np.random.default_rng(0).normal(0, 12, page.shape)
        page = degraded(page) if page.ndim == 2 else (page + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(page).save(source)
        ours = [sys.executable, "-m", "pcaimage", "denoise", source, "-fo", target, "--page"]
        commands = [
            ["unpaper", "--overwrite", source, target],
            [*ours, "--effort", "fast"],
            [*ours, "--effort", "fast", "--threads", "1"],
        ]
        times = [f"{min(seconds(command) for _ in range(2)):.2f}" for command in commands]
        print(f"| {source.stem} | {' | '.join(times)} |", flush=True)


def main():
    every = dibco, photographs, faded, words, divided, shifted, skew, books, stains, ocr, timing
    parts = {part.__name__: part for part in every}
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
