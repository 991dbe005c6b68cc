from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from sfumato.report import comparisons

NAN = np.nan


def test_estimate_is_the_mean_and_standard_error_of_the_splits_present():
    values = np.array([1.0, NAN, 4.0, 2.5, NAN])
    found = comparisons.estimate(values)
    assert (found.mean, found.se, found.splits) == pytest.approx((2.5, stats.sem([1, 4, 2.5]), 3))
    assert np.isnan(comparisons.estimate(values[:2]).se)


def test_corrected_test_is_the_paired_t_test_with_a_wider_variance():
    first, second = np.random.default_rng(0).normal([[0], [0.8]], 1, (2, 20))
    t = stats.ttest_rel(first, second).statistic / np.sqrt(1 + 20 / 9)
    assert comparisons.p_value(comparisons.difference(first, second)) == pytest.approx(
        2 * stats.t.sf(abs(t), 19)
    )


def test_corrected_test_keeps_its_level_when_splits_are_correlated():
    generator = np.random.default_rng(1)
    gaps = generator.normal(size=(2000, 20)) + generator.normal(size=(2000, 1)) / 3
    corrected = [comparisons.p_value(comparisons.difference(gap, np.zeros(20))) for gap in gaps]
    assert np.mean(np.less(corrected, 0.05)) == pytest.approx(0.05, abs=0.015)
    assert np.mean(stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05) > 0.2


@pytest.mark.parametrize(("gaps", "p"), [([0, 0, 0], 1), ([1, 1, 1], 0), ([1, NAN, NAN], NAN)])
def test_degenerate_differences(gaps, p):
    gap = comparisons.difference(np.array(gaps, dtype=float), np.zeros(3))
    assert comparisons.p_value(gap) == pytest.approx(p, nan_ok=True)


def test_holm_equals_the_closed_bonferroni_test():
    raw = np.random.default_rng(2).uniform(0, 0.4, 6)
    subsets = [list(subset) for size in range(1, 7) for subset in combinations(range(6), size)]
    closed = [max(min(1, len(s) * raw[s].min()) for s in subsets if i in s) for i in range(6)]
    assert comparisons.holm(raw) == pytest.approx(closed)


def test_holm_does_not_count_a_missing_test():
    assert comparisons.holm([0.04, NAN, 0.01]) == pytest.approx([0.04, NAN, 0.02], nan_ok=True)


def test_with_equal_splits_ranks_are_those_of_the_means():
    scores = np.random.default_rng(3).integers(0, 3, (8, 4)).astype(float)
    found = comparisons.ranks(dict(zip("abcdefgh", scores, strict=True)))
    assert list(found.values()) == list(stats.rankdata(scores.mean(axis=1)))


def test_an_easy_split_does_not_flatter_a_partial_method():
    scores = {"full": np.array([1.0, 1.1, 9, 9]), "partial": np.array([2.0, 2.2, NAN, NAN])}
    assert comparisons.ranks(scores) == {"full": 1, "partial": 2}
    assert comparisons.best_and_tied(scores) == {"full"}
    assert comparisons.ratio(scores["partial"], scores["full"]) == pytest.approx(2)


def test_a_partial_method_does_not_reorder_the_others():
    scores = {"a": np.array([2.0, 1, 1]), "b": np.array([1.0, 3, 3]), "c": np.array([5.0, NAN, NAN])}
    assert comparisons.ranks(scores) == {"a": 1, "b": 2, "c": 3}


def test_one_lucky_split_is_not_the_best_among_complete_cells():
    scores = {"a": np.array([2.0, 1, 1]), "b": np.array([3.0, 3, 3]), "lucky": np.array([1.9, NAN, NAN])}
    assert comparisons.leader(scores) == "a"
    assert comparisons.best_and_tied(scores) == {"a"}


def test_methods_with_no_split_in_common_are_not_compared():
    scores = {"a": np.array([1.0, NAN]), "b": np.array([NAN, 2.0])}
    assert comparisons.ranks(scores) == {}
    assert comparisons.best_and_tied(scores) == set()
    assert comparisons.paired_tests(scores, [("a", "b")]) == {}


def test_one_wild_split_makes_no_tie():
    best = np.array([10.0, 12, 9, 14, 11])
    scores = {"best": best, "wild": best + np.array([1, 0, 1, 0, 400])}
    assert comparisons.best_and_tied(scores, 1 / 4) == {"best"}


def test_ties_are_within_one_corrected_standard_error():
    best, noise = np.arange(20.0), np.tile([1.0, -1.0], 10)
    se = np.std(noise, ddof=1) * np.sqrt(1 / 20 + 1 / 9)
    scores = {"tied": best + noise + 0.99 * se, "best": best, "behind": best + noise + 1.01 * se}
    assert comparisons.best_and_tied(scores) == {"best", "tied"}
