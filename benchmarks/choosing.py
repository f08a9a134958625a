"""How sound the advice of `compare` is: the recommended k, the estimated error, the worst first.

python -m benchmarks.choosing [looks] [estimates] [ranking] [wiped]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from scipy.stats import spearmanr
from skimage.filters import threshold_otsu, threshold_sauvola

import pcaimage

SIDE = 256
KS = [1, 2, 3, 4, 6, 8, 12, 17, 24, 34, 48]
MOST_DEGREES = 10
WORST = 10
WIPED_SHARES = (0.05, 0.2)


def looks(data, scratch):
    """SSIMULACRA 2 of the file that each rule's k gives."""
    from ssimulacra2 import compute_ssimulacra2

    found = {"Recommended": [], "99% of the variance": []}
    for path in sorted((data / "kodak").glob("*.png")):
        analysis, photo = pcaimage.analyze(path), np.asarray(Image.open(path))
        for rule, k in zip(found, (analysis.recommendation.k, analysis.k_99), strict=True):
            decoded = pcaimage.decompress(pcaimage.compress(photo, k=k, effort="fast"))
            Image.fromarray(decoded).save(scratch / "decoded.png", compress_level=0)
            found[rule].append((k, compute_ssimulacra2(str(path), str(scratch / "decoded.png"))))
    print("| Rule | k | Mean score | Worst |\n|---|---|---|---|")
    for rule, pairs in found.items():
        ks, scores = np.transpose(pairs)
        print(
            f"| {rule} | {ks.min():.0f} to {ks.max():.0f} "
            f"| {scores.mean():.1f} | {scores.min():.1f} |"
        )


def middle(path):
    pixels = np.asarray(Image.open(path))
    top, left = ((side - SIDE) // 2 for side in pixels.shape[:2])
    return pixels[top : top + SIDE, left : left + SIDE]


def twins(data):
    rng = np.random.default_rng(0)
    cleans = [*map(middle, sorted((data / "set12").glob("*.png"))[::2])]
    yield (
        "Set12, white noise of 25",
        [(clean + rng.normal(0, 25, clean.shape), clean) for clean in cleans],
    )
    for name, folder in (("Cameras", "camera-noise"), ("Microscopes", "microscopy")):
        paths = sorted((data / folder).glob("*_real.png"))[::3]
        yield (
            name,
            [(middle(p), middle(p.with_name(p.name.replace("_real", "_mean")))) for p in paths],
        )


def estimates(data, scratch):
    """The errors that `--denoise` estimates, against those measured with the clean twin."""
    print(
        "| Pictures | Estimate off by, at its best k | For the automatic result "
        "| Lost by its best k | Lost by its recommendation |"
    )
    print("|---|---|---|---|---|")
    for name, pairs in twins(data):
        misses = []
        for noisy, clean in pairs:
            guessed = pcaimage.compare(noisy, KS, denoise=True, draw=False)
            known = pcaimage.compare(noisy, KS, reference=clean, draw=False).rows
            guess, truth = min(
                zip(guessed.rows, known, strict=True), key=lambda pair: pair[0].estimated_rmse
            )
            best = max(row.psnr for row in known)
            k, _, command = guessed.recommendation
            followed = truth.psnr if k else truth.automatic_psnr if command else truth.noisy_psnr
            errors = np.array([guess.estimated_rmse, guess.automatic_estimated_rmse])
            off = 20 * np.log10(truth.peak / errors.clip(0.01)) - [truth.psnr, truth.automatic_psnr]
            misses.append(
                [*np.abs(off), best - truth.psnr, max(best, truth.automatic_psnr) - followed]
            )
        cells = (f"{np.mean(column):.2f} ({np.max(column):.2f})" for column in np.transpose(misses))
        print(f"| {name} ({len(pairs)}) | {' | '.join(cells)} |")


def ranking(data, scratch):
    """The folder page's order, against each result's F-measure by DIBCO's ground truth."""
    inks = sorted((data / "dibco").glob("*_ink.png"))[::2]
    methods = {"Otsu": threshold_otsu, "Sauvola": lambda grey: threshold_sauvola(grey, 51)}
    print(
        f"| Results | Rank correlation | Of the worst {WORST}, in the first {WORST} "
        "| The same two by PSNR | Angle off by |"
    )
    print("|---|---|---|---|---|")
    for name, turns in (("Otsu", False), ("Sauvola", False), ("Sauvola", True)):
        rng, rows = np.random.default_rng(0), []
        for path in inks:
            original = path.with_name(path.name.replace("_ink", ""))
            grey = np.asarray(Image.open(original).convert("L"))
            paper, truth = grey > methods[name](grey), np.asarray(Image.open(path).convert("1"))
            ink = truth if truth.mean() < 0.5 else ~truth
            score = 2 * (ink & ~paper).sum() / (ink.sum() + (~paper).sum())
            degrees = turns * rng.uniform(-MOST_DEGREES, MOST_DEGREES)
            result = Image.fromarray(paper).rotate(degrees, expand=True, fillcolor=1)
            result.save(scratch / "result.png", compress_level=1)
            (row,) = pcaimage.compare(original, results=scratch / "result.png", draw=False).rows
            damage = np.inf if row.error else row.detail_lost + row.detail_added
            change = np.square(grey - 255.0 * paper).mean()
            rows.append((1 - score, damage, change, abs((row.turned or 0) - degrees)))
        faults, damages, changes, angles = np.transpose(rows)
        ours, by_psnr = (
            (
                f"{spearmanr(faults, each).statistic:.2f}",
                len({*np.argsort(-faults)[:WORST]} & {*np.argsort(-each)[:WORST]}),
            )
            for each in (damages, changes)
        )
        off = f"{angles.mean():.2f} ({angles.max():.2f})" if turns else ""
        print(
            f"| {name}{', turned' * turns} ({len(inks)}) | {ours[0]} | {ours[1]} "
            f"| {by_psnr[0]}, {by_psnr[1]} | {off} |"
        )


def wiped(data, scratch):
    """Where cleaned pages rank once a band of their text has been wiped."""
    inks = sorted((data / "dibco").glob("*_ink.png"))[::2]
    damages = []
    for path in inks:
        original = path.with_name(path.name.replace("_ink", ""))
        cleaned = np.array(pcaimage.denoise(Image.open(original), page=True, effort="fast"))
        truth = np.asarray(Image.open(path).convert("1"))
        ink_above = (truth if truth.mean() < 0.5 else ~truth).sum(axis=1).cumsum()
        damages.append([])
        for share in (0, *WIPED_SHARES):
            top, bottom = np.searchsorted(ink_above / ink_above[-1], [0.4, 0.4 + share])
            cleaned[top:bottom] = 255
            Image.fromarray(cleaned).save(scratch / "result.png", compress_level=0)
            (row,) = pcaimage.compare(original, results=scratch / "result.png", draw=False).rows
            damages[-1].append(row.detail_lost + row.detail_added)
    sound, *spoilt = np.transpose(damages)
    print(f"| Ink wiped | Median place among {len(inks)} | Worst place |\n|---|---|---|")
    for share, each in zip(WIPED_SHARES, spoilt, strict=True):
        places = 1 + (sound > each[:, None]).sum(axis=1)
        print(f"| {share:.0%} | {np.median(places):.0f} | {places.max()} |")


def main():
    parts = {"looks": looks, "estimates": estimates, "ranking": ranking, "wiped": wiped}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with TemporaryDirectory() as scratch:
            parts[name](arguments.data, Path(scratch))
        print()


if __name__ == "__main__":
    main()
