import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sfumato.cli import main
from sfumato.methods.pool.method import Pool, PoolSettings

README = (Path(__file__).parents[2] / "README.md").read_text()
_, METHOD_COMMANDS, DATA_COMMANDS = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
METHOD_CODE, DATA_CODE = re.findall(r"```python\n(.*?)```", README, re.DOTALL)


@pytest.mark.usefixtures("inline")
def test_your_own_method(work):
    work.write("my_line.py", METHOD_CODE)
    for command in METHOD_COMMANDS.replace("yacht", "diabetes --splits 0-1").splitlines():
        printed = work.cli(*shlex.split(command)[1:]).stdout
    assert "my-line" in printed


def test_your_own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Pool, "defaults", PoolSettings(effort=0.02))
    area = np.random.default_rng(0).uniform(30, 200, 60)
    pd.DataFrame({"area": area, "town": ["a", "b"] * 30, "price": 3 * area}).to_csv("houses.csv", index=False)
    for command in DATA_COMMANDS.splitlines():
        result = CliRunner().invoke(main, shlex.split(command.split(">")[0])[1:], catch_exceptions=False)
        assert result.exit_code == 0
    assert result.stdout.startswith("mean,median,lower,upper")
    names = {}
    exec(DATA_CODE, names)
    assert names["bounds"].shape == (60, 2)
