import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import sfumato
from sfumato.estimator import storage
from sfumato.methods.marginal import Marginal
from sfumato.registry.builtin import BUILTIN

QUICK = {"marginal": {}, "wcrps-plus": {"effort": 0.02}, "dropout": {"max_epochs": 2, "test_draws": 50}}
QUICK |= {name: {"effort": 0.02} for name in ("pool", "boosting", "forest", "process")}


@pytest.mark.parametrize("targets", [["price"], ["price", "days"]], ids=["one", "two"])
@pytest.mark.parametrize("method", BUILTIN)
def test_a_loaded_model_predicts_the_same(method, targets, sales, tmp_path):
    X = sales[["area", "city", "sold"]]
    model = sfumato.Regressor(method, QUICK.get(method, {"max_epochs": 1}), 3).fit(
        X[:40], sales[targets][:40]
    )
    model.save(tmp_path / "model")
    loaded = sfumato.load(tmp_path / "model", device="cpu")
    pd.testing.assert_frame_equal(loaded.predict_table(X[:6]), model.predict_table(X[:6]), check_exact=True)
    np.testing.assert_array_equal(loaded.sample(X[:6], 3), model.sample(X[:6], 3))
    pd.testing.assert_frame_equal(loaded.held_out_, model.held_out_)
    assert (loaded.method, loaded.random_state) == (method, 3)


@pytest.fixture
def saved(problem, tmp_path):
    sfumato.Regressor("marginal", calibrate=False).fit(*problem(40)).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"x1", b"x2"),
        lambda data: pickle.dumps({"a": 1}),
        lambda data: safetensors.numpy.save({"a": np.ones(2)}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(damage, saved):
    assert sfumato.load(saved).n_features_in_ == 2
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(sfumato.InputError, match="model: the file is damaged"):
        sfumato.load(saved)


def test_a_newer_format_is_refused(saved, monkeypatch):
    model = sfumato.load(saved)
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        model.save(saved)
    with pytest.raises(sfumato.InputError, match="upgrade sfumato"):
        sfumato.load(saved)


def test_a_newer_version_of_the_method_is_refused(saved, monkeypatch):
    monkeypatch.setattr(Marginal, "version", 0)
    with pytest.raises(sfumato.InputError, match="version of 'marginal'"):
        sfumato.load(saved)


def test_a_plug_in_is_not_saved(linear, problem, tmp_path):
    with pytest.raises(sfumato.InputError, match="only built-in methods"):
        linear().fit(*problem(40)).save(tmp_path / "model")
    assert not (tmp_path / "model").exists()
