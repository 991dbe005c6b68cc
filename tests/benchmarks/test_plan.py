from types import SimpleNamespace

import numpy as np
import pytest

from sfumato.benchmarks.plan import Request, plan
from sfumato.benchmarks.schedule import _reference_seconds, cost, schedule
from sfumato.datasets import catalogue
from sfumato.datasets.dataset import Dataset
from sfumato.datasets.splits import RandomSplits
from sfumato.datasets.suite import read_suite
from sfumato.datasets.uci import UCI
from sfumato.errors import InputError


@pytest.fixture(autouse=True)
def loaded(monkeypatch):
    """Datasets of the right size with no content, and a list of those that were asked for."""
    names = []

    def load(name, workdir, options, tables):
        names.append(name)
        shape = (UCI[name].rows, UCI[name].features) if name in UCI else (500_000, 90)
        return Dataset(
            name,
            np.broadcast_to(0.0, shape),
            np.zeros(shape[0]),
            name,
            RandomSplits(5 if name == "protein" else 20),
        )

    monkeypatch.setattr(catalogue, "load", load)
    return names


def cells(work, methods, datasets, **details):
    return [job.cell for job in plan(Request(methods, datasets, **details), work.path)]


@pytest.mark.parametrize(
    ("method", "dataset", "expected"),
    [
        ("wcps", "yacht", {"weight_decay": 1e-4}),
        ("mdn", "wine", {"weight_decay": 1e-6}),
        ("dropout", "naval", {"taus": [30000, 40000, 50000], "width": 50, "max_epochs": 4000}),
        ("dropout", "protein", {"taus": [0.025, 0.05, 0.075], "width": 100, "max_epochs": 2000}),
        ("dropout", "large", {"taus": []}),
        ("pbp-mv", "wine", {"max_epochs": 50}),
        ("pbp-mv", "energy", {"max_epochs": 180, "width": 50}),
        ("pbp-mv", "protein", {"max_epochs": 180, "width": 100}),
    ],
)
def test_the_protocol_applies_and_is_no_variant(work, method, dataset, expected):
    [cell] = cells(work, [method], [dataset])
    assert expected.items() <= cell.settings.items()
    assert "[" not in cell.method


@pytest.mark.parametrize(
    ("details", "label"),
    [
        ({"overrides": {"width": 50}}, "wcrps"),
        ({"overrides": {"width": 20, "weighted": False}}, "wcrps[weighted=false,width=20]"),
        ({"overrides": {"weight_decay": 1e-4}}, "wcrps[weight_decay=0.0001]"),
        ({"seeds": [3]}, "wcrps[seed=3]"),
    ],
)
def test_a_variant_has_one_label_on_all_datasets(work, details, label):
    assert {cell.method for cell in cells(work, ["wcrps"], ["yacht", "wine"], **details)} == {label}


def test_a_setting_goes_to_the_methods_that_have_it(work):
    planned = cells(work, ["mdn", "marginal"], ["yacht"], overrides={"max_epochs": 2})
    assert [cell.method for cell in planned] == ["mdn[max_epochs=2]", "marginal"]


