"""Turns what the user asked for into cells, refusing bad requests before any work."""

import json
import logging
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.tuning import candidates
from sfumato.datasets import catalogue
from sfumato.datasets.dataset import Dataset
from sfumato.datasets.public import OPENML_PREFIX
from sfumato.datasets.request import DataOptions
from sfumato.datasets.suite import Suite, paper_suite
from sfumato.errors import InputError
from sfumato.registry.builtin import ALIASES
from sfumato.registry.entry import BrokenMethod, Entry
from sfumato.registry.lookup import find
from sfumato.results.record import Cell

_IMPORT_TRIAL = """
import pickle, sys
try:
    pickle.load(sys.stdin.buffer).load()
finally:
    print("survived", flush=True)
"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    methods: Sequence[str | Entry]
    datasets: Sequence[str]
    splits: Sequence[int] | None = None  # None: all of them
    overrides: dict[str, Any] = field(
        default_factory=dict
    )  # a setting to tune has the value {"tune": choices}
    seeds: Sequence[int] = (0,)
    data: DataOptions = field(default_factory=DataOptions)
    suite: Suite = field(default_factory=Suite)  # it builds on the paper's


@dataclass(frozen=True)
class Variant:
    """A method as one request sets it up."""

    entry: Entry
    label: str
    version: str
    settings: dict[str, dict[str, Any]]  # by dataset, as the request names them


def plan(request: Request, workdir: Path) -> list[Job]:
    """One job for each cell and seed, holding all its requested splits."""
    found = (find(method, workdir) if isinstance(method, str) else method for method in request.methods)
    entries = {entry.name: entry for entry in found}
    _check_datasets(request)
    sweep = request.suite.sweep
    _check_overrides([*request.overrides, *sweep], list(entries.values()))
    for rule in request.suite.rules:
        for name in rule.methods:
            find(name, workdir)
    changes = [{name: value} for name, values in sweep.items() for value in values] or [{}]
    swept = (replace(request, overrides=request.overrides | change) for change in changes)
    variants = {
        own.label: own for each in swept for entry in entries.values() if (own := _variant(entry, each))
    }
    datasets = {
        name: catalogue.load(name, workdir, request.data, request.suite.tables) for name in request.datasets
    }
    return [
        _whole_cell(variant, variant.settings[name], dataset, request.splits, seed)
        for name, dataset in datasets.items()
        for variant in variants.values()
        for seed in request.seeds
    ]


def _whole_cell(
    variant: Variant, settings: dict[str, Any], dataset: Dataset, splits: Sequence[int] | None, seed: int
) -> Job:
    entry = variant.entry
    if dataset.y.ndim > 1 and is_loadable(entry) and not entry.several_targets:
        raise InputError(f"{entry.name} predicts one target, and {dataset.name} has {dataset.y.shape[1]}")
    cell = cell_of(dataset, variant.label, variant.version, settings, seed)
    return Job(entry, dataset, cell, chosen_splits(dataset, splits))


def cell_of(dataset: Dataset, label: str, version: str, settings: dict[str, Any], seed: int = 0) -> Cell:
    facts = dataset.name, dataset.checksum, dataset.rows, dataset.splits, dataset.step
    return Cell(label, version, settings, seed, *facts)


def chosen_splits(dataset: Dataset, splits: Sequence[int] | None) -> tuple[int, ...]:
    if splits and max(splits) >= dataset.splits:
        raise InputError(f"{dataset.name} has no split {max(splits)}: choose from 0-{dataset.splits - 1}")
    return tuple(splits or range(dataset.splits))


def is_loadable(entry: Entry) -> bool:
    if not entry.shipped and isinstance(entry.location, str) and _crashes_on_import(entry):
        return False
    try:
        entry.resolve({})
    except BrokenMethod:
        return False
    return True


@cache
def _crashes_on_import(entry: Entry) -> bool:
    """Tried in another process, which alone then dies."""
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _IMPORT_TRIAL], input=pickle.dumps(entry), capture_output=True
    )
    return b"survived" not in trial.stdout


def _check_datasets(request: Request) -> None:
    files = [name for name in request.datasets if catalogue.is_file(name, request.suite.tables)]
    openml = any(name.startswith(OPENML_PREFIX) for name in request.datasets)
    if not files and request.data != DataOptions(
        request.data.targets if openml else (), folds=request.data.folds
    ):
        raise InputError("--target, and the options that name columns or read cells, are for files")


def _check_overrides(names: list[str], entries: list[Entry]) -> None:
    """A setting goes to the methods that have it, and at least one must."""
    known = {entry.name: entry.resolve({}) for entry in entries if is_loadable(entry)}
    for name in names:
        without = [method for method, settings in known.items() if name not in settings]
        if len(without) == len(entries):
            choices = (f"{method} has {', '.join(settings) or 'none'}" for method, settings in known.items())
            raise InputError(f"unknown setting {name!r}: {'; '.join(choices)}")
        if without:
            log.info("%s is no setting of %s, which will run without it", name, ", ".join(without))


def _variant(entry: Entry, request: Request) -> Variant:
    if not is_loadable(entry):  # its jobs fail with the cause, and the other methods still run
        return Variant(entry, entry.name, "broken", {name: {} for name in request.datasets})
    known = entry.resolve({})
    overrides = {name: value for name, value in request.overrides.items() if name in known}

    def resolve(dataset: str, *layers: dict[str, Any]) -> dict[str, Any]:
        merged = paper_suite().settings(entry.name, dataset)
        for layer in layers:
            merged |= layer
        choices = candidates(merged)
        checked = [entry.resolve(merged | choice) for choice in choices]
        return checked[0] | {name: {"tune": _distinct([own[name] for own in checked])} for name in choices[0]}

    def own(dataset: str) -> dict[str, Any]:
        return request.suite.settings(entry.name, dataset, ALIASES)

    settings = {name: resolve(name, own(name), overrides) for name in request.datasets}
    # Judged over every dataset, so that a variant keeps one label, and so one column, throughout.
    everywhere = [*request.datasets, *request.suite.datasets, *paper_suite().datasets]
    marks = [request.suite.name] if any(resolve(d, own(d)) != resolve(d) for d in everywhere) else []
    for name, value in sorted(settings[request.datasets[0]].items()):
        if name in overrides and any(resolve(d, own(d))[name] != value for d in everywhere):
            marks.append(f"{name}={_shown(value)}")
    if len(request.seeds) == 1 and request.seeds[0]:
        marks.append(f"seed={request.seeds[0]}")
    tried = (own | choice for own in settings.values() for choice in candidates(own))
    entry = entry.using({name for own in tried for name in own["members"]} if entry.members else ())
    return Variant(
        entry, f"{entry.name}[{','.join(marks)}]" if marks else entry.name, entry.version, settings
    )


def _distinct(values: list[Any]) -> list[Any]:
    return list({json.dumps(value): value for value in values}.values())


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "|".join(map(_shown, value["tune"]))
    return value if isinstance(value, str) else json.dumps(value).replace(" ", "")
