"""Forecasts that are clipped to bounds, and those of an extreme size."""

import numpy as np
import pytest

from sfumato import GaussianMixture, Samples
from sfumato.scoring import crps, energy_score


def forecast(kind, seed):
    rng = np.random.default_rng(seed)
    means, sds, weights = rng.normal(size=(3, 40)), rng.uniform(0.1, 1, (3, 40)), rng.random((3, 40))
    means = means.astype(["f4", "f8"][seed % 2])
    law = Samples(means, weights) if kind == "samples" else GaussianMixture(means, sds, weights)
    return law.rescaled(0.3, 1.7)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("bounds", [(0, np.inf), (-np.inf, 0.7), (-0.1, 1.3), (40, 50)])
@pytest.mark.parametrize("kind", ["samples", "mixture"])
def test_a_bounded_forecast_is_that_of_its_clipped_draws(kind, bounds, seed):
    law = forecast(kind, seed).bounded(*bounds)
    draws = Samples(forecast(kind, seed).sample(200_000).clip(*bounds))
    y = np.array([-2.0, 0.5, 3.0])
    for name, *arguments in [
        ("mean",),
        ("std",),
        ("crps", y),
        ("tail_crps", y),
        ("cdf", y),
        ("cdf", y.clip(*bounds)),
    ]:
        np.testing.assert_allclose(
            *(getattr(own, name)(*arguments) for own in (law, draws)), atol=0.015, err_msg=name
        )
    assert bounds[0] <= law.quantile([0, 1]).min() <= law.sample(100).max() <= bounds[1]
    grid = np.linspace(*np.clip([-15, 60], *bounds), 40_001)
    grid = np.union1d(grid, grid[0] + np.geomspace(1e-6, 1e-2, 400))  # all the mass may lie on the bound
    np.testing.assert_allclose(np.trapezoid(np.exp(law.log_prob(np.tile(grid, (3, 1)))), grid), 1, atol=0.02)
    window = law.density().cdf(y + 2) - law.density().cdf(y - 2)
    np.testing.assert_allclose(np.exp(law.log_mass(y, 4)), window, atol=1e-5)


@pytest.mark.parametrize("kind", ["samples", "mixture"])
def test_blurring_adds_variance_and_keeps_the_mean(kind):
    law, sd = forecast(kind, 0), np.array([0, 5, 100])
    np.testing.assert_allclose(law.blurred(sd).mean(), law.mean(), atol=1e-4)
    np.testing.assert_allclose(law.blurred(sd).std(), np.hypot(law.std(), sd), rtol=0.2)


@pytest.mark.parametrize("scale", [2.0**100, 2.0**-100])
def test_float32_of_an_extreme_size_scores_as_any_other(scale):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(4, 100, 2)).astype("f4"), rng.normal(size=(4, 2)).astype("f4")

    def answers(x, y):
        one, target = x[..., 0], y[:, 0]
        laws = Samples(one), GaussianMixture(one, np.abs(x[..., 1]))
        each = [[law.std(), law.crps(target), np.exp(-law.log_prob(target).astype(float))] for law in laws]
        return np.array([energy_score(x, y), crps(one, target), *each[0], *each[1]])

    np.testing.assert_allclose(answers(x * scale, y * scale) / scale, answers(x, y), rtol=1e-3)
