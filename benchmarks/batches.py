"""Whole-command times: start-up, one picture against the usual script, and many files.

python -m benchmarks.batches [startup] [batch]
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import pcaimage

PCAIMAGE = [sys.executable, "-m", "pcaimage"]
USUAL_SCRIPT = """
import sys
import numpy as np
from PIL import Image
from sklearn.decomposition import PCA

image = np.asarray(Image.open(sys.argv[1]))
height, width, _ = image.shape
patches = image.reshape(height // 8, 8, width // 8, 8, 3).swapaxes(1, 2).reshape(-1, 192)
pca = PCA(20)
scores = pca.fit_transform(patches.astype(np.float32)).astype(np.float16)
np.savez_compressed(sys.argv[2], scores=scores, basis=pca.components_, mean=pca.mean_)
"""
# The work of `compress`, figures included, as a program of one's own would do it.
API_SCRIPT = """
import sys
from pathlib import Path
import numpy as np
from PIL import Image
import pcaimage
from pcaimage import metrics

for path in Path(sys.argv[1]).iterdir():
    image = np.asarray(Image.open(path))
    data = pcaimage.compress(image)
    Path(sys.argv[2], path.stem + ".pcai").write_bytes(data)
    decoded = pcaimage.decompress(data)
    metrics.psnr(image, decoded, 255), metrics.ssim(image, decoded, 255)
"""


def seconds(*command, cores=None):
    """The wall time of a command, kept to the first `cores` usable cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start = time.perf_counter()
    subprocess.run(
        command,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def startup(photos, folder, files):
    ours, theirs = folder / "ours.pcai", folder / "theirs.npz"
    compress = [*PCAIMAGE, "compress", "-k", "20", "-fo", ours]
    seconds(*compress, photos[0])
    print("| Command | Median s | Mean kB |\n|---|---|---|")
    for label, command, output in [
        ("`compress -k 20`", lambda photo: [*compress, photo], ours),
        (
            "The usual script",
            lambda photo: [sys.executable, "-c", USUAL_SCRIPT, photo, theirs],
            theirs,
        ),
    ]:
        runs = [(seconds(*command(photo)), output.stat().st_size) for photo in photos]
        times, sizes = zip(*runs, strict=True)
        print(f"| {label} | {statistics.median(times):.3f} | {statistics.mean(sizes) / 1e3:.1f} |")
    for arguments in (["decompress", ours], ["info", ours], ["--help"]):
        times = [seconds(*PCAIMAGE, *arguments) for _ in range(7)]
        print(f"| `{arguments[0]}` | {statistics.median(times):.3f} | |")


def batch(photos, folder, files):
    inputs, outputs = folder / "in", folder / "out"
    inputs.mkdir()
    for number, photo in zip(range(files), cycle(photos)):
        shutil.copy(photo, inputs / f"{number}.png")
    seconds(*PCAIMAGE, "compress", photos[0], "-o", outputs)
    ours = [*PCAIMAGE, "compress", inputs, "-o", outputs]
    runs = {
        "`compress FOLDER`, one core": (ours, 1),
        "`compress FOLDER`, two cores": (ours, 2),
        "The same work in an API loop, one core": (
            [sys.executable, "-c", API_SCRIPT, inputs, outputs],
            1,
        ),
    }
    print(f"| {files} files | Seconds | Speed against the first |\n|---|---|---|")
    times = []
    for label, (command, cores) in runs.items():
        shutil.rmtree(outputs)
        outputs.mkdir()
        times.append(seconds(*command, cores=cores))
        print(f"| {label} | {times[-1]:.1f} | {times[0] / times[-1]:.2f} |", flush=True)


def main():
    parts = {part.__name__: part for part in (startup, batch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--files", type=int, default=200)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(pcaimage.__file__).parent, quiet=1)  # as installing does
    photos = sorted((arguments.data / "kodak").glob("*.png"))
    for name in arguments.parts:
        with TemporaryDirectory() as folder:
            parts[name](photos, Path(folder), arguments.files)
        print()


if __name__ == "__main__":
    main()
