"""Records as a table with one row for each split and seed."""

from collections.abc import Iterable

import pandas as pd

from sfumato.results.files import csv_text
from sfumato.results.record import SCORES, Record

INDEX = ["method", "dataset", "split"]
TYPES = {
    "method": str,
    "dataset": str,
    "split": int,
    **dict.fromkeys([*SCORES, "epochs", "seconds", "cpu_seconds", "scoring_seconds", "test_ratio"], float),
    **dict.fromkeys(
        ["source", "error", "hardware", "device", "pit_curve", "kind", "settings", "tuning"], object
    ),
    "seed": int,
    "rows": int,
    "splits": int,
    "step": float,
}


def to_frame(rows: Iterable[dict]) -> pd.DataFrame:
    """The columns of TYPES, even with no rows, then the user's metrics. `error` is None after a success."""
    rows = [
        {"seed": 0, **row, **{name: own[1] for name, own in row.get("metrics", {}).items()}} for row in rows
    ]
    types = TYPES | dict.fromkeys(sorted({name for row in rows for name in row.get("metrics", ())}), float)
    table = [[row.get(column) for column in types] for row in rows]
    frame = pd.DataFrame(table, columns=list(types), dtype=object).astype(types)
    return frame.sort_values([*INDEX, "seed"], ignore_index=True)


def own_metrics(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if name not in TYPES]


def to_row(record: Record) -> dict:
    source = "imported" if record.environment.get("imported") else "own"
    derived = {"key": record.cell.key, "seedless_key": record.cell.seedless_key, "source": source}
    return {**vars(record.cell), **vars(record), **record.scores, **derived, **machine(record.environment)}


def machine(environment: dict) -> dict:
    return {name: environment.get(name) for name in ("hardware", "device")}


def to_csv(frame: pd.DataFrame) -> str:
    safe = frame.assign(method=frame["method"].map(csv_text), dataset=frame["dataset"].map(csv_text))
    return safe.to_csv(index=False, lineterminator="\n")
