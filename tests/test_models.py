"""The manual names the models that ship, and no training can replace one."""

import argparse
import hashlib
import re
from pathlib import Path

import pytest

from training.output import output_folder

ROOT = Path(__file__).parents[1]


def test_the_manual_has_the_hash_of_every_model():
    page = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    assert {name: digest for digest, name in re.findall(r"^(\w{64})  (.+)$", page, re.M)} == {
        path.relative_to(ROOT).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in (ROOT / "pcaimage").rglob("*.np[yz]")
    }


def test_a_training_cannot_write_into_the_package(tmp_path):
    (tmp_path / "link").symlink_to(ROOT / "pcaimage" / "codec" / "planes")
    for folder in ROOT / "pcaimage" / "denoising" / "weights", tmp_path / "link":
        with pytest.raises(argparse.ArgumentTypeError, match="in the package"):
            output_folder(str(folder))
    assert output_folder(str(tmp_path / "new")).is_dir()
