"""Groups, time and weights."""

import numpy as np
import pandas as pd
import pytest

import sfumato.methods.network
from sfumato import InputError, Regressor
from sfumato.methods.folds import Folds
from sfumato.methods.structure import Structure

PLUS = {"effort": 0.1, "candidates": 1, "finalists": 1, "refits": 1}
WEIGHING = {
    "marginal": {},
    "mdn": {"max_epochs": 40, "learning_rate": 0.01, "components": 3},
    "wcrps-plus": PLUS,
    "pbp-mv": {"max_epochs": 3},
    "dropout": {"max_epochs": 200, "test_draws": 100},
}
NEIGHBOURS = """
import numpy as np, sfumato
from sklearn.neighbors import NearestNeighbors

@sfumato.register("neighbours")
class Neighbours:
    def fit(self, X, y):
        self.index, self.y = NearestNeighbors(n_neighbors=8).fit(X), y

    def predict_distribution(self, X):
        return sfumato.Samples(self.y[self.index.kneighbors(X)[1]])
"""


def patients(count, rows, seed):
    """Each has features that give it away, and an effect of its own."""
    rng = np.random.default_rng(seed)
    groups = np.arange(count).repeat(rows)
    X = rng.normal(size=(count, 3))[groups] + rng.normal(0, 0.02, (len(groups), 3))
    return X, X[:, 0] + 2 * rng.normal(size=count)[groups] + rng.normal(0, 0.3, len(groups)), groups


def covered(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("method", "settings"), [("neighbours", {}), ("wcrps-plus", PLUS), ("pool", PLUS)])
def test_intervals_cover_new_groups(method, settings, linear, tmp_path):
    (tmp_path / "methods" / "neighbours.py").write_text(NEIGHBOURS)
    new, shares = patients(1000, 1, seed=99)[:2], []
    for seed in range(10):
        X, y, groups = patients(70, 12, seed)
        shares.append(covered(Regressor(method, settings, seed).fit(X, y, groups=groups), *new))
    assert 0.85 < np.mean(shares) < 0.95
    assert covered(Regressor(method, settings).fit(X, y), *new) < 0.85


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("known", ["groups", "time", "both"])
def test_no_fold_splits_a_group_or_sees_the_future(known, seed):
    rng = np.random.default_rng(seed)
    groups = rng.zipf(1.3, 200) % rng.integers(4, 40)
    time = rng.integers(30, size=200) if known == "time" else 100 * groups + rng.integers(9, size=200)
    given = (
        {"groups": groups, "time": time}
        if known == "both"
        else {known: {"groups": groups, "time": time}[known]}
    )
    order, structure = Structure.arrange(200, rng, **given)
    folds = Folds(200, 5, seed, structure)
    for fold in range(folds.needed):
        fitted, scored = order[folds.fitted(fold)], order[folds.scored(fold)]
        assert (len(fitted), len(scored)) == (len(folds.fitted(0)), len(folds.scored(0)))
        assert known == "time" or set(groups[fitted]).isdisjoint(groups[scored])
        assert known == "groups" or time[fitted].max() < time[scored].min()


@pytest.mark.parametrize(
    "spell", [lambda days: days, lambda days: days.strftime("%d/%m/%Y"), lambda days: days.asi8]
)
def test_with_time_a_network_fits_then_stops_then_calibrates_in_order(spell, monkeypatch):
    seen, train = [], sfumato.methods.network.train
    monkeypatch.setattr(
        sfumato.methods.network, "train", lambda *a, **k: seen.extend(a[1:3]) or train(*a, **k)
    )
    day = np.random.default_rng(0).permutation(200) // 2
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    model = Regressor("mdn", {"max_epochs": 1}).fit(day[:, None], day, time=spell(days))
    fitted, stopping = (rows.x.flatten() for rows in seen)
    assert (len(fitted), len(stopping), model.held_out_.rows[0]) == (128, 32, 40)
    assert fitted.max() < stopping.min()
    assert model.model_.predictor.method.units.y_mean.item() == 31.5


@pytest.mark.parametrize("method", WEIGHING)
def test_weights_steer_training_and_calibration(method):
    rng = np.random.default_rng(0)
    X, heavy = rng.normal(size=(400, 1)), rng.random(400) < 0.5
    y = np.where(heavy, 5, -5) + rng.normal(size=400)
    model = Regressor(method, WEIGHING[method]).fit(X, y, sample_weight=np.where(heavy, 1000, 1))
    assert model.predict(X).mean() == pytest.approx(5, abs=0.7)
    assert np.median(model.predict_interval(X)[:, 0]) > 1
    assert model.held_out_.crps.max() < 1.5


def test_a_row_without_weight_has_no_say(network, problem):
    X, y = problem(80)
    weights = np.arange(80) % 4
    expected = network.fit(X, y, weights).predict_table(X)
    pd.testing.assert_frame_equal(
        network.fit(X, np.where(weights, y, 77), weights).predict_table(X), expected
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sample_weight": np.arange(40)}, "linear cannot weigh rows"),
        ({"sample_weight": -np.ones(40)}, "not negative"),
        ({"groups": [1, 2]}, "one value for each of the 40 rows"),
        ({"groups": [None] + ["a"] * 39}, "no value in row 0"),
        ({"groups": ["a", "b"] * 20}, "too few groups"),
        ({"time": ["spring", "autumn"] * 20}, "dates or numbers"),
    ],
)
def test_bad_structure_is_refused(given, message, linear, problem):
    with pytest.raises(InputError, match=message):
        linear().fit(*problem(40), **given)


def test_related_rows_get_a_hint(linear, sales):
    with pytest.warns(UserWarning, match="'patient_id' repeat.*`groups`"):
        linear().fit(sales[["area"]].assign(patient_id=np.arange(120) // 2), sales.price)
    with pytest.warns(UserWarning, match="'sold' are in order.*`time`"):
        linear().fit(sales[["area", "sold"]], sales.price)
