"""The per-split scores that reports are made from."""

from pathlib import Path

import pandas as pd

from sfumato.results.frames import to_frame, to_row
from sfumato.results.reference import all_reference_rows, merged
from sfumato.results.store import Store


def load_scores(workdir: Path | str = ".", reference: bool = True) -> pd.DataFrame:
    """A row for each method, dataset, split and seed: the workdir's runs, and the reference's other splits.

    Runs with other settings, data or code than a reference cell's stand in place of that whole cell.
    A failed split has its cause in `error`.

    >>> scores = load_scores().query("method == 'wcrps' and dataset == 'yacht'")
    >>> scores[["split", "crps"]].shape
    (20, 2)
    """
    return to_frame(merged(_own_rows(Path(workdir)), all_reference_rows() if reference else []))


def _own_rows(workdir: Path) -> list[dict]:
    rows = [to_row(record) for records in Store(workdir).current() for record in records]
    newest = {row["dataset"]: row["checksum"] for row in rows}
    for row in rows:
        if row["checksum"] != newest[row["dataset"]]:  # other data under the same file name
            row["dataset"] += f"@{row['checksum'][:6]}"
    return rows
