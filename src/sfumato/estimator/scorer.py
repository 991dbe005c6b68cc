"""CRPS as a scikit-learn scorer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from sfumato.errors import InputError
from sfumato.estimator.inputs import as_targets
from sfumato.estimator.regressor import Regressor
from sfumato.forecasts.distributions import Distribution
from sfumato.scoring import crps

LEVELS = (np.arange(500) + 0.5) / 500  # the quantiles that stand for a forecast of a transformed target


def crps_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Minus the mean CRPS over rows and targets, so that greater is better. Pass it as `scoring=`.

    The estimator is a Regressor, or any nest of pipelines, searches and target transformers
    around one. Their transformers must map each target on its own, and monotonically.

    >>> model = Regressor("marginal", calibrate=False).fit(np.eye(6), [0, 2] * 3)
    >>> round(crps_scorer(model, np.eye(6), [0, 2] * 3), 3)
    -0.5
    """
    inverses: list[Callable] = []
    while not isinstance(estimator, Regressor):
        if isinstance(estimator, Pipeline):
            estimator, X = estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X
        elif isinstance(estimator, TransformedTargetRegressor):
            inverses.insert(0, estimator.transformer_.inverse_transform)
            estimator = estimator.regressor_
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            raise InputError(f"crps_scorer needs a sfumato.Regressor, not a {type(estimator).__name__}")
    if not inverses:
        return -float(estimator.crps(X, y).mean())
    features, predictor = estimator._features(X), estimator.model_.predictor
    targets = as_targets(y, len(features))

    def score(law: Distribution, rows: slice, target: int) -> np.ndarray:
        values = law.quantile(LEVELS).reshape(-1, 1).repeat(predictor.targets, 1)
        for inverse in inverses:
            values = np.asarray(inverse(values))
        return crps(values[:, target].reshape(-1, len(LEVELS)), targets[rows, target])

    return -float(predictor.summarise(features, score).mean())
