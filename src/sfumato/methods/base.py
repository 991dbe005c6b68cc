"""The one interface that every method stands behind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sfumato.methods.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from sfumato.forecasts.distributions import Distribution
    from sfumato.joint import JointDistribution
    from sfumato.methods.structure import Structure
    from sfumato.tables.columns import Columns

Progress = Callable[[float], None]


def no_progress(fraction: float) -> None:
    """Ignore a progress report."""


@dataclass(frozen=True)
class Workload:
    """Roughly what one split costs a core. It steers the jobs' sizes and order, and the time left."""

    milliseconds_per_row: float = 4.0
    fixed_seconds: float = 0.0
    fills_a_core: bool = False  # so that a CPU gains nothing from training splits together

    def seconds(self, rows: int) -> float:
        return self.fixed_seconds + self.milliseconds_per_row * rows / 1000


class Method(ABC):
    """Fits S splits at once. A split's result depends on its own rows and seed alone.

    >>> import numpy as np, sfumato
    >>> class Gaussian(Method):
    ...     def fit(self, X, y, seeds, progress=no_progress):  # X [S, N, F], y [S, N]
    ...         self.means, self.sds = y.mean(1), y.std(1)
    ...
    ...     def predict(self, split, X):
    ...         return sfumato.GaussianMixture(np.full((len(X), 1), self.means[split]), self.sds[split])
    """

    defaults = Settings()
    version = 1  # of a built-in method. Raise it when results change: stored runs are keyed by it
    workload = Workload()
    several_targets = False
    uses_gpu = True  # whether it works on the device that it is given
    takes_frames = False  # whether X may have gaps and codes of categories, as `columns` describes them
    columns: Columns | None = None  # the caller sets it; None means numbers alone
    cross_validates = False  # whether it has `held_out_rows` and `out_of_fold`
    weighs_rows = False  # whether `fit` honours `structure.weights`

    def __init__(self, settings: Any, device: str = "cpu") -> None:
        self.settings = settings
        self.device = device
        self.epochs: list[int] = []  # per split, after `fit`; empty where epochs mean nothing

    def tensor(self, values: np.ndarray) -> Tensor:
        """In float32, on the method's device."""
        import torch

        return torch.tensor(values, dtype=torch.float32, device=self.device).contiguous()

    @cached_property
    def structure(self) -> Structure:
        """Of the rows that `fit` gets, the same in each split. The caller sets it, if they have any."""
        from sfumato.methods.structure import Structure

        return Structure()

    @abstractmethod
    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        """Fit finite float64 rows in original units: X [S, N, F], and y [S, N] or [S, N, D] with D > 1.

        Seeds lie in [0, 2**32). `progress` is told the estimated fraction done.
        """

    @abstractmethod
    def predict(self, split: int, X: np.ndarray) -> Distribution | JointDistribution:
        """One distribution per row of X [N, F], in original units. Rows do not affect each other.

        A row can take 10,000s of numbers, so pass about a thousand rows at a time.
        """

    def on_fitted(self, split: int) -> None:
        """`fit` may call this once a split can predict. The runner puts its scoring here."""
        return

    def held_out_rows(self, split: int) -> np.ndarray:
        """The training rows that `out_of_fold` can predict."""
        raise NotImplementedError

    def out_of_fold(self, split: int, X: np.ndarray, rows: np.ndarray) -> Distribution | JointDistribution:
        """Predictions for training rows `rows`, with features X, by models that did not fit them."""
        raise NotImplementedError

    def state(self) -> dict[str, np.ndarray]:
        """All that `restore` needs beside the settings, as plain arrays."""
        raise NotImplementedError

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Become the fitted method that gave `state`."""
        raise NotImplementedError


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """For a stage that takes the work from `start` to `end`."""
    return lambda done: progress(start + (end - start) * done)


def prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {prefix + name: values for name, values in arrays.items()}


def unprefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
