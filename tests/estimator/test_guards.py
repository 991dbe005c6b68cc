"""Bounds, wild cells, extreme scales and far rows."""

import tracemalloc

import numpy as np
import pandas as pd
import polars
import pytest
import scipy.sparse
import torch
from sklearn import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from sfumato import InputError, Regressor, crps_scorer

QUICK = {
    "mdn": {"max_epochs": 60, "learning_rate": 0.01, "components": 3},
    "wcrps": {"max_epochs": 5},
    "wcrps-plus": {"effort": 0.1, "candidates": 3, "finalists": 2},
    "pbp-mv": {"max_epochs": 5},
    "dropout": {"max_epochs": 20, "test_draws": 100},
}


def quick(method, **options):
    return Regressor(method, QUICK[method], **options)


def line(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 3))
    return X, 6 * X[:, 0] + rng.normal(0, 0.3, rows)


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("method", QUICK)
def test_forecasts_of_a_never_negative_target_are_never_negative(method, targets):
    X, y = line(120)
    y = np.column_stack([(y - 3).clip(0), y - 3])[:, :targets]
    model = quick(method).fit(X, y)
    law, draws = model.predict_distribution(X[:20]), model.sample(X[:20], 4000).reshape(20, -1, targets)
    first = law.marginal(0) if targets > 1 else law
    assert min(draws[..., 0].min(), first.quantile([0, 0.01]).min()) == 0
    assert model.predict_table(X).iloc[:, :4].min(axis=None) >= 0
    assert targets == 1 or draws[..., 1].min() < -1
    assert np.isneginf(first.log_prob(np.full(20, -0.01))).all()
    np.testing.assert_allclose(draws.mean(1), model.predict(X[:20]).reshape(20, -1), atol=0.1)


def test_bounds_can_be_given_or_lifted(network):
    X, y = line(120)
    y = y.clip(1, 5)
    assert np.ptp(network.set_params(bounds=(1, 5)).fit(X, y).predict_interval(X, 0.95)) == 4
    assert network.set_params(bounds=None).fit(X, y - 1).sample(X, 50).min() < 0


@pytest.mark.parametrize(
    ("bounds", "message"),
    [((0, 2), "outside the bounds"), ((9, -9), "must lie below"), (0, "low, high"), ("no", "auto")],
)
def test_bad_bounds_are_refused(bounds, message):
    with pytest.raises(InputError, match=message):
        Regressor("marginal", bounds=bounds).fit(*line())


@pytest.mark.parametrize("method", ["mdn", "wcrps-plus", "pbp-mv"])
def test_one_wild_cell_is_named_and_does_little_harm(method):
    (X, y), new = line(), line(1000, seed=1)
    clean, wild_X, wild_y = quick(method).fit(X, y).crps(*new).mean(), X.copy(), y.copy()
    wild_X[7, 0] = wild_y[7] = 1e12
    with pytest.warns(UserWarning, match=r"'x0'.*1e\+12 in data row 7"):
        assert quick(method).fit(wild_X, y).crps(*new).mean() < 1.1 * clean
    with pytest.warns(UserWarning, match=r"'y'.*1e\+12 in data row 7"):
        assert quick(method).fit(X, wild_y).crps(*new).mean() < 1.25 * clean


