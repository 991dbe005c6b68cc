"""Distribution-free regression. Public names load on first use, so the command starts quickly."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    "GaussianMixture": "forecasts.distributions",
    "Histogram": "forecasts.piecewise",
    "InputError": "errors",
    "Quantiles": "forecasts.piecewise",
    "Regressor": "estimator",
    "Samples": "forecasts.distributions",
    "crps_scorer": "estimator",
    "kde": "forecasts.distributions",
    "load": "estimator",
    "load_forecasts": "results.stored",
    "load_scores": "results.scores",
    "metric": "registry.plugins",
    "register": "registry.plugins",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sfumato' has no attribute {name!r}")
    return getattr(import_module(f"sfumato.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
