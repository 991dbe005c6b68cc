"""The base of the learners that predict one number for each target. Their errors give the distribution."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch

from sfumato.joint import samples_forecast
from sfumato.methods.base import Progress
from sfumato.methods.cross_validated import Arrays, CrossValidated, Forecast
from sfumato.methods.plus.warp import fit_warps, warped
from sfumato.methods.pool.points import JOINT_POINTS, LEVELS, SHARES
from sfumato.methods.settings import Settings, within

ANCHORS = 16
LEAST_NEIGHBOURS, NEIGHBOURS_SHARE = 80, 1 / 8


@dataclass(frozen=True)
class LearnerSettings(Settings):
    folds: int = within(5, 2, 20)
    effort: float = within(1.0, 0.001, 100)


class PointLearner(CrossValidated):
    """A forecast is the prediction plus the out-of-fold errors of rows whose prediction was similar.

    Both are in a warped scale where the target is skewed. Those errors are tabulated at a few anchors.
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
        rows = self.folds.all_scored()
        rows = rows[self.held_out[rows].mean(1).argsort(stable=True)]
        size = min(
            len(rows),
            max(LEAST_NEIGHBOURS if y.shape[1] == 1 else JOINT_POINTS, round(NEIGHBOURS_SHARE * len(rows))),
        )
        windows = rows[np.linspace(0, len(rows) - size, ANCHORS).astype(int)[:, None] + np.arange(size)]
        self.anchors, errors = (
            np.median(self.held_out[windows].mean(2), 1),
            (targets - self.held_out)[windows],
        )
        if y.shape[1] == 1:
            self.errors = np.quantile(errors, LEVELS, axis=1, method="weibull").swapaxes(0, 1)
        else:
            self.errors = errors[:, np.arange(JOINT_POINTS) * size // JOINT_POINTS]

    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        points = self.predict_points(self.units.features(X, 0)) if rows is None else self.held_out[rows]
        place = np.interp(np.nan_to_num(points.mean(1)), self.anchors, np.arange(ANCHORS))
        place = place if points.shape[1] == 1 else place.round()  # only quantiles can be averaged
        below = place.astype(int).clip(max=ANCHORS - 2)
        errors = self.errors[below] + (place - below)[:, None, None] * np.diff(self.errors, axis=0)[below]
        values = torch.from_numpy(warped(points[:, None] + errors, self.warp, inverse=True))
        shares = torch.from_numpy(SHARES) if points.shape[1] == 1 else None
        return self.units.restore(samples_forecast(values, shares), 0)

    def arrays(self) -> Arrays:
        return {"warp": self.warp, "anchors": self.anchors, "errors": self.errors}

    def load(self, arrays: Arrays) -> None:
        self.warp, self.anchors, self.errors = arrays["warp"], arrays["anchors"], arrays["errors"]
