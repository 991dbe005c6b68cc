"""Conformalised quantile regression (Romano, Patterson & Candès, 2019), with scores scaled by width.

A held-out row scores max(lower - y, y - upper) / (width + floor). Moving both bounds outwards by
t * (width + floor), with t the score of rank ceil((n + 1) * coverage), covers a new row with at least
that probability. Scaling keeps narrow intervals narrow where the noise is small.
"""

import math
import warnings
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

# A calibrated interval starts from the raw one of the nearest level. The correction makes up the difference.
LEVELS = np.array([0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])


def nearest_level(coverage: float) -> int:
    return int(np.abs(LEVELS - coverage).argmin())


def tails(coverage: float | np.ndarray) -> np.ndarray:
    """The quantile levels [..., 2] of central intervals."""
    return np.stack([1 - coverage, 1 + coverage], axis=-1) / 2


def conformal_quantile(scores: np.ndarray, coverage: float) -> np.ndarray:
    """The score of rank ceil((n + 1) * coverage) along the first axis; infinite if that exceeds n."""
    share = Fraction(coverage).limit_denominator(10**9)  # in floats, 100 * 0.55 is above 55
    rank = max(1, math.ceil((len(scores) + 1) * share))
    if rank > len(scores):
        warnings.warn(
            f"the calibrated interval is infinite: {100 * coverage:g}% coverage needs at least "
            f"{math.ceil(coverage / (1 - coverage) - 1e-9)} held-out rows, and there are {len(scores)}. "
            "Fit more rows, lower the coverage, or ask for the raw interval",
            stacklevel=2,
        )
        return np.full(scores.shape[1:], np.inf)
    return np.sort(scores, axis=0)[rank - 1]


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

    @classmethod
    def of(cls, bounds: np.ndarray, y: np.ndarray) -> "Calibration":
        """From raw intervals [n, D, L, 2] and the targets [n, D] that they were meant to cover."""
        lower, upper, y = bounds[..., 0], bounds[..., 1], y[..., None]
        usual_width = (upper - lower).mean(axis=0)
        floor = np.where(usual_width > 0, usual_width / 10, 1.0)
        return cls(np.maximum(lower - y, y - upper) / (upper - lower + floor), floor)

    def apply(self, bounds: np.ndarray, coverage: float) -> np.ndarray:
        """Calibrate raw intervals [N, D, 2] of the level nearest to `coverage`."""
        level = nearest_level(coverage)
        factor = conformal_quantile(self.scores[..., level], coverage)
        factor = factor * (1 + 1e-9 * np.sign(factor))  # rounding must not put a tied target outside
        return widen(bounds, factor * (bounds[..., 1] - bounds[..., 0] + self.floor[:, level]))
