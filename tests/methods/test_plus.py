import numpy as np
import pytest
import torch

from sfumato import Regressor
from sfumato.methods.plus.blend import Draws, greedy_picks, mean_score
from sfumato.methods.plus.folds import Folds
from sfumato.methods.plus.network import PlusNetwork
from sfumato.methods.plus.recipe import CANDIDATES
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
    method = quick("wcrps-plus", effort=0.15, candidates=2, finalists=1)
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
    folds = Folds(rows, 5, seed=1)
    for fold in range(folds.count):
        fitted = set(folds.fitted(fold))
        assert len(fitted) == len(folds.fitted(0)) >= 0.5 * rows
        assert not fitted & {*folds.scored(fold), *np.flatnonzero(folds.of_row == fold)}


def test_out_of_fold_predictions_have_not_seen_their_rows(quick):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 5)), random.normal(size=100)
    method = quick("wcrps-plus", effort=0.1, candidates=1, finalists=1)
    method.fit(X[None], y[None], [0])
    rows = random.permutation(100)
    seen, unseen = method.predict(0, X[rows]).mean(), method.out_of_fold(0, X[rows], rows).mean()
    assert np.corrcoef(unseen, y[rows])[0, 1] < 0.3 < np.corrcoef(seen, y[rows])[0, 1]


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
    model = Regressor(settings={"effort": 0.01}).fit(X[:100], y[:100])
    joined, alone = model.predict_distribution(X)[1090:], model.predict_distribution(X[1090:])
    np.testing.assert_allclose(joined.log_prob(y[1090:]), alone.log_prob(y[1090:]), atol=1e-4)
    np.testing.assert_allclose(joined.crps(y[1090:]), alone.crps(y[1090:]), atol=1e-4)


def test_steep_weights_mean_the_same_at_any_number_of_draws():
    network = PlusNetwork(Noise.seeded([0], "test"), CANDIDATES[:1], 2, 1, [8], muon=True)
    with torch.no_grad():
        network.from_noise.weight.abs_()
        network.output.weight[..., 1] = 1  # nearly all weight goes to a set's largest draw
        means = [
            (v[..., 0] * p).sum().item()
            for v, p in (network.on_grid(torch.zeros(1, 1, 2), n) for n in (64, 1024))
        ]
    assert means[0] == pytest.approx(means[1], rel=0.05)
