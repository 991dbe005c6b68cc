"""Gradient-boosted trees, from LightGBM."""

import json
from typing import Any

import lightgbm
import numpy as np

from sfumato.methods.base import Progress
from sfumato.methods.cross_validated import Arrays
from sfumato.methods.pool.residuals import PointLearner

MAX_ROUNDS, PATIENCE = 1500, 30
PARAMETERS = {
    "num_leaves": 16,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1,
}
PARAMETERS |= {"min_data_in_bin": 1, "num_threads": 1, "force_col_wise": True, "verbose": -1}


class Boosting(PointLearner):
    """The folds stop together, which flatters their held-out rows less than a stop for each.

    A refit on all rows gets a tenth more rounds.
    """

    def learn_points(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> np.ndarray:
        parameters = PARAMETERS | {
            "learning_rate": float(np.clip(0.08 / self.settings.effort**0.5, 0.02, 0.2)),
            "min_data_in_leaf": int(np.clip(len(X) // 100, 2, 10)),
            "seed": self.seed % 2**31,
        }
        parameters |= {"num_leaves": 64} if len(X) > 10_000 else {"bagging_freq": int(len(X) > 20)}
        held_out, self.boosters, folds = np.zeros_like(y), [], self.folds
        cuts = [
            (np.unique(folds.fitted(fold)), np.unique(folds.scored(fold))) for fold in range(folds.needed)
        ]
        for target, column in enumerate(y.T):
            data = lightgbm.Dataset(X, column, weight=self.structure.weights, params=parameters)

            def report(_: Any, done: float = target / y.shape[1]) -> None:
                progress(done)

            hooks: list[Any] = [report, lightgbm.early_stopping(PATIENCE, verbose=False)]
            found: Any = lightgbm.cv(
                parameters, data, MAX_ROUNDS, cuts, stratified=False, callbacks=hooks, return_cvbooster=True
            )["cvbooster"]
            for fold, booster in enumerate(found.boosters):
                own = folds.of_row == fold
                held_out[own, target] = booster.predict(X[own], 0, found.best_iteration, num_threads=1)
            rounds = 1 + int(1.1 * found.best_iteration)
            self.boosters.append(lightgbm.train(parameters, data, rounds, callbacks=hooks[:1]))
        return held_out

    def predict_points(self, X: np.ndarray) -> np.ndarray:
        return np.stack([np.asarray(booster.predict(X, num_threads=1)) for booster in self.boosters], 1)

    def arrays(self) -> Arrays:
        texts = json.dumps([booster.model_to_string() for booster in self.boosters])
        return super().arrays() | {"boosters": np.frombuffer(texts.encode(), np.uint8)}

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        self.boosters = [
            lightgbm.Booster(model_str=text) for text in json.loads(arrays["boosters"].tobytes())
        ]
