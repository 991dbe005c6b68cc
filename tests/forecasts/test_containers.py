"""Quantiles, histograms and other libraries' distributions."""

import numpy as np
import pytest
import scoringrules
import torch
from scipy import integrate, stats
from torch import distributions

from sfumato import GaussianMixture, Histogram, InputError, Quantiles, Samples
from sfumato.benchmarks.metrics import evaluate
from sfumato.forecasts.foreign import converted
from sfumato.results.forecasts import compact, decode, encode

LEVELS, EDGES = np.arange(1, 20) / 20, np.linspace(-18, 18, 49)
CONTAINERS = {
    "scipy": lambda m, s: converted(stats.norm(m, s)),
    "scipy, in general": lambda m, s: converted(stats.t(1e6, m, s)),
    "scipy, new style": lambda m, s: converted(stats.Normal(mu=m, sigma=s)),
    "torch": lambda m, s: converted(distributions.Normal(torch.tensor(m), torch.tensor(s))),
    "torch, in general": lambda m, s: converted(
        distributions.StudentT(1e4, torch.tensor(m), torch.tensor(s))
    ),
    "quantiles": lambda m, s: Quantiles(LEVELS, stats.norm.ppf(LEVELS, m[:, None], s[:, None])),
    "bins": lambda m, s: Histogram(EDGES, np.diff(stats.norm.cdf(EDGES, m[:, None], s[:, None]))),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_one_gaussian_scores_alike_in_every_container(container):
    random = np.random.default_rng(0)
    X = random.uniform([-3, 2], [3, 4], (400, 2))
    y = random.normal(*X.T)
    exact = evaluate(lambda X: GaussianMixture(X[:, :1], X[:, 1:]), X, y).scores
    found = evaluate(lambda X: CONTAINERS[container](*X.T), X, y).scores
    assert [found["nll"], found["nll_kde"]] == pytest.approx([exact["nll"], exact["nll_kde"]], abs=0.05)
    assert found["crps"] == pytest.approx(exact["crps"], rel=0.01)


def piecewise(kind, seed):
    random = np.random.default_rng(seed)
    knots = np.sort(random.normal(size=(3, 7)).round(seed % 2 * 5), 1)  # ties, for even seeds
    if kind == "quantiles":
        return Quantiles(np.sort(random.uniform(size=7)), knots)
    return Histogram(knots, random.random((3, 6)) * [1, 0, 1, 1, 1, 1])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("bounds", [None, (-0.3, 0.8)])
@pytest.mark.parametrize("kind", ["quantiles", "bins"])
def test_closed_forms_are_the_integrals(kind, bounds, seed):
    law, y = piecewise(kind, seed).rescaled(0.1, 2), np.array([-50, 0.1, 1.3])
    levels = (np.arange(200_000) + 0.5) / 200_000
    q = law.quantile(levels).clip(*bounds or (None, None))
    law = law.bounded(*bounds) if bounds else law
    losses = 2 * ((y[:, None] < q) - levels) * (q - y[:, None])
    expected = [
        losses.mean(1),
        (losses * (1 - levels) ** 2).mean(1),
        (losses * levels**2).mean(1),
        q.mean(1),
        q.std(1),
    ]
    np.testing.assert_allclose(
        [law.crps(y), *law.tail_crps(y).T, law.mean(), law.std()], expected, 1e-3, 1e-4
    )
    np.testing.assert_allclose(law.cdf(y), (q <= y[:, None]).mean(1), atol=1e-4)
    np.testing.assert_allclose(Samples(law.sample(50_000)).cdf(y), law.cdf(y), atol=0.01)
    assert np.isfinite([law.log_prob(y), law.log_mass(y, 0.5)]).all()
    np.testing.assert_allclose(decode(encode([compact(law)], y)).distribution.crps(y), law.crps(y))


def test_the_density_is_the_slope_of_the_cdf():
    law = Histogram([0, 1, 3], [0.2, 0.8])
    assert np.exp([law.log_prob(0.5), law.log_prob(2)]) == pytest.approx([0.2, 0.4], rel=1e-3)
    assert integrate.quad(lambda y: np.exp(law.log_prob(y)), -50, 50, points=[0, 1, 3])[0] == pytest.approx(
        1, abs=1e-4
    )
    assert law.crps(2) == pytest.approx(
        integrate.quad(lambda x: (law.cdf(x) - (x >= 2)) ** 2, 0, 3, points=[1, 2])[0]
    )


def test_the_tails_of_quantiles_are_exponential():
    law = Quantiles(LEVELS, stats.laplace.ppf(LEVELS))
    np.testing.assert_allclose(law.quantile([1e-4, 0.999]), stats.laplace.ppf([1e-4, 0.999]), atol=0.07)
    assert Quantiles([0, 1], [2, 4]).crps(3) == pytest.approx(scoringrules.crps_uniform(3.0, 2.0, 4.0))


RATES = np.array([0.4, 3.0, 40.0])
FOREIGN = {
    "gamma": (stats.gamma(RATES), lambda y: scoringrules.crps_gamma(y, RATES, 1.0)),
    "torch gamma": (
        distributions.Gamma(torch.tensor(RATES), 1.0),
        lambda y: scoringrules.crps_gamma(y, RATES, 1.0),
    ),
    "lognormal": (
        stats.lognorm(1, scale=RATES[:, None]),
        lambda y: scoringrules.crps_lognormal(y, np.log(RATES), 1.0),
    ),
    "poisson": (stats.poisson(RATES), lambda y: scoringrules.crps_poisson(y, RATES)),
    "torch poisson": (
        distributions.Poisson(torch.tensor(RATES).float()),
        lambda y: scoringrules.crps_poisson(y, RATES),
    ),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_libraries_laws_get_their_known_crps(name):
    (law, oracle), y = FOREIGN[name], np.array([1.0, 2, 50])
    np.testing.assert_allclose(converted(law).crps(y), oracle(y), rtol=0.003)
    if "poisson" in name:
        np.testing.assert_allclose(converted(law).log_mass(y, 1), stats.poisson.logpmf(y, RATES), atol=0.003)


def test_probabilities_of_labels_score_alike_in_every_container():
    labels, p = np.arange(3.0, 9), np.array([0.01, 0.04, 0.6, 0.3, 0.05, 0])
    y, values = labels[:5], np.tile(labels, (5, 1))
    categorical = converted(distributions.Categorical(torch.tensor(p).expand(5, 6))).rescaled(3, 1)
    stored = decode(encode([compact(Samples(values, p))], y)).distribution
    for law in (
        Samples(values, p),
        GaussianMixture(values, 0.01, p),
        Histogram(np.arange(2.5, 9), np.tile(p, (5, 1))),
        categorical,
        stored,
    ):
        np.testing.assert_allclose(law.log_mass(y, 1), np.log(p[:5]), atol=0.01)
    assert -20 < Samples(labels, p).log_mass(8, 1) < -6


def test_crossing_quantiles_are_sorted_and_counted():
    with pytest.warns(UserWarning, match="2 row"):
        law = Quantiles([0.25, 0.5, 0.75], [[1, 3, 2], [1, 2, 3], [3, 2, 1]])
    assert law.quantile(0.5) == pytest.approx([2, 2, 2])


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (Histogram, ([0, 1, 2], [0.5, -0.1]), "probabilities contain a negative"),
        (Histogram, ([0, 2, 1], [0.5, 0.5]), "ascending"),
        (Histogram, ([0, 1], [0.5, 0.5]), "edges have shape"),
        (Quantiles, ([10, 90], [0, 1]), "from 0 to 1"),
        (Quantiles, ([0.1, 0.9], [0, np.nan]), "NaN"),
        (Quantiles, ([0.1, 0.9], [[0], [1]]), "levels have shape"),
    ],
)
def test_bad_input_is_named(kind, arguments, cause):
    with pytest.raises(InputError, match=cause):
        kind(*arguments)
