"""Fits a method so that some rows are predicted by a model that never saw them, and scores those rows."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sfumato.estimator.conformal import ANCHOR, LEVELS, Calibration, masses, nearest_level, tails
from sfumato.estimator.guards import Guards
from sfumato.estimator.predictor import FittedMethod
from sfumato.forecasts.distributions import Distribution
from sfumato.methods.base import Progress
from sfumato.methods.structure import Structure
from sfumato.registry.lookup import find

MAX_HELD_OUT = 10_000  # enough to fix a coverage to about 0.3%
MARGINAL_ROWS = 2000  # enough to fix the baseline's CRPS to about 0.1%
FINITE_ROWS = 19  # the fewest rows, or groups, that give a finite 95% interval


@dataclass(frozen=True)
class Training:
    """The rows of a fit, in the order of their structure."""

    X: np.ndarray  # [N, F], tamed
    y: np.ndarray  # [N, D], tamed
    given: np.ndarray  # [N, D]: y with its wild values, which intervals are to cover too
    structure: Structure


@dataclass(frozen=True)
class HeldOut:
    """Predictions for n of the rows."""

    data: Training
    rows: np.ndarray  # [n]
    table: np.ndarray  # [n, D, ...]: the CRPS, the median, and the raw intervals at all LEVELS
    out_of_fold: bool

    @classmethod
    def of(
        cls, predictor: FittedMethod, data: Training, rows: np.ndarray, out_of_fold: bool = False
    ) -> "HeldOut":
        def statistics(law: Distribution, chunk: slice, target: int) -> np.ndarray:
            return np.column_stack(
                [law.crps(data.y[rows[chunk], target]), law.quantile(np.append(0.5, tails(LEVELS)))]
            )

        return cls(
            data,
            rows,
            predictor.summarise(data.X[rows], statistics, rows if out_of_fold else None),
            out_of_fold,
        )

    def calibration(self) -> Calibration:
        return Calibration.of(self._raw(), self.data.given[self.rows], self._masses())

    def scores(self, limits: np.ndarray) -> pd.DataFrame:
        """Mean scores, one row for each target."""
        raw = self._raw()[:, :, nearest_level(ANCHOR)]
        calibrated = self.calibration().apply(np.dstack([self.table[..., 1], raw]), ANCHOR, limits)
        columns = {
            "crps": self.table[..., 0],
            "raw_coverage": self._inside(raw),
            "coverage": self._inside(calibrated),
            "width": calibrated[..., 1] - calibrated[..., 0],
        }
        return pd.DataFrame({name: np.average(values, 0, self._masses()) for name, values in columns.items()})

    def _raw(self) -> np.ndarray:
        return self.table[..., 2:].reshape(len(self.rows), -1, len(LEVELS), 2)

    def _masses(self) -> np.ndarray:
        return masses(self.data.structure[self.rows], len(self.rows))

    def _inside(self, bounds: np.ndarray) -> np.ndarray:
        y = self.data.given[self.rows]
        return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def fit_and_hold_out(predictor: FittedMethod, data: Training, seed: int, progress: Progress) -> HeldOut:
    """Fit all rows if the method predicts out of fold, and otherwise all but the last fifth."""
    structure, count = data.structure, len(data.X)
    if predictor.method.cross_validates:
        predictor.fit(data.X, data.y, structure, seed, progress)
        return HeldOut.of(predictor, data, _thinned(predictor.held_out_rows()), out_of_fold=True)
    starts = structure.starts(count) if structure.grouped else np.arange(count)
    wanted = min(count - min(count // 5, MAX_HELD_OUT), starts[-max(1, min(FINITE_ROWS, len(starts) // 3))])
    cut = structure.cut(wanted, least_before=2)  # the method needs rows to fit and rows to stop on
    predictor.fit(data.X[:cut], data.y[:cut], structure[:cut], seed, progress)
    return HeldOut.of(predictor, data, _thinned(np.arange(cut, count)))


def beside_marginal(held: HeldOut, guards: Guards, method: str, targets: list[str]) -> pd.DataFrame:
    """The method's scores and those of `marginal` on the same rows."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # an infinite width shows itself
        tables = [
            (method, held.scores(guards.bounds)),
            ("marginal", _marginal(held, guards).scores(guards.bounds)),
        ]
    named = [table.assign(target=targets, method=name, rows=len(held.rows)) for name, table in tables]
    return pd.concat(named).sort_index(kind="stable").set_index(["target", "method"]).reset_index()


def _thinned(rows: np.ndarray) -> np.ndarray:
    return Structure().evenly(rows, min(len(rows), MAX_HELD_OUT))


def _marginal(like: HeldOut, guards: Guards) -> HeldOut:
    data, tables = replace(like.data, X=np.zeros((len(like.data.X), 1))), []
    structure = data.structure
    blocks = np.arange(len(data.X)) if data.structure.blocks is None else data.structure.blocks
    held = np.unique(blocks[like.rows])
    for part in np.array_split(held, min(5, len(held)) if like.out_of_fold else 1):
        others = np.flatnonzero(blocks < part[0] if structure.forward else ~np.isin(blocks, part))
        others = structure.evenly(others, min(len(others), MARGINAL_ROWS))
        predictor = FittedMethod(
            find("marginal").create({}),
            replace(Guards.none(1, data.y.shape[1]), scale=guards.scale),
            joint=False,
        )
        predictor.fit(data.X[others], data.y[others], Structure(), seed=0)
        tables.append(HeldOut.of(predictor, data, like.rows[np.isin(blocks[like.rows], part)]).table)
    return replace(like, table=np.concatenate(tables))
