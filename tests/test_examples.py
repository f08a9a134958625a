import re
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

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
