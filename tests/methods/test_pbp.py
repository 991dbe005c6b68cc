"""PBP-MV's hand-derived updates against autograd on the model's definition."""

import math

import numpy as np
import pytest
import torch

from sfumato.kernels.pbp import filter_rows, moments
from sfumato.methods.pbp import layers_of, start_posterior


def reflection(u):
    mean, variance = u
    second_moment = torch.outer(mean, mean) + torch.diag(variance)
    return torch.eye(len(mean)) - 2 * second_moment / second_moment.trace()


def output_moments(posterior, x, reflect=reflection):
    z, s = x, torch.zeros_like(x)
    for depth in range(3):
        z, s = torch.cat([z, torch.ones(1)]), torch.cat([s, torch.zeros(1)])
        means, variances = posterior[f"weights{depth}"]
        c = reflect(posterior[f"q{depth}"]) @ z
        mu, nu = means @ c / math.sqrt(len(z)), ((means**2 + variances) @ s + variances @ c**2) / len(z)
        if depth == 2:
            return mu[0], nu[0]
        mu, sd = reflect(posterior[f"p{depth}"]) @ mu, nu.sqrt()
        cdf, pdf = torch.special.ndtr(mu / sd), (-((mu / sd) ** 2) / 2).exp() / math.sqrt(math.tau)
        z = mu * cdf + sd * pdf
        s = (mu**2 + nu) * cdf + mu * sd * pdf - z**2
    raise AssertionError


@pytest.fixture
def trained():
    random = np.random.default_rng(0)
    posterior, X = start_posterior(random, 3, 19), random.normal(size=(31, 3))
    filter_rows(layers_of(posterior), posterior["noise"], X[1:], np.sin(X[1:, 0]))
    return posterior, {name: torch.tensor(v, requires_grad=True) for name, v in posterior.items()}, X[:1]


def test_one_update_matches_autograd(trained):
    posterior, before, x = trained
    mu, nu = output_moments(before, torch.tensor(x[0]))
    shape, rate = before["noise"].detach()
    evidence = [
        torch.distributions.Normal(mu, (nu + rate / (shape - 1 + j)).sqrt()).log_prob(torch.tensor(0.75))
        for j in range(3)
    ]
    evidence[0].backward()
    filter_rows(layers_of(posterior), posterior["noise"], x, np.array([0.75]))
    for name in set(posterior) - {"noise", "p2"}:
        (mean, variance), (d_mean, d_variance) = before[name].detach(), before[name].grad
        assert d_mean.abs().max() > 1e-4
        expected = [mean + variance * d_mean, variance - variance**2 * (d_mean**2 - 2 * d_variance)]
        np.testing.assert_allclose(posterior[name], torch.stack(expected), rtol=0, atol=1e-12)
    first = ((evidence[1] - evidence[0]).exp() * shape / rate).item()
    second = ((evidence[2] - evidence[0]).exp() * shape * (shape + 1) / rate**2).item()
    new_shape, new_rate = posterior["noise"]
    assert (new_shape / new_rate, new_shape * (new_shape + 1) / new_rate**2) == pytest.approx((first, second))


def test_predictions_need_the_reflections(trained):
    posterior, tensors, x = trained
    ours = moments(layers_of(posterior), x)[:, 0]
    assert ours == pytest.approx([v.item() for v in output_moments(tensors, torch.tensor(x[0]))], abs=1e-12)
    unreflected = output_moments(tensors, torch.tensor(x[0]), lambda u: torch.eye(u.shape[1]).double())
    assert abs(ours[0] - unreflected[0].item()) > 0.01
