import numpy as np
import pytest

from sfumato import GaussianMixture, Samples
from sfumato.joint import JointGaussianMixture, JointSamples
from sfumato.results.forecasts import COMPONENTS, compact, decode, encode

ROWS, MANY = 200, 2000
random = np.random.default_rng(0)


def two_modes(*shape):
    return random.choice([-2, 2], shape) + random.gamma(2, 0.3, shape)


def stored(forecast, y):
    return decode(encode([compact(forecast[:50]), compact(forecast[50:])], y)).distribution


LARGE = {
    "samples": Samples(two_modes(ROWS, MANY).astype(np.float32)),
    "weighted": Samples(two_modes(ROWS, MANY), random.exponential(size=(ROWS, MANY)), paper_kde=True),
    "one width": GaussianMixture(two_modes(ROWS, MANY), 0.2),
    "all widths": GaussianMixture(two_modes(ROWS, MANY), random.lognormal(-2, 1, (ROWS, MANY))),
}


@pytest.mark.parametrize("name", LARGE)
def test_merged_components_keep_the_scores(name):
    forecast, y = LARGE[name].rescaled(1e9, 10), 1e9 + 10 * two_modes(ROWS)
    again = stored(forecast, y)
    assert again.weights.shape == (ROWS, COMPONENTS)
    assert isinstance(again, type(forecast))
    np.testing.assert_allclose(again.mean() - 1e9, forecast.mean() - 1e9, atol=1e-4)
    few = slice(None, None, 5)  # the CRPS of a mixture takes every pair of components
    assert again[few].crps(y[few]).mean() == pytest.approx(forecast[few].crps(y[few]).mean(), rel=1e-3)
    lost = 0.05 if name == "all widths" else 0.005  # narrow spikes merge into smooth bumps
    assert again.log_prob(y).mean() == pytest.approx(forecast.log_prob(y).mean(), abs=lost)
    np.testing.assert_allclose(again[3:5].log_prob(y[3:5]), again.log_prob(y)[3:5], rtol=1e-6)
    np.testing.assert_allclose(again.cdf(y), forecast.cdf(y), atol=0.015)


def test_values_on_a_grid_stay_on_it():
    forecast, y = Samples(random.integers(950, 1001, (ROWS, MANY)) / 1000), np.full(ROWS, 0.975)
    again = stored(forecast, y)
    assert set(again.values.ravel()) == set(forecast.values.ravel())
    np.testing.assert_allclose(again.cdf(y), forecast.cdf(y), atol=1e-6)


def test_few_components_are_kept_as_they_are_even_if_their_number_varies():
    first, second = (GaussianMixture(two_modes(3, count), 0.5) for count in (2, 7))
    y = two_modes(6)
    again = decode(encode([compact(first), compact(second)], y))
    np.testing.assert_array_equal(again.y, y)
    np.testing.assert_allclose(again.distribution.crps(y), [*first.crps(y[:3]), *second.crps(y[3:])], 1e-6)


def test_several_targets():
    y, factors = two_modes(60, 2), np.tile([[1, 0], [0.5, 2]], (60, 3, 1, 1))
    mixture = JointGaussianMixture(two_modes(60, 3, 2), factors).rescaled([5, 0], [1, 3])
    np.testing.assert_allclose(stored(mixture, y).log_prob(y), mixture.log_prob(y), rtol=1e-6)
    samples = JointSamples(two_modes(60, 800, 2))
    assert stored(samples, y).energy_score(y).mean() == pytest.approx(
        samples.energy_score(y).mean(), rel=0.02
    )
