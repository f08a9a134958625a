import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pcaimage.reports.commands import quoted

NAMES = ["a b", "it's", "$(touch x)`id`;&|*!", 'say "写真"', "a\nb\x1b[0m7", "\udcff.png", "~", "#"]


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_a_shell_reads_back_every_name(tmp_path):
    words = " ".join(quoted(Path(name), windows=False) for name in [*NAMES, "-f"])
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {words}"], cwd=tmp_path)
    assert printed.split(b"\0")[:-1] == [*map(os.fsencode, [*NAMES, "./-f"])]
    assert words.isprintable()


def test_names_on_windows():
    words = [quoted(name, windows=True) for name in (r"C:\a\b.png", "a & b.png", "$x's.png")]
    assert words == [r"C:\a\b.png", '"a & b.png"', "'$x''s.png'"]
