from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sfumato.benchmarks.execution import execute
from sfumato.benchmarks.job import Result
from sfumato.benchmarks.plan import Request, plan
from sfumato.datasets.splits import RandomSplits
from sfumato.registry.builtin import BUILTIN


@pytest.mark.parametrize("name", BUILTIN)
def test_changing_test_targets_changes_no_prediction(name, quick):
    settings = vars(quick(name).settings)
    (job,) = plan(Request([name], ["bimodal"], [0], settings), Path())
    y = job.dataset.y.copy()
    y[RandomSplits().cut(len(y), 0)[1]] += 3
    said = []
    for data in (job.dataset, replace(job.dataset, y=y)):
        execute(replace(job, dataset=data), "cpu", said.append)
    first, second = (message.record for message in said if isinstance(message, Result))
    assert first.scores["rmse"] < second.scores["rmse"]
    assert first.scores["width90"] == second.scores["width90"]
    np.testing.assert_array_equal(first.densities, second.densities)
