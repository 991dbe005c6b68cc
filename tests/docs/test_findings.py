"""The quick experiments behind docs/findings.md, which reach into the methods' insides."""

import re
import runpy
from pathlib import Path

import pytest

from sfumato.datasets import catalogue

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def parts():
    return runpy.run_path(str(ROOT / "benchmarks/findings.py"))["PARTS"]


def test_the_page_has_the_figures_of_the_kde_experiment(parts, capsys):
    parts["kde"]()
    figures = re.findall(r"\d\.\d+", capsys.readouterr().out)
    page = (ROOT / "docs/findings.md").read_text(encoding="utf-8")
    assert len(figures) == 8
    assert [figure for figure in figures if figure not in page] == []


def test_the_page_has_the_references_comparison_on_other_tables(parts, capsys):
    parts["elsewhere"]()
    rows = capsys.readouterr().out
    assert rows.count("\n") == 7
    assert rows in (ROOT / "docs/findings.md").read_text(encoding="utf-8")


def test_training_does_not_find_the_runaway(parts, capsys, monkeypatch):
    offline = catalogue.load("diabetes", Path())
    monkeypatch.setattr(catalogue, "load", lambda *_: offline)
    parts["runaway"]()
    losses = re.findall(r"loss (\S+) after", capsys.readouterr().out)
    assert [float(loss) > 0 for loss in losses] == [True, True]
