"""Statistics over splits. Scores are arrays [splits], NaN where a split is missing; lower is better.

Two methods are only ever compared on the splits that both have.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.special import ndtr, stdtr

TEST_TO_TRAIN = 1 / 9  # of the standard splits
SIGNIFICANCE = 0.05

Scores = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Estimate:
    """A mean over splits. `mean` is NaN without a split, and `se` with fewer than two."""

    mean: float
    se: float
    splits: int


def estimate(values: np.ndarray, overlap: float = 0.0) -> Estimate:
    """The mean of n values, with standard error sd * sqrt(1/n + overlap)."""
    values = values[~np.isnan(values)]
    n = len(values)
    mean = float(values.sum()) / n if n else math.nan
    se = math.hypot(*(values - mean)) * math.sqrt((1 / n + overlap) / (n - 1)) if n > 1 else math.nan
    return Estimate(mean, se, n)


def difference(first: np.ndarray, second: np.ndarray, test_ratio: float = TEST_TO_TRAIN) -> Estimate:
    """first - second, with Nadeau and Bengio's standard error for training sets that overlap."""
    return estimate(first - second, overlap=test_ratio)


def ratio(first: np.ndarray, second: np.ndarray) -> float:
    """mean(first) / mean(second) on the shared splits; NaN if there are none, or the divisor is zero."""
    shared = ~np.isnan(first - second)
    divisor = float(second[shared].sum())
    return float(first[shared].sum()) / divisor if divisor else math.nan


def geometric_mean(values: Sequence[float]) -> float:
    return math.exp(fmean(map(math.log, values))) if all(values) else 0.0


def p_value(gap: Estimate) -> float:
    """Two-sided t-test of a zero mean, with n - 1 degrees of freedom; NaN under two splits."""
    if gap.se == 0:
        return float(gap.mean == 0)
    return float(2 * stdtr(gap.splits - 1, -abs(gap.mean) / gap.se))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment. A NaN is no test: it stays NaN and does not enlarge the family."""
    raw = np.array(p_values, dtype=float)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    raw[order] = np.minimum(1, np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)))
    return raw.tolist()


@dataclass(frozen=True)
class PairedTest:
    gap: Estimate
    p: float
    p_holm: float

    @property
    def significant(self) -> bool:
        return self.p_holm < SIGNIFICANCE


def paired_tests(
    scores: Scores, pairs: Sequence[tuple[str, str]], test_ratio: float = TEST_TO_TRAIN
) -> dict[tuple[str, str], PairedTest]:
    """Corrected resampled t-tests, adjusted as one family, for those pairs that share a split."""
    gaps = {(a, b): gap for a, b in pairs if (gap := difference(scores[a], scores[b], test_ratio)).splits}
    raw = [p_value(gap) for gap in gaps.values()]
    return dict(zip(gaps, map(PairedTest, gaps.values(), raw, holm(raw)), strict=True))


def ranks(scores: Scores) -> dict[str, float]:
    """1 + the number of methods with a lower mean on the splits shared with each.

    With equal splits this is the usual rank of the means. A draw counts half, as does a pair with
    no split in common. A method that shares no split with any other gets no rank.
    """
    if not scores:
        return {}
    table = np.array(list(scores.values()))
    gaps = table[:, None] - table
    met = ~np.isnan(gaps).all(2) & ~np.eye(len(table), dtype=bool)
    ranked = met.any(1)
    places = (ranked.sum() + 1 + np.sign(np.nansum(gaps, 2)).sum(1)) / 2
    return {method: place for method, place, own in zip(scores, places.tolist(), ranked, strict=True) if own}


def _eligible(scores: Scores) -> Scores:
    """Where two methods have every split, a few lucky splits do not make another the best."""
    complete = {method: values for method, values in scores.items() if not np.isnan(values).any()}
    return complete if len(complete) > 1 else scores


def leader(scores: Scores) -> str | None:
    """The best-ranked eligible method; among equals, the one with most splits."""
    rank = ranks(_eligible(scores))
    return min(rank, key=lambda method: (rank[method], np.isnan(scores[method]).sum()), default=None)


def best_and_tied(scores: Scores, test_ratio: float = TEST_TO_TRAIN) -> set[str]:
    """The leader, and every eligible method within one corrected standard error of it.

    One wild split makes a gap no larger than its own error. So the error counts only up to twice the
    leader's, which is the most that a method as steady as the leader can have.
    """
    scores = _eligible(scores)
    best = leader(scores)
    if best is None:
        return set()
    gaps = {method: difference(values, scores[best], test_ratio) for method, values in scores.items()}
    limit = 2 * estimate(scores[best], test_ratio).se
    return {method for method, gap in gaps.items() if gap.mean <= 0 or gap.mean <= min(gap.se, limit)}


def bootstrap_interval(ratios: Sequence[float]) -> list[float]:
    """The central 95% of the geometric mean, over 4,000 resamples of the ratios."""
    picks = np.random.RandomState(0).randint(len(ratios), size=(4000, len(ratios)))
    return np.quantile(np.exp(np.log(np.maximum(ratios, 1e-300))[picks].mean(1)), [0.025, 0.975]).tolist()


def critical_difference(methods: int, datasets: int) -> float:
    """Nemenyi's: average ranks that differ by more differ significantly (Demšar, 2006).

    It is q sqrt(k (k + 1) / 12 N), where the range of k standard normal values passes q one time in 20.
    """
    z, q = np.linspace(-8, 8, 801), np.linspace(2, 9, 701)[:, None]
    below = (
        methods
        * np.trapezoid((ndtr(z + q) - ndtr(z)) ** (methods - 1) * np.exp(-z * z / 2), z)
        / math.sqrt(math.tau)
    )
    return float(np.interp(1 - SIGNIFICANCE, below, q[:, 0])) * math.sqrt(
        methods * (methods + 1) / (12 * datasets)
    )
