"""Times every feature through the CLI, the API, Pillow and Zarr, with peak memory.

python -m benchmarks.everything [--sizes thumbnail 1 12 48 10 100] [--only WORD ...] [--threads N]

The inputs are mosaics of Kodak photos that the codec was not tuned on. Each figure comes from a
process of its own: the whole command for the CLI, and one call after a warm-up for the others.
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

import pcaimage

SIZES = {"thumbnail": (120, 160), "1": (864, 1152), "12": (3000, 4000), "48": (6000, 8000)}
GROWTH_SIZES = {"10": (2740, 3650), "100": (8660, 11550)}  # for the default settings alone
HELD_OUT = (1, 5, 7, 11, 13, 19)
CUBE_BANDS = 48
AVIF = "save('AVIF', subsampling='4:4:4', advanced={'tune': 'psnr'}, quality=60)"
TIMER = """
import io, sys, time
import numpy as np
from PIL import Image
import pcaimage, pcaimage.pillow
from pcaimage import *
from pcaimage import parallel

def save(kind, **options):
    Image.fromarray(a).save(file := io.BytesIO(), kind, **options)
    return file

def through_zarr():
    import zarr
    codec = {"name": "pcaimage", "configuration": {}}
    zarr.create_array({}, data=a, chunks=(16, 256, 256), serializer=codec, compressors=None)[:]

with parallel.using(threads=int(sys.argv[2])):
    for name in ("warm-" + sys.argv[1], sys.argv[1]):
        a = np.load(name + ".npy")
        data = open(name + ".pcai", "rb").read()
        start = time.perf_counter()
        eval(sys.argv[3])
