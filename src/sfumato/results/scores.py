"""The per-split scores that reports are made from."""

from pathlib import Path

import pandas as pd

from sfumato.results.frames import to_frame, to_row
from sfumato.results.reference import merged, reference_dir, reference_rows
from sfumato.results.store import Store


def own_scores(workdir: Path) -> pd.DataFrame:
    """The workdir's current runs, failures included."""
    return to_frame(_own_rows(workdir))


def load_scores(workdir: Path) -> pd.DataFrame:
    """The workdir's runs, plus the reference's other splits.

    Runs with other settings, data or code than a reference cell's stand in place of that whole cell.
    """
    return to_frame(merged(_own_rows(workdir), reference_rows(reference_dir())))


def _own_rows(workdir: Path) -> list[dict]:
    rows = [to_row(record) for records in Store(workdir).current() for record in records]
    newest = {row["dataset"]: row["checksum"] for row in rows}
    for row in rows:
        if row["checksum"] != newest[row["dataset"]]:  # other data under the same file name
            row["dataset"] += f"@{row['checksum'][:6]}"
    return rows
