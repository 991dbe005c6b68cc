import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sfumato.datasets import catalogue, generated
from sfumato.datasets.dataset import Dataset
from sfumato.datasets.splits import RandomSplits
from sfumato.datasets.uci import UCI
from sfumato.errors import InputError

PUBLISHED_FIRST_TEST_ROWS = {
    "boston": [431, 115, 470],
    "wine": [505, 1445, 1255],
    "yacht": [121, 115, 286],
    "protein": [27343, 33875, 31047],
}


@pytest.mark.parametrize(("name", "first"), PUBLISHED_FIRST_TEST_ROWS.items())
def test_splits_are_the_published_ones(name, first):
    assert RandomSplits().cut(UCI[name].rows, 0)[1][:3].tolist() == first


def test_splits_are_successive_permutations_of_one_generator():
    generator = np.random.RandomState(1)
    for index in range(20):
        train, test = RandomSplits().cut(308, index)
        assert len(test) == 31
        np.testing.assert_array_equal(np.r_[train, test], generator.permutation(308))
    assert sum(spec.splits for spec in UCI.values()) == 165


def test_uci_files_give_the_right_columns(mirror, tmp_path):
    datasets = {name: catalogue.load(name, tmp_path) for name in UCI}
    for name, spec in UCI.items():
        assert datasets[name].features.shape == (spec.rows, spec.features)
    for name, mean in {"energy": 22.307201, "naval": 0.975, "protein": 7.748528}.items():
        assert datasets[name].y.mean() == pytest.approx(mean, abs=1e-6)
    for name in ("naval", "wine"):
        np.testing.assert_allclose(np.diff(np.unique(datasets[name].y)), UCI[name].step)


def test_bimodal_data_follow_their_stated_law():
    X, y = generated.bimodal(5000)
    means, sds, weights = generated.bimodal_law(X)
    pit = (weights * stats.norm.cdf(y[:, None], means, sds)).sum(axis=1)
    assert stats.kstest(pit, "uniform").pvalue > 0.01


def test_test_rows_do_not_shape_a_frames_encoding():
    frame = pd.DataFrame({"x": np.r_[np.nan, np.arange(49.0)]})
    changed = frame.copy()
    changed.loc[RandomSplits().cut(50, 0)[1], "x"] = 1e6
    before, after = (Dataset("d", features, np.arange(50.0), "").split(0) for features in (frame, changed))
    np.testing.assert_array_equal(before.X_train, after.X_train)


@pytest.mark.parametrize(("shape", "message"), [((19, 2), "at least 20"), ((2_000_000, 51), "limit")])
def test_sizes_past_the_limits_are_refused(shape, message):
    with pytest.raises(InputError, match=message):
        Dataset("d", np.broadcast_to(0.0, shape), np.broadcast_to(0.0, shape[0]), "")
