"""Seeds, tuning, sweeps, other splits, new metrics and frames, through the command."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sfumato
from sfumato import load_forecasts, load_scores
from sfumato.benchmarks.execution import execute
from sfumato.benchmarks.job import Result
from sfumato.benchmarks.plan import Request, plan
from sfumato.datasets.splits import RandomSplits
from sfumato.datasets.suite import read_suite
from sfumato.report.scoreboard import scoreboard

pytestmark = pytest.mark.usefixtures("inline")

METRIC = """
import sfumato

@sfumato.metric("miss")
def miss(forecast, y):
    return {} * abs(forecast.quantile(0.5) - y)
"""


def test_seeds_make_one_column_and_reuse_each_other(work):
    work.run("linear")
    work.run("linear", "--seed", "0-2")
    assert len(work.fits()) == 6
    scores = load_scores(work.path, reference=False)
    runs = scoreboard(scores).runs["linear", "diabetes"]
    np.testing.assert_allclose(runs.scores["crps"][:2], scores.groupby("split")["crps"].mean())
    assert runs.seed_sds["crps"] == pytest.approx(scores.groupby("split")["crps"].var().mean() ** 0.5)
    assert runs.finished == 2
    work.add_linear(sample="samples + 1")
    work.run("linear")
    assert len(work.results()) == 2  # the old version's other seeds are gone


def test_tuning_finds_the_right_spread_and_records_it(work):
    work.run("linear", "--tune", "spread=0.1,1,10")
    scores = load_scores(work.path, reference=False)
    assert set(scores["method"]) == {"linear[spread=0.1|1.0|10.0]"}
    assert [own["chosen"] for own in scores["tuning"]] == [{"spread": 1}] * 2
    assert all(
        0 < own["seconds"] < total for own, total in zip(scores["tuning"], scores["cpu_seconds"], strict=True)
    )
    work.cli("report", "--dataset", "diabetes")
    assert "spread=1.0 (2)" in (work.path / "report/tables/tuning.md").read_text()


@pytest.mark.parametrize(
    ("name", "grid"), [("linear", {"spread": [0.5, 1, 2]}), ("mdn", {"max_epochs": [1, 3], "width": [4, 8]})]
)
def test_test_targets_cannot_change_what_tuning_chooses(work, name, grid):
    overrides = {setting: {"tune": values} for setting, values in grid.items()}
    (job,) = plan(Request([name], ["diabetes"], [0], overrides), work.path)
    y, said = job.dataset.y.copy(), []
    y[RandomSplits().cut(len(y), 0)[1]] *= 10
    for data in (job.dataset, replace(job.dataset, y=y)):
        execute(replace(job, dataset=data), "cpu", said.append)
    first, second = (message.record for message in said if isinstance(message, Result))
    assert first.scores["crps"] < second.scores["crps"]
    assert first.tuning | {"seconds": 0} == second.tuning | {"seconds": 0}


def test_a_sweep_is_drawn(work):
    (suite := work.path / "s.toml").write_text(
        'methods = ["linear"]\ndatasets = ["diabetes"]\n[sweep]\nspread = [0.5, 1, 2]'
    )
    work.cli("run", "--suite", str(suite), "--splits", "0-1")
    assert set(work.results()["method"]) == {"linear", "linear[spread=0.5]", "linear[spread=2.0]"}
    work.cli("report", "--suite", str(suite), "--metric", "crps")
    assert "CRPS against spread" in (work.path / "report/README.md").read_text()


def test_the_shipped_sweep_is_sound():
    suite = read_suite(Path(__file__).parents[2] / "benchmarks/training-samples.toml")
    assert len(plan(Request(suite.methods, ["diabetes"], suite=suite), Path())) == 12


def test_the_test_uses_the_real_share_of_test_rows(work):
    work.run("linear,marginal", "--folds", "2")
    work.cli("report", "--dataset", "diabetes[folds=2]", "--metric", "mae")
    gaps = work.results().pivot(index="split", columns="method", values="mae").diff(axis=1)["marginal"]
    (test,) = pd.read_csv(work.path / "report/paired-tests.csv").itertuples()
    assert (test.metric, test.corrected_se) == (
        "mae",
        pytest.approx(gaps.std() * (1 / 2 + 1) ** 0.5, rel=1e-4),
    )
    assert (work.path / "report/figures/calibration.pdf").exists()


def test_a_new_metric_needs_no_training(work):
    work.run("linear")
    work.write("miss.py", METRIC.format(1))
    assert "Scored 2 split" in work.cli("rescore").stderr
    assert "Scored 0 split" in work.cli("rescore").stderr
    np.testing.assert_allclose(work.results()["miss"], work.results()["mae"], rtol=0.01)
    work.write("miss.py", METRIC.format(2))
    work.run("linear", "--splits", "0-2")
    np.testing.assert_allclose(work.results()["miss"], 2 * work.results()["mae"], rtol=0.01)
    assert len(work.fits()) == 3
    assert "miss" in work.cli("report", "--dataset", "diabetes", "--metric", "miss").stdout
    law, y = load_forecasts("linear", "diabetes", 1, workdir=work.path)
    assert law.crps(y).mean() == pytest.approx(work.results()["crps"][1], rel=0.002)


@pytest.mark.parametrize(
    ("factor", "cause"),
    [("y[:, None]", "a value for each"), ("float('nan')", "NaN"), ("1 / 0", "miss.py, line 6")],
)
def test_a_faulty_metric_is_named_and_loses_no_run(work, factor, cause):
    work.write("miss.py", METRIC.format(factor))
    assert cause in work.run("linear").stderr
    assert cause in work.cli("rescore", status=1).stderr
    assert len(work.results()) == 2


FRAMES = """
import numpy as np, sfumato

@sfumato.register("frames")
class Frames:
    takes_frames = True

    def fit(self, X, y, groups=None):
        assert X["size"].isna().any() and len(X["town"].cat.categories) > 100
        assert (groups is None) == ("site" in X)
        self.means = X.assign(y=y).groupby("town", observed=True)["y"].mean()

    def predict_distribution(self, X):
        means = X["town"].astype(object).map(self.means).fillna(0).to_numpy()
        return sfumato.Quantiles([0.1, 0.5, 0.9], means[:, None] + [0, 1, -1])
"""


@pytest.mark.filterwarnings("ignore")
def test_a_method_may_take_frames(work, monkeypatch):
    random = np.random.default_rng(0)
    town, path = random.integers(120, size=2400), work.path / "homes.csv"
    frame = pd.DataFrame(
        {"town": [f"t{own}" for own in town], "size": np.where(town % 7, random.random(2400), np.nan)}
    )
    frame.assign(site=random.choice(list("abcdef"), 2400), y=town).to_csv(path, index=False)
    work.write("frames.py", FRAMES)
    said = work.run("frames", "--dataset", str(path), "--target", "y", "--group", "site").stderr
    assert re.search(r"the quantiles of \d{3} row", said)
    assert work.results()["mae"].max() < 1e-9
    monkeypatch.chdir(work.path)
    X = pd.read_csv(path)
    model = sfumato.Regressor("frames", bounds=None).fit(X, X.pop("y"))
    np.testing.assert_allclose(model.predict(X), town, atol=1e-6)
