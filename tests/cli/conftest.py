import json
import os
import shlex
import sys

import pytest
from click.testing import CliRunner
from PIL import Image

from pcaimage.cli import main


@pytest.fixture
def scratch(tmp_path, monkeypatch, photo):
    """Works in an empty folder but for `photo.png`, 96 pixels wide and 64 high."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo[80:144, 170:266]).save("photo.png")
    return tmp_path


@pytest.fixture
def run(scratch):
    """Runs a command line in this process, and checks its exit status."""

    def run(line, status=0, input=None):
        before = os.environ.copy()
        result = CliRunner().invoke(main, shlex.split(line), input, catch_exceptions=False)
        os.environ.clear()
        os.environ.update(before)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def records(run):
    """Runs a command line with `--json`, and parses each line strictly."""

    def records(line):
        lines = run(f"{line} --json").stdout.splitlines()
        return [json.loads(line, parse_constant=pytest.fail) for line in lines]

    return records


@pytest.fixture
def program():
    """The start of a command line for a separate process."""
    return [sys.executable, "-m", "pcaimage"]
