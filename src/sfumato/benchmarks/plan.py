"""Turns what the user asked for into cells, refusing bad requests before any work."""

import json
import logging
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.suite import Suite, paper_suite
from sfumato.datasets import catalogue
from sfumato.datasets.dataset import Dataset
from sfumato.errors import InputError
from sfumato.registry.entry import BrokenMethod, Entry
from sfumato.registry.lookup import find
from sfumato.results.record import Cell
from sfumato.tables.options import Options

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
    overrides: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    targets: Sequence[str] = ()
    reading: Options = field(default_factory=Options)  # of files
    suite: Suite = field(default_factory=Suite)  # the user's own; it builds on the paper's


@dataclass(frozen=True)
class Variant:
    """A method as one request sets it up."""

    entry: Entry
    label: str
    version: str
    settings: dict[str, dict[str, Any]]  # by dataset, as the request names them


def plan(request: Request, workdir: Path) -> list[Job]:
    """One job for each cell, holding all its requested splits."""
    found = (find(method, workdir) if isinstance(method, str) else method for method in request.methods)
    entries = {entry.name: entry for entry in found}
    _check_datasets(request)
    _check_overrides(request, list(entries.values()))
    for rule in request.suite.rules:
        for name in rule.methods:
            find(name, workdir)
    variants = [_variant(entry, request) for entry in entries.values()]
    datasets = {
        name: catalogue.load(name, workdir, request.targets, request.reading) for name in request.datasets
    }
    return [
        _whole_cell(variant, variant.settings[name], dataset, request)
        for name, dataset in datasets.items()
        for variant in variants
    ]


def _whole_cell(variant: Variant, settings: dict[str, Any], dataset: Dataset, request: Request) -> Job:
    entry = variant.entry
    if dataset.y.ndim > 1 and is_loadable(entry) and not entry.several_targets:
        raise InputError(f"{entry.name} predicts one target, and {dataset.name} has {dataset.y.shape[1]}")
    cell = Cell(
        method=variant.label,
        version=variant.version,
        settings=settings,
        seed=request.seed,
        dataset=dataset.name,
        checksum=dataset.checksum,
        rows=dataset.rows,
        splits=dataset.splits,
        step=dataset.step,
    )
    return Job(entry, dataset, cell, tuple(request.splits or range(dataset.splits)))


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
    files = [name for name in request.datasets if catalogue.is_file(name)]
    if (request.targets or request.reading != Options()) and not files:
        raise InputError(
            "--target and the reading options are for files; a built-in dataset has its own target"
        )
    for name in request.datasets:
        count = catalogue.split_count(name)
        if request.splits and max(request.splits) >= count:
            raise InputError(f"{name} has no split {max(request.splits)}: choose from 0-{count - 1}")


def _check_overrides(request: Request, entries: list[Entry]) -> None:
    """A setting goes to the methods that have it, and at least one must."""
    known = {entry.name: entry.resolve({}) for entry in entries if is_loadable(entry)}
    for name in request.overrides:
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
        return entry.resolve(merged)

    def own(dataset: str) -> dict[str, Any]:
        return request.suite.settings(entry.name, dataset)

    settings = {name: resolve(name, own(name), overrides) for name in request.datasets}
    # Judged over every dataset, so that a variant keeps one label, and so one column, throughout.
    everywhere = [*request.datasets, *request.suite.datasets, *paper_suite().datasets]
    marks = [request.suite.name] if any(resolve(d, own(d)) != resolve(d) for d in everywhere) else []
    for name, value in sorted(settings[request.datasets[0]].items()):
        if name in overrides and any(resolve(d, own(d))[name] != value for d in everywhere):
            marks.append(f"{name}={value if isinstance(value, str) else json.dumps(value).replace(' ', '')}")
    if request.seed:
        marks.append(f"seed={request.seed}")
    return Variant(
        entry, f"{entry.name}[{','.join(marks)}]" if marks else entry.name, entry.version, settings
    )
