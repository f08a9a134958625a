"""Imports run downward only, and a kernel's cache sees every edit that could change it."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pcaimage

PACKAGE = Path(pcaimage.__file__).parent
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"reports", "pillow"},
    {"batch"},
    {"measuring", "api"},
    {"denoising", "files"},
    {"codec"},
]  # all other modules are the bottom layer
ONLY_IMPORTER = {"click": "cli", "matplotlib": "reports"}


def layer(name):
    return next((rank for rank, names in enumerate(LAYERS) if name in names), len(LAYERS))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_downward():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, *rest in imports(path):
            climbs = top == "pcaimage" and rest and layer(rest[0]) < layer(own)
            if climbs or ONLY_IMPORTER.get(top, own) != own:
                upward.append((path.name, top, *rest))
    assert not upward


@pytest.fixture
def run_kernel(tmp_path):
    (tmp_path / "numbers_used.py").write_text("ANSWER = 1")
    (tmp_path / "kernels.py").write_text(
        "import logging\n"
        "from numbers_used import ANSWER\n"
        "from pcaimage.compiled.jit import kernel\n"
        "logging.getLogger('pcaimage').addHandler(logging.StreamHandler())\n"
        "logging.getLogger('pcaimage').setLevel('INFO')\n"
        "print(kernel()(lambda: ANSWER)())\n"
    )
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}

    def run(**variables):
        command = [sys.executable, "-B", tmp_path / "kernels.py"]
        result = subprocess.run(
            command, env=environment | variables, capture_output=True, text=True
        )
        return result.stdout.strip(), "compiling" in result.stderr

    return run


def test_an_edit_beside_a_kernel_recompiles_it(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == [("1", True), ("1", False)]
    (tmp_path / "numbers_used.py").write_text("ANSWER = 2")
    assert run_kernel() == ("2", True)


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder follows XDG on Linux")
def test_an_install_that_cannot_be_written_uses_the_users_cache(run_kernel, tmp_path):
    (tmp_path / "__pycache__").touch()  # unlike permissions, this stops root too
    runs = [run_kernel(XDG_CACHE_HOME=str(tmp_path / "home")) for _ in range(2)]
    assert runs == [("1", True), ("1", False)]
    assert run_kernel(XDG_CACHE_HOME=str(tmp_path / "__pycache__")) == ("1", True)
