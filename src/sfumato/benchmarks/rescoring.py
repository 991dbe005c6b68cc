"""Applies the user's metrics to stored forecasts."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sfumato.errors import InputError, about, describe_error
from sfumato.registry.entry import METRIC_PREFIX, Entry
from sfumato.registry.lookup import discover, find
from sfumato.results.forecasts import Forecasts
from sfumato.results.frames import TYPES
from sfumato.results.record import Record
from sfumato.results.store import Store
from sfumato.results.stored import forecasts_of

log = logging.getLogger(__name__)


def find_metrics(workdir: Path, names: Sequence[str] = ()) -> dict[str, Entry]:
    """By default, all."""
    known = [name.removeprefix(METRIC_PREFIX) for name in discover(workdir, metrics=True)]
    for name in names or known:
        if name not in known:
            raise InputError(f"unknown metric {name!r}: methods/ defines {', '.join(known) or 'none'}")
        if name in TYPES:
            raise InputError(f"the metric {name!r} has the name of a built-in column; rename it")
    return {name: find(METRIC_PREFIX + name, workdir) for name in names or known}


def rescore(records: Iterable[Record], store: Store, metrics: dict[str, Entry]) -> int:
    """Add each score that is missing or out of date, and return how many records changed."""
    changed, lacking = 0, 0
    for record in records:
        due = {
            name: entry
            for name, entry in metrics.items()
            # A function from a running program has no version.
            if callable(entry.location) or record.metrics.get(name, [None])[0] != entry.version
        }
        if record.error or not due:
            continue
        if stored := forecasts_of(record, store):
            with about(f"{record.cell.method} on split {record.split} of {record.cell.dataset}"):
                scores = {name: (entry.version, _mean(entry, stored)) for name, entry in due.items()}
            store.save(replace(record, metrics=record.metrics | scores))
        changed, lacking = changed + bool(stored), lacking + (not stored)
    if lacking:
        log.info("%d split(s) have no stored forecasts; delete their records and run them again", lacking)
    return changed


def _mean(entry: Entry, stored: Forecasts) -> float:
    function = entry.load()
    try:
        values = np.asarray(function(stored.distribution.rescaled(0, 1), stored.y.copy()), float)
    except Exception as error:
        raise InputError(f"{entry.name} failed: {describe_error(error)}") from error
    if values.shape[:1] != stored.y.shape[:1] or values.size > stored.y.size:
        raise InputError(
            f"{entry.name} gave shape {values.shape}; it must give a value for each of {len(stored.y)} rows"
        )
    if not np.isfinite(values).all():
        raise InputError(f"{entry.name} gave NaN or infinite values")
    return float(values.mean())


def rescore_new(keys: Collection[str], workdir: Path) -> None:
    """After a run of the cells with these keys. A faulty metric does not fail the run."""
    store = Store(workdir)
    try:
        if metrics := find_metrics(workdir):
            rescore(
                [record for own in store.current() if own[0].cell.key in keys for record in own],
                store,
                metrics,
            )
    except InputError as error:
        log.warning("Warning: %s. `sfumato rescore` tries again.", error)
