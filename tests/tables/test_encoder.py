import numpy as np
import pandas as pd

from sfumato.tables.encoding import MAX_LEVELS, Encoder


def encode(fitted, later, dtype):
    fitted, later = (pd.DataFrame({"x": pd.Series(cells, dtype=dtype)}) for cells in (fitted, later))
    return Encoder().fit(fitted).transform(later)


def test_a_missing_number_is_the_fitted_median_with_an_indicator_if_fitted_rows_had_gaps():
    assert encode([1, 2, 9, None], [5, None], float).tolist() == [[5, 0], [2, 1]]
    assert encode([1, 2, 9], [5, None], float).tolist() == [[5], [2]]


def test_a_missing_label_is_a_label_and_an_unseen_one_is_the_average():
    matrix = encode(["a", "a", "b", None], ["b", None, "c"], "category")
    assert matrix.tolist() == [[0, 1, 0], [0, 0, 1], [0.5, 0.25, 0.25]]


def test_labels_of_other_rows_do_not_shape_the_encoding():
    frame = pd.DataFrame({"x": pd.Categorical(["a", "b", "c"])})
    assert Encoder().fit(frame.iloc[:2]).transform(frame).shape == (3, 2)


def test_rare_labels_share_a_row_of_zeros():
    matrix = encode([f"n{index}" for index in range(300)] + ["n299"], ["n299", "n298"], "category")
    assert matrix.shape == (2, MAX_LEVELS)
    assert matrix.sum(axis=1).tolist() == [1, 0]


def test_a_date_gives_a_trend_and_the_cycles_that_vary():
    days = pd.date_range("2024-01-01", periods=30)
    first, week_later = encode(days, days[[0, 7]], "datetime64[s]")
    assert len(first) == 5  # no time of day
    assert week_later[0] - first[0] == 7
    assert np.isclose(first, week_later).tolist() == [False, False, True, False, True]


def test_no_usable_column_still_gives_an_input():
    assert encode([None, None], [3], float).tolist() == [[0]]
