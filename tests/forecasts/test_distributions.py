import numpy as np
import pytest
import scoringrules
import torch
from scipy import stats

from sfumato import GaussianMixture, InputError, Samples
from sfumato.benchmarks.metrics import evaluate
from sfumato.joint import JointGaussianMixture, JointSamples
from sfumato.methods.ensembles import matched_gaussian


def random_mixture(components, dtype=np.float64):
    random = np.random.default_rng(components)
    shape = (3, components)
    parts = (
        3 * random.normal(size=shape),
        np.exp(random.normal(size=shape)),
        random.dirichlet(np.ones(components), 3),
    )
    return [part.astype(dtype) for part in parts]


def test_known_values():
    assert -GaussianMixture([-1, 1], [0.5, 0.5]).log_prob(1) == pytest.approx(0.918603, abs=1e-6)
    assert GaussianMixture([0, 2], [3, 1]).std() == pytest.approx(2.449490, abs=1e-6)
    assert -GaussianMixture([0], [1]).rescaled(7, 10).log_prob(7) == pytest.approx(3.221524, abs=1e-6)
    weighted = Samples([1, 2, 3, 4], [0.1, 0.2, 0.3, 0.4])
    assert weighted.cdf(2.5) == pytest.approx(0.3)
    assert weighted.quantile([0, 0.1, 0.3, 0.5, 0.6, 1]).tolist() == [1, 1, 2, 3, 3, 4]


def test_moment_matching():
    mean, factor = matched_gaussian(torch.tensor([[-1.0], [1.0]]), torch.full((2, 1, 1), 0.5))
    assert -GaussianMixture(mean, factor[0]).log_prob(1) == pytest.approx(1.430510, abs=1e-6)


@pytest.mark.parametrize("components", [1, 7, 300])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 5e-5)])
def test_mixtures_agree_with_scipy_and_scoringrules(components, dtype, tolerance):
    means, sds, p = random_mixture(components, dtype)
    mixture, y = GaussianMixture(means, sds, p), np.array([-2.0, 0.3, 11])
    normals = stats.norm(means.astype(float), sds.astype(float))
    close = {"rtol": tolerance, "atol": tolerance}
    np.testing.assert_allclose(mixture.cdf(y), (p * normals.cdf(y[:, None])).sum(1), **close)
    np.testing.assert_allclose(mixture.log_prob(y), np.log((p * normals.pdf(y[:, None])).sum(1)), **close)
    np.testing.assert_allclose(
        mixture.crps(y), scoringrules.crps_mixnorm(y, means, sds, p, backend="numpy"), **close
    )
    np.testing.assert_allclose(mixture.cdf(mixture.interval(0.9)), [[0.05, 0.95]] * 3, **close)
    mass = (p * (normals.sf(y[:, None] - 0.25) - normals.sf(y[:, None] + 0.25))).sum(1)
    np.testing.assert_allclose(np.exp(mixture.log_mass(y, 0.5)), mass, **close)


def test_the_crps_of_many_spikes_is_that_of_their_positions():
    means = (
        np.random.default_rng(0).choice(6, (4, 1000), p=[0.01, 0.04, 0.4, 0.4, 0.14, 0.01]).astype(np.float32)
    )
    y = np.array([0, 2, 2.5, 5])
    np.testing.assert_allclose(GaussianMixture(means, 1e-6).crps(y), Samples(means).crps(y), rtol=1e-3)


@pytest.mark.parametrize("law", [GaussianMixture(*random_mixture(5)), Samples(*random_mixture(9)[::2])])
def test_samples_follow_the_distribution(law):
    draws = law.sample(20_000, seed=3)
    np.testing.assert_array_equal(draws, law.sample(20_000, seed=3))
    np.testing.assert_allclose(draws.mean(1), law.mean(), atol=0.1)
    np.testing.assert_allclose(draws.std(1), law.std(), rtol=0.03)
    repeated = law[np.zeros(20_000, int)]
    assert stats.kstest(repeated.pit(draws[0]), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(draws[0, 1:], draws[0, :-1])[0, 1]) < 0.03


def test_float32_components_lose_nothing_to_a_large_offset():
    law = Samples(np.float32([[-1, 0, 1, 2]]))
    moved = law.rescaled(1e12, 0.5)
    assert moved.mean() == 1e12 + 0.25
    assert moved.crps([1e12 + 0.25]) == pytest.approx(0.5 * law.crps([0.5]))


