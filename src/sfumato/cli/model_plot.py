"""Chooses the rows that `--plot` shows, and works out their curves."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sfumato.estimator import Regressor
from sfumato.estimator.predictor import marginals
from sfumato.report.predictions import Panel, draw_predictions
from sfumato.results.files import write_atomic
from sfumato.tables.schema import TypedTable

SHOWN_ROWS, SHOWN_TARGETS, CANDIDATE_ROWS = 6, 4, 500
GRID_POINTS = 400


def write_plot(
    path: Path,
    model: Regressor,
    X: TypedTable,
    y: np.ndarray | None = None,
    coverage: float = 0.9,
    raw: bool = False,
) -> None:
    """Plot rows that span the first target's predicted means. X is indexed by data row."""
    candidates = np.arange(0, len(X), 1 + len(X) // CANDIDATE_ROWS)
    means = model.predict(X.take(candidates)).reshape(len(candidates), -1)[:, 0]
    ranks = np.unique((np.linspace(0.05, 0.95, SHOWN_ROWS) * len(means)).astype(int))
    rows = candidates[means.argsort(kind="stable")[ranks]]
    panels = list(
        _panels(model, X.take(rows), None if y is None else y.reshape(len(X), -1)[rows], coverage, raw)
    )
    title = f"{model.method}: {'predictions' if y is None else 'rows of the fitted file'}, from low to high"
    interval = f"{100 * coverage:g}% {'raw ' if raw else ''}interval"
    write_atomic(path, draw_predictions(panels, title, interval, path.suffix[1:].lower()))


def _panels(
    model: Regressor, X: TypedTable, y: np.ndarray | None, coverage: float, raw: bool
) -> Iterator[Panel]:
    summary = model.predict_table(X, coverage, raw).to_numpy().reshape(len(X), -1, 4)
    for target, law in enumerate(marginals(model.predict_distribution(X))[:SHOWN_TARGETS]):
        density = law.density()
        marks = summary[:, target] if y is None else np.column_stack([summary[:, target], y[:, target]])
        reach = np.ma.masked_invalid(np.column_stack([density.interval(0.98), marks]))
        margin = 0.1 * np.ma.ptp(reach, axis=1)
        grids = np.linspace(reach.min(axis=1) - margin, reach.max(axis=1) + margin, GRID_POINTS, axis=1)
        curves = np.exp(density.log_prob(np.asarray(grids)))
        for row, grid, curve, mark in zip(X.features.index, grids, curves, marks, strict=True):
            yield Panel(model.model_.targets[target], row, grid, curve, *mark[1:])
