"""A bad kernel cache costs a compilation, and never the result."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import numpy as np
import pytest

from pcaimage.compiled import pipeline
from pcaimage.compiled.jit import kernel


def doubled(value):
    return 2 * value


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Calls the kernel as a new process would, and counts the signatures that it compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(pipeline, "machine_code", compiler := Mock(wraps=pipeline.machine_code))

    def compilations(*values):
        compiler.reset_mock()
        fresh = kernel()(doubled)
        assert [fresh(value) for value in values] == [2 * value for value in values]
        return compiler.call_count

    return compilations


def test_each_signature_is_compiled_once(compilations):
    assert [compilations(3), compilations(3, 0.25), compilations(0.25, 3)] == [1, 1, 0]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:50] + bytes(300) + content[350:],
    ],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_anew_and_replaced(compilations, tmp_path, spoil):
    compilations(3)
    (saved,) = tmp_path.rglob("*.kernel")
    saved.write_bytes(spoil(saved.read_bytes()))
    assert [compilations(3), compilations(3)] == [1, 0]


def test_a_full_disk_gets_a_notice_and_leaves_no_file(compilations, tmp_path, monkeypatch, caplog):
    def fill_up(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert compilations(3) == 1
    assert "cannot be saved (No space left on device)" in caplog.text
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


class Mixed(NamedTuple):
    gain: np.float32
    pair: tuple
    absent: None
    negated: np.bool_


def weighed(table, mixed, out):
    out[0] = table[1, 2] * mixed.gain + mixed.pair[0][-1] + mixed.pair[1]
    return -table.size if mixed.negated else table.size


@pytest.mark.parametrize("view", [np.copy, np.transpose, lambda table: table[::-1, ::2]])
def test_a_kernel_sees_its_arguments_as_python_does(view):
    table, outs = view(np.arange(30, dtype=np.int16).reshape(5, 6)), np.zeros((2, 1))
    mixed = Mixed(np.float32(0.5), (np.arange(4), np.int8(-7)), None, np.True_)
    assert kernel(cached=False)(weighed)(table, mixed, outs[0]) == weighed(table, mixed, outs[1])
    assert outs[0] == outs[1]


def test_cached_kernels_run_without_numba():
    script = (
        "import sys, numpy, pcaimage\n"
        "pixels = numpy.random.default_rng(0).integers(0, 256, (40, 40, 3), 'uint8')\n"
        "pcaimage.decompress(pcaimage.compress(pixels, quality=50))\n"
        "pcaimage.decompress(pcaimage.compress(pixels, lossless=True))\n"
        "print('numba' in sys.modules)"
    )
    runs = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert "False\n" in runs


def test_bounds_are_checked_on_request_though_the_cache_is_warm(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import numpy\n"
        "from pcaimage.compiled.jit import kernel\n"
        "print(kernel()(lambda values: values[3])(numpy.arange(9)[:2]))"
    )
    runs = [
        subprocess.run([sys.executable, script], env=os.environ | checks, capture_output=True)
        for checks in ({}, {"NUMBA_BOUNDSCHECK": "1"})
    ]
    assert runs[0].stdout.strip() == b"3" and b"IndexError" in runs[1].stderr


STRIDED = np.arange(10)[::2]


def test_code_that_holds_an_address_is_refused():
    with pytest.raises(TypeError, match="pass it in"):
        kernel(cached=False)(lambda place: STRIDED[place])(1)
