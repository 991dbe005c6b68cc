import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from sfumato.datasets import catalogue
from sfumato.datasets.request import DataOptions
from sfumato.datasets.splits import KFolds
from sfumato.errors import InputError


def test_folds_are_scikit_learns():
    for index, (train, test) in enumerate(KFold(4, shuffle=True, random_state=42).split(range(103))):
        ours = KFolds(4).cut(103, index)
        assert (sorted(ours[0]), ours[1].tolist()) == (train.tolist(), test.tolist())


@pytest.fixture
def visits(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=120),
            "y": random.normal(size=120),
            "clinic": random.choice(list("abcdefgh"), 120),
        }
    )
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(60, size=120), "D")
    frame["part"] = ["Train", "train", "TEST"] * 40
    frame.to_csv(tmp_path / "visits.csv", index=False)
    return frame, lambda **options: catalogue.load(
        str(tmp_path / "visits.csv"), tmp_path, DataOptions(["y"], **options)
    )


def cuts(dataset):
    return [dataset.splitter.cut(dataset.rows, index) for index in range(dataset.splits)]


def test_groups_stay_whole_and_are_no_feature(visits):
    frame, load = visits
    dataset = load(group="clinic", folds=4)
    assert (dataset.name, "clinic" in dataset.features) == ("visits.csv:y[folds=4,group=clinic]", False)
    assert sorted(np.concatenate([test for _, test in cuts(dataset)])) == list(range(120))
    assert not any(set(frame.clinic[train]) & set(frame.clinic[test]) for train, test in cuts(dataset))


def test_training_ends_a_gap_before_each_test_period(visits):
    frame, load = visits
    gaps = [
        (frame.day[test].min() - frame.day[train].max()).days for train, test in cuts(load(time="day", gap=7))
    ]
    assert len(gaps) == 5
    assert 7 < min(gaps) <= max(gaps) < 12


def test_the_users_own_column(visits):
    ((train, test),) = cuts(visits[1](split_column="part"))
    assert (len(train), test.tolist()) == (80, list(range(2, 120, 3)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": "clinic", "folds": 9}, "8 groups"),
        ({"time": "day", "gap": 100}, "lower --folds or --gap"),
        ({"time": "clinic"}, "dates or numbers"),
        ({"group": "clinic", "time": "day"}, "only one"),
        ({"folds": 100}, "too few"),
    ],
)
def test_impossible_splits_are_refused(visits, options, cause):
    with pytest.raises(InputError, match=cause):
        visits[1](**options)
