"""Stored scores arranged as the report reads them: one `Runs` per method and dataset."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from sfumato.datasets.uci import UCI
from sfumato.errors import InputError
from sfumato.registry.builtin import ALIASES
from sfumato.report.catalogue import METRICS, SHIPPED, is_ablation, metric_info, title
from sfumato.report.comparisons import TEST_TO_TRAIN, ratio
from sfumato.results.frames import own_metrics


@dataclass(frozen=True)
class DatasetFacts:
    rows: int
    splits: int
    on_grid: bool
    test_ratio: float  # of test rows to training rows
    kind: str | None  # of its target


@dataclass(frozen=True)
class Runs:
    """One method's runs on one dataset. A split's score is the mean over its seeds."""

    scores: dict[str, np.ndarray]  # metric -> [splits of the dataset], NaN where a split has no score
    seed_sds: dict[str, float]  # within a split, pooled; empty with one seed
    errors: dict[int, str]  # split -> why it failed
    splits: int
    source: str  # "reference", "own" or "imported"
    rows: list[dict[str, Any]]  # the finished ones, as `load_scores` gives them

    @property
    def own(self) -> bool:
        return self.source != "reference"

    @cached_property
    def finished(self) -> int:
        return len({row["split"] for row in self.rows})

    @property
    def partial(self) -> bool:
        return self.finished < self.splits

    @cached_property
    def seconds(self) -> dict[str, float]:
        """The method's mean time for a split, by hardware: CPU time, or on a GPU wall time."""
        times = defaultdict(list)
        for row in self.rows:
            spent = row["cpu_seconds" if row["device"] == "cpu" else "seconds"] - np.nan_to_num(
                row["scoring_seconds"]
            )
            if row["hardware"] and not np.isnan(spent):
                times[row["hardware"]].append(max(spent, 0.001))
        return {hardware: fmean(own) for hardware, own in times.items()}


@dataclass(frozen=True)
class Scoreboard:
    runs: dict[tuple[str, str], Runs]  # by (method, dataset)
    methods: list[str]
    datasets: dict[str, DatasetFacts]
    metrics: list[str]
    methods_chosen: bool  # by the user, who then expects each of them in the main tables
    metrics_chosen: bool = False
    names: Mapping[str, str] = field(default_factory=dict)  # to show, by method or dataset
    powers: Mapping[str, int | None] = field(
        default_factory=dict
    )  # of ten, by dataset; None: chosen for the row
    sizes: bool = True  # whether the main tables have the column n

    def title(self, name: str) -> str:
        """What to show for a method or a dataset."""
        return self.names.get(name) or (name if name in self.datasets else title(name))

    def on(self, datasets: Iterable[str]) -> "Scoreboard":
        """The part for those of these datasets that it has."""
        kept = {name: self.datasets[name] for name in datasets if name in self.datasets}
        runs = {key: own for key, own in self.runs.items() if key[1] in kept}
        methods = [method for method in self.methods if any((method, name) in runs for name in kept)]
        return replace(self, runs=runs, methods=methods, datasets=kept)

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

    def ratios(self, method: str, baseline: str, metric: str) -> dict[str, float]:
        """The method's mean over the baseline's, on each dataset where they share a split."""
        pairs = {name: self.scores([method, baseline], name, metric) for name in self.datasets}
        return {
            name: value
            for name, pair in pairs.items()
            if {method, baseline} <= set(pair) and (value := ratio(pair[method], pair[baseline])) >= 0
        }

    def rewards_spikes(self, dataset: str, metric: str) -> bool:
        """Whether spikes on the target's few values win this score without reading a feature."""
        return metric in ("nll", "nll_kde") and self.datasets[dataset].on_grid

    def spike_proof(self, dataset: str, metric: str) -> str:
        """The metric that ranks and tests use in place of `metric` on this dataset."""
        return (
            "nll_binned" if metric_info(metric).unit == "nats" and self.datasets[dataset].on_grid else metric
        )


