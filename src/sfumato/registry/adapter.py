"""Lifts a plain class, with `fit` and `sample` for one split, to the `Method` interface."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution, Samples
from sfumato.forecasts.foreign import converted
from sfumato.joint import JointDistribution, JointGaussianMixture, JointSamples
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.registry.entry import SUPPLIED
from sfumato.tables.columns import Columns

SAMPLES = 1000  # asked of `sample` for each row
ONE_TARGET = "sfumato's Samples, GaussianMixture, Quantiles or Histogram, or a scipy or torch distribution"
SEVERAL_TARGETS = "sfumato's JointSamples or JointGaussianMixture, or torch's MultivariateNormal"


class Adapter(Method):
    """Fits one instance of the class for each split. Instances get copies, which they may change."""

    def __init__(self, name: str, model_class: type, settings: dict[str, Any], device: str = "cpu") -> None:
        super().__init__(settings, device)
        self.name = name
        self.model_class = model_class
        self._taken = inspect.signature(model_class.fit).parameters  # type: ignore[attr-defined]
        self.takes_frames = getattr(model_class, "takes_frames", False)
        self.weighs_rows = "sample_weight" in self._taken

    def fit(
        self, X: np.ndarray, y: np.ndarray, seeds: Sequence[int], progress: Progress = no_progress
    ) -> None:
        accepted = inspect.signature(self.model_class).parameters
        self.target_shape = y.shape[2:]
        self.models = []
        rows = self.structure
        known = {"sample_weight": rows.weights, "time" if rows.forward else "groups": rows.blocks}
        known = {name: values for name, values in known.items() if values is not None and name in self._taken}
        for split, seed in enumerate(seeds):
            supplied = {
                k: v for k, v in zip(SUPPLIED, (int(seed), self.device), strict=True) if k in accepted
            }
            model = self.model_class(**self.settings, **supplied)
            model.fit(self._given(X[split]), y[split].copy(), **deepcopy(known))
            self.models.append(model)
            progress((split + 1) / len(seeds))

    def predict(self, split: int, X: np.ndarray) -> Distribution | JointDistribution:
        model = self.models[split]
        if hasattr(model, "predict_distribution"):
            return self._checked(model.predict_distribution(self._given(X)), len(X))
        return self._from_samples(model.sample(self._given(X), SAMPLES), len(X))

    def _given(self, X: np.ndarray) -> Any:
        return (self.columns or Columns.numeric(X.shape[1])).frame(X) if self.takes_frames else X.copy()

    def _checked(self, predicted: Any, rows: int) -> Distribution | JointDistribution:
        if not self.target_shape:
            predicted = converted(predicted) or predicted
        elif isinstance(predicted, torch.distributions.MultivariateNormal):
            predicted = JointGaussianMixture(predicted.loc[:, None], predicted.scale_tril[:, None])
        if not isinstance(predicted, JointDistribution if self.target_shape else Distribution):
            wanted = SEVERAL_TARGETS if self.target_shape else ONE_TARGET
            raise InputError(
                f"{self.name}: predict_distribution must return {wanted}, not {type(predicted).__name__}"
            )
        if tuple(predicted.shape) != (rows,):
            raise InputError(
                f"{self.name}: predict_distribution gave distributions of shape {tuple(predicted.shape)} "
                f"for {rows} rows; expected one for each row"
            )
        return predicted

    def _from_samples(self, samples: Any, rows: int) -> Distribution | JointDistribution:

        if isinstance(samples, torch.Tensor):
            samples = samples.detach().cpu()
        values = np.asarray(samples).astype(np.float64)
        expected = (rows, SAMPLES, *self.target_shape)
        if values.shape != expected:
            raise InputError(
                f"{self.name}: sample(X, {SAMPLES}) gave shape {values.shape} for {rows} rows; "
                f"expected {expected}"
            )
        if not np.isfinite(values).all():
            raise InputError(f"{self.name}: sample gave NaN or infinite values")
        return JointSamples(values) if self.target_shape else Samples(values)
