"""From one split's predictions to the fields of its record."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from sfumato.benchmarks.metrics import evaluate, target_sds
from sfumato.datasets.dataset import Dataset, Split
from sfumato.results import forecasts

Predict = Callable[[np.ndarray], Any]


def outcome(predict: Predict, split: Split, dataset: Dataset, seed: int) -> tuple[dict[str, Any], bytes]:
    """The record's fields, and the file of its forecasts."""
    parts, start = [], time.process_time()

    def keeping(X: np.ndarray) -> Any:
        nonlocal start
        before = time.process_time()
        predicted = predict(X)
        start += time.process_time() - before
        parts.append(forecasts.compact(predicted))
        return predicted

    y, sds = split.y_test, target_sds(split.y_train)
    fields = vars(evaluate(keeping, split.X_test, y, step=dataset.step, seed=seed, sds=sds))
    stored = forecasts.encode(parts, y)
    if probe := dataset.probe:
        grid = np.tile(probe.grid, (len(probe.X), 1))
        fields["densities"] = np.exp(predict(probe.X).rescaled(0, 1).log_prob(grid)).round(5).tolist()
    facts = {"test_ratio": len(y) / len(split.y_train), "kind": dataset.kind}
    return fields | facts | {"scoring_seconds": time.process_time() - start}, stored