def scoreboard(
    scores: pd.DataFrame,
    methods: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
    metrics: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
    powers: Mapping[str, int | None] | None = None,
    sizes: bool = True,
) -> Scoreboard:
    """Arrange the chosen part (by default, all) of the frame that `load_scores` gives."""
    all_methods, all_datasets = _ordered(scores["method"], SHIPPED), _ordered(scores["dataset"], UCI)
    all_metrics = [*METRICS, *own_metrics(scores)]
    chosen_methods = _choose("method", methods, all_methods, ALIASES)
    chosen_datasets = _choose("dataset", datasets, all_datasets, {})
    names = {ALIASES.get(name, name): shown for name, shown in (names or {}).items()}
    powers = dict.fromkeys(all_datasets if "auto" in (powers or {}) else ()) | dict(powers or {})
    _choose("method or dataset", list(names), all_methods + all_datasets, {})
    _choose("dataset", list(powers), ["auto", *all_datasets], {})
    scores = scores[scores["method"].isin(chosen_methods) & scores["dataset"].isin(chosen_datasets)]
    by_dataset = dict(iter(scores.groupby("dataset")))
    known = {name: _facts(by_dataset[name]) for name in chosen_datasets if name in by_dataset}
    cells: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in scores.sort_values(["split", "seed"]).to_dict("records"):
        cells.setdefault((row["method"], row["dataset"]), []).append(row)
    runs = {key: _runs(rows, known[key[1]].splits, all_metrics) for key, rows in cells.items()}
    chosen_metrics = _choose("metric", metrics, all_metrics, {})
    board = Scoreboard(
        runs, chosen_methods, known, chosen_metrics, bool(methods), bool(metrics), names, powers, sizes
    )
    return board.on(known)


def _facts(rows: pd.DataFrame) -> DatasetFacts:
    """A failed or an older run may not know a fact, so each comes from the runs that do."""
    share, kinds = rows["test_ratio"].mean(), rows["kind"].dropna()
    sizes = int(rows["rows"].max()), int(rows["splits"].max()), bool(rows["step"].notna().any())
    return DatasetFacts(*sizes, TEST_TO_TRAIN if pd.isna(share) else share, next(iter(kinds), None))


def _runs(rows: list[dict[str, Any]], splits: int, metrics: list[str]) -> Runs:
    finished = [row for row in rows if pd.isna(row["error"])]
    seeds = {seed: place for place, seed in enumerate({row["seed"] for row in rows})}
    table = np.full((len(metrics), splits, len(seeds)), np.nan)
    for row in finished:
        table[:, row["split"], seeds[row["seed"]]] = [row[metric] for metric in metrics]
    counts = np.isfinite(table).sum(2)
    means = np.nansum(table, 2) / np.where(counts, counts, np.nan)
    squares, freedom = np.nansum((table - means[..., None]) ** 2, (1, 2)), (counts - 1).clip(0).sum(1)
    return Runs(
        scores={name: means[i] for i, name in enumerate(metrics) if counts[i].any()},
        seed_sds={name: math.sqrt(squares[i] / freedom[i]) for i, name in enumerate(metrics) if freedom[i]},
        errors={row["split"]: row["error"] for row in rows if pd.notna(row["error"])},
        splits=splits,
        source=min((row["source"] for row in rows), key=["imported", "own", "reference"].index),
        rows=finished,
    )


def _ordered(names: pd.Series, first: Iterable[str]) -> list[str]:
    present = set(names.unique())
    return [name for name in first if name in present] + sorted(present.difference(first))


def _choose(
    kind: str, wanted: Sequence[str] | None, known: list[str], aliases: Mapping[str, str]
) -> list[str]:
    """The wanted names in their order. Each entry is a name or a comma-separated list of them."""
    if not wanted:
        return known
    # The commas in a label such as `wcrps[width=20,patience=5]` separate nothing.
    lists = [[entry] if entry in known else re.split(r"\s*,\s*(?![^\[]*\])", entry) for entry in wanted]
    names = [aliases.get(name, name) for names in lists for name in names]
    for name in names:
        if name not in known:
            raise InputError(f"no scores for {kind} {name!r}; choose from: {', '.join(known)}")
    return list(dict.fromkeys(names))
