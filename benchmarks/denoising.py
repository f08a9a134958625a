"""The denoiser against BM3D and NL-means, and unaided on real noise, JPEGs and cubes.

python -m benchmarks.denoising [timing] [threads] [white] [real] [jpeg] [clean] [cubes] [huge]
"""

import argparse
import io
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import pcaimage
from pcaimage import files, parallel
from pcaimage.checks import EFFORTS

TIMED = {"Set12": (0, 2, 8), "Kodak": (0, 2)}  # few, since BM3D takes seconds for each


def read(path):
    return np.asarray(Image.open(path))


def centre(picture, side):
    y, x = ((length - side) // 2 for length in picture.shape[:2])
    return picture[y : y + side, x : x + side]


def picture_sets(data):
    """Set12, and 256 x 256 centre crops of the odd Kodak photos; the even ones tuned the passes."""
    return {
        "Set12": [np.asarray(Image.open(p).convert("L")) for p in sorted(data.glob("set12/*.png"))],
        "Kodak": [centre(read(path), 256) for path in sorted(data.glob("kodak/*.png"))[::2]],
    }


def add_noise(pictures, sigma):
    """Unclipped, as in the literature."""
    return [
        np.float32(picture + np.random.default_rng(seed).normal(0, sigma, picture.shape))
        for seed, picture in enumerate(pictures)
    ]


def to_bytes(picture):
    return np.uint8(np.rint(picture).clip(0, 255))


def psnrs(results, truths):
    errors = [
        np.mean(np.square(np.float64(result).clip(0, 255) - truth))
        for result, truth in zip(results, truths, strict=True)
    ]
    with np.errstate(divide="ignore"):
        return 10 * np.log10(255**2 / np.array(errors))


def by_bm3d(noisy, sigma):
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return (bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d)(noisy, sigma, profile)


def by_nl_means(noisy, sigma):
    import cv2

    cv2.setNumThreads(1)
    return cv2.fastNlMeansDenoising(to_bytes(noisy), None, sigma * (0.9 if noisy.ndim == 3 else 1))


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def timing(options):
    methods = {"BM3D": by_bm3d, "OpenCV NL-means": by_nl_means}
    methods |= {effort: partial(pcaimage.denoise, effort=effort) for effort in EFFORTS}

    def rows():
        for name, truths in picture_sets(options.data).items():
            truths = [truths[index] for index in TIMED[name]]
            noisy, baseline = add_noise(truths, 25), None
            for label, method in methods.items():
                method(noisy[0][:64, :64], sigma=25)
                start = time.perf_counter()
                results = [method(picture, sigma=25) for picture in noisy]
                seconds = time.perf_counter() - start
                baseline = baseline or seconds
                speed = f"{baseline / seconds:.1f}x"
                yield name, label, psnrs(results, truths).mean(), seconds, speed

    header = ["Set", "Method", "PSNR", "Seconds", "Faster than BM3D"]
    print_table("One thread, sigma 25, a few pictures of each set", header, rows())


def white(options):
    def peer(name, sigma, noisy, truths):
        path = options.cache and options.cache / f"bm3d-{name}-{sigma}.json"
        if path and path.exists():
            return json.loads(path.read_text())
        found = psnrs([by_bm3d(picture, sigma) for picture in noisy], truths).tolist()
        if path:
            path.write_text(json.dumps(found))
        return found

    def rows():
        runs = [{"effort": effort} for effort in EFFORTS] + [{"sigma": None}]
        for sigma in (25, 10, 50):
            for name, truths in picture_sets(options.data).items():
                noisy = add_noise(truths, sigma)
                base, cells = np.mean(peer(name, sigma, noisy, truths)), []
                for asked in runs:
                    results = map(partial(pcaimage.denoise, **{"sigma": sigma, **asked}), noisy)
                    found = psnrs(results, truths).mean()
                    cells.append(f"{found:.2f} ({found - base:+.2f})")
                yield name, str(sigma), base, *cells

    header = ["Set", "Sigma", "BM3D", *EFFORTS, "default, no sigma given"]
    print_table("White noise: mean PSNR, and the gain over BM3D", header, rows())


def unaided(title, cases):
    def rows():
        for name, (noisy, truths) in cases.items():
            before = psnrs(noisy, truths)
            after = [
                psnrs(map(partial(pcaimage.denoise, effort=e), noisy), truths) for e in EFFORTS
            ]
            yield name, before.mean(), *np.mean(after, axis=1), (after - before).min()

    print_table(title, ["Pictures", "Untouched", *EFFORTS, "Least gain"], rows())


def real(options):
    cases = {}
    for name in ("camera-noise", "camera-jpeg"):
        paths = sorted(options.data.glob(f"{name}/*_real.*"))
        truths = [read(path.with_name(path.name.replace("_real", "_mean"))) for path in paths]
        cases[name] = [*map(read, paths)], truths
    unaided("Real camera noise, nothing given: mean PSNR", cases)


def jpeg(options):
    def saved(picture, quality):
        file = io.BytesIO()
        Image.fromarray(to_bytes(picture)).save(file, "JPEG", quality=quality)
        return read(file)

    truths = picture_sets(options.data)["Kodak"]
    cases = {
        f"sigma {sigma}, quality {quality}": (
            [saved(picture, quality) for picture in add_noise(truths, sigma)],
            truths,
        )
        for sigma, quality in ((10, 75), (10, 95), (15, 85), (25, 75), (25, 95))
    }
    unaided("Kodak with white noise, saved as JPEG, nothing given: mean PSNR", cases)


def clean(options):
    def rows():
        for name in ("kodak", "set12"):
            photos = [*map(read, sorted(options.data.glob(f"{name}/*.png")))]
            found = psnrs(map(pcaimage.denoise, photos), photos)
            yield name, found.min(), f"{np.isinf(found).sum()} of {len(found)}"

    print_table("Clean photos, whole", ["Set", "Lowest PSNR", "Unchanged"], rows())


def cubes(options):
    truth = np.float32(files.read_picture(options.data / "cubes/jasper.tif").pixels)
    truth = (truth - truth.min()) * (255 / np.ptp(truth))

    def rows():
        unequal = np.random.default_rng(1).uniform(5, 50, truth.shape[2])
        for name, sigma in (("25", 25), ("5 to 50, by band", unequal)):
            (noisy,) = add_noise([truth], sigma)
            results = noisy, pcaimage.denoise(noisy, method="bands"), pcaimage.denoise(noisy)
            yield name, *(10 * np.log10(255**2 / np.mean((r - truth) ** 2)) for r in results)

    header = ["Sigma", "Untouched", "--method bands", "Automatic"]
    print_table("Jasper Ridge scaled to 0-255, nothing given: PSNR, unclipped", header, rows())


def run_command(options, megapixels, *arguments):
    """Seconds, CPU seconds and peak megabytes of the command on a mosaic of noisy photos."""
    tile = np.vstack([read(options.data / f"kodak/kodim{n:02}.png") for n in (1, 3, 5, 23)])
    (tile,) = map(to_bytes, add_noise([tile], 15))
    height = round(1000 * (megapixels * 0.75) ** 0.5)
    width = height * 4 // 3
    with TemporaryDirectory() as folder:
        source = Path(folder, "mosaic.ppm")
        with source.open("wb") as file:  # row by row: a child starts out as large as its parent
            file.write(f"P6 {width} {height} 255\n".encode())
            for y in range(height):
                file.write(np.resize(tile[y % len(tile)], (width, 3)).tobytes())
        command = [sys.executable, "-m", "pcaimage", "denoise", source, *arguments]
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


COSTS = ["Seconds", "CPU seconds", "Peak MB"]


def threads(options):
    run_command(options, 0.1)
    rows = ((count, *run_command(options, 12, "--threads", count)) for count in "12")
    print_table("The whole command on a 12 MP photo", ["Threads", *COSTS], rows)


def huge(options):
    rows = (
        (str(size), *run_command(options, size, "--effort", options.effort)) for size in (10, 100)
    )
    print_table(f"The whole command, effort {options.effort}", ["Megapixels", *COSTS], rows)


def main():
    # The commands come first, while this process is small.
    parts = {p.__name__: p for p in (threads, huge, timing, white, real, jpeg, clean, cubes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, help="a folder that keeps BM3D's PSNRs for `white`")
    parser.add_argument("--effort", choices=EFFORTS, default="default", help="for `huge`")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with threadpool_limits(1), parallel.using(threads=1):
        for name, part in parts.items():
            if name in (options.parts or parts):
                part(options)


if __name__ == "__main__":
    main()