@pytest.mark.parametrize("method", ["wcrps", "wcrps-plus", "dropout"])
@pytest.mark.parametrize(("scale", "dtype"), [(2.0**100, "f4"), (2.0**-100, "f4"), (2.0**600, "f8")])
def test_extreme_scales_only_change_units(method, scale, dtype):
    X, y = (part.astype(dtype) for part in line(60))
    usual, extreme = quick(method).fit(X, y), quick(method).fit(X * scale, y * scale)
    np.testing.assert_allclose(extreme.predict_table(X * scale) / scale, usual.predict_table(X), atol=0.01)
    np.testing.assert_allclose(extreme.crps(X * scale, y * scale) / scale, usual.crps(X, y), atol=0.01)


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize("method", ["mdn", "wcrps-plus"])
def test_far_rows_are_counted_and_their_intervals_widen(method, targets):
    X, y = line(200)
    model, far = quick(method).fit(X, np.column_stack([y, -y])[:, :targets]), np.full((4, 3), 0.5)
    far[:, 0] = [0.5, 5, 50, 500]
    with pytest.warns(UserWarning, match="3 row.*far outside.*'x0'"):
        lower, upper = model.predict_interval(far).reshape(4, targets, 2)[:, 0].T
    assert (np.diff(upper - lower) > 10).all()
    assert ((lower < 6 * far[:, 0]) & (6 * far[:, 0] < upper)).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", QUICK)
def test_a_rows_prediction_does_not_depend_on_the_other_rows(method, sales):
    def typed(table):
        sold = table.sold.dt.strftime("%d/%m/%Y")
        return table[["city"]].assign(sold=sold, area=table.area.map("{:,.1f} m2".format, na_action="ignore"))

    model = quick(method).fit(typed(sales), sales.price)
    new = typed(sales.iloc[[0, 5, 11, 18, 40]].assign(area=[50, None, 70, 1e4, 90]))
    new.iloc[2, 0] = "Rome"
    alone = pd.concat([model.predict_table(new.iloc[[row]]) for row in range(len(new))])
    np.testing.assert_allclose(alone, model.predict_table(new), rtol=1e-5)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame,
        lambda X: polars.DataFrame(X, ["a", "b", "c"]),
        lambda X: pd.DataFrame(X, columns=[7, 3, 5]),
    ],
)
def test_any_frames_columns_are_matched_by_name(frame, linear):
    X, y = line(50)
    model, table = linear().fit(frame(X), y), frame(X)
    np.testing.assert_array_equal(model.predict(table[list(table.columns)[::-1]]), model.predict(X))


def test_masked_cells_are_gaps_and_sparse_rows_are_rows(linear):
    X, y = line(50)
    X[::7, 1] = -999
    expected = linear().fit(gaps := np.where(X == -999, np.nan, X), y).predict(gaps)
    np.testing.assert_array_equal(
        linear().fit(masked := np.ma.masked_equal(X, -999), y).predict(masked), expected
    )
    np.testing.assert_array_equal(
        linear().fit(sparse := scipy.sparse.csr_array(gaps), y).predict(sparse), expected
    )


def test_a_code_for_gaps_is_named_and_harmless_as_a_feature(linear):
    X, y = line()
    X[::5, 0] = np.nan
    with pytest.warns(UserWarning, match="'x0' often holds -200"):
        model = linear().fit(coded := np.nan_to_num(X, nan=-200), y)
    np.testing.assert_allclose(model.predict(coded), linear().fit(X, y).predict(X))
    with pytest.warns(UserWarning, match="'y' often holds -200.*NaN"):
        linear().fit(X, np.where(np.isnan(X[:, 0]), -200, y + 5))


def test_the_scorer_scores_a_transformed_target_in_its_own_units(linear):
    X, y = line(100)
    scaled = TransformedTargetRegressor(linear(), transformer=StandardScaler()).fit(X, 1000 * y)
    assert crps_scorer(scaled, X, 1000 * y) == pytest.approx(
        1000 * crps_scorer(linear().fit(X, y), X, y), rel=0.01
    )


def test_the_callers_torch_settings_do_not_reach_our_networks(network):
    X, y = line(60)
    expected = clone(network).fit(X, y).predict(X)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            np.testing.assert_array_equal(network.fit(X, y).predict(X), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_many_labels_are_encoded_a_few_rows_at_a_time(linear):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"c{i}": pd.Categorical(rng.integers(100, size=20_000)) for i in range(30)})
    model = linear().fit(X[:700], rng.normal(size=700))
    tracemalloc.start()
    assert len(model.predict(X)) == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 3000 * 8 / 2
