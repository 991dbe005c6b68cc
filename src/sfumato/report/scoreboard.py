"""Stored scores arranged as the report reads them: one `Runs` per method and dataset."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from sfumato.datasets.uci import UCI
from sfumato.errors import InputError
from sfumato.registry.builtin import ALIASES
from sfumato.report.catalogue import METRICS, SHIPPED, is_ablation


@dataclass(frozen=True)
class DatasetFacts:
    rows: int
    splits: int
    on_grid: bool


@dataclass(frozen=True)
class Runs:
    """One method's runs on one dataset."""

    scores: dict[str, np.ndarray]  # metric -> [splits of the dataset], NaN where a split has no score
    errors: dict[int, str]  # split -> why it failed
    pit_curves: list[list[float]]
    finished: int
    splits: int
    own: bool
    cpu_seconds: list[tuple[str, float]]  # the processor and its time, for each split that has them

    @property
    def partial(self) -> bool:
        return self.finished < self.splits


@dataclass(frozen=True)
class Scoreboard:
    runs: dict[tuple[str, str], Runs]  # by (method, dataset)
    methods: list[str]
    datasets: dict[str, DatasetFacts]
    metrics: list[str]
    methods_chosen: bool  # by the user, who then expects each of them in the main tables

    @property
    def contenders(self) -> list[str]:
        """The methods that are compared with each other: ablations only meet the method that they vary."""
        return [method for method in self.methods if self.methods_chosen or not is_ablation(method)]

    def runs_of(self, methods: Iterable[str], datasets: Collection[str]) -> list[Runs]:
        return [self.runs[key] for key in product(methods, datasets) if key in self.runs]

    def scores(self, methods: Iterable[str], dataset: str, metric: str) -> dict[str, np.ndarray]:
        """Per-split scores by method. A failed split withholds all: the rest would be a biased sample."""
        present = {method: self.runs[method, dataset] for method in methods if (method, dataset) in self.runs}
        return {
            method: runs.scores[metric]
            for method, runs in present.items()
            if not runs.errors and metric in runs.scores
        }

    def rewards_spikes(self, dataset: str, metric: str) -> bool:
        """Whether spikes on the target's few values win this score without reading a feature."""
        return metric in ("nll", "nll_kde") and self.datasets[dataset].on_grid

    def spike_proof(self, dataset: str, metric: str) -> str:
        """The metric that ranks and tests use in place of `metric` on this dataset."""
        return "nll_binned" if METRICS[metric].unit == "nats" and self.datasets[dataset].on_grid else metric


def scoreboard(
    scores: pd.DataFrame,
    methods: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
    metrics: Sequence[str] | None = None,
) -> Scoreboard:
    """Arrange the chosen part (by default, all) of the frame that `load_scores` gives."""
    chosen_methods = _choose("method", methods, _ordered(scores["method"], SHIPPED), ALIASES)
    chosen_datasets = _choose("dataset", datasets, _ordered(scores["dataset"], UCI), {})
    chosen_metrics = _choose("metric", metrics, list(METRICS), {})
    scores = scores[scores["method"].isin(chosen_methods) & scores["dataset"].isin(chosen_datasets)]

    cells: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in scores.sort_values("split").to_dict("records"):
        cells.setdefault((row["method"], row["dataset"]), []).append(row)
    # A failed run may not know its dataset's facts, so each is the largest that any run gives.
    facts = scores.groupby("dataset")[["rows", "splits", "step"]].max().to_dict("index")
    known = {
        name: DatasetFacts(int(fact["rows"]), int(fact["splits"]), pd.notna(fact["step"]))
        for name in chosen_datasets
        if (fact := facts.get(name))
    }
    return Scoreboard(
        runs={key: _runs(rows, known[key[1]].splits) for key, rows in cells.items()},
        methods=[method for method in chosen_methods if any((method, name) in cells for name in known)],
        datasets=known,
        metrics=chosen_metrics,
        methods_chosen=bool(methods),
    )


def _runs(rows: list[dict[str, Any]], splits: int) -> Runs:
    finished = [row for row in rows if pd.isna(row["error"])]
    table = np.full((splits, len(METRICS)), np.nan)
    for row in finished:
        table[row["split"]] = [row[metric] for metric in METRICS]
    return Runs(
        scores={name: table[:, i] for i, name in enumerate(METRICS) if not np.isnan(table[:, i]).all()},
        errors={row["split"]: row["error"] for row in rows if pd.notna(row["error"])},
        pit_curves=[row["pit_curve"] for row in finished],
        finished=len(finished),
        splits=splits,
        own=any(row["source"] == "own" for row in rows),
        cpu_seconds=[
            (row["processor"], row["cpu_seconds"])
            for row in finished
            if pd.notna(row["processor"]) and pd.notna(row["cpu_seconds"])
        ],
    )


def _ordered(names: pd.Series, first: Iterable[str]) -> list[str]:
    present = set(names.unique())
    return [name for name in first if name in present] + sorted(present.difference(first))


def _choose(
    kind: str, wanted: Sequence[str] | None, known: list[str], aliases: Mapping[str, str]
) -> list[str]:
    """The wanted names in the order of `known`. Each entry is a name or a comma-separated list of them."""
    if not wanted:
        return known
    # The commas in a label such as `wcrps[width=20,patience=5]` separate nothing.
    lists = [[entry] if entry in known else re.split(r"\s*,\s*(?![^\[]*\])", entry) for entry in wanted]
    names = [aliases.get(name, name) for names in lists for name in names]
    for name in names:
        if name not in known:
            raise InputError(f"no scores for {kind} {name!r}; choose from: {', '.join(known)}")
    return [name for name in known if name in names]
