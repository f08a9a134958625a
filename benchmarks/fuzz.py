"""Mutates the test vectors, repairs their checksums and decodes them, with bounds checks on.

python -m benchmarks.fuzz [--cases 100000] [--seed 0] [--vectors '2-*']
"""

import argparse
import os
import resource
import time
import warnings
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pcaimage
from pcaimage.codec.bitstream import container, records, wire
from pcaimage.codec.bitstream.header import header_bytes
from pcaimage.picture.axes import Stack


def seed_groups(folder, pattern="*"):
    """Each group as its pages, and each page as its header without the sizes, then its tiles."""
    groups = []
    for path in sorted(folder.glob(f"{pattern}.pcai")):
        for page in container.each_page(path.read_bytes()):
            if not page.header.place:
                groups.append([])
                frames = page.header.frames
            tiles = [bytes(page.tile(n)) for n in range(page.tile_count)]
            groups[-1].append([open_header(page.header, frames), *tiles])
    return groups


def open_header(header, frames):
    """For a file of this group alone, and with its records inflated, so that changes reach them."""
    axes = "TYXS"[: 1 + len(header.shape)]
    stack = header.metadata.stack and Stack(axes, (frames, *(0 for _ in header.shape)))
    metadata = replace(header.metadata, stack=stack)
    packed = plain = records.to_bytes(metadata)
    if packed[0] & 0x80:
        plain = bytes([packed[0] & 0x7F]) + zlib.decompress(packed[1:], wire.RAW_DEFLATE)
    fields = header_bytes(replace(header, metadata=metadata))
    return fields.replace(wire.sized(packed), wire.sized(plain), 1)


def page_bytes(parts):
    header = wire.sized(parts[0] + wire.numbers(*map(len, parts[1:])))
    return b"".join(part + wire.checksum(part) for part in (header, *parts[1:]))


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.geometric(0.5)):
        at = int((len(data) + 1) * rng.random() ** rng.choice([1, 3]))  # fields crowd at the start
        noise, kind = rng.bytes(rng.geometric(0.1)), rng.integers(7)
        if kind < 2 and at < len(data):
            data[at] ^= 1 << int(rng.integers(8))
        elif kind < 4:
            data[at : at + 1] = noise[:1]
        elif kind == 4:
            data[at : at + len(noise)] = bytes([rng.choice([0, 255])]) * len(noise)
        elif kind == 5:
            data[at:at] = noise
        else:
            del data[at : at + len(noise) ** 2]
    return bytes(data)


def run(groups, rng, cases):
    """Count the outcomes. Anything but pixels or our own error is raised, with the file."""
    outcomes = Counter()
    for _ in range(cases):
        pages = [*map(list, groups[rng.integers(len(groups))])]
        parts = pages[rng.integers(len(pages)) if rng.random() < 0.2 else 0]
        changed = 0 if len(parts) == 1 or rng.random() < 0.3 else rng.integers(1, len(parts))
        parts[changed] = mutate(parts[changed], rng)
        data = container.file_bytes([*map(page_bytes, pages)])
        asked = rng.choice([{}, {}, {"k": 1}, {"region": (0, 0, 1, 1), "page": len(pages) - 1}])
        start = time.process_time()
        try:
            with warnings.catch_warnings(action="error"):
                pcaimage.decompress(data, **asked)
            outcomes["decoded"] += 1
        except pcaimage.PictureError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"{asked} of the file {data.hex()}")
            raise
        taken = round(1000 * (time.process_time() - start))
        outcomes["slowest, ms"] = max(outcomes["slowest, ms"], taken)
    return outcomes


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--vectors", default="*", help="a pattern: '2-*' takes those of format 2")
    arguments = parser.parse_args()
    folder = Path(__file__).parents[1] / "tests" / "vectors"
    with TemporaryDirectory() as cache:  # kernels from a warm cache would have no checks
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        groups = seed_groups(folder, arguments.vectors)
        for pages in groups:
            pcaimage.decompress(container.file_bytes([*map(page_bytes, pages)]))
        compiled = peak_megabytes()
        outcomes = run(groups, np.random.default_rng(arguments.seed), arguments.cases)
    print(f"{dict(outcomes)}; peak memory {peak_megabytes()} MB, {compiled} MB after compiling")


if __name__ == "__main__":
    main()
