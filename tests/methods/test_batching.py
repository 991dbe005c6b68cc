"""What training splits together, and on the fast path, must not change."""

import numpy as np
import pytest
import torch

from sfumato import InputError
from sfumato.kernels.bridge import plain_definitions
from sfumato.methods.wcrps import Wcrps, WcrpsSettings
from sfumato.registry.builtin import BUILTIN
from sfumato.registry.lookup import find

NETWORKS = [name for name in BUILTIN if name not in ("marginal", "pbp-mv")]


def summary(method, split, X):
    law = method.predict(split, X)
    return np.stack([law.mean(), law.std()])


def fitted(method, X, y, seeds):
    method.fit(X, y, seeds)
    return method


@pytest.mark.parametrize("name", BUILTIN)
def test_a_split_trained_with_others_equals_it_trained_alone(name, quick, splits):
    X, y = splits
    together, alone = fitted(quick(name), X, y, [7, 8, 9]), fitted(quick(name), X[1:2], y[1:2], [8])
    np.testing.assert_allclose(summary(together, 1, X[0]), summary(alone, 0, X[0]), rtol=1e-5, atol=1e-5)


def test_splits_that_stop_early_leave_the_others_unchanged(quick, splits):
    X, y = splits
    settings = {"max_epochs": 60, "patience": 1, "learning_rate": 0.02}
    together = fitted(quick("wcrps", **settings), X, y, [0, 1, 2])
    last = int(np.argmax(together.epochs))
    alone = fitted(quick("wcrps", **settings), X[last, None], y[last, None], [last])
    assert min(together.epochs) < together.epochs[last] == alone.epochs[0]
    np.testing.assert_allclose(summary(together, last, X[0]), summary(alone, 0, X[0]), rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["wcrps-e", "ensembles", "mdn-bnn", "dropout", "pbp-mv", "wcrps-plus"])
def test_nan_in_one_split_fails_that_split_alone(name, quick, splits):
    X, y = splits
    clean = fitted(quick(name), X, y, [0, 1, 2])
    X = X.copy()
    X[0, 3, 1] = np.nan
    poisoned = fitted(quick(name), X, y, [0, 1, 2])
    np.testing.assert_array_equal(summary(poisoned, 1, X[2]), summary(clean, 1, X[2]))
    with pytest.raises(InputError, match=r"diverged|NaN"):
        poisoned.predict(0, X[2])


@pytest.mark.parametrize("name", NETWORKS)
def test_the_accelerated_path_equals_the_plain_one(name, quick, splits):
    X, y = splits
    settings = {"effort": 0.002, "calibrate": False} if name == "wcrps-plus" else {}
    fused = summary(fitted(quick(name, **settings), X, y, [0, 1, 2]), 2, X[0])
    with plain_definitions():
        plain = summary(fitted(quick(name, **settings), X, y, [0, 1, 2]), 2, X[0])
    np.testing.assert_allclose(fused, plain, atol=0.005)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_cuda_graphs_equal_the_cpu(name, quick, splits):
    X, y = splits
    cpu, gpu = (summary(fitted(quick(name, device), X, y, [0, 1, 2]), 2, X[0]) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=0.05)


@pytest.mark.parametrize("name", BUILTIN)
def test_a_rows_prediction_ignores_the_other_rows(name, quick, splits):
    X, y = splits
    method = fitted(quick(name), X[:1], y[:1], [0])
    together, order = summary(method, 0, X[1]), np.random.default_rng(0).permutation(61)
    np.testing.assert_allclose(summary(method, 0, X[1, order]), together[:, order], rtol=1e-12)
    for rows in (slice(5, 8), slice(60, 61), slice(17, 18)):
        np.testing.assert_allclose(summary(method, 0, X[1, rows]), together[:, rows], rtol=1e-12)


@pytest.mark.parametrize("name", BUILTIN)
def test_a_change_of_units_changes_only_the_units(name, quick, splits):
    X, y = splits
    laws = [fitted(quick(name), X[:1], t[:1], [0]).predict(0, X[1]) for t in (y, 1e5 * y + 2e5)]
    scaled = 1e5 * y[1] + 2e5
    assert laws[1].crps(scaled).mean() == pytest.approx(1e5 * laws[0].crps(y[1]).mean(), rel=1e-4)
    assert (laws[0].log_prob(y[1]) - laws[1].log_prob(scaled)).mean() == pytest.approx(11.512925, abs=1e-3)


@pytest.mark.parametrize("name", [name for name in BUILTIN if find(name).several_targets])
def test_several_targets_get_a_joint_law(name, quick, splits):
    X, y = splits
    targets = np.stack([y, 100 + X[..., 2]], -1)
    law = fitted(quick(name), X[:1], targets[:1], [0]).predict(0, X[1])
    assert law.sample(7).shape == (61, 7, 2)
    assert law.energy_score(targets[1]).mean() < 2


def test_a_subclass_may_change_the_activation(splits):
    class WcrpsTanh(Wcrps):
        activation = torch.nn.Tanh()

    X, y = splits
    settings = WcrpsSettings(max_epochs=20, learning_rate=0.01, train_draws=20, validation_draws=20)
    gelu, tanh = (fitted(kind(settings), X[:1], y[:1], [0]).predict(0, X[1]) for kind in (Wcrps, WcrpsTanh))
    assert tanh.crps(y[1]).mean() < 0.6
    assert not np.allclose(gelu.mean(), tanh.mean(), atol=0.01)
