"""`pcaimage.PCA` against scikit-learn, and one sweep over k against separate runs.

python -m benchmarks.analysis [pca] [sweep]
"""

import argparse
import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA as ScikitPCA

from pcaimage import PCA

SAMPLES, SIDE = 70_000, 28
SOLVERS = ("covariance_eigh", "randomized", "arpack")
KS = (2, 4, 6, 8, 10, 15, 20, 30, 40, 50)


def crops(photos):
    """70,000 grey 28 x 28 crops: a table of real pixels in the shape of MNIST."""
    rng = np.random.default_rng(0)
    parts = []
    for photo in photos:
        grey = np.asarray(Image.open(photo).convert("L"))
        windows = np.lib.stride_tricks.sliding_window_view(grey, (SIDE, SIDE))
        places = rng.integers(0, windows.shape[:2], (SAMPLES // len(photos) + 1, 2))
        parts.append(windows[*places.T].reshape(-1, SIDE * SIDE))
    return np.concatenate(parts)[:SAMPLES]


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def peak_megabytes(model, table):
    """Of NumPy's arrays. LAPACK's workspace is not traced, for either library."""
    tracemalloc.start()
    model.fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def pca(photos):
    pixels = crops(photos)
    exact = ScikitPCA(svd_solver="covariance_eigh").fit(pixels).explained_variance_ratio_
    print(
        "| Input | k | pcaimage s | scikit-learn s | Its fastest solver | Speed-up "
        "| pcaimage MB | scikit-learn MB | Largest difference in variance ratio |"
    )
    print("|---" * 9 + "|")
    for dtype in ("uint8", "float32", "float64"):
        table = pixels.astype(dtype)
        for k in (2, 100):
            # ARPACK is in the race only for a small k; the full SVD never is.
            rivals = [ScikitPCA(k, svd_solver=s) for s in SOLVERS if k < 10 or s != "arpack"]
            ours, theirs = PCA(k), min(rivals, key=lambda rival: seconds(rival.fit, table))
            rounds = [[seconds(model.fit, table) for model in (ours, theirs)] for _ in range(5)]
            own, other = np.median(rounds, axis=0)
            difference = np.abs(ours.explained_variance_ratio_ - exact[:k]).max()
            print(
                f"| {dtype} | {k} | {own:.3f} | {other:.3f} | {theirs.svd_solver} "
                f"| {other / own:.2f}x | {peak_megabytes(ours, table):.0f} "
                f"| {peak_megabytes(theirs, table):.0f} | {difference:.0e} |"
            )


def sweep(photos):
    def command(*arguments):
        line = [sys.executable, "-m", "pcaimage", *map(str, arguments)]
        return seconds(subprocess.run, line, capture_output=True, check=True)

    ks = ",".join(map(str, KS))
    with TemporaryDirectory() as folder:

        def separately(photo):
            return sum(command("compress", photo, "-k", k, "-fo", f"{folder}/a.pcai") for k in KS)

        def together(*options):
            return lambda photo: command("compare", photo, "-k", ks, *options)

        ways = {
            "Ten runs of `compress -k`": separately,
            "`compare`, with its figure": together("-fo", f"{folder}/a.png"),
            "`compare -o page.html`": together("-fo", f"{folder}/a.html"),
            "`compare --no-figure`": together("--no-figure"),
        }
        ways["`compare`, with its figure"](photos[0])  # fills the caches of kernels and fonts
        rounds = [[way(photo) for way in ways.values()] for photo in photos[::8]]
    times = [*map(statistics.mean, zip(*rounds, strict=True))]
    print(f"| k = {ks} | Mean s | Share of the separate runs |\n|---|---|---|")
    for name, taken in zip(ways, times, strict=True):
        print(f"| {name} | {taken:.2f} | {taken / times[0]:.0%} |")


def main():
    parts = {"pca": pca, "sweep": sweep}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](sorted((arguments.data / "kodak").glob("*.png")))
        print()


if __name__ == "__main__":
    main()
