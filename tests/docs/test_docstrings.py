"""The API reference: every object in it has an example, and the example runs."""

import doctest
import pkgutil
import re
from pathlib import Path

import pytest

import sfumato

DOCS = Path(__file__).parents[2] / "docs"
PUBLIC = re.findall(r"auto(?:class|function|exception):: (\S+)", (DOCS / "api.rst").read_text())


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(pkgutil.resolve_name(name)):
        runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)


def test_the_reference_has_every_name_of_the_package():
    assert {f"sfumato.{name}" for name in sfumato.__all__} <= set(PUBLIC)
