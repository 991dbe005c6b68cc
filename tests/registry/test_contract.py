import sys

import numpy as np
import pytest

from sfumato.errors import InputError
from sfumato.registry.builtin import BUILTIN, PEERS
from sfumato.registry.contract import check_contract
from sfumato.registry.lookup import find

SHORTENED = {
    "max_epochs": 12,
    "learning_rate": 0.03,
    "effort": 0.02,
    "max_rounds": 40,
    "trees": 30,
    "tuning_rows": 60,
    "test_draws": 20,
    "validation_draws": 10,
    "train_draws": 10,
}
EXCEPTIONS = {"dropout": {"batch_size": 16}, "pbp-mv": {"max_epochs": 2}}


@pytest.mark.parametrize("name", [name for name in (*BUILTIN, *PEERS) if name not in ("tabpfn", "tabicl")])
def test_every_method_keeps_the_contract(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entry = find(name)
    try:
        entry.load()
    except InputError as error:
        assert "needs the package" in str(error)
        pytest.skip(str(error))
    settings = {key: value for key, value in SHORTENED.items() if key in entry.resolve({})}
    verdicts = dict(check_contract(entry, settings | EXCEPTIONS.get(name, {}), "cpu"))
    assert {clause: problem for clause, problem in verdicts.items() if problem} == {}
    assert len(verdicts) == (6 if name == "marginal" else 7)
    assert list(tmp_path.iterdir()) == []


def test_check_passes_a_sound_method(work):
    assert "linear keeps the contract" in work.cli("check", "linear").stdout


@pytest.mark.parametrize(
    ("sample", "explanation"),
    [
        ("samples.T", "gave shape (1000, 60) for 60 rows; expected (60, 1000)"),
        ("samples * np.nan", "NaN"),
        ("np.quantile(samples, np.arange(1, 11) / 11, 1).T.repeat(100, 1)", "sfumato.Quantiles"),
        ("1 / 0", "ZeroDivisionError: division by zero (faulty.py, line"),
        ("samples + np.random.default_rng().random()", "two fits with one seed"),
        ("(samples - samples.mean()) / samples.std()", "original units"),
    ],
)
def test_check_explains_each_fault(work, sample, explanation):
    work.add_linear("faulty", sample=sample)
    result = work.cli("check", "faulty", status=1)
    assert explanation in result.stdout
    assert "faulty breaks the contract" in result.stderr


@pytest.mark.parametrize(
    ("override", "explanation"),
    [
        ("def log_prob(self, y): return super().log_prob(y) + 0.1", "integrates to 1.10"),
        ("def sample(self, n, seed): return super().sample(n, seed) + 1", "differs from the cdf"),
    ],
)
def test_check_catches_an_inconsistent_distribution(work, override, explanation):
    work.write(
        "odd.py",
        f"""
        import sfumato

        class Odd(sfumato.GaussianMixture):
            {override}

        @sfumato.register("odd")
        class Method:
            def fit(self, X, y): ...
            def predict_distribution(self, X):
                return Odd(50 + 4 * X[:, :1] - 2 * X[:, 1:2], 2.0)
        """,
    )
    report = work.cli("check", "odd", status=1).stdout
    assert explanation in report
    assert report.count("FAIL") == 1


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ngboost", None)
    monkeypatch.delitem(sys.modules, "sfumato.methods.peers.ngboost", raising=False)
    with pytest.raises(InputError, match="ngboost needs the package ngboost: pip install ngboost"):
        find("ngboost").resolve({})


def test_the_gaussian_process_refuses_too_many_rows():
    with pytest.raises(InputError, match="at most 10,000 training rows"):
        find("gp").create({}).fit(np.zeros((1, 10_001, 1)), np.zeros((1, 10_001)), [0])
