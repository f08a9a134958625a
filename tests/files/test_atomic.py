import errno
import io
import os
import subprocess
import sys
import threading

import pytest

from pcaimage import FileError, files
from pcaimage.files import atomic
from pcaimage.picture.model import Picture


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    return path


def test_an_existing_file_is_replaced_only_with_force(existing):
    with pytest.raises(FileError, match="force=True"):
        files.write_bytes(existing, b"new")
    assert existing.read_bytes() == b"old"
    files.write_bytes(existing, b"new", force=True)
    assert existing.read_bytes() == b"new"
    assert list(existing.parent.iterdir()) == [existing]


def test_the_same_bytes_need_no_force(existing):
    files.write_bytes(existing, b"old")
    assert list(existing.parent.iterdir()) == [existing]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_not_overwritten_under_another_name(existing, link):
    link(existing, existing.with_name("alias"))
    with pytest.raises(FileError, match="never overwritten"):
        files.write_bytes(existing.with_name("alias"), b"new", force=True, inputs=[existing])
    assert existing.read_bytes() == b"old"


@pytest.mark.parametrize(
    "thrown, caught",
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), FileError)],
)
def test_a_failed_write_leaves_nothing(existing, thrown, caught):
    with pytest.raises(caught), atomic.writing(existing, force=True) as file:
        file.write(b"half")
        raise thrown
    assert existing.read_bytes() == b"old"
    assert list(existing.parent.iterdir()) == [existing]


def test_replacing_keeps_links_and_permissions(existing):
    existing.chmod(0o600)
    link = existing.with_name("link")
    link.symlink_to(existing)
    files.write_bytes(link, b"new", force=True)
    assert link.is_symlink() and existing.read_bytes() == b"new"
    assert existing.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name, cause", [("missing/out", "no such file"), (".", "folder")])
def test_an_unwritable_target_is_named(tmp_path, name, cause):
    with pytest.raises(FileError, match=f"{tmp_path}.*{cause}"):
        files.write_bytes(tmp_path / name, b"new")


def test_a_named_pipe_is_written_through_and_read(tmp_path, noise):
    pipe, pixels = tmp_path / "pipe", noise((5, 6))
    os.mkfifo(pipe)
    writer = threading.Thread(target=files.write_pages, args=(pipe, [Picture(pixels)]))
    writer.start()
    assert (files.read_picture(pipe).pixels == pixels).all()
    writer.join()
    assert pipe.is_fifo()


@pytest.mark.parametrize("dtype, start", [("uint8", b"\x89PNG"), ("float32", b"\x93NUM")])
def test_standard_streams(monkeypatch, capsysbinary, noise, dtype, start):
    pixels = noise((5, 6), dtype)
    files.write_pages("-", [Picture(pixels)])
    data = capsysbinary.readouterr().out
    assert data.startswith(start)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert (files.read_picture("-").pixels == pixels).all()


def no_links(*arguments):
    raise OSError(errno.EPERM, "Operation not permitted")


@pytest.mark.parametrize("link", [os.link, no_links])
def test_of_two_writers_only_one_claims_a_name(tmp_path, monkeypatch, link):
    def rival_comes_first(partial, final):
        final.write_bytes(b"theirs")
        link(partial, final)

    monkeypatch.setattr(os, "link", link)
    files.write_bytes(tmp_path / "free", b"ours")
    monkeypatch.setattr(os, "link", rival_comes_first)
    with pytest.raises(FileError, match="already exists"):
        files.write_bytes(tmp_path / "taken", b"ours")
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert found == {"free": b"ours", "taken": b"theirs"}


def test_companions_appear_together_or_not_at_all(existing):
    with pytest.raises(FileError), atomic.writing_all([existing.with_name("a"), existing]) as both:
        both[1].write(b"new")
    assert list(existing.parent.iterdir()) == [existing]


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_thread_that_goes_on_after_all_is_abandoned_leaves_nothing(tmp_path, moment):
    script = """
import os, sys, threading
from pcaimage.files import atomic

def abandon_at(moment):
    if moment == sys.argv[1]:
        stopper = threading.Thread(target=atomic.abandon_all)
        stopper.start()
        stopper.join()
        threading.Timer(0.2, os._exit, [0]).start()

os.fsync = lambda _: abandon_at("during")
abandon_at("before")
with atomic.writing("out") as file:
    file.write(b"whole")
"""
    command = [sys.executable, "-c", script, moment]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60).returncode == 0
    assert not [*tmp_path.iterdir()]