def test_answers_take_the_kind_and_shape_of_the_input():
    assert isinstance(Samples(torch.zeros(2, 5)).mean(), torch.Tensor)
    law = Samples(np.arange(24.0).reshape(2, 3, 4))
    assert law.interval(0.5).shape == (2, 3, 2)
    assert law.log_prob(np.zeros((2, 3, 7))).shape == (2, 3, 7)
    assert law[1].mean().tolist() == [13.5, 17.5, 21.5]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: GaussianMixture([0], [0]), "positive"),
        (lambda: GaussianMixture([0, 1], [1, 1, 1]), "shape"),
        (lambda: Samples([1, 2]).quantile(1.5), "from 0 to 1"),
        (lambda: Samples([1, 2]).interval(90), "between 0 and 1"),
        (lambda: Samples([1, 2]).sample(0), "at least 1"),
        (lambda: Samples([1, 2]).sample(10**10), "limit"),
        (lambda: JointGaussianMixture([[0, 0]], [[[1, 1], [0, 1]]]), "lower triangular"),
    ],
)
def test_bad_input_names_its_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


def test_a_joint_gaussian_agrees_with_scipy():
    factor, scale = np.array([[1, 0, 0], [0.5, 2, 0], [-1, 0.3, 0.4]]), np.array([1, 10, 0.1])
    law = JointGaussianMixture([[1.0, 2, 3]], factor[None]).rescaled([5, 0, 0], scale)
    covariance = factor @ factor.T * np.outer(scale, scale)
    assert law.log_prob([6, 15, 0]) == pytest.approx(
        stats.multivariate_normal([6, 20, 0.3], covariance).logpdf([6, 15, 0])
    )
    np.testing.assert_allclose(law.std(), np.sqrt(covariance.diagonal()))
    np.testing.assert_allclose(np.cov(law.sample(200_000).T), covariance, rtol=0.1)


def test_the_evaluator_gives_the_true_law_its_known_scores():
    y = np.random.default_rng(0).normal(size=1000) * 2
    result = evaluate(lambda X: GaussianMixture(0 * X, 2), np.zeros((1000, 1)), y, step=0.01)
    nll, levels = -stats.norm.logpdf(y, 0, 2).mean(), (np.arange(1000) + 0.5) / 1000
    by_level = 2 * scoringrules.quantile_score(y[:, None], stats.norm.ppf(levels, 0, 2), levels).mean(0)
    tails = [(by_level * weight**2).mean() for weight in (1 - levels, levels)]
    assert result.scores == {
        "nll": pytest.approx(nll),
        "rmse": pytest.approx(np.sqrt(np.mean(y**2))),
        "crps": pytest.approx(scoringrules.crps_normal(y, 0.0, 2.0).mean()),
        "nll_kde": pytest.approx(nll, abs=0.01),
        "nll_binned": pytest.approx(nll, abs=1e-5),
        "coverage90": np.mean(np.abs(y) <= 2 * stats.norm.ppf(0.95)),
        "width90": pytest.approx(4 * stats.norm.ppf(0.95)),
        "calibration_error": pytest.approx(0, abs=0.03),
        "energy": None,
        "energy_scaled": None,
        "mae": pytest.approx(np.abs(y).mean()),
        "interval_score90": pytest.approx(
            scoringrules.interval_score(y, *stats.norm.interval(0.9, 0, 2), 0.1).mean()
        ),
        "coverage50": np.mean(np.abs(y) <= 2 * stats.norm.ppf(0.75)),
        "crps_left": pytest.approx(tails[0], rel=1e-3),
        "crps_right": pytest.approx(tails[1], rel=1e-3),
    }


def test_the_evaluator_scores_several_targets():
    values = np.array([[0.0, 0], [3, 4]])
    result = evaluate(
        lambda X: JointSamples(np.tile(values, (len(X), 1, 1))), np.zeros((3, 1)), np.zeros((3, 2))
    )
    assert result.scores["energy"] == pytest.approx(5 / 4)
    assert result.scores["crps"] == pytest.approx((3 / 4 + 4 / 4) / 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["samples", "mixture"])
def test_tail_crps_is_the_weighted_integral_of_the_quantile_score(kind, dtype):
    random = np.random.default_rng(0)
    centres, weights = random.normal(size=(5, 7)).round(1).astype(dtype), random.random((5, 7))
    sds = random.lognormal(-2, 1, (5, 7))
    law = Samples(centres, weights) if kind == "samples" else GaussianMixture(centres, sds, weights)
    y, levels = np.array([-30, -0.3, centres[2, 0], 0.7, 9]), (np.arange(4000) + 0.5) / 4000
    errors = law.quantile(levels) - y[:, None]
    scores = 2 * ((errors > 0) - levels) * errors
    expected = np.stack([(scores * (1 - levels) ** 2).mean(1), (scores * levels**2).mean(1)], 1)
    np.testing.assert_allclose(law.tail_crps(y), expected, rtol=1e-3)


def test_interval_and_median_scores():
    values = np.tile(np.arange(1.0, 101), (3, 1))
    scores = evaluate(lambda X: Samples(values), np.zeros((3, 1)), np.array([2.0, 30, 96])).scores
    assert scores["mae"] == pytest.approx((48 + 20 + 46) / 3)
    assert scores["coverage50"] == pytest.approx(1 / 3)
    assert scores["interval_score90"] == pytest.approx(90 + 20 * (3 + 0 + 1) / 3)
