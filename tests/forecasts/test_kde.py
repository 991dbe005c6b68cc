from contextlib import nullcontext

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import norm
from torchnaut import kde as naut

from sfumato import kde
from sfumato.forecasts.bandwidths import BANDWIDTH_FLOOR
from sfumato.kernels.bridge import plain_definitions

LAWS = {
    "normal": lambda random, n: random.normal(size=n),
    "bimodal": lambda random, n: random.normal(size=n) * 0.1 + random.choice([-3, 3], n),
    "heavy": lambda random, n: random.standard_cauchy(n),
    "outliers": lambda random, n: np.r_[random.normal(size=n - 2), 1000, -300],
    "labels": lambda random, n: random.integers(6, size=n) * 1.0,
}


def by_definition(x, weights, y, paper_rule=False):
    p = weights / weights.sum()
    q = np.full(len(x), 1 / len(x)) if paper_rule else p
    h = np.sqrt(np.cov(x, aweights=q)) * (0.75 / (q**2).sum()) ** -0.2
    pilot = np.exp(-0.5 * ((x[:, None] - x) / h) ** 2) @ q
    sds = h * np.sqrt(np.exp(q @ np.log(pilot)) / pilot)
    return logsumexp(norm.logpdf(y[:, None], x, sds), b=p, axis=1)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("weighting", ["none", "paper", "shaped"])
def test_the_kde_equals_its_definition(law, weighting):
    random = np.random.default_rng(1)
    x = LAWS[law](random, 1200)
    weights = np.ones(1200) if weighting == "none" else np.exp(2 * random.normal(size=1200)) / (1 + x**4)
    y = np.r_[x[:20], x.mean() + x.std() * np.array([-50, -8, -4, -2, 0, 1, 3, 6, 50])]
    options = {"weights": None if weighting == "none" else weights, "paper_rule": weighting == "paper"}
    expected = by_definition(x, weights, y, weighting == "paper")
    np.testing.assert_allclose(kde(x, exact=True, **options).log_prob(y), expected, rtol=1e-9, atol=1e-9)
    for path in (nullcontext, plain_definitions):
        for dtype in (np.float32, np.float64):
            with path():
                error = np.abs(kde(x.astype(dtype), **options).log_prob(y) - expected)
            assert (error <= np.maximum(0.002, 0.001 * np.abs(expected))).all()


def test_the_papers_rule_agrees_with_torchnaut():
    torch.manual_seed(0)
    x, y, weights = (
        torch.randn(5, 300).double(),
        torch.randn(5, 1).double(),
        300 * torch.randn(5, 300).double().softmax(1),
    )
    torch.testing.assert_close(-kde(x).log_prob(y), naut.nll_gpu(x, y), atol=1e-4, rtol=0)
    theirs = naut.nll_gpu_weighted(x, weights, y)
    torch.testing.assert_close(-kde(x, weights, paper_rule=True).log_prob(y), theirs, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("x", "h"), [(range(5), 1.213846), ([3] * 7 + [4], 0.247073)])
def test_the_global_bandwidth(x, h):
    assert np.exp(np.log(kde(x).sds).mean()) == pytest.approx(h, abs=1e-6)


@pytest.mark.parametrize("n", [1, 8, 500])
@pytest.mark.parametrize("value", [0.0, 0.1, -3e5])
def test_equal_samples_get_the_floor(n, value):
    for weights in (None, np.arange(1, n + 1)):
        density = kde(np.full(n, value, np.float32), weights)
        np.testing.assert_allclose(density.sds, BANDWIDTH_FLOOR * max(abs(value), 1), rtol=1e-4)
        assert np.isfinite(density.log_prob([value, value + 1])).all()


def test_a_weightless_sample_changes_only_the_papers_rule():
    assert -kde([0, 1, 100], [1, 1, 0]).log_prob(0.5) == pytest.approx(0.785292, abs=1e-6)
    assert -kde([0, 1, 100], [1, 1, 0], paper_rule=True).log_prob(0.5) == pytest.approx(4.7194, abs=1e-4)
    x = np.random.default_rng(0).normal(size=500)
    assert kde(np.r_[x, 1e12], np.r_[np.ones(500), 0]).log_prob(0.3) == pytest.approx(
        kde(x).log_prob(0.3), abs=1e-5
    )
