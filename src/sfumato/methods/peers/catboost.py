"""The peer `catboost`."""

from typing import Any

import numpy as np
from catboost import CatBoostRegressor

from sfumato.methods.peers.gaussian import GaussianPeer


class CatBoost(GaussianPeer):
    """CatBoost on squared error. Cross-validation picks depth, rounds and one variance; then a refit."""

    def __init__(
        self,
        seed: int = 0,
        max_rounds: int = 1000,
        learning_rate: float = 0.1,
        depths: tuple[int, ...] = (3, 6),
        folds: int = 5,
    ):
        self.seed, self.max_rounds, self.learning_rate = seed, max_rounds, learning_rate
        self.depths, self.folds = depths, folds

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        errors = {depth: self._held_out_errors(X, y, depth) for depth in self.depths}
        depth = min(errors, key=lambda depth: errors[depth].min())
        self.sd = np.sqrt(errors[depth].min())
        self.model = self._booster(depth, int(errors[depth].argmin()) + 1).fit(X, y)

    def _held_out_errors(self, X: np.ndarray, y: np.ndarray, depth: int) -> np.ndarray:
        """The out-of-fold mean squared error after each round."""
        total, folds = np.zeros(self.max_rounds), self._folds(len(y), self.folds)
        for fitted, held in folds:
            model = self._booster(depth, self.max_rounds)
            model.fit(X[fitted], y[fitted], eval_set=(X[held], y[held]))
            total += len(held) * np.square(model.get_evals_result()["validation"]["RMSE"])
        return total / sum(len(held) for _, held in folds)

    def _booster(self, depth: int, rounds: int) -> Any:
        return CatBoostRegressor(
            iterations=rounds,
            learning_rate=self.learning_rate,
            depth=depth,
            random_seed=self.seed,
            use_best_model=False,
            thread_count=1,
            allow_writing_files=False,
            verbose=False,
        )

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.model.predict(X, thread_count=1), np.full(len(X), self.sd)
