"""Conformalised quantile regression (Romano, Patterson & Candès, 2019), with scores scaled by width.

A held-out row scores max(lower - y, y - upper) / (width + floor). Moving both bounds outwards by
t * (width + floor), with t the score of rank ceil((n + 1) * coverage), covers a new row with at least
that probability. Scaling keeps narrow intervals narrow where the noise is small.

With groups, a whole group is the unit that is exchangeable (Lee, Barber & Willett, 2023), so the ranks
count groups, and each row counts as its share of one.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from sfumato.methods.structure import Structure

# A calibrated interval starts from the raw one of the nearest level. The correction makes up the difference.
LEVELS = np.array([0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])
HANDOVERS = (LEVELS[1:] + LEVELS[:-1]) / 2
ANCHOR = 0.9  # wider intervals are made to hold this one, and narrower ones to lie within it


def nearest_level(coverage: float) -> int:
    return int(np.searchsorted(HANDOVERS, coverage))


def tails(coverage: float | np.ndarray) -> np.ndarray:
    """The quantile levels [..., 2] of central intervals."""
    return np.stack([1 - coverage, 1 + coverage], axis=-1) / 2


def _path(coverage: float) -> list[tuple[int, float]]:
    """The levels from the anchor to `coverage`, each with the coverage at which it hands over to the next."""
    first, last = nearest_level(ANCHOR), nearest_level(coverage)
    passed = range(first, last, 1 if last > first else -1)
    return [*((level, HANDOVERS[level - (last < first)]) for level in passed), (last, coverage)]


def quantile_levels(coverage: float) -> np.ndarray:
    """The median, then the ends of the raw intervals that `Calibration.apply` needs."""
    return np.append(0.5, tails(LEVELS[[level for level, _ in _path(coverage)]]))


def masses(structure: Structure, rows: int) -> np.ndarray:
    """How much each row counts, in units of what a new row or group is expected to weigh."""
    weights = np.ones(rows) if structure.weights is None else structure.weights
    totals = np.add.reduceat(weights, structure.starts(rows)) if structure.grouped else weights
    return weights * totals.sum() / np.square(totals).sum()


def conformal_quantile(scores: np.ndarray, masses: np.ndarray, coverage: float) -> float:
    """The score [n] at which the masses reach (their sum + 1) * coverage; infinite if they never do."""
    order = scores.argsort()
    running = masses[order].cumsum()
    rank = np.searchsorted(running, (running[-1] + 1) * coverage * (1 - 1e-10))  # 100 * 0.55 is above 55
    return scores[order[rank]] if rank < len(scores) else np.inf


def widen(bounds: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """Move bounds [..., 2] outwards by margin [...]. Under a negative margin they meet but never cross."""
    middle = bounds.mean(axis=-1)
    lower, upper = bounds[..., 0] - margin, bounds[..., 1] + margin
    return np.stack([np.minimum(lower, middle), np.maximum(upper, middle)], axis=-1)


@dataclass(frozen=True)
class Calibration:
    """Scores of n held-out rows and D targets, for each of the L levels."""

    scores: np.ndarray  # [n, D, L]
    floor: np.ndarray  # [D, L]: lets an interval of no width grow
    masses: np.ndarray  # [n]

    @classmethod
    def of(cls, bounds: np.ndarray, y: np.ndarray, masses: np.ndarray) -> "Calibration":
        """From raw intervals [n, D, L, 2] and the targets [n, D] that they were meant to cover."""
        lower, upper, y = bounds[..., 0], bounds[..., 1], y[..., None]
        usual_width = (upper - lower).mean(axis=0)
        floor = np.where(usual_width > 0, usual_width / 10, np.ptp(y, axis=0) + (np.ptp(y, axis=0) == 0))
        return cls(np.maximum(lower - y, y - upper) / (upper - lower + floor), floor, masses)

    def apply(self, quantiles: np.ndarray, coverage: float, limits: np.ndarray) -> np.ndarray:
        """Nested intervals [N, D, 2] within limits [2, D], from quantiles [N, D, Q] at `quantile_levels`."""
        median, inwards = quantiles[..., 0], coverage < ANCHOR
        lower, upper = (-np.inf, np.inf) if inwards else (median, median)
        missed = np.zeros(self.scores.shape[:2], bool)  # by an enclosing interval, and so by this one too
        for step, (level, wanted) in enumerate(_path(coverage)):
            scores = np.where(missed, np.inf, self.scores[..., level])
            factor = np.array([conformal_quantile(own, self.masses, wanted) for own in scores.T])
            factor *= 1 + 1e-9 * np.sign(factor)  # rounding must not put a tied target outside
            raw = quantiles[..., 1 + 2 * step : 3 + 2 * step]
            ends = widen(raw, factor * (raw[..., 1] - raw[..., 0] + self.floor[:, level]))
            if inwards:
                missed = scores > factor
                lower, upper = ends[..., 0].clip(lower, median), ends[..., 1].clip(median, upper)
            else:
                lower, upper = np.minimum(lower, ends[..., 0]), np.maximum(upper, ends[..., 1])
        if np.isinf(factor).any():
            warnings.warn(
                f"the calibrated interval is infinite: {100 * coverage:g}% coverage needs at least "
                f"{math.ceil(coverage / (1 - coverage) - 1e-9)} held-out rows or groups, and there are "
                f"{self.masses.sum():.3g}. Fit more of them, lower the coverage, or ask for the raw interval",
                stacklevel=4,
            )
        return np.stack([np.clip(end, *limits) for end in (lower, upper)], -1)
