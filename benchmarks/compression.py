"""Bytes, fidelity and time beside other codecs: the figures and plots of docs/benchmarks.md.

python -m benchmarks.compression [psnr] [peers] [visual] [screens] [cube] [rank] [targets]

Everything runs on one thread, and times are CPU seconds.
"""

import argparse
import io
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from matplotlib.figure import Figure
from PIL import Image
from scipy.interpolate import PchipInterpolator
from sklearn.decomposition import PCA
from ssimulacra2 import compute_ssimulacra2
from threadpoolctl import threadpool_limits

import pcaimage
from pcaimage import metrics, parallel
from pcaimage.checks import EFFORTS
from pcaimage.pca.layouts import Layout

ROOT = Path(__file__).parents[1]
QUALITIES = (25, 50, 75, 90)
TUNED = {"subsampling": "4:4:4", "advanced": {"tune": "psnr"}, "max_threads": 1}


class Point(NamedTuple):
    size: int
    score: float
    encoding: float
    decoding: float


def psnr(original, decoded):
    return min(metrics.psnr(original, decoded, 255), 99)


def ssimulacra2(*pictures):
    return compute_ssimulacra2(*(io.BytesIO(save("BMP", pixels)) for pixels in pictures))


def save(kind, pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def load(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def pillow(kind, **options):
    return lambda pixels, quality: save(kind, pixels, quality=quality, **options), load


def ours(**options):
    return lambda pixels, q: pcaimage.compress(pixels, quality=q, **options), pcaimage.decompress


def jpeg2000(pixels, size):
    return save("JPEG2000", pixels, irreversible=True, mct=1, quality_layers=[pixels.size / size])


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def curve(codec, pixels, levels=QUALITIES, score=psnr):
    points = []
    for level in levels:
        data, encoding = timed(codec[0], pixels, level)
        decoded, decoding = timed(codec[1], data)
        points.append(Point(len(data), score(pixels, decoded), encoding, decoding))
    return np.array(points)


def bd_rate(reference, tested):
    """The mean change in bytes at equal score, in percent, over the scores that both reach."""
    ranges = np.array([(points[:, 1].min(), points[:, 1].max()) for points in (reference, tested)])
    scores, logs = np.linspace(ranges[:, 0].max(), ranges[:, 1].min(), 100), []
    assert scores[0] < scores[-1], "the curves do not overlap"
    for points in (reference, tested):
        distinct, first = np.unique(points[:, 1], return_index=True)
        logs.append(PchipInterpolator(distinct, np.log(points[first, 0]))(scores))
    return 100 * np.expm1(np.mean(logs[1] - logs[0]))


def bd_rates(references, tested):
    return np.array([bd_rate(*pair) for pair in zip(references, tested, strict=True)])


def table(*titles):
    print("\n| " + " | ".join(titles) + " |\n|---|" + "--:|" * (len(titles) - 1))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


@cache
def photos(folder):
    return [load(path.read_bytes()) for path in sorted(folder.glob("*.png"))]


def plot(name, curves, pixels, score):
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.subplots()
    for label, points in curves.items():
        size, value = np.mean(points, axis=0).T[:2]
        style = {"color": "black", "linewidth": 2.2} if label == "pcaimage" else {"linewidth": 1.2}
        axes.semilogx(8 * size / pixels, value, "o-", markersize=3, label=label, **style)
    axes.set(xlabel="Bits per pixel", ylabel=score)
    ticks = [0.25, 0.5, 1, 2, 4]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(ROOT / "docs" / "figures" / name, dpi=110)


def bench_psnr(options):
    """Each picture goes through the peer and through us in turn, so that load affects both."""
    codecs = {"avif": pillow("AVIF", **TUNED)}
    codecs |= {effort: ours(tune="psnr", effort=effort) for effort in options.efforts}
    decoded = "default" if "default" in codecs else options.efforts[-1]  # whose decoding is timed
    curves, rivals = {name: [] for name in codecs}, []
    for pixels in photos(options.photos):
        for name, codec in codecs.items():
            curves[name].append(curve(codec, pixels))
        rivals.append(curve((jpeg2000, load), pixels, curves[decoded][-1][:, 0]))
    avif = np.array(curves.pop("avif"))
    table("Effort", "Bytes against tuned AVIF", "Worst picture", "Encoding time over its")
    for effort, points in curves.items():
        changes, seconds = bd_rates(avif, points), np.mean(points, axis=(0, 1))[2]
        times = f"{seconds / avif[..., 2].mean():.2f}x ({seconds:.3f} s)"
        row(f"`{effort}`", f"{changes.mean():.1f}%", f"{changes.max():.1f}%", times)
    points = curves[decoded]
    table("Quality", "PSNR", "Bytes", "Decoding", "Over JPEG 2000's at that size")
    means = zip(QUALITIES, np.mean(points, axis=0), np.mean(rivals, axis=0), strict=True)
    for quality, (size, score, _, seconds), rival in means:
        times = f"{1000 * seconds:.0f} ms", f"{seconds / rival[3]:.2f}x"
        row(quality, f"{score:.1f} dB", f"{size:,.0f}", *times)
    print(f"All: {np.sum(points, axis=(0, 1))[3] / np.sum(rivals, axis=(0, 1))[3]:.2f}x")


def bench_peers(options):
    pictures = photos(options.photos)[:: options.every]
    jpeg_xl = partial(imagecodecs.jpegxl_encode, numthreads=1)
    peers = {
        "JPEG": (pillow("JPEG", optimize=True), QUALITIES),
        "WebP": (pillow("WEBP"), QUALITIES),
        "JPEG 2000": ((jpeg2000, load), (14_000, 36_000, 80_000, 150_000)),
        "JPEG XL": ((lambda pixels, q: jpeg_xl(pixels, q), imagecodecs.jpegxl_decode), QUALITIES),
        "AVIF, default": (pillow("AVIF", max_threads=1), QUALITIES),
        "AVIF, tuned": (pillow("AVIF", **TUNED), QUALITIES),
        "AVIF, tuned, speed 2": (pillow("AVIF", speed=2, **TUNED), QUALITIES),
    }
    own = [curve(ours(tune="psnr"), pixels, (15, *QUALITIES, 97)) for pixels in pictures]
    curves = {"pcaimage": own}
    table("Peer", "Our bytes at equal PSNR", "Its encoding", "Its decoding")
    for name, (codec, levels) in peers.items():
        curves[name] = [curve(codec, pixels, levels) for pixels in pictures]
        times = (f"{1000 * seconds:.0f} ms" for seconds in np.mean(curves[name], axis=(0, 1))[2:])
        row(name, f"{bd_rates(curves[name], own).mean():.1f}%", *times)
    row("pcaimage", "", *(f"{1000 * seconds:.0f} ms" for seconds in np.mean(own, axis=(0, 1))[2:]))
    plot("rate-psnr.png", curves, pictures[0].size / 3, "RGB PSNR (dB)")


def bench_visual(options):
    jpeg_xl = partial(imagecodecs.jpegxl_encode, numthreads=1)
    codecs = {
        "pcaimage": ours(),
        "AVIF, default": pillow("AVIF", max_threads=1),
        "JPEG XL": (lambda pixels, quality: jpeg_xl(pixels, quality), imagecodecs.jpegxl_decode),
        "JPEG": pillow("JPEG", optimize=True),
    }
    pictures, curves = photos(options.photos)[:: options.every], {}
    table("Codec", "Our bytes at equal SSIMULACRA2", "Worst picture", "Its scores by quality")
    for name, codec in codecs.items():
        curves[name] = [curve(codec, pixels, score=ssimulacra2) for pixels in pictures]
        changes = bd_rates(curves[name], curves["pcaimage"])
        scores = ", ".join(f"{score:.0f}" for score in np.mean(curves[name], axis=0)[:, 1])
        row(name, f"{changes.mean():.1f}%", f"{changes.max():.1f}%", scores)
    plot("rate-ssimulacra2.png", curves, pictures[0].size / 3, "SSIMULACRA2")


def bench_screens(options):
    from benchmarks.screens import screens

    scanned = Image.open(options.data / "scans" / "office2_clean.png").convert("RGB")
    table("Picture", "Bytes against tuned AVIF")
    for name, image in (screens() | {"printed page": scanned}).items():
        pixels = np.asarray(image)
        curves = curve(pillow("AVIF", **TUNED), pixels), curve(ours(tune="psnr"), pixels)
        row(name, f"{bd_rate(*curves):.1f}%")


def bench_cube(options):
    cube = tifffile.imread(options.data / "cubes" / "jasper.tif")
    cube = np.ascontiguousarray(np.moveaxis(cube, int(np.argmax(cube.shape)), 2))
    table("JPEG 2000 band by band", "PSNR", "pcaimage", "Change")
    for ratio in (40, 20, 10, 5):
        bands = np.moveaxis(cube, 2, 0).copy()
        files = [
            save("JPEG2000", band, irreversible=True, quality_layers=[ratio]) for band in bands
        ]
        decoded = np.dstack([np.asarray(Image.open(io.BytesIO(file))) for file in files])
        decibels, size = metrics.psnr(cube, decoded, np.ptp(cube)), sum(map(len, files))
        own = len(pcaimage.compress(cube, psnr=decibels))
        row(f"{size:,}", f"{decibels:.1f} dB", f"{own:,}", f"{own / size - 1:.1%}")


def bench_rank(options):
    table("Method", "k", "Exact rank k", "Loss, least to most", "Bytes", "The usual script's")
    for method, k in (*(("patches", k) for k in (5, 20, 50, 150)), ("rows", 20), ("rows", 100)):
        layout, results = Layout(method), []
        for pixels in photos(options.photos)[:: 1 if k == 20 else options.every]:
            matrix = layout.to_matrix(pixels).astype(np.float32)
            pca = PCA(k, svd_solver="full" if method == "rows" else "covariance_eigh")
            scores = pca.fit_transform(matrix)
            exact = layout.from_matrix(pca.inverse_transform(scores), pixels.shape).clip(0, 255)
            parts = scores.astype(np.float16), pca.components_, pca.mean_
            np.savez_compressed(usual := io.BytesIO(), *parts)
            data = pcaimage.compress(pixels, k=k, method=method)
            reached = psnr(pixels, pcaimage.decompress(data))
            results.append((psnr(pixels, np.rint(exact)), reached, len(data), usual.tell()))
        exact, reached, sizes, usual = np.transpose(results)
        loss = f"{(exact - reached).min():.2f} to {(exact - reached).max():.2f} dB"
        sizes = f"{sizes.mean():,.0f}", f"{usual.mean():,.0f} ({usual.sum() / sizes.sum():.1f}x)"
        row(method, k, f"{exact.mean():.1f} dB", loss, *sizes)


def bench_targets(options):
    """The targets are what a plain encode gave, moved a little so that luck cannot meet them."""
    table("Effort", "`--psnr` lands above by", "Time", "`--size` lands at", "Time")
    for effort in options.efforts[:2]:
        compress, results = partial(pcaimage.compress, effort=effort), []
        for number, pixels in enumerate(photos(options.photos)):
            data, plain = timed(compress, pixels, quality=QUALITIES[number % 4], tune="psnr")
            decibels, size = psnr(pixels, pcaimage.decompress(data)) + 0.1, int(len(data) * 1.02)
            by_psnr, by_size = (
                timed(compress, pixels, psnr=decibels),
                timed(compress, pixels, size=size),
            )
            above = psnr(pixels, pcaimage.decompress(by_psnr[0])) - decibels
            results.append((above, by_psnr[1] / plain, len(by_size[0]) / size, by_size[1] / plain))
        above, first, shares, second = np.transpose(results)
        row(
            f"`{effort}`",
            f"{above.min():.3f} to {above.max():.3f} dB",
            f"{first.mean():.2f}x (most {first.max():.2f}x)",
            f"{shares.min():.1%} to {shares.max():.1%}",
            f"{second.mean():.2f}x (most {second.max():.2f}x)",
        )


def main():
    parts = {name[6:]: part for name, part in globals().items() if name.startswith("bench_")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--photos", type=Path, help="a folder of PNG files; Kodak by default")
    parser.add_argument("--efforts", nargs="+", default=EFFORTS)
    parser.add_argument("--every", type=int, default=3, help="slow parts take every nth photo")
    options = parser.parse_args()
    options.photos = options.photos or options.data / "kodak"
    with threadpool_limits(1), parallel.using(threads=1):
        pcaimage.decompress(pcaimage.compress(photos(options.photos)[0], psnr=30))  # compiles
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
