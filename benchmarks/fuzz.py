"""Mutates the test vectors, repairs their checksums and decodes them, with bounds checks on.

python -m benchmarks.fuzz [--cases 100000] [--seed 0]
"""

import argparse
import os
import resource
import time
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import pcaimage
from pcaimage.codec.bitstream import container, wire


def seed_pages(folder):
    """Each page as its header's fields, without the tile sizes, its tiles, and its group's rest."""
    pages = []
    for path in sorted(folder.glob("*.pcai")):
        for page in container.each_page(path.read_bytes()):
            loose = replace(page.header.metadata, stack=None)  # it would count the other pages
            header = container.page_bytes(replace(page.header, metadata=loose), [])
            if page.header.place:
                pages[-1][1].append(header)
            else:
                tiles = [bytes(page.tile(n)) for n in range(page.tile_count)]
                pages.append(([wire.Reader(header).sized(), *tiles], []))
    return pages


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


def run(pages, rng, cases):
    """Count the outcomes. Anything but pixels or our own error is raised, with the file."""
    outcomes = Counter()
    for _ in range(cases):
        parts, members = map(list, pages[rng.integers(len(pages))])
        changed = 0 if rng.random() < 0.3 else rng.integers(1, len(parts))
        parts[changed] = mutate(parts[changed], rng)
        parts[0] = wire.sized(parts[0] + wire.numbers(*map(len, parts[1:])))
        page = b"".join(part + wire.checksum(part) for part in parts)
        data = container.file_bytes([page, *members])
        start = time.process_time()
        try:
            with warnings.catch_warnings(action="error"):
                pcaimage.decompress(data)
            outcomes["decoded"] += 1
        except pcaimage.PictureError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"file: {data.hex()}")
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
    arguments = parser.parse_args()
    folder = Path(__file__).parents[1] / "tests" / "vectors"
    with TemporaryDirectory() as cache:  # kernels from a warm cache would have no checks
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        for path in folder.glob("*.pcai"):
            pcaimage.decompress(path.read_bytes())
        compiled = peak_megabytes()
        outcomes = run(seed_pages(folder), np.random.default_rng(arguments.seed), arguments.cases)
    print(f"{dict(outcomes)}; peak memory {peak_megabytes()} MB, {compiled} MB after compiling")


if __name__ == "__main__":
    main()
