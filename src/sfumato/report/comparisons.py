"""Statistics over splits. Scores are arrays [splits], NaN where a split is missing; lower is better.

Two methods are only ever compared on the splits that both have.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr

TEST_TO_TRAIN = 1 / 9  # every dataset is split 90/10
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


def difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """first - second, with Nadeau and Bengio's standard error for training sets that overlap."""
    return estimate(first - second, overlap=TEST_TO_TRAIN)


def ratio(first: np.ndarray, second: np.ndarray) -> float:
    """mean(first) / mean(second) on the shared splits; NaN if there are none, or the divisor is zero."""
    shared = ~np.isnan(first - second)
    divisor = float(second[shared].sum())
    return float(first[shared].sum()) / divisor if divisor else math.nan


def geometric_mean(values: Sequence[float]) -> float:
    return math.prod(values) ** (1 / len(values))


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


def paired_tests(scores: Scores, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], PairedTest]:
    """Corrected resampled t-tests, adjusted as one family, for those pairs that share a split."""
    gaps = {(a, b): gap for a, b in pairs if (gap := difference(scores[a], scores[b])).splits}
    raw = [p_value(gap) for gap in gaps.values()]
    return dict(zip(gaps, map(PairedTest, gaps.values(), raw, holm(raw)), strict=True))


def ranks(scores: Scores) -> dict[str, float]:
    """1 + the number of methods with a lower mean on the splits shared with each.

    With equal splits this is the usual rank of the means. A draw counts half, as does a pair with
    no split in common. A method that shares no split with any other gets no rank.
    """
    met = {
        (a, b): np.nansum(gaps)
        for a, b in combinations(scores, 2)
        if not np.isnan(gaps := scores[a] - scores[b]).all()
    }
    ranked = {method for pair in met for method in pair}
    result = {method: (len(ranked) + 1) / 2 for method in scores if method in ranked}
    for (a, b), gap in met.items():
        result[a] += float(np.sign(gap)) / 2
        result[b] -= float(np.sign(gap)) / 2
    return result


def leader(scores: Scores) -> str | None:
    """The best-ranked method; among equals, the one with most splits."""
    rank = ranks(scores)
    return min(rank, key=lambda method: (rank[method], np.isnan(scores[method]).sum()), default=None)


def best_and_tied(scores: Scores) -> set[str]:
    """The leader, and every method within one corrected standard error of it."""
    best = leader(scores)
    if best is None:
        return set()
    gaps = {method: difference(values, scores[best]) for method, values in scores.items()}
    return {method for method, gap in gaps.items() if gap.mean <= 0 or gap.mean <= gap.se}
