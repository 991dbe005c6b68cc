"""Fits a method so that some rows are predicted by a model that never saw them, and scores those rows."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sfumato.distributions import Distribution
from sfumato.estimator.conformal import LEVELS, Calibration, nearest_level, tails
from sfumato.estimator.predictor import Predictor
from sfumato.methods.base import Progress
from sfumato.methods.registry import find

MAX_HELD_OUT = 10_000  # enough to fix a coverage to about 0.3%
MARGINAL_ROWS = 2000  # enough to fix the baseline's CRPS to about 0.1%
FINITE_ROWS = 19  # the fewest that give a finite 95% interval


@dataclass(frozen=True)
class HeldOut:
    """Predictions for n rows with D targets."""

    y: np.ndarray  # [n, D]
    crps: np.ndarray  # [n, D]
    bounds: np.ndarray  # [n, D, L, 2], raw intervals at each of the LEVELS
    rows: np.ndarray | None  # among the training rows, if predicted out of fold

    @classmethod
    def of(
        cls, predictor: Predictor, X: np.ndarray, y: np.ndarray, rows: np.ndarray | None = None
    ) -> "HeldOut":
        def statistics(law: Distribution, chunk: slice, target: int) -> np.ndarray:
            return np.column_stack([law.crps(y[chunk, target]), law.quantile(tails(LEVELS).ravel())])

        table = predictor.summarise(X, statistics, rows)
        return cls(y, table[..., 0], table[..., 1:].reshape(*y.shape, len(LEVELS), 2), rows)

    def calibration(self) -> Calibration:
        return Calibration.of(self.bounds, self.y)

    def scores(self, coverage: float = 0.9) -> pd.DataFrame:
        """Mean scores, one row for each target."""
        raw = self.bounds[:, :, nearest_level(coverage)]
        calibrated = self.calibration().apply(raw, coverage)
        columns = {
            "crps": self.crps,
            "raw_coverage": self._inside(raw),
            "coverage": self._inside(calibrated),
            "width": calibrated[..., 1] - calibrated[..., 0],
        }
        return pd.DataFrame({name: values.mean(axis=0) for name, values in columns.items()})

    def _inside(self, bounds: np.ndarray) -> np.ndarray:
        return (bounds[..., 0] <= self.y) & (self.y <= bounds[..., 1])


def fit_and_hold_out(
    predictor: Predictor, X: np.ndarray, y: np.ndarray, seed: int, progress: Progress
) -> HeldOut:
    """Fit shuffled rows: all of them if the method predicts out of fold, else all but the first fifth."""
    if predictor.method.cross_validates:
        predictor.fit(X, y, seed, progress)
        rows = predictor.held_out_rows()[:MAX_HELD_OUT]
        return HeldOut.of(predictor, X[rows], y[rows], rows)
    count = min(max(len(X) // 5, min(FINITE_ROWS, len(X) // 3)), MAX_HELD_OUT)
    predictor.fit(X[count:], y[count:], seed, progress)
    return HeldOut.of(predictor, X[:count], y[:count])


def beside_marginal(held: HeldOut, y: np.ndarray, method: str, targets: list[str]) -> pd.DataFrame:
    """The method's scores and those of `marginal` on the same rows. y [N, D] holds all targets."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # an infinite width shows itself
        tables = [(method, held.scores()), ("marginal", _marginal(held, y).scores())]
    named = [table.assign(target=targets, method=name, rows=len(held.y)) for name, table in tables]
    return pd.concat(named).sort_index(kind="stable").set_index(["target", "method"]).reset_index()


def _marginal(like: HeldOut, y: np.ndarray) -> HeldOut:
    entry, parts = find("marginal"), []
    for rows in [np.arange(len(like.y))] if like.rows is None else np.array_split(like.rows, 5):
        predictor = Predictor(entry.create({}), y.shape[1], joint=False)
        others = np.delete(y, rows, axis=0)[:MARGINAL_ROWS]
        predictor.fit(np.zeros((len(others), 1)), others, seed=0)
        parts.append(HeldOut.of(predictor, np.zeros((len(rows), 1)), y[rows]))
    crps, bounds = (
        np.concatenate([part.crps for part in parts]),
        np.concatenate([part.bounds for part in parts]),
    )
    return replace(like, crps=crps, bounds=bounds)
