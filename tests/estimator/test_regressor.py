import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sfumato import InputError, Regressor, crps_scorer
from sfumato.estimator import predictor


def test_scikit_learns_checks(network):
    # A repeated row changes the random cuts and batches, and a weight does not.
    repeats = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    results = check_estimator(network, on_skip=None, expected_failed_checks=dict.fromkeys(repeats, "random"))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_settings_survive_cloning(network):
    assert clone(network).settings == {"max_epochs": 15, "learning_rate": 0.01, "components": 3, "width": 16}


def test_a_seed_fixes_predictions_whatever_the_global_generators_do(network, problem):
    X, y = problem(80)
    first = clone(network).fit(X, y)
    np.random.rand(), torch.rand(3)
    second = clone(network).fit(X, y)
    np.testing.assert_array_equal(first.predict_table(X), second.predict_table(X))
    np.testing.assert_array_equal(first.sample(X, 5), second.sample(X, 5))
    assert (first.sample(X, 5) != first.sample(X, 5, random_state=1)).all()
    assert (first.predict(X) != network.set_params(random_state=1).fit(X, y).predict(X)).all()


@pytest.mark.parametrize(
    ("method", "settings"), [("wcrps", {"max_epochs": 3}), ("wcrps-plus", {"effort": 0.02})]
)
def test_the_targets_scale_only_changes_units(method, settings, problem):
    X, y = problem(80)
    big_y = 1e5 * y + 2e5
    small, big = (Regressor(method, settings).fit(X, target) for target in (y, big_y))
    assert big.crps(X, big_y).mean() == pytest.approx(1e5 * small.crps(X, y).mean(), rel=1e-5)
    gain = small.predict_distribution(X).log_prob(y) - big.predict_distribution(X).log_prob(big_y)
    assert gain.mean() == pytest.approx(11.512925, abs=1e-4)
    np.testing.assert_allclose((big.predict_interval(X) - 2e5) / 1e5, small.predict_interval(X), atol=1e-4)


def test_a_search_over_a_pipeline_picks_the_right_spread(linear, problem):
    X, y = problem(200)
    grid = {"regressor__settings": [{"spread": spread} for spread in (0.1, 1.0, 10.0)]}
    search = GridSearchCV(make_pipeline(StandardScaler(), linear()), grid, scoring=crps_scorer, cv=2).fit(
        X, y
    )
    scaler, model = search.best_estimator_
    assert model.settings == {"spread": 1.0}
    expected = -model.predict_distribution(scaler.transform(X)).crps(y).mean()
    assert crps_scorer(search, X, y) == pytest.approx(expected)


@pytest.mark.parametrize("joint", [True, False])
def test_several_targets(joint, linear, network, problem):
    X, y = problem(200)
    y = pd.DataFrame({"up": y, "down": 100 - y})
    model = (network if joint else linear()).fit(X, y)
    assert model.score(X, y) > 0.7
    assert model.predict_interval(X).shape == (200, 2, 2)
    assert list(model.predict_table(X).columns[3:5]) == ["up_upper", "down_mean"]
    np.testing.assert_allclose(model.sample(X[:3], 2000).mean(axis=1), model.predict(X[:3]), atol=0.2)
    np.testing.assert_allclose(model.predict_distribution(X[:3]).mean(), model.predict(X[:3]), atol=0.2)


@pytest.mark.parametrize("method", ["mdn", "wcrps"])
@pytest.mark.parametrize("targets", [1, 2])
def test_chunks_do_not_change_results(method, targets, problem, monkeypatch):
    X, y = problem(30)
    y = np.column_stack([y, X[:, 1]])[:, :targets]
    model = Regressor(method, {"max_epochs": 1}).fit(X, y)

    def results():
        return [model.predict_interval(X), model.crps(X, y), model.predict_distribution(X).std()]

    whole = results()
    monkeypatch.setattr(predictor, "CHUNK_ROWS", 7)
    for chunked, expected in zip(results(), whole, strict=True):
        np.testing.assert_allclose(chunked, expected, atol=1e-4)


def test_frames_are_matched_by_name_and_may_hold_anything(linear, sales):
    X = sales[["area", "city", "sold"]].assign(new=[True, False] * 60, rooms=pd.array([1, None, 3] * 40))
    model = linear().fit(X, sales.price)
    assert model.score(X, sales.price) > 0.9
    retyped = X.astype({"city": "category", "sold": str, "area": object}).iloc[:, ::-1].assign(extra=1)
    np.testing.assert_array_equal(model.predict(retyped), model.predict(X))
    with pytest.warns(UserWarning, match="unseen label.*'rome'"):
        assert np.isfinite(model.predict(X.assign(city="Rome"))).all()
    with pytest.raises(InputError, match="no column 'area'"):
        model.predict(X.drop(columns="area"))


def test_a_column_is_never_left_out_silently(linear, sales):
    with pytest.warns(UserWarning, match="'id' is left out"):
        linear().fit(sales[["area"]].assign(id=range(120)), sales.price)


def test_a_frame_of_numbers_equals_its_array(network, problem):
    X, y = problem(40)
    frame = pd.DataFrame(X, columns=["b", "a"])
    np.testing.assert_array_equal(clone(network).fit(frame, y).predict(X), network.fit(X, y).predict(frame))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.predict_interval(X, 90), "between 0 and 1"),
        (lambda model, X, y: model.sample(X, 0), "n_samples"),
        (lambda model, X, y: model.sample(X, 10**9), "to 1,000,000"),
        (lambda model, X, y: model.crps(X, X), "y has 2 target"),
        (lambda model, X, y: model.predict_distribution(np.zeros((10**7, 2))), "at most"),
        (lambda model, X, y: model.fit(X[:4], y[:4]), "too few rows"),
        (lambda model, X, y: model.fit(X, y[1:]), "y has 39"),
        (lambda model, X, y: model.fit(X, y * np.nan), "finite numbers"),
        (lambda model, X, y: model.fit(X, ["low"] * 40), "finite numbers"),
        (lambda model, X, y: model.set_params(method="wcrp").fit(X, y), "unknown method"),
        (lambda model, X, y: model.set_params(settings={"depth": 2}).fit(X, y), "no setting 'depth'"),
    ],
)
def test_bad_input_is_refused(call, message, problem):
    X, y = problem(40)
    with pytest.raises(InputError, match=message):
        call(Regressor("marginal").fit(X, y), X, y)
