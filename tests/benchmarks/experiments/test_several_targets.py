"""The multivariate parts that the paraboloid stands on, against SciPy and brute force."""

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cdist

from sfumato.benchmarks.metrics import evaluate
from sfumato.joint import JointGaussianMixture, JointSamples
from sfumato.methods.mdn import mixture_nll, mixture_outputs, mixture_parameters
from sfumato.registry.lookup import find


@pytest.fixture
def raw():
    """Network outputs for one row: four components in three dimensions."""
    return torch.from_numpy(np.random.default_rng(0).normal(size=(1, 4 * mixture_outputs(3))))


def parts(raw):
    means, factors, log_weights = (part.numpy() for part in mixture_parameters(raw, 3))
    return means, factors, np.exp(log_weights)


def test_a_full_covariance_mixture_has_scipys_density(raw):
    y, scale = np.array([[0.3, -1, 0.5]]), np.array([2.0, 3, 0.1])
    components = zip(*(part[0] for part in parts(raw)), strict=True)
    expected = np.log(sum(w * stats.multivariate_normal(m, f @ f.T).pdf(y) for m, f, w in components))
    assert -mixture_nll(raw, torch.from_numpy(y)).item() == pytest.approx(expected)
    moved = JointGaussianMixture(*parts(raw)).rescaled(np.ones(3), scale)
    assert moved.log_prob(1 + scale * y)[0] == pytest.approx(expected - np.log(scale).sum())


def test_its_samples_have_its_moments(raw):
    law, (means, factors, weights) = JointGaussianMixture(*parts(raw)), (part[0] for part in parts(raw))
    covariance = np.cov(means.T, aweights=weights, ddof=0) + np.einsum(
        "k,kij,klj->il", weights, factors, factors
    )
    draws = law.sample(200_000)[0]
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.04)
    np.testing.assert_allclose(law.mean()[0], draws.mean(0), atol=0.02)
    np.testing.assert_allclose(law.std()[0], np.diag(covariance) ** 0.5)
    np.testing.assert_allclose(law.interval(0.8)[0], np.quantile(draws, [0.1, 0.9], 0).T, atol=0.03)


def test_weighted_samples_have_the_brute_force_energy_score():
    random = np.random.default_rng(0)
    x, y, p = random.normal(size=(70, 3)), random.normal(size=(1, 3)), random.dirichlet(np.ones(70))
    expected = p @ cdist(x, y)[:, 0] - p @ cdist(x, x) @ p / 2
    assert JointSamples(x[None], 7 * p[None]).energy_score(y)[0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("wcrps", {"noise_inputs": 2, "train_draws": 16, "validation_draws": 50}), ("mdn", {"components": 3})],
)
def test_methods_learn_how_targets_move_together(name, settings):
    random = np.random.default_rng(0)
    X, shared = random.normal(size=(2, 400, 1))
    y = (X + shared * [1, -1] + 0.1 * random.normal(size=(400, 2))) * [1, 10] + [5, 100]
    method = find(name).create({"max_epochs": 15, "learning_rate": 0.01, "width": 16, **settings})
    method.fit(X[None], y[None], [0])
    draws = method.predict(0, np.zeros((1, 1))).sample(1000)[0]
    assert np.corrcoef(draws.T)[0, 1] < -0.8
    np.testing.assert_allclose(draws.mean(0), [5, 100], rtol=0.1)
    assert (
        0 < evaluate(lambda X: method.predict(0, X), X[:10], y[:10], step=None, seed=0).scores["energy"] < 10
    )
