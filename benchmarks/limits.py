"""Peak memory and CPU time for small files that stand for a great deal, each under a cap.

Run as `python -m benchmarks.limits`, on Linux. The files repeat one coded tile, so they are cheap
to make.
"""

import os
import resource
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import pcaimage
from pcaimage.codec.bitstream import container
from pcaimage.picture.metadata import Metadata

CAPS = {resource.RLIMIT_DATA: 1_000_000_000, resource.RLIMIT_CPU: 60}
# A child's peak starts from its parent's size, so a small process stands between.
MEASURE = """
import os, subprocess, sys
quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], **quiet).pid, 0)
print(f"exit {os.waitstatus_to_exitcode(status)}, {used.ru_maxrss * 1024 / 1e6:.0f} MB, "
      f"{used.ru_utime + used.ru_stime:.1f} s of CPU")
"""


def repeated(data, pages=1, tile=None, **changes):
    """A file like this one of one tile, with another header and as many tiles as that needs."""
    page = container.read_page(data, 0)
    header = replace(page.header, **changes)
    tiles = [tile or bytes(page.tile(0))] * len(header.tiling)
    return container.file_bytes([container.page_bytes(header, tiles)] * pages)


def cases():
    photo = np.asarray(Image.open(Path(__file__).parents[1] / "images" / "photo.png"))
    tile, small = (pcaimage.compress(part) for part in (np.tile(photo, (2, 2, 1)), photo[:32, :32]))
    pcaimage.decompress(tile)  # compiles the kernels
    for height, width in (2048, 51200), (7168, 14336), (10240, 10240):
        yield f"{width} x {height}", repeated(tile, shape=(height, width, 3)), "decompress"
    rows = (Path(__file__).parents[1] / "tests" / "vectors" / "rows.pcai").read_bytes()
    zero_basis = bytes([1, 1, 0, 0, 0, 3, 0])
    rows = repeated(rows, tile=b"\0\0", shape=(1024, 2**17), k=1, parameters=zero_basis)
    yield "one tile of 134 MP", rows, "decompress --region 0,0,8,8"
    notes = Metadata(xmp=b" " * 60_000_000)
    yield "20 pages with 60 MB of XMP each", repeated(small, 20, metadata=notes), "info"
    yield "100,000 pages", repeated(small, 100_000), "info"
    yield "200 pages of 105 MP", repeated(tile, 200, b"\0\0", shape=(10240, 10240, 3)), "decompress"


def main():
    def cap():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    print(f"{len(os.sched_getaffinity(0))} cores")
    for name, data, command in cases():
        with TemporaryDirectory() as folder:
            (path := Path(folder, "case.pcai")).write_bytes(data)
            program = [sys.executable, "-m", "pcaimage", *command.split(), path]
            print(f"{name}, {len(data):,} bytes, {command}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", MEASURE, *program], preexec_fn=cap, check=True)


if __name__ == "__main__":
    main()
