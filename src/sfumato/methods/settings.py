"""The built-in methods' settings, with the paper's values as defaults. Free of heavy imports."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from sfumato.errors import InputError

MAX_SAMPLES = 1_000_000


def within(default: Any, low: float, high: float) -> Any:
    """A setting whose value, or each of whose values, lies in [low, high]."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Settings:
    """Checks each setting's type and range. Lists, and single values, are accepted for tuples."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.type is bool:
                if not isinstance(value, bool):
                    raise InputError(f"setting {setting.name} must be true or false, not {value!r}")
                continue
            several = setting.type == tuple[float, ...]
            values = value if several and isinstance(value, list | tuple) else [value]
            kind, wanted, convert = (
                (Integral, "a whole number", int) if setting.type is int else (Real, "a number", float)
            )
            low, high = setting.metadata["range"]
            if not all(isinstance(v, kind) and not isinstance(v, bool) and low <= v <= high for v in values):
                raise InputError(
                    f"setting {setting.name} must be {wanted} from {low} to {high}, not {value!r}"
                )
            converted = tuple(map(convert, values))
            object.__setattr__(self, setting.name, converted if several else converted[0])


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """The paper's training protocol."""

    width: int = within(50, 1, 8192)
    learning_rate: float = within(1e-3, 1e-9, 1)
    weight_decay: float = within(1e-6, 0, 1)
    batch_size: int = within(0, 0, 1_000_000)  # 0: the paper's rule, sqrt(rows) - 5
    max_epochs: int = within(1000, 1, 1_000_000)
    patience: int = within(50, 0, 1_000_000)


@dataclass(frozen=True)
class SamplingSettings(NetworkSettings):
    members: int = within(1, 1, 100)
    weighted: bool = True
    heads: int = within(1, 1, 1000)
    groups: int = within(1, 1, 100)
    noise_inputs: int = within(100, 1, 8192)
    train_draws: int = within(100, 2, 10_000)
    validation_draws: int = within(1000, 2, 100_000)
    test_draws: int = within(1000, 2, 100_000)
    crps_patience: bool = True  # a better validation CRPS also resets the patience

    def __post_init__(self) -> None:
        super().__post_init__()
        draws = max(self.train_draws, self.validation_draws, self.test_draws)
        samples = draws * self.members * self.groups * self.heads
        if samples > MAX_SAMPLES:
            raise InputError(f"these settings give {samples:,} samples a row; the limit is {MAX_SAMPLES:,}")


@dataclass(frozen=True)
class EnsembleSettings(NetworkSettings):
    members: int = within(5, 1, 100)


@dataclass(frozen=True)
class MixtureSettings(NetworkSettings):
    components: int = within(100, 1, 1000)


@dataclass(frozen=True)
class BayesianMixtureSettings(MixtureSettings):
    kl_coefficient: float = within(0.0, 0, 1e6)
    validation_draws: int = within(20, 1, 1000)
    test_draws: int = within(100, 1, 1000)


@dataclass(frozen=True)
class DropoutSettings(Settings):
    width: int = within(50, 1, 8192)
    max_epochs: int = within(4000, 1, 1_000_000)
    batch_size: int = within(128, 1, 1_000_000)
    rates: tuple[float, ...] = within((0.005, 0.01, 0.05, 0.1), 0, 0.9)
    taus: tuple[float, ...] = within((), 1e-30, 1e30)  # noise precisions; empty: derived from the data
    network_per_tau: bool = False  # true: one network for each (rate, tau), as Gal trains them
    test_draws: int = within(10_000, 2, 100_000)


@dataclass(frozen=True)
class PbpSettings(Settings):
    width: int = within(50, 1, 1024)
    max_epochs: int = within(50, 1, 1_000_000)


@dataclass(frozen=True)
class PlusSettings(Settings):
    effort: float = within(1.0, 0.001, 100)  # training time is proportional to it
    folds: int = within(5, 2, 20)
    candidates: int = within(12, 1, 12)  # how many of the recipe's candidates compete
    finalists: int = within(4, 1, 20)
    refits: int = within(3, 0, 20)  # networks of each finalist that train on all rows
    embedding: bool = True
    sparsity: bool = True  # let candidates shut features out
    warps: bool = True  # let candidates reshape skewed features and targets
    muon: bool = True  # false: AdamW for every weight
    calibrate: bool = True  # choose the spread and the bandwidth out of fold
    atoms: bool = True  # put mass on repeated target values
