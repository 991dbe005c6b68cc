"""The catalogue of built-in methods. Their code is imported only when one is used."""

from dataclasses import dataclass

from sfumato.methods.entry import Workload
from sfumato.methods.settings import (
    BayesianMixtureSettings,
    DropoutSettings,
    EnsembleSettings,
    MixtureSettings,
    PbpSettings,
    PlusSettings,
    SamplingSettings,
    Settings,
)


@dataclass(frozen=True)
class Builtin:
    summary: str
    location: str  # "module:Class" under sfumato.methods
    defaults: Settings
    workload: Workload
    several_targets: bool = True
    uses_gpu: bool = True
    version: int = 1  # raise it when results change: stored runs are keyed by it


BUILTIN = {
    "dropout": Builtin(
        "Monte Carlo dropout with a grid search",
        "dropout:Dropout",
        DropoutSettings(),
        Workload(1.2),
        several_targets=False,
    ),
    "pbp-mv": Builtin(
        "probabilistic backpropagation, matrix-variate",
        "pbp:PbpMv",
        PbpSettings(),
        Workload(1),
        several_targets=False,
        uses_gpu=False,
    ),
    "ensembles": Builtin("five Gaussian networks", "ensembles:Ensembles", EnsembleSettings(), Workload(0.6)),
    "mdn": Builtin("mixture density network", "mdn:Mdn", MixtureSettings(), Workload(1.5)),
    "mdn-bnn": Builtin(
        "mixture density network, Gaussian weights", "mdn:MdnBnn", BayesianMixtureSettings(), Workload(4)
    ),
    "wcrps": Builtin("sampling network, weighted CRPS", "sampling:Sampling", SamplingSettings(), Workload(3)),
    "wcrps-e": Builtin(
        "five wcrps networks",
        "sampling:Sampling",
        SamplingSettings(members=5, validation_draws=200),
        Workload(12),
    ),
    "crps": Builtin(
        "wcrps without weights", "sampling:Sampling", SamplingSettings(weighted=False), Workload(3)
    ),
    "wcrps-mh": Builtin(
        "wcrps with 20 heads",
        "sampling:Sampling",
        SamplingSettings(heads=20, train_draws=20, validation_draws=50, crps_patience=False),
        Workload(10),
    ),
    "wcrps-lmh": Builtin(
        "wcrps with 10 groups of 20 heads",
        "sampling:Sampling",
        SamplingSettings(heads=20, groups=10, validation_draws=5, test_draws=5),
        Workload(150),
    ),
    "wcrps-plus": Builtin(
        "cross-validated mix of sampling networks",
        "plus:WcrpsPlus",
        PlusSettings(),
        Workload(9, fixed_seconds=20, fills_a_core=True),
        version=2,
    ),
    "marginal": Builtin(
        "the training targets, features ignored",
        "marginal:Marginal",
        Settings(),
        Workload(0.1),
        uses_gpu=False,
    ),
}
ALIASES = {"wcps": "wcrps-e"}
