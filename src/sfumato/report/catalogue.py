"""What the report calls each metric and method, and the order that they stand in."""

from dataclasses import dataclass
from typing import Literal

from sfumato.registry.builtin import BUILTIN, PEERS

Unit = Literal["nats", "target", "share", "own"]


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    unit: Unit
    lower_is_better: bool = True


METRICS = {
    "crps": Metric("CRPS", "Continuous ranked probability score of the predicted distribution.", "target"),
    "nll": Metric("NLL", "Negative log-likelihood of the method's own density, in nats.", "nats"),
    "nll_kde": Metric("KDE NLL", "NLL of 5,000 draws from each method through the same KDE.", "nats"),
    "nll_binned": Metric(
        "Binned NLL",
        "NLL of the probability of the target's grid cell, per unit of width. Spikes gain nothing.",
        "nats",
    ),
    "rmse": Metric("RMSE", "Root mean squared error of the predictive mean.", "target"),
    "energy": Metric("Energy score", "The CRPS of several targets at once.", "target"),
    "energy_scaled": Metric(
        "Scaled energy score", "The energy score of targets standardised on the training rows.", "target"
    ),
    "coverage90": Metric(
        "90% coverage", "Share of test rows inside the central 90% interval; 0.9 is ideal.", "share", False
    ),
    "width90": Metric(
        "90% width", "Mean width of the central 90% interval; read it beside the coverage.", "target", False
    ),
    "coverage50": Metric(
        "50% coverage", "Share of test rows inside the central 50% interval; 0.5 is ideal.", "share", False
    ),
    "interval_score90": Metric(
        "90% interval score", "Width of the central 90% interval, plus 20 times any miss.", "target"
    ),
    "mae": Metric("MAE", "Mean absolute error of the predictive median.", "target"),
    "crps_left": Metric("Left-tail CRPS", "CRPS that weighs the quantile at level t by (1 - t)².", "target"),
    "crps_right": Metric("Right-tail CRPS", "CRPS that weighs the quantile at level t by t².", "target"),
    "calibration_error": Metric(
        "Calibration error", "Mean gap between the calibration curve and the ideal.", "share"
    ),
}

PAPER_METHODS = ("dropout", "pbp-mv", "ensembles", "mdn", "mdn-bnn", "wcrps", "wcrps-e")
PAPER_METRICS = ("nll", "rmse", "crps")
PAPER_BEST = "wcrps-e"
PLUS = "wcrps-plus"
SHIPPED = tuple(dict.fromkeys((*PAPER_METHODS, *BUILTIN, *PEERS)))

_TITLES = {
    "dropout": "Dropout",
    "pbp-mv": "PBP-MV",
    "ensembles": "Ensembles",
    "mdn": "MDN",
    "mdn-bnn": "MDN_bnn",
    "wcrps": "WCRPS",
    "wcrps-e": "WCRPS_e",
    "crps": "CRPS",
    "wcrps-mh": "WCRPS MH",
    "wcrps-lmh": "WCRPS LMH",
    "ngboost": "NGBoost",
    "catboost": "CatBoost",
    "gp": "GP",
    "realmlp": "RealMLP",
    "tabpfn": "TabPFN",
    "tabicl": "TabICL",
}


def metric_info(name: str) -> Metric:
    return METRICS.get(name) or Metric(name, "Your own metric, from the stored forecasts.", "own")


def title(method: str) -> str:
    """The name that the literature uses, if there is one."""
    return _TITLES.get(method, method)


def is_ablation(method: str) -> bool:
    return method.startswith(f"{PLUS}[")
