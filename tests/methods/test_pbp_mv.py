"""PBP-MV's definition against sampling from its posterior."""

import numpy as np
import pytest

from sfumato.methods.pbp_mv import absorb, output_moments, start_posterior


def test_the_output_moments_are_those_of_networks_drawn_from_the_posterior():
    random, count = np.random.default_rng(0), 20_000
    posterior, X = start_posterior(random, 3, 12), random.normal(size=(60, 3))
    absorb(posterior, X, X[:, 0])
    for name in set(posterior) - {"noise"}:
        posterior[name][1] *= 0.01 * name.startswith("weights")  # where matching moments is nearly exact

    def reflected(u, z):
        return z - 2 * np.outer(z @ u[0], u[0]) / (u[0] @ u[0]) if u.size else z

    z = np.tile(X[0], (count, 1))
    for depth in range(3):
        z = reflected(posterior[f"q{depth}"], np.c_[z, np.ones(count)])
        means, variances = posterior[f"weights{depth}"]
        weights = random.normal(means, variances**0.5, (count, *means.shape))
        out = reflected(posterior[f"p{depth}"], np.einsum("noi,ni->no", weights, z) / z.shape[1] ** 0.5)
        z = out.clip(0)
    mean, variance = output_moments(posterior, X[:1])[:, 0]
    assert mean == pytest.approx(out.mean(), abs=0.1 * out.std())
    assert variance == pytest.approx(out.var(), rel=0.25)
