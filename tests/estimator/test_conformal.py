import warnings

import numpy as np
import pytest

from sfumato import Regressor, Samples
from sfumato.estimator.conformal import conformal_quantile, widen
from sfumato.methods.marginal import Marginal


@pytest.mark.parametrize(
    ("count", "coverage", "rank"), [(9, 0.9, 9), (9, 0.3, 3), (99, 0.55, 55), (10, 0.9, 10)]
)
def test_conformal_rank(count, coverage, rank):
    assert conformal_quantile(np.arange(count, 0.0, -1), np.ones(count), coverage) == rank


def test_too_few_scores_give_infinity():
    assert conformal_quantile(np.arange(1.0, 9), np.ones(8), 0.9) == np.inf


@pytest.mark.parametrize("seed", range(6))
def test_intervals_are_nested_around_the_median(seed, network, problem):
    X, y = problem([30, 150, 600][seed % 3], seed)
    model = (network if seed < 3 else Regressor("wcrps", {"max_epochs": 2})).fit(X, y)
    with warnings.catch_warnings(action="ignore"):
        tables = np.array([model.predict_table(X[:20], c) for c in np.arange(1, 200, 2) / 200])
    lower, upper, median = tables[..., 2], tables[..., 3], tables[0, :, 1]
    assert (lower[1:] <= lower[:-1] + 1e-6).all()
    assert (upper[1:] >= upper[:-1] - 1e-6).all()
    assert ((lower[0] <= median) & (median <= upper[0])).all()


def test_a_negative_correction_never_crosses_the_bounds():
    bounds = np.array([[0.0, 10.0], [0.0, 2.0]])
    assert widen(bounds, np.array([-3.0, -3.0])).tolist() == [[3, 7], [1, 1]]


def covered(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


@pytest.mark.parametrize("spread", [0.05, 20.0])
def test_calibration_repairs_a_wrong_spread_and_raw_intervals_keep_it(spread, linear, problem):
    model, (X, y) = linear(spread).fit(*problem(10_000)), problem(5000, seed=1)
    for coverage in (0.5, 0.85, 0.9, 0.995):
        assert covered(model.predict_interval(X, coverage), y) == pytest.approx(coverage, abs=0.03)
    raw = model.predict_interval(X, raw=True)
    np.testing.assert_allclose(raw, model.predict_distribution(X).interval(0.9))
    assert abs(covered(raw, y) - 0.9) > 0.09


def test_small_sorted_tables_are_covered_on_average(linear, problem):
    shares, (X_new, y_new) = [], problem(300, seed=1000)
    for seed in range(30):
        X, y = problem(60, seed)
        model = linear(random_state=seed).fit(X[y.argsort()], np.sort(y))
        shares.append(covered(model.predict_interval(X_new), y_new))
    assert 0.87 < np.mean(shares) < 0.94


@pytest.mark.parametrize("labels", [[0.3], [0.1, 0.7], [0] * 30 + [1.1, 2.3]])
def test_tied_targets_are_covered_by_finite_intervals(labels):
    y = np.random.default_rng(0).choice(labels, 500)
    X = np.zeros((500, 1))
    bounds = Regressor("marginal").fit(X, y).predict_interval(X)
    assert covered(bounds, y) >= 0.9
    assert np.ptp(bounds) <= np.ptp(labels) + 1e-6


def test_a_tiny_table_has_raw_intervals_only(network, problem):
    X, y = problem(8)
    network.fit(X, y)
    with pytest.warns(UserWarning, match="infinite.*at least 9 held-out rows"):
        assert network.predict_interval(X[:1]).tolist() == [[-np.inf, np.inf]]
    assert np.isfinite(network.predict_interval(X, raw=True)).all()


@pytest.mark.parametrize(("calibrate", "fitted"), [(True, 160), (False, 200)])
def test_only_calibration_holds_rows_out(calibrate, fitted, linear, problem):
    model = linear(calibrate=calibrate).fit(*problem(200))
    assert model.model_.predictor.method.models[0].rows == fitted


def test_out_of_fold_predictions_are_matched_with_their_own_rows(problem, monkeypatch):
    def off_by_one(self, split, X, rows):
        return Samples(X[:, :1] + 1)

    monkeypatch.setattr(Marginal, "cross_validates", True)
    monkeypatch.setattr(Marginal, "held_out_rows", lambda self, split: np.arange(100, 700))
    monkeypatch.setattr(Marginal, "out_of_fold", off_by_one)
    X, _ = problem(700)
    scores = Regressor("marginal").fit(X, X[:, 0]).held_out_
    assert scores.rows.tolist() == [600, 600]
    assert scores.crps.iloc[0] == pytest.approx(1)


def test_the_default_method_calibrates_on_every_row(problem):
    model, (X, y) = Regressor(settings={"effort": 0.02}).fit(*problem(300)), problem(2000, seed=1)
    ours, marginal = model.held_out_.itertuples()
    assert (ours.method, ours.rows) == ("pool", 300)
    assert ours.crps == pytest.approx(model.crps(X, y).mean(), rel=0.25)
    assert ours.crps < marginal.crps / 2
    assert covered(model.predict_interval(X), y) == pytest.approx(0.9, abs=0.05)
