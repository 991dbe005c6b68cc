"""Any method as a scikit-learn estimator, with calibrated intervals and a safe file format."""

from sfumato.estimator.regressor import Regressor, load
from sfumato.estimator.scorer import crps_scorer

__all__ = ["Regressor", "crps_scorer", "load"]
