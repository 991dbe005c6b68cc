"""Records as a table with one row per split."""

from collections.abc import Iterable

import pandas as pd

from sfumato.results.files import csv_text
from sfumato.results.record import SCORES, Record

INDEX = ["method", "dataset", "split"]
TYPES = {
    "method": str,
    "dataset": str,
    "split": int,
    **dict.fromkeys([*SCORES, "epochs", "seconds", "cpu_seconds"], float),
    **dict.fromkeys(["source", "error", "processor", "pit_curve"], object),
    "rows": int,
    "splits": int,
    "step": float,
}


def to_frame(rows: Iterable[dict]) -> pd.DataFrame:
    """Always the same columns and types, even with no rows. `error` is None where a split succeeded."""
    table = [[row.get(column) for column in TYPES] for row in rows]
    frame = pd.DataFrame(table, columns=list(TYPES), dtype=object).astype(TYPES)
    return frame.sort_values(INDEX, ignore_index=True)


def to_row(record: Record) -> dict:
    derived = {"key": record.cell.key, "source": "own", "processor": processor(record.environment)}
    return {**vars(record.cell), **vars(record), **record.scores, **derived}


def processor(environment: dict) -> str | None:
    """The CPU that did a split's work; None if a GPU did."""
    return environment["hardware"] if environment.get("device") == "cpu" else None


def to_csv(frame: pd.DataFrame) -> str:
    safe = frame.assign(method=frame["method"].map(csv_text), dataset=frame["dataset"].map(csv_text))
    return safe.to_csv(index=False, lineterminator="\n")
