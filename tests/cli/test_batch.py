import io
import json
import os
import pty
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import pcaimage
from pcaimage import parallel
from pcaimage.batch import cluster
from pcaimage.cli import console, main


@pytest.fixture
def many(run, images):
    """A folder that takes long enough to be disturbed midway."""
    run("compress photo.png -o warm.pcai")
    Path("in").mkdir()
    for number in range(16):
        shutil.copy(images / "photo.png", f"in/{number}.png")
    return 16


@pytest.fixture
def start():
    """Starts processes, and ends those that are left."""
    started = []

    def hear_signals():  # a background job, or one under nohup, passes on its deafness
        for number in signal.SIGINT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    def start(*command, **options):
        usual = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": hear_signals}
        started.append(subprocess.Popen(command, start_new_session=True, **usual | options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate(timeout=60)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def whole_outputs():
    """How many files `out` holds, each of which must decode."""
    return len([pcaimage.decompress(path.read_bytes()) for path in Path("out").iterdir()])


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


def test_a_tree_is_mirrored_past_a_bad_file_and_then_resumed(run):
    Path("in/été").mkdir(parents=True)
    shutil.copy("photo.png", "in/a b.PNG")
    shutil.copy("photo.png", "in/été/写真.png")
    Path("in/bad.jpg").write_text("no")
    result = run("compress in -r -o out --json", 1)
    written = {json.loads(line)["output"] for line in result.stdout.splitlines()}
    assert written == {"out/a b.pcai", "out/été/写真.pcai"}
    error, summary = result.stderr.splitlines()
    saved = 2 * Path("photo.png").stat().st_size - sum(Path(p).stat().st_size for p in written)
    assert error.startswith("Error: in/bad.jpg: ")
    assert summary.startswith("3 files: 2 done, 1 failed (in/bad.jpg)")
    assert f"{saved:,} saved" in summary

    shutil.copy("photo.png", "in/bad.jpg")
    assert "1 done, 2 skipped" in run("compress in -r -o out --skip-existing").stderr
    assert Path("out/bad.pcai").read_bytes() == Path("out/a b.pcai").read_bytes()


def test_a_shared_output_stops_the_batch_before_any_work(run):
    shutil.copy("photo.png", "photo.jpg")
    assert "photo.pcai" in run("compress photo.png photo.jpg", 1).stderr
    assert not Path("photo.pcai").exists()


def test_pipes_carry_the_file_and_nothing_else(run):
    run("compress photo.png")
    compressed = run("compress -", input=Path("photo.png").read_bytes())
    assert compressed.stdout_bytes == Path("photo.pcai").read_bytes()
    assert "PSNR" in compressed.stderr
    decoded = Image.open(io.BytesIO(run("decompress photo.pcai -o -").stdout_bytes))
    assert np.array_equal(decoded, pcaimage.decompress(compressed.stdout_bytes))


@pytest.mark.parametrize("line", ["- photo.png", "- -k 5,10", "- --json", ". -o -"])
def test_what_a_pipe_cannot_carry_is_refused(run, line):
    assert run(f"compress {line}", 2, input=b"").stdout == ""


def test_a_killed_worker_fails_one_file_at_most(many, start, program):
    process = start(*program, "compress", "in", "-o", "out", "-j", "2", text=True)
    process.stdout.readline()
    workers_of(process)[0].kill()
    _, errors = process.communicate()
    assert process.returncode == 1
    assert f"{many - 1} done, 1 failed" in errors
    assert "the process died" in errors


@pytest.mark.parametrize("how", ["ctrl-c", "hang-up", "terminate"])
def test_an_interrupted_batch_leaves_whole_files_and_no_process(many, start, program, how):
    process = start(*program, "compress", "in", "-o", "out", "-j", "2", text=True)
    process.stdout.readline()
    workers = workers_of(process)
    number = {"ctrl-c": signal.SIGINT, "hang-up": signal.SIGHUP, "terminate": signal.SIGTERM}[how]
    (os.kill if how == "terminate" else os.killpg)(process.pid, number)
    _, errors = process.communicate()
    assert process.returncode == 128 + number
    assert errors == ("Error: interrupted\n" if how == "ctrl-c" else "")
    assert 0 < whole_outputs() < many
    assert not any(worker.is_running() for worker in workers)


def test_workers_do_not_outlive_a_killed_parent(many, start, program):
    process = start(*program, "compress", "in", "-o", "out", "-j", "1")
    process.stdout.readline()
    process.kill()
    process.communicate(timeout=60)  # returns once no worker holds the pipes
    assert len(list(Path("out").glob("*.pcai"))) < many


def test_a_full_disk_leaves_no_file(many, program):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    command = [*program, "compress", "photo.png", "-o", "out"]
    done = subprocess.run(command, preexec_fn=allow_small_files, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: photo.png: cannot write out/photo.pcai")
    assert whole_outputs() == 0


def test_a_terminal_gets_a_progress_bar(many, start, program):
    ours, theirs = pty.openpty()
    start(*program, "compress", "in/0.png", "in/1.png", "-j", "1", stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"###---" in shown
    assert b"1/2" in shown


def test_the_shell_completes_commands_and_choices(monkeypatch, capsys):
    monkeypatch.setenv("_PCAIMAGE_COMPLETE", "bash_complete")
    for words, expected in [
        ("pcaimage dec", "decompress"),
        ("pcaimage compress --tune v", "visual"),
    ]:
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        with pytest.raises(SystemExit):
            main.main([], prog_name="pcaimage")
        assert capsys.readouterr().out.split() == [f"plain,{expected}"]


@pytest.fixture
def dask(start, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("cluster")
    # Dask serves health checks over HTTP even with no dashboard.
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    options = {"cwd": elsewhere, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return lambda *arguments: start(sys.executable, "-m", "dask", *arguments, *local, **options)


@pytest.fixture
def scheduler(dask, tmp_path_factory):
    """Its process and its address."""
    contact = tmp_path_factory.mktemp("contact") / "scheduler.json"
    process = dask("scheduler", "--port", "0", "--scheduler-file", contact)
    wait_until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    return process, json.loads(contact.read_text())["address"]


def test_a_dask_cluster_finishes_after_losing_a_worker(many, start, program, dask, scheduler):
    from distributed import Client

    _, address = scheduler
    doomed, _ = (dask("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2))
    with Client(address) as client:
        client.wait_for_workers(2, timeout=120)
    process = start(*program, "compress", "in", "-o", "out", "--scheduler", address, text=True)
    process.stdout.readline()
    doomed.kill()
    assert len(list(Path("out").glob("*.pcai"))) < many
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, f"{many} done, 0 failed" in errors) == (0, True), errors
    assert len({Path(f"out/{number}.pcai").read_bytes() for number in range(many)}) == 1


def test_an_absent_scheduler_gets_one_line(run, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = run(f"compress photo.png --scheduler {address}", 1)
    assert result.stderr == f"Error: no Dask scheduler answers at {address}\n"


def test_a_missing_extra_gets_the_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in run("compress photo.png --scheduler x", 1).stderr


def test_a_lost_scheduler_ends_the_run_with_one_line(scratch, start, program, scheduler):
    process, address = scheduler
    Path("in").mkdir()
    for number in range(300):
        Path(f"in/{number}.png").touch()
    batch = start(*program, "compress", "in", "--scheduler", address, text=True)
    assert "waiting for a worker" in batch.stderr.readline()
    process.kill()
    assert batch.wait(timeout=60) == 1
    lost = f"Error: the Dask scheduler at {address} was lost: --skip-existing resumes the run\n"
    assert batch.stderr.read() == lost


def test_jobs_sent_as_the_scheduler_goes_print_no_tracebacks(scheduler):
    # Dask's thread is held until the jobs are queued, so they meet a line that has just closed.
    script = """
import sys, threading
import psutil
from pcaimage.batch.cluster import cluster_executor

with cluster_executor(sys.argv[1]) as executor:
    client, queued = executor._client, threading.Event()
    client.loop.add_callback(lambda: (queued.wait(), client.scheduler_comm.comm.abort()))
    futures = [executor.submit(abs, number) for number in range(3)]
    psutil.Process(int(sys.argv[2])).kill()
    queued.set()
    print(futures[-1].exception())
"""
    process, address = scheduler
    command = [sys.executable, "-c", script, address, str(process.pid)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "was lost" in ended.stdout
    assert ended.stderr == f"waiting for a worker to join {address}\n"


def test_a_name_that_the_console_cannot_encode_is_escaped(run, program):
    run("compress photo.png -o 写真.pcai")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u5199\u771f.pcai: " in subprocess.check_output(
        [*program, "info", "."], env=environment
    )


@pytest.mark.parametrize("redirect", ["2>&-", "2>/dev/full"])
def test_a_dead_stderr_fails_nothing(run, program, redirect):
    run("compress photo.png")
    command = ["sh", "-c", f'"$@" {redirect}', "sh", *program, "info", "photo.pcai", "photo.pcai"]
    assert subprocess.check_output(command).count(b"checksums good") == 2


def test_outputs_keep_the_inputs_time(run):
    long_ago = 1_000_000_000_123_456_000
    os.utime("photo.png", ns=(long_ago, long_ago))
    run("compress photo.png")
    run("decompress photo.pcai")
    assert {path.stat().st_mtime_ns for path in Path().iterdir()} == {long_ago}


@pytest.mark.parametrize(
    "line, cause",
    [
        ("compress photo.png -o notes.pcai", "already exists"),
        ("compress photo.png -o absent/a.pcai", "no such file"),
        ("decompress photo.pcai -o notes.png", "already exists"),
        ("decompress photo.pcai -o photo.png/a.png", "not a directory"),
        ("denoise photo.png -o notes.png", "already exists"),
    ],
)
def test_an_unfit_output_is_refused_before_the_work(run, monkeypatch, line, cause):
    run("compress photo.png")
    for name in "notes.pcai", "notes.png":
        Path(name).write_text("something else")
    tiles_done = []

    def note(done, total):
        tiles_done.append(done)

    monkeypatch.setattr(console, "progress_bar", lambda _: parallel.using(progress=note))
    assert cause in run(line, 1).stderr
    assert not tiles_done
    run("decompress photo.pcai")
    assert tiles_done


def test_a_rerun_is_no_error_and_a_terminal_is_told_first(run, program):
    run("compress photo.png")
    assert run("compress photo.png").stderr == ""
    ours, theirs = pty.openpty()
    done = subprocess.run([*program, "compress", "photo.png", "--quality", "30"], stderr=theirs)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 1
    assert shown.index("photo.pcai exists already") < shown.index("--force replaces it")
