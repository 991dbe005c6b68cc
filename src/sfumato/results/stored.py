"""The forecasts that a run left in the store."""

import zipfile
import zlib
from pathlib import Path

from sfumato.errors import InputError
from sfumato.results.forecasts import Forecasts, decode
from sfumato.results.record import Record
from sfumato.results.store import Store


def forecasts_of(record: Record, store: Store) -> Forecasts | None:
    path = store.forecasts_path(record.cell, record.split)
    try:
        return decode(path.read_bytes()) if path.exists() else None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is damaged ({error}); delete {record.split}.json beside it, and run again"
        ) from error


def load_forecasts(
    method: str, dataset: str, split: int = 0, seed: int | None = None, workdir: Path | str = "."
) -> Forecasts:
    """One run's `distribution`, of shape [N], and its test targets `y`. Names are those of `load_scores`.

    Without a seed it takes the lowest that was run. The reference has no forecasts.

    >>> load_forecasts("wcrps", "yacht")
    Traceback (most recent call last):
    sfumato.errors.InputError: no forecasts are stored for wcrps on split 0 of yacht; `sfumato run` makes them
    """
    store = Store(Path(workdir))
    for records in sorted(store.current(), key=lambda records: (records[0].cell.seed, -records[0].finished)):
        for record in records:
            named = (record.cell.method, record.cell.dataset, record.split) == (method, dataset, split)
            if named and seed in (None, record.cell.seed) and (found := forecasts_of(record, store)):
                return found
    raise InputError(
        f"no forecasts are stored for {method} on split {split} of {dataset}; `sfumato run` makes them"
    )
