"""CRPS as a scikit-learn scorer."""

from typing import Any

from sklearn.pipeline import Pipeline

from sfumato.errors import InputError
from sfumato.estimator.regressor import Regressor


def crps_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Minus the mean CRPS over rows and targets, so that greater is better. Pass it as `scoring=`.

    The estimator is a Regressor, or a pipeline or a fitted search that ends in one.
    """
    if isinstance(estimator, Pipeline):
        return crps_scorer(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X, y)
    if hasattr(estimator, "best_estimator_"):
        return crps_scorer(estimator.best_estimator_, X, y)
    if not isinstance(estimator, Regressor):
        raise InputError(f"crps_scorer needs a sfumato.Regressor, not a {type(estimator).__name__}")
    return -float(estimator.crps(X, y).mean())
