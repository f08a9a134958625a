"""Files that a release wrote must always open, to the same pixels on every machine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pcaimage import parallel
from pcaimage.codec.bitstream import container
from pcaimage.codec.bitstream.promises import KINDS
from tests.vectors.make import DESCRIBED, FOLDER, LABELS, page_hashes

HASHES = json.loads((FOLDER / "hashes.json").read_text())


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", HASHES)
def test_vector_decodes_to_its_hashes(name, threads):
    with parallel.using(threads=threads):
        assert page_hashes((FOLDER / f"{name}.pcai").read_bytes()) == HASHES[name]


def test_the_vectors_hold_every_record_and_promise_of_format_2():
    def headers(name):
        return [page.header for page in container.each_page((FOLDER / f"{name}.pcai").read_bytes())]

    assert [header.metadata for header in headers("2-records")] == [DESCRIBED, LABELS]
    assert headers("2-stack")[129].metadata.stack == ("TCZYX", (13, 0, 10, 0, 0))
    promises = {header.promise for name in HASHES for header in headers(name)} - {None}
    assert {promise.kind for promise in promises} == {*KINDS}
    assert promises >= {("max_error", 3), ("rmse", 9), ("psnr", 30), ("size", 200), ("k", 8)}


def test_vectors_decode_alike_without_this_processors_instructions(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": tmp_path}
    tests = f"{__file__}::test_vector_decodes_to_its_hashes"
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests],
        env=os.environ | plain,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert f"{2 * len(HASHES)} passed" in result.stdout
