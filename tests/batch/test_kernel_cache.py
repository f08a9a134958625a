"""A bad kernel cache costs a compilation, and never the result."""

import errno
from pathlib import Path

import numba
import pytest

from pcaimage.compiled.jit import kernel


def doubled(value):
    return 2 * value


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Calls the kernel as a new process would, and counts the signatures that it compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def compilations(*values):
        fresh = kernel()(doubled)
        assert [fresh(value) for value in values] == [2 * value for value in values]
        return sum(fresh.stats.cache_misses.values())

    return compilations


def test_each_signature_is_compiled_once(compilations):
    assert [compilations(3), compilations(3, 0.25), compilations(0.25, 3)] == [1, 1, 0]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:500] + bytes(500) + content[1000:],
    ],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_file_is_compiled_anew_and_replaced(compilations, tmp_path, spoil):
    compilations(3)
    (saved,) = tmp_path.rglob("*.nb*")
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
