import numpy as np
import pytest
import torch

from sfumato import Regressor, Samples
from sfumato.methods.folds import Folds
from sfumato.methods.plus.draws import Draws, greedy_picks, mean_score
from sfumato.methods.plus.network import PlusNetwork
from sfumato.methods.plus.recipe import CANDIDATES
from sfumato.methods.plus.warp import Warp, fit_warps
from sfumato.methods.structure import Structure
from sfumato.scoring import crps
from sfumato.training import Noise

# Each law maps a feature on [-1, 1] and a generator to targets.
LAWS = {
    "bimodal": lambda x, random: x + random.choice([-2, 2], x.shape) + 0.2 * random.normal(size=x.shape),
    "heavy-tailed": lambda x, random: 3 * x + 0.3 * random.standard_t(1.5, x.shape),
    "zero-inflated": lambda x, random: (
        (random.random(x.shape) < 0.5 + 0.4 * x) * random.lognormal(1, 0.5, x.shape)
    ),
    "counts": lambda x, random: random.poisson(np.exp(x)) * 1.0,
}


def fit(quick, law):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1100, 2))
    y = LAWS[law](X[:, 0], random)
    method = quick("wcrps-plus", effort=2, candidates=2, finalists=1)
    method.fit(X[None, :600], y[None, :600], [0])
    truth = LAWS[law](X[600:, :1].repeat(2000, 1), random)
    return method.predict(0, X[600:]), truth, y[600:]


@pytest.mark.parametrize("law", LAWS)
def test_it_comes_close_to_the_true_law(quick, law):
    predicted, truth, y = fit(quick, law)
    assert predicted.crps(y).mean() < 1.06 * crps(truth, y, fair=True).mean()
    assert np.isfinite(predicted.log_prob(y)).all()
    draws = predicted.sample(200)
    if law == "bimodal":
        assert np.mean(np.abs(draws - truth.mean(1, keepdims=True)) < 1) < 0.1
    if law == "zero-inflated":
        assert np.mean(draws == 0) == pytest.approx(0.5, abs=0.1)
    if law == "counts":
        assert np.mean(draws == draws.round()) > 0.99
        assert predicted.log_prob(y).max() < 3  # mass on the labels makes no spike in the density


@pytest.mark.parametrize("rows", [2, 3, 7, 12])
@pytest.mark.parametrize("constant", [False, True])
def test_tiny_datasets_give_finite_scores(quick, splits, rows, constant):
    X, y = splits[0], splits[1] * (not constant)
    method = quick("wcrps-plus")
    method.fit(X[:1, :rows], y[:1, :rows], [0])
    law = method.predict(0, X[1])
    assert np.isfinite([law.crps(y[1]), law.log_prob(y[1])]).all()


@pytest.mark.parametrize("rows", [2, 5, 23, 100])
def test_no_row_is_fitted_by_its_own_fold(rows):
    folds = Folds(rows, 5, 1, Structure())
    for fold in range(min(5, rows)):
        fitted = set(folds.fitted(fold))
        assert len(fitted) == len(folds.fitted(0)) >= 0.5 * rows
        assert not fitted & {*folds.scored(fold), *np.flatnonzero(folds.of_row == fold)}


def test_out_of_fold_predictions_have_not_seen_their_rows(quick):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 5)), random.normal(size=100)
    method = quick("wcrps-plus", effort=0.4, candidates=1, finalists=1)
    method.fit(X[None], y[None], [0])
    rows = random.permutation(100)
    seen, unseen = method.predict(0, X[rows]).mean(), method.out_of_fold(0, X[rows], rows).mean()
    assert np.corrcoef(unseen, y[rows])[0, 1] < 0.3 < np.corrcoef(seen, y[rows])[0, 1]


def test_many_rows_train_only_the_folds_that_the_choices_need(quick):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 2))
    method = quick("wcrps-plus", effort=0.02, candidates=2, finalists=1, refits=1)
    method.fit(X[None], X[None, :, 0], [0])
    rows = method.held_out_rows(0)
    assert (len(method.parts[0].network.rates), len(rows)) == (1, 1200)
    assert np.corrcoef(method.out_of_fold(0, X[rows[:300]], rows[:300]).mean(), X[rows[:300], 0])[0, 1] > 0.9


def test_threads_change_no_prediction(quick, splits):
    X, y = splits
    means = []
    for threads in (2, 1):
        torch.set_num_threads(threads)
        method, reports = quick("wcrps-plus"), []
        method.fit(X[:1], y[:1], [0], reports.append)
        assert (torch.get_num_threads(), reports[-1]) == (threads, 1)
        means.append(method.predict(0, X[1]).mean())
    np.testing.assert_allclose(*means, atol=1e-5)


def mean_crps(quick, X, y, **settings):
    method = quick("wcrps-plus", effort=1, candidates=4, finalists=1, folds=3, refits=1, **settings)
    method.fit(X[None, :400], y[None, :400], [0])
    return method.predict(0, X[400:]).crps(y[400:]).mean()


