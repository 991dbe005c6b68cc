"""The peer `ngboost`."""

from typing import Any

import numpy as np
from ngboost import NGBRegressor
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor

from sfumato.methods.peers.gaussian import GaussianPeer


class NgBoost(GaussianPeer):
    """NGBoost (Duan et al. 2020). A held-out fifth picks the rounds and a factor on the sd; then a refit.

    Its sds shrink faster than its errors, so without the factor the best NLL comes before the mean is learnt.
    """

    def __init__(self, seed: int = 0, max_rounds: int = 400, learning_rate: float = 0.04, depth: int = 4):
        self.seed, self.max_rounds, self.learning_rate, self.depth = seed, max_rounds, learning_rate, depth

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        if self.structure.blocks is None:
            fitted, held = train_test_split(np.arange(len(y)), test_size=0.2, random_state=self.seed)
        else:
            fitted, held = self._folds(len(y), 5)[0]
        X_fit, X_held, y_fit, y_held = X[fitted], X[held], y[fitted], y[held]
        stages = self._boost(X_fit, y_fit, self.max_rounds).staged_pred_dist(X_held)
        means, sds = (np.array([stage.params[name] for stage in stages]) for name in ("loc", "scale"))
        factors = np.sqrt((((y_held - means) / sds) ** 2).mean(axis=1))  # each round's maximum-likelihood one
        best = int(np.log(sds * factors[:, None]).mean(axis=1).argmin())  # the NLL, but for a constant
        self.factor = factors[best]
        self.model = self._boost(X, y, best + 1)

    def _boost(self, X: np.ndarray, y: np.ndarray, rounds: int) -> Any:
        return NGBRegressor(
            Base=DecisionTreeRegressor(max_depth=self.depth, random_state=self.seed),
            n_estimators=rounds,
            learning_rate=self.learning_rate,
            minibatch_frac=0.5,
            random_state=self.seed,
            verbose=False,
        ).fit(X, y)

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parameters = self.model.pred_dist(X).params
        return parameters["loc"], self.factor * parameters["scale"]
