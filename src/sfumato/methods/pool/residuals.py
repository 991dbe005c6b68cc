"""The base of the learners that predict one number for each target. Their errors give the distribution."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from sfumato.joint import samples_forecast
from sfumato.methods.base import Progress
from sfumato.methods.cross_validated import Arrays, CrossValidated, Forecast, by_label
from sfumato.methods.plus.warp import fit_warps, warped
from sfumato.methods.pool.points import JOINT_POINTS, LEVELS, SHARES
from sfumato.methods.settings import Settings, within

ANCHORS = 16
LEAST_NEIGHBOURS, NEIGHBOURS_SHARE = 80, 1 / 8  # the least is of rows, or of groups
PARTS = 5


@dataclass(frozen=True)
class LearnerSettings(Settings):
    folds: int = within(5, 2, 20)
    effort: float = within(1.0, 0.001, 100)


class ErrorTable(NamedTuple):
    """The errors of the rows whose predictions lay nearest to each of a few anchors."""

    anchors: np.ndarray  # [ANCHORS], ascending
    errors: np.ndarray  # [ANCHORS, n, D]; for one target, quantiles at LEVELS

    @classmethod
    def of(cls, points: np.ndarray, y: np.ndarray, least: int) -> Self:
        order, size = (
            points.mean(1).argsort(stable=True),
            min(len(y), max(least, round(NEIGHBOURS_SHARE * len(y)))),
        )
        windows = order[np.linspace(0, len(y) - size, ANCHORS).astype(int)[:, None] + np.arange(size)]
        anchors, errors = np.median(points[windows].mean(2), 1), (y - points)[windows]
        if y.shape[1] == 1:
            return cls(anchors, np.quantile(errors, LEVELS, axis=1, method="weibull").swapaxes(0, 1))
        return cls(anchors, errors[:, np.arange(JOINT_POINTS) * size // JOINT_POINTS])

    def around(self, points: np.ndarray) -> np.ndarray:
        """Predictions [N, D] plus their errors: [N, n, D]."""
        place = np.interp(np.nan_to_num(points.mean(1)), self.anchors, np.arange(ANCHORS))
        place = place if points.shape[1] == 1 else place.round()  # only quantiles can be averaged
        below = place.astype(int).clip(max=ANCHORS - 2)
        errors = self.errors[below] + (place - below)[:, None, None] * np.diff(self.errors, axis=0)[below]
        return points[:, None] + errors


class PointLearner(CrossValidated):
    """A forecast is the prediction plus the out-of-fold errors of rows whose prediction was similar.

    Both are in a warped scale where the target is skewed. A held-out row gets the errors of other parts
    of the rows: with its own among them, its scores and its intervals' coverage would be too good.
    """

    defaults = LearnerSettings()

    @abstractmethod
    def learn_points(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> np.ndarray:
        """Fit standardised X and y [N, D]. Returns predictions [N, D], out of fold for the held-out rows."""

    @abstractmethod
    def predict_points(self, X: np.ndarray) -> np.ndarray: ...

    def learn(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> None:
        targets = self.units.targets(y[None])[0]
        self.warp = fit_warps(targets)
        targets = warped(targets, self.warp)
        self.held_out = self.learn_points(self.units.features(X, 0), targets, progress)
        rows, blocks = self.folds.all_scored(), self.structure.blocks
        least = LEAST_NEIGHBOURS if y.shape[1] == 1 else JOINT_POINTS
        least *= len(X) // len(self.structure.starts(len(X))) if self.structure.grouped else 1
        self.part_of_row = (np.arange(len(X)) if blocks is None else np.unique_inverse(blocks)[1]) % PARTS
        others = [rows[self.part_of_row[rows] != part] for part in range(PARTS)]
        self.table, *self.tables_of_others = (
            ErrorTable.of(self.held_out[own], targets[own], least)
            for own in (own if len(own) else rows for own in (rows, *others))
        )

    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        if rows is None:
            points = self.table.around(self.predict_points(self.units.features(X, 0)))
        else:
            points = by_label(
                self.part_of_row[rows],
                lambda part, own: self.tables_of_others[part].around(self.held_out[rows[own]]),
            )
        values = torch.from_numpy(warped(points, self.warp, inverse=True))
        shares = torch.from_numpy(SHARES) if values.shape[-1] == 1 else None
        return self.units.restore(samples_forecast(values, shares), 0)

    def arrays(self) -> Arrays:
        return {"warp": self.warp} | self.table._asdict()

    def load(self, arrays: Arrays) -> None:
        self.warp, self.table = arrays["warp"], ErrorTable(arrays["anchors"], arrays["errors"])