def test_warps_rescue_features_with_wild_values(quick):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * random.normal(size=700)
    X[:2] = -99_999
    assert mean_crps(quick, X, y) < 0.5 * mean_crps(quick, X, y, warps=False)


def test_sparsity_shuts_out_useless_features(quick):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, 25))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * random.normal(size=700)
    assert mean_crps(quick, X, y) < 0.8 * mean_crps(quick, X, y, sparsity=False)


def test_a_warp_is_invertible_and_leaves_gaussian_and_binary_columns_alone():
    z = np.random.default_rng(0).normal(size=3000)
    values = torch.tensor(np.stack([np.exp(2 * z), z, z > 2], 1), dtype=torch.float32)[None]
    warp = Warp(1, 3)
    warp.table[0] = torch.tensor(fit_warps(values[0].numpy()))
    warped = warp(values)
    assert np.corrcoef(warped[0, :, 0], z)[0, 1] > 0.98
    torch.testing.assert_close(warped[..., 1:], values[..., 1:])
    torch.testing.assert_close(warp.inverse(warped), values, rtol=1e-4, atol=1e-5)
    assert warp.inverse(warped + 1e4)[..., 0].max() < 3 * values.max()


def test_spread_and_disagreement_scale_their_own_parts_of_the_variance():
    torch.manual_seed(0)
    draws = Draws(torch.randn(3, 1, 50, 1) + torch.randn(3, 1, 1, 1), torch.rand(3, 1, 50).softmax(-1))
    weights = np.array([0.5, 0.2, 0.3])
    members = Samples(draws.values[:, 0, :, 0].numpy(), draws.shares[:, 0].numpy())
    mean, within = weights @ members.mean(), weights @ members.std() ** 2
    values, shares = draws.mixed(weights, spread=2, disagreement=0.5)
    mixture = Samples(values[0, :, 0].numpy(), shares[0].numpy())
    assert mixture.mean() == pytest.approx(mean, abs=1e-5)
    assert mixture.std() ** 2 == pytest.approx(
        4 * within + weights @ (members.mean() - mean) ** 2 / 4, rel=1e-4
    )


def test_greedy_picks_equal_a_direct_search():
    torch.manual_seed(0)
    draws = Draws(torch.randn(4, 50, 9, 1) + torch.randn(4, 50, 1, 1), torch.rand(4, 50, 9).softmax(-1))
    y, counts, unit = torch.randn(50, 1), np.zeros(4), np.eye(4)
    for pick in greedy_picks(draws, y, 6):
        assert pick == np.argmin([mean_score(*draws.mixed(counts + one), y) for one in unit])
        counts[pick] += 1


def test_the_estimator_joins_its_chunks_without_changing_them():
    random = np.random.default_rng(0)
    X = random.normal(size=(1100, 2))
    y = (X[:, 0] + random.normal(size=1100)).round()
    model = Regressor("wcrps-plus", settings={"effort": 0.01}).fit(X[:100], y[:100])
    joined, alone = model.predict_distribution(X)[1090:], model.predict_distribution(X[1090:])
    np.testing.assert_allclose(joined.log_prob(y[1090:]), alone.log_prob(y[1090:]), atol=1e-4)
    np.testing.assert_allclose(joined.crps(y[1090:]), alone.crps(y[1090:]), atol=1e-4)


def test_steep_weights_mean_the_same_at_any_number_of_draws():
    network = PlusNetwork(Noise.seeded([0], "test"), CANDIDATES[:1], 2, 1, [8, 32], muon=True)
    with torch.no_grad():
        network.from_noise.weight.abs_()
        network.output.weight[..., 1] = 1  # nearly all weight goes to a set's largest draw
        means = [
            (v[..., 0] * p).sum().item()
            for v, p in (network.on_grid(torch.zeros(1, 1, 2), n) for n in (64, 1024))
        ]
    assert means[0] == pytest.approx(means[1], rel=0.05)


@pytest.mark.parametrize("rows", [23, 1742, 2401])
def test_every_scored_row_belongs_to_a_trained_fold(rows):
    folds = Folds(rows, 5, 1, Structure())
    assert all(folds.of_row[folds.all_scored(count)].max() < count for count in range(1, folds.needed + 1))


def test_several_targets_snap_to_their_labels_without_a_spike_in_the_density(quick):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (500, 2))
    y = random.poisson(np.exp(X) / 2) * 1.0
    method = quick("wcrps-plus", effort=0.5, candidates=1, finalists=1)
    method.fit(X[None, :400], y[None, :400], [0])
    law = method.predict(0, X[400:])
    for target in range(2):
        marginal = law.marginal(target)
        draws = marginal.sample(50)
        assert np.mean(draws == draws.round()) > 0.9
        assert marginal.log_prob(y[400:, target]).max() < 3
        assert marginal.log_prob(np.full(100, 0.3)).min() > -50
