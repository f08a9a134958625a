"""Times denoising and decoding with kernels built for this processor, and for AVX2 alone.

python -m benchmarks.processors [--size 1] [--only WORD ...] [--threads N] [--repeats N]

On a processor with AVX-512, the second figure shows what doing without it costs. Only the kernels
are built anew: NumPy and BLAS still use all that the processor has. Each figure is the best of a
few API calls after a warm-up, on the inputs of `benchmarks.everything`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from llvmlite import binding

import pcaimage
from benchmarks.everything import SIZES, mosaic, picture

AVX2 = {"NUMBA_CPU_NAME": "skylake", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2"}
CALLS = (
    "denoise(noisy, effort='fast')",
    "denoise(noisy)",
    "denoise(noisy, effort='best')",
    "decompress(data)",
)
TIMER = """
import sys, timeit
import numpy as np
from pcaimage import decompress, denoise, parallel

call, threads, repeats = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
whole, data = np.load("noisy.npy"), open("photo.pcai", "rb").read()
with parallel.using(threads=threads):
    noisy = whole[:128, :128]
    eval(call)
    noisy = whole
    print(min(timeit.repeat(call, number=1, repeat=repeats, globals=globals())))
"""


def seconds(folder, call, settings, options):
    # Kernels are cached for each processor apart, so the two builds can share a folder.
    environment = {name: value for name, value in os.environ.items() if name not in AVX2}
    command = [sys.executable, "-c", TIMER, call, str(options.threads), str(options.repeats)]
    return float(subprocess.check_output(command, cwd=folder, env=environment | settings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="1")
    parser.add_argument("--only", nargs="+", default=[""], help="calls that hold such a word")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    options = parser.parse_args()
    calls = [call for call in CALLS if any(word in call for word in options.only)]
    colour = mosaic(options.data, *SIZES[options.size])
    widest = "AVX-512" if binding.get_host_cpu_features().get("avx512f") else "no AVX-512"
    print(f"| Call | {binding.get_host_cpu_name()}, {widest} | AVX2 | Ratio |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "noisy.npy", picture("noisy", colour))
        is_decoded = any("decompress" in call for call in calls)
        (folder / "photo.pcai").write_bytes(pcaimage.compress(colour) if is_decoded else b"")
        for call in calls:
            own, narrow = (seconds(folder, call, settings, options) for settings in ({}, AVX2))
            print(f"| `{call}` | {own:.3g} s | {narrow:.3g} s | {narrow / own:.2f} |", flush=True)


if __name__ == "__main__":
    main()
