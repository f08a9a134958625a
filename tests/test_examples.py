import re
import runpy
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient

from pcaimage.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def output_of(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def output_of(name):
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out

    return output_of


def percentages(text):
    return [float(number) for number in re.findall(r"([\d.]+)%", text)]


def test_five_steps_agree_with_both_libraries(output_of):
    assert output_of("five_steps.py").count("the same scores: True") == 2


def test_one_component_separates_the_clusters(output_of):
    variable, first, second = percentages(output_of("two_clusters.py"))
    assert first == 100 and variable < 80 and second < 60
    result = CliRunner().invoke(main, "analyze clusters.npy --table --labels clusters.txt")
    assert "noise edge: k = 1\n" in result.stdout


def test_the_pipeline_helps_the_forest_and_can_be_searched(output_of):
    output = output_of("forest_pipeline.py")
    pixels, components = percentages(output)
    assert components > max(pixels, 85)
    assert "grid search chooses 20 components" in output


def test_the_notebook_runs_and_shows_what_it_claims():
    notebook = nbformat.read(EXAMPLES / "pca_on_a_picture.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    pairs = re.findall(r"error +([\d.]+), dropped variance +([\d.]+)", printed)
    assert len(pairs) == 4 and all(error == dropped for error, dropped in pairs)
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) == 2
    compression, denoising = (data["text/html"] for data in shown if "text/html" in data)
    assert "Recommended: k = " in compression
    assert "Recommended: the automatic denoiser" in denoising and "for k = 8" in denoising