print(time.perf_counter() - start)
"""


class Case(NamedTuple):
    command: str  # after `pcaimage`; {} is the input's name without its suffix
    call: str | None = None
    peer: str | None = None
    kind: str = "colour"
    most_pixels: float = 50e6


def flags(options):
    return "".join(
        f" {'-k' if n == 'k' else '--' + n.replace('_', '-')} {value}"
        for n, value in options.items()
    ).replace(" True", "")


def compressing(kind="colour", peer=None, most_pixels=50e6, **options):
    return Case(
        "compress {}.SUFFIX" + flags(options), f"compress(a, **{options})", peer, kind, most_pixels
    )


def denoising(kind="noisy", most_pixels=13e6, **options):
    command = "denoise {}.SUFFIX" + flags(options)
    return Case(command, f"denoise(a, **{options})", None, kind, most_pixels)


CASES = [
    compressing(peer=AVIF),
    compressing(effort="fast", peer=AVIF),
    compressing(effort="best", most_pixels=2e6),
    compressing(psnr=38, most_pixels=13e6),
    compressing(size="SIZE", most_pixels=13e6),
    *(compressing(k=k) for k in (5, 20)),
    compressing(k=120, most_pixels=13e6),
    compressing(k=20, method="rows", most_pixels=13e6),
    compressing(k=2, method="bands", most_pixels=13e6),
    *(compressing(kind, most_pixels=13e6) for kind in ("grey", "16-bit", "cube")),
    compressing(lossless=True, most_pixels=13e6),
    compressing("cube", max_error=10, most_pixels=13e6),
    compressing("cube", rmse=20, most_pixels=13e6),
    compressing("stack", axes="TYX", most_pixels=13e6),
    *(
        Case("decompress {}.pcai", "decompress(data)", kind=kind, most_pixels=most)
        for kind, most in (("colour", 50e6), ("grey", 13e6), ("16-bit", 13e6), ("cube", 13e6))
    ),
    Case("decompress {}.pcai --region 0,0,99,99", "decompress(data, region=(0, 0, 99, 99))"),
    Case("info {}.pcai"),
    Case("", "save('PCAI')", most_pixels=13e6),
    Case("", "Image.open(io.BytesIO(data)).load()"),
    Case("", "through_zarr()", kind="stack", most_pixels=13e6),
    denoising(effort="fast", most_pixels=50e6),
    denoising(),
    denoising(effort="best", most_pixels=2e6),
    denoising(k=12),
    *(denoising(kind, effort="fast") for kind in ("noisy-grey", "noisy-16-bit", "cube")),
    denoising("stack", axes="TYX", effort="fast"),
    denoising(remove="specks,stripes,screen", effort="fast"),
    denoising("page", page=True, effort="fast"),
    denoising("page", straighten=True, bilevel=True),
    Case("denoise {}.pdf --effort fast", kind="noisy", most_pixels=13e6),
    Case("compare {}.SUFFIX -k 5,10,20,50 -o out/figure.png", most_pixels=13e6),
    Case("compare {}.SUFFIX -k 5,10,20,50 -o out/page.html", most_pixels=13e6),
    Case("analyze {}.SUFFIX -o out/figure.png"),
    Case("analyze {}.SUFFIX -o out/figure.png", kind="cube", most_pixels=13e6),
]


GROWTH_CASES = [
    Case("compress {}.SUFFIX"),
    Case("decompress {}.pcai"),
    Case("denoise {}.SUFFIX", kind="noisy"),
]


def mosaic(data, height, width):
    photos = [np.asarray(Image.open(data / "kodak" / f"kodim{n:02}.png")) for n in HELD_OUT]
    tiles = cycle(p if p.shape[0] == 512 else p.swapaxes(0, 1) for p in photos)
    rows = [np.hstack([next(tiles) for _ in range(0, width, 768)]) for _ in range(0, height, 512)]
    return np.vstack(rows)[:height, :width]


def picture(kind, colour):
    """A cube or a stack has as many values as the colour picture of its size."""
    rng = np.random.default_rng(0)
    if kind == "cube":
        bands = colour[::4, ::4] @ rng.random((3, CUBE_BANDS), np.float32) * 8 + 200
        return (bands + 20 * rng.standard_normal(bands.shape, np.float32)).astype(np.uint16)
    if kind == "stack":
        scene = colour[::4, ::4, 1] / 4
        return rng.poisson([scene * gain for gain in np.linspace(1, 2, CUBE_BANDS)]).astype("u2")
    if kind == "page":
        text = np.asarray(Image.open(Path(__file__).parents[1] / "images" / "text.png"))
        height, width = colour.shape[:2]
        return np.pad(text, ((0, height), (0, width)), "symmetric")[:height, :width].copy()
    if kind == "16-bit":
        return colour * np.uint16(256) + rng.integers(256, size=colour.shape, dtype=np.uint16)
    if kind.startswith("noisy"):
        noise = 15 * rng.standard_normal(colour.shape, np.float32)
        return picture(kind[6:], (colour + noise).clip(0, 255).astype(np.uint8))
    return np.ascontiguousarray(colour[..., 1]) if kind == "grey" else colour


def write_inputs(stem, pixels):
    np.save(stem.with_suffix(".npy"), pixels)
    if stem.name.endswith("stack"):
        stem.with_suffix(".pcai").write_bytes(pcaimage.compress(pixels, axes="TYX"))
        return ".npy"
    stem.with_suffix(".pcai").write_bytes(pcaimage.compress(pixels, effort="fast"))
    if pixels.shape[2:] == (CUBE_BANDS,):
        tifffile.imwrite(stem.with_suffix(".tif"), pixels, planarconfig="contig")
        return ".tif"
    if stem.name == "noisy":
        Image.fromarray(pixels).save(stem.with_suffix(".pdf"), quality=90)
    stem.with_suffix(".png").write_bytes(imagecodecs.png_encode(pixels, level=1))
    return ".png"


def run(folder, *arguments):
    """The output, wall time and peak megabytes of Python run with these arguments."""
    # Through a small go-between: a child starts with its parent's peak memory as its own.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True); print(time.perf_counter() - start,"
        "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)"
    )
    command = [sys.executable, "-c", watcher, sys.executable, *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def measure(case, folder, suffix, pixels, threads):
    size, cells = str(pixels // 8), []
    if case.command:
        words = (
            case.command.replace("SIZE", size).replace(".SUFFIX", suffix).format(case.kind).split()
        )
        words += [] if words[0] == "info" else ["--force", "--threads", threads]
        words += [] if words[0] == "info" or "-o" in words else ["-o", "out/"]
        seconds, memory = map(float, run(folder, "-m", "pcaimage", *words)[-2:])
        cells.append(f"{seconds:.2f} s, {memory:.0f} MB")
    else:
        cells.append("")
    for call in (case.call, case.peer):
        if call:
            figures = run(folder, "-c", TIMER, case.kind, threads, call.replace("'SIZE'", size))
        cells.append(f"{float(figures[0]):.3g} s, {float(figures[2]):.0f} MB" if call else "")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES | GROWTH_SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", default=[""], help="cases that hold such a word")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    options = parser.parse_args()
    compileall.compile_dir(Path(pcaimage.__file__).parent, quiet=1)
    for size in options.sizes:
        colour, suffixes, start = (
            mosaic(options.data, *(SIZES | GROWTH_SIZES)[size]),
            {},
            time.perf_counter(),
        )
        pixels = colour.size // 3
        print(f"\n| {size} | Input | CLI | API | Tuned AVIF |\n|---|---|--:|--:|--:|")
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "out").mkdir()
            fitting = [case for case in CASES if pixels <= case.most_pixels]
            for case in GROWTH_CASES if size in GROWTH_SIZES else fitting:
                if any(word in str(case) for word in options.only):
                    if case.kind not in suffixes:
                        small = picture(case.kind, colour[:128, :128])
                        write_inputs(folder / f"warm-{case.kind}", small)
                        made = picture(case.kind, colour)
                        suffixes[case.kind] = write_inputs(folder / case.kind, made)
                    cells = measure(case, folder, suffixes[case.kind], pixels, options.threads)
                    label = case.command.replace(" {}.SUFFIX", "").replace("{}", "x") or case.call
                    print("| " + " | ".join([f"`{label}`", case.kind, *cells]) + " |", flush=True)
        print(f"({time.perf_counter() - start:.0f} s in all)")


if __name__ == "__main__":
    main()