def test_a_users_suite_builds_on_the_protocol_under_its_own_label(work):
    path = work.path / "tuned.toml"
    path.write_text(
        'methods = ["mdn", "wcps"]\ndatasets = ["yacht", "wine"]\n'
        '[[settings]]\nmethods = ["mdn"]\ndatasets = ["yacht"]\nset = { width = 7 }'
    )
    suite = read_suite(path)
    planned = cells(work, suite.methods, suite.datasets, suite=suite)
    assert [(c.method, c.settings["width"], c.settings["weight_decay"]) for c in planned] == [
        ("mdn[tuned]", 7, 1e-4),
        ("wcrps-e", 50, 1e-4),
        ("mdn[tuned]", 50, 1e-6),
        ("wcrps-e", 50, 1e-6),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [", "Invalid"),
        ('method = ["mdn"]', "unknown field `method`"),
        ('methods = "mdn"\ndatasets = ["wine"]', "Expected `array`.*methods"),
        ('methods = ["mdn"]\ndatasets = ["wine"]\n[settings]\nwidth = 3', "Expected `array`.*settings"),
        ('methods = ["mdn"]\ndatasets = ["wine"]\n[[settings]]\ndatasets = ["vine"]\nset = {}', "'vine'"),
    ],
)
def test_a_faulty_suite_is_explained(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match=rf"s\.toml.*{message}"):
        read_suite(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--method", "wcrpz"], ["'wcrpz'", "wcrps-e", "linear"]),
        (["--dataset", "yact"], ["'yact'", "yacht"]),
        (["--set", "widht=3"], ["'widht'", "width"]),
        (["--set", "width=wide"], ["wcrps", "whole number"]),
        (["--set", "test_draws=1e12"], ["test_draws", "100000"]),
        (["--set", "width"], ["KEY=VALUE"]),
        (["--method", "linear", "--set", "spread=wide"], ["linear", "a number"]),
        (["--dataset", "protein", "--splits", "5"], ["protein", "0-4"]),
        (["--splits", "4-2"], ["0-19"]),
        (["--splits", "0-99999999999"], ["0-19"]),
        (["--device", "tpu"], ["cpu", "cuda"]),
        (["--jobs", "0"], ["1<=x"]),
        (["--target", "y"], ["for files"]),
    ],
)
def test_a_bad_request_is_refused_before_any_work(work, loaded, arguments, words):
    result = work.run("wcrps", *arguments, status=None)
    assert result.exit_code != 0
    assert all(word in result.stderr for word in words)
    assert loaded in ([], ["protein"])  # which alone knows its splits
    assert not (work.path / "results").exists()


def pool(processors, device):
    return SimpleNamespace(device=device, processors=lambda device: processors)


def blocks(work, methods, datasets, processors, device="cpu"):
    return [
        len(job.splits)
        for job in schedule(plan(Request(methods, datasets), work.path), pool(processors, device))
    ]


def test_block_sizes(work):
    assert blocks(work, ["wcrps"], ["yacht"], 1) == [20]
    assert blocks(work, ["wcrps"], ["yacht"], 3) == [7, 7, 6]
    assert blocks(work, ["linear"], ["yacht"], 1) == [1] * 20
    assert blocks(work, ["wcrps"], ["protein"], 1) == [2, 2, 1]
    assert blocks(work, ["wcrps"], ["protein"], 1, "cuda") == [5]
    assert blocks(work, ["wcrps"], ["large"], 1, "cuda") == [1] * 20


def test_cheap_jobs_go_first_and_every_split_has_its_own_seed(work):
    jobs = schedule(plan(Request(["wcrps-e", "mdn"], ["wine", "yacht"]), work.path), pool(1, "cpu"))
    assert [cost(job) for job in jobs] == sorted(map(cost, jobs))
    assert (jobs[0].cell.method, jobs[0].cell.dataset) == ("mdn", "yacht")
    assert len({job.seed(split) for job in jobs for split in job.splits}) == 40


def test_costs_learn_from_the_references_timings(work, monkeypatch):
    timed, other, untimed = plan(Request(["mdn"], ["diabetes", "bimodal"]), work.path) + plan(
        Request(["crps"], ["diabetes"]), work.path
    )
    times = {"mdn": {(timed.cell.checksum, timed.cell.rows): 2.0 * timed.cell.rows}}
    monkeypatch.setattr("sfumato.benchmarks.schedule._reference_seconds", lambda: times)
    assert [cost(timed), cost(other)] == pytest.approx([20 * 2 * timed.cell.rows, 20 * 2 * other.cell.rows])
    assert cost(untimed) == pytest.approx(20 * untimed.entry.load().workload.seconds(untimed.cell.rows))


def test_a_suites_table_is_timed_at_the_rows_that_its_folds_keep(monkeypatch):
    run = {"method": "mdn", "rows": 50_000, "cpu_seconds": 2.0}
    rows = [run | {"dataset": name, "checksum": name} for name in ("diamonds", "protein")]
    monkeypatch.setattr("sfumato.benchmarks.schedule.all_reference_rows", lambda: rows)
    assert _reference_seconds.__wrapped__() == {"mdn": {("diamonds", 3000): 2.0, ("protein", 50_000): 2.0}}
