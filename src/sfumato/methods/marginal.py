"""The baseline that ignores the features."""

from collections.abc import Sequence

import numpy as np
import torch

from sfumato.forecasts.distributions import Samples
from sfumato.joint import JointSamples, samples_forecast
from sfumato.methods.base import Method, Progress, Workload, no_progress
from sfumato.methods.units import as_columns

MAX_VALUES = 10_000  # more targets are thinned to evenly spaced ranks


class Marginal(Method):
    workload, uses_gpu = Workload(0.1), False
    weighs_rows = several_targets = True

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        columns, count = as_columns(y), min(y.shape[1], MAX_VALUES)
        self.values = np.stack(
            [own[self.structure.evenly(own[:, 0].argsort(stable=True), count)] for own in columns]
        )

    def predict(self, split: int, X: np.ndarray) -> Samples | JointSamples:
        return samples_forecast(torch.tensor(self.values[split]).expand(len(X), -1, -1), None).rescaled(0, 1)

    def state(self) -> dict[str, np.ndarray]:
        return {"values": self.values}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.values = state["values"]
