import itertools
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.gaussian_process.kernels import Matern
from sklearn.tree import ExtraTreeRegressor

from sfumato import InputError, Regressor, load
from sfumato.benchmarks.execution import execute
from sfumato.benchmarks.job import Result
from sfumato.benchmarks.plan import Request, plan
from sfumato.datasets.splits import RandomSplits
from sfumato.methods.pool import method as pool
from sfumato.methods.pool.forest import Trees, leaf_ranges
from sfumato.methods.pool.process import covariance
from sfumato.registry.lookup import find

CHEAP = ["boosting", "forest", "process"]


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (count, 3))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] + 0.1 * random.normal(size=count)


def test_test_targets_change_no_weight_and_no_forecast(monkeypatch):
    (job,) = plan(Request(["pool"], ["bimodal"], [0], {"effort": 0.02}), Path())
    y, said, tables, weigh = job.dataset.y.copy(), [], [], pool.Pool._weigh
    y[RandomSplits().cut(len(y), 0)[1]] += 3
    monkeypatch.setattr(
        pool.Pool, "_weigh", lambda self, *args: weigh(self, *args) or tables.append(self.table)
    )
    for data in (job.dataset, replace(job.dataset, y=y)):
        execute(replace(job, dataset=data), "cpu", said.append)
    first, second = (message.record for message in said if isinstance(message, Result))
    assert first.scores["crps"] < second.scores["crps"]
    assert (tables[0], first.densities) == (tables[1], second.densities)


def test_weight_goes_to_the_member_that_suits_the_table():
    X, y = rows(400)
    copies = np.random.default_rng(0).integers(100, size=400)
    smooth = Regressor(settings={"members": CHEAP}).fit(X, y)
    recalled = Regressor(settings={"members": CHEAP}).fit(
        X[copies], np.random.default_rng(1).normal(size=100)[copies]
    )
    assert (smooth.members_["weight"].idxmax(), recalled.members_["weight"].idxmax()) == ("process", "forest")
    assert smooth.members_["weight"].sum() == pytest.approx(1)
    assert smooth.crps(*rows(500, 1)).mean() < 1.2 * 0.1 / np.sqrt(np.pi)


@pytest.mark.parametrize("name", CHEAP)
def test_out_of_fold_forecasts_have_not_seen_their_rows(name):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(150, 20)), random.normal(size=150)
    method = find(name).create({})
    method.fit(X[None], y[None], [0])
    assert np.corrcoef(method.out_of_fold(0, X, np.arange(150)).mean(), y)[0, 1] < 0.25


@pytest.mark.parametrize("targets", [1, 2])
def test_any_built_in_method_is_a_member_and_is_saved(targets, tmp_path):
    X, y = rows(80)
    model = Regressor(settings={"members": ["pbp-mv", "marginal", "forest"]}).fit(
        X, np.c_[y, X[:, 2]][:, :targets]
    )
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(load(tmp_path / "model").predict_table(X), model.predict_table(X))
    assert model.members_["score"].idxmax() == "marginal"


@pytest.mark.usefixtures("inline")
def test_a_drop_in_member_is_part_of_the_key(work):
    arguments = ("pool", "--set", "members=linear,marginal", "--splits", "0")
    work.run(*arguments)
    assert "0 splits to run" in work.run(*arguments).stderr
    work.add_linear(sample="samples + 1")
    assert "1 splits to run" in work.run(*arguments).stderr
    assert "unknown member 'lineer'" in work.run("pool", "--set", "members=lineer", status=1).stderr


def test_a_member_that_refuses_the_table_drops_out(monkeypatch):
    monkeypatch.setattr("sfumato.methods.peers.gp.MAX_GP_ROWS", 10)
    assert list(Regressor(settings={"members": ["gp", "forest"]}).fit(*rows(50)).members_.index) == ["forest"]
    with pytest.raises(InputError, match="gp takes at most 10"):
        Regressor(settings={"members": ["gp"]}).fit(*rows(50))


@pytest.mark.parametrize(("reports", "members"), [(3, ["marginal"]), (150, ["forest"])])
def test_the_time_limit_keeps_what_has_finished(reports, members, monkeypatch):
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    model = Regressor(settings={"members": ["forest", "process"], "time_limit": reports}).fit(*rows(60))
    assert list(model.members_.index) == members


def test_leaves_are_scikit_learns():
    X, y = (part.astype(np.float32) for part in rows(200))
    tree = ExtraTreeRegressor(min_samples_split=9, random_state=0).fit(X, y)
    trees, new = Trees.of([tree.tree_] * 2, X, [np.arange(200)] * 2), rows(30, 1)[0].astype(np.float32)
    for function in (leaf_ranges, leaf_ranges.__wrapped__):
        means = [y[trees.rows[1, start:end]].mean() for start, end in function(trees, new, 1)[:, 1]]
        np.testing.assert_allclose(means, tree.predict(new), atol=1e-5)
    np.testing.assert_array_equal(leaf_ranges(trees, new, 30), leaf_ranges.__wrapped__(trees, new, 30))


def test_the_covariance_is_a_matern_plus_a_line():
    X, _ = rows(7)
    expected = 2 * Matern(3**0.5, nu=1.5)(X) + 0.5 * (X @ X.T + 1)
    np.testing.assert_allclose(
        covariance(torch.tensor(X), torch.tensor(X), torch.tensor([2, 0.5])), expected, atol=1e-6
    )
