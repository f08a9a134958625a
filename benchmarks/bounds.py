"""Lossless and bounded coding beside JPEG XL, SZ3 and SPERR, on one thread.

python -m benchmarks.bounds [photos] [lossless] [bounded] [--files 'microscopy/*_1_real.png']
"""

import argparse
import time
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np

import pcaimage
from benchmarks.compression import ROOT, photos, row, table
from pcaimage import files, parallel

SHARES = (0.002, 0.02)  # of the span from the 1st to the 99th percentile
jpeg_xl = partial(imagecodecs.jpegxl_encode, lossless=True, effort=7, numthreads=1)


def fastest(work, *arguments, repeats=2, **options):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work(*arguments, **options)
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def data_sets(options):
    """Each file as planes, (planes, Y, X), and as the array and axes that we are given."""
    for path in (path for name in options.files for path in sorted(options.data.glob(name))):
        array = np.array([np.atleast_3d(page.pixels) for page in files.read_pages(path)])
        planes = np.ascontiguousarray(array.transpose(0, 3, 1, 2)).reshape(-1, *array.shape[1:3])
        yield f"`{path.name}`", planes, array


def change(ratio):
    return f"{ratio - 1:+.1%}"


def bench_photos(options):
    results = []
    for pixels in photos(options.data / "kodak")[:: options.every]:
        ours, encoding = fastest(pcaimage.compress, pixels, lossless=True, repeats=1)
        decoded, decoding = fastest(pcaimage.decompress, ours)
        theirs, their_encoding = fastest(jpeg_xl, pixels, repeats=1)
        their_decoding = fastest(imagecodecs.jpegxl_decode, theirs, numthreads=1)[1]
        assert (decoded == pixels).all()
        results.append(
            [(len(ours), encoding, decoding), (len(theirs), their_encoding, their_decoding)]
        )
    ours, theirs = np.transpose(results, (1, 2, 0))
    table("Mean for a photo", "pcaimage", "JPEG XL", "Ratio", "Worst photo")
    for name, own, other in zip(
        ("Bytes", "Encoding, ms", "Decoding, ms"), ours, theirs, strict=True
    ):
        means = (f"{side.mean() * (1 if name == 'Bytes' else 1000):,.0f}" for side in (own, other))
        row(name, *means, f"{own.sum() / other.sum():.3f}", f"{(own / other).max():.3f}")


def bench_lossless(options):
    table("Data", "Bits a value", "Bytes against JPEG XL")
    ratios = []
    for name, planes, array in data_sets(options):
        if array.dtype.kind != "f":
            ours = pcaimage.compress(array, axes="TYXS", lossless=True)
            assert (pcaimage.decompress(ours) == array).all()
            unsigned = (planes.astype(int) - min(planes.min(), 0)).astype(f"u{array.itemsize}")
            ratios.append(len(ours) / sum(len(jpeg_xl(plane)) for plane in unsigned))
            row(name, f"{8 * len(ours) / array.size:.2f}", change(ratios[-1]))
    row("Mean", "", change(np.mean(ratios)))


def bench_bounded(options):
    """The peers take only floats, so all are given float32; we are also given the file's type."""
    table("Data", "Bound", "Bytes against the peer", "In its own type", "Time over SPERR's")
    results = []
    for name, planes, array in data_sets(options):
        floats, ours = planes.astype(np.float32).squeeze(), array.astype(np.float32)
        for share in SHARES:
            bound = share * float(np.ptp(np.percentile(planes, [1, 99])))
            sperr, limit = fastest(imagecodecs.sperr_encode, floats, bound, "pwe", numthreads=1)
            peer = min(len(sperr), len(imagecodecs.sz3_encode(floats, mode="abs", abs=bound)))
            compress = partial(pcaimage.compress, axes="TYXS", max_error=bound)
            data, seconds = fastest(compress, ours)
            assert np.abs(pcaimage.decompress(data) - array.astype(float)).max() <= bound
            results.append((len(data) / peer, len(compress(array)) / peer, seconds / limit))
            row(name, f"{bound:.3g}", *map(change, results[-1][:2]), f"{seconds / limit:.1f}x")
    for name, figures in ("Mean", np.mean(results, 0)), ("Worst", np.max(results, 0)):
        row(name, "", *map(change, figures[:2]), f"{figures[2]:.1f}x")


def main():
    parts = {name[6:]: part for name, part in globals().items() if name.startswith("bench_")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--files", nargs="+", default=["measured/*", "cubes/jasper.tif"])
    parser.add_argument("--every", type=int, default=1, help="take every nth photo")
    options = parser.parse_args()
    with parallel.using(threads=1):
        pcaimage.compress(np.eye(40), lossless=True)  # loads the kernels
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
