"""Imports run downward only, and a kernel's cache sees every edit that could change it."""

import ast
import graphlib
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path
from types import CodeType, ModuleType

import pytest

import pcaimage

PACKAGE = Path(pcaimage.__file__).parent
TRAINING = Path(__file__).parent.parent / "training"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"batch", "pillow", "zarr"},
    {"api"},
    {"reports"},
    {"denoising", "files"},
    {"codec"},
    {"metrics", "pca"},
    {"picture", "compiled"},
    {"checks", "limits", "parallel"},
    {"errors", "wording"},
]  # a room may import itself, and the rooms in the rows below its own
RANK = {room: rank for rank, rooms in enumerate(LAYERS) for room in rooms}
ONLY_IMPORTERS = {"click": {"cli"}, "matplotlib": {"reports", "api"}}


def modules_in(folder):
    paths = {path: path.relative_to(folder.parent).with_suffix("") for path in folder.rglob("*.py")}
    return {".".join(name.parts).removesuffix(".__init__"): path for path, name in paths.items()}


MODULES = {name: path for name, path in modules_in(PACKAGE).items() if name != "pcaimage"}


def imports(name):
    """Every module that this one imports, inside functions and for types too."""
    for node in ast.walk(ast.parse(MODULES[name].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def room(name):
    return name.split(".")[1]


def test_imports_run_downward():
    upward = [
        (name, other)
        for name in MODULES
        for other in imports(name)
        if other == "pcaimage"
        or (
            other in MODULES and room(other) != room(name) and RANK[room(other)] <= RANK[room(name)]
        )
        or room(name) not in ONLY_IMPORTERS.get(other.split(".")[0], RANK)
    ]
    assert not upward


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({name: set(imports(name)) for name in MODULES})
    assert set(order.static_order()) >= set(MODULES)  # a circle raises, and is named


def names_used(code):
    yield from code.co_names
    for inner in code.co_consts:
        yield from names_used(inner) if isinstance(inner, CodeType) else ()


def foreign_names(name):
    """The module's globals that come from, or are computed from, outside its cache's folders."""
    watched = MODULES[name].parent, PACKAGE / "compiled"
    foreign = set()
    for node in ast.parse(MODULES[name].read_text()).body:
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                path = MODULES.get(f"{node.module}.{alias.name}") or MODULES.get(node.module)
                if path and path.parent not in watched:
                    foreign.add(alias.asname or alias.name)
        elif isinstance(node, ast.Assign):
            names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            if names & foreign:
                stored = (part for target in node.targets for part in ast.walk(target))
                foreign |= {part.id for part in stored if isinstance(part, ast.Name)}
    return foreign


def test_a_kernel_uses_only_what_its_cache_watches():
    kernels, unwatched = 0, []
    for name in MODULES:
        if "pcaimage.compiled.jit" in imports(name):
            for value in vars(importlib.import_module(name)).values():
                if not isinstance(value, ModuleType) and hasattr(value, "py_func"):
                    kernels += 1
                    function = value.py_func
                    used = set(names_used(function.__code__))
                    unwatched += [(name, n) for n in used & foreign_names(function.__module__)]
    assert kernels > 100 and not unwatched


def test_the_training_scripts_find_every_name_that_they_import():
    # They need PyTorch and OpenCV only to run, and those are too large to install for this.
    script = (
        "import importlib, sys, unittest.mock\n"
        "for name in 'cv2', 'torch', 'torch.nn', 'torch.nn.functional':\n"
        "    sys.modules[name] = unittest.mock.MagicMock(Tensor=object)\n"
        "print(len([importlib.import_module(name) for name in sys.argv[1:]]))"
    )
    names = list(modules_in(TRAINING))
    printed = subprocess.check_output([sys.executable, "-c", script, *names], cwd=TRAINING.parent)
    assert int(printed) == len(names) > 10


def test_the_public_names_need_only_the_plain_import():
    script = "import pcaimage as p; print(p.__version__, all(getattr(p, n) for n in p.__all__))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == [importlib.metadata.version("pcaimage"), "True"]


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
