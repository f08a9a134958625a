import logging
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pcaimage import PictureError, limits
from pcaimage.api.jobs import Job
from pcaimage.batch.runner import WorkerPool, run_jobs
from pcaimage.batch.tasks import Task
from pcaimage.files import atomic


def act_as_named(job):
    logging.getLogger("pcaimage").info("starting %s", job.name)
    if job.name.startswith("dies"):
        os._exit(9)
    if job.name == "bad":
        raise PictureError("not a picture")
    return [{"process": os.getpid(), "pages": limits.current().pages}]


def run(executor, *names):
    jobs = [Job(name, Path(name), Path(name)) for name in names]
    with executor:
        return {done.job.name: done for done in run_jobs(Task(act_as_named), jobs, executor)}


def test_a_dead_worker_or_a_bad_file_fails_only_its_own_job():
    outcomes = run(WorkerPool(2), "a", "dies", "dies too", "bad", "b", "c")
    errors = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
    assert errors.keys() == {"dies", "dies too", "bad"}
    assert "died" in errors["dies"]
    assert errors["bad"] == "not a picture"
    assert all(outcomes[name].results[0]["process"] != os.getpid() for name in "abc")


def test_workers_are_reused_and_get_the_limits():
    with limits.allowing(pages=7):
        records = [outcome.results[0] for outcome in run(WorkerPool(1), *"abc").values()]
    assert records == [{"process": records[0]["process"], "pages": 7}] * 3


def test_each_job_keeps_its_own_notices_on_shared_threads():
    for name, outcome in run(ThreadPoolExecutor(4), *"abcdefgh").items():
        assert outcome.notices == [f"starting {name}"]


def announce_compiling(job):
    from pcaimage.compiled.cache import _announce_compiling

    _announce_compiling()
    return []


def test_workers_announce_a_first_run_once(capfd):
    jobs = [Job(name, Path(name), Path(name)) for name in "abcd"]
    with WorkerPool(2) as pool:
        assert not any(done.error for done in run_jobs(Task(announce_compiling), jobs, pool))
    assert capfd.readouterr().err.count("First run") == 1


def write_for_ever(path):
    with atomic.writing(path):
        while True:
            time.sleep(0.01)


def test_a_stopped_worker_tidies_up(tmp_path, monkeypatch):
    # On Windows, any signal ends a process at once.
    monkeypatch.setattr(os, "kill", lambda process, _, kill=os.kill: kill(process, signal.SIGKILL))
    with pytest.raises(KeyboardInterrupt), WorkerPool(1) as pool:
        future = pool.submit(write_for_ever, tmp_path / "out")
        while not any(tmp_path.iterdir()) and not future.done():
            time.sleep(0.01)
        raise KeyboardInterrupt
    assert "died" in str(future.exception())
    assert not any(tmp_path.iterdir())
