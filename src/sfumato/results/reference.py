"""The baselines that ship with the project: scores.csv, details.csv and provenance.json."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from sfumato.errors import InputError
from sfumato.results.environment import CHECKOUT
from sfumato.results.files import write_atomic
from sfumato.results.frames import INDEX, to_csv, to_frame, to_row
from sfumato.results.record import FORMAT, SCORES, Record


def reference_dir() -> Path:
    """The committed results/reference. A wheel carries it inside the package."""
    packaged = Path(__file__).with_name("baselines")
    return packaged if packaged.is_dir() else CHECKOUT / "results" / "reference"


def reference_rows(folder: Path) -> list[dict]:
    """One row per split, for `to_frame`; none if the folder holds no reference."""
    cells = _provenance(folder)
    if not cells:
        return []
    scores, details = (pd.read_csv(folder / name) for name in ("scores.csv", "details.csv"))
    details["pit_curve"] = details["pit_curve"].map(json.loads)
    rows = scores.merge(details, on=INDEX, validate="one_to_one").to_dict("records")
    return [{**cells[row["method"], row["dataset"]], **row, "source": "reference"} for row in rows]


def export(cells: list[list[Record]], folder: Path) -> None:
    """Put these cells into the reference in `folder`, each in place of its old self. Other cells stay."""
    failed = next((record for records in cells for record in records if record.error), None)
    if failed:
        raise InputError(
            f"{failed.cell.method} failed on split {failed.split} of {failed.cell.dataset}: "
            "finish the cell first, or leave it out with --method or --dataset"
        )
    new = {(records[0].cell.method, records[0].cell.dataset): _describe(records) for records in cells}
    kept = [row for row in reference_rows(folder) if (row["method"], row["dataset"]) not in new]
    frame = to_frame([*kept, *(to_row(record) for records in cells for record in records)])
    details = frame[INDEX].assign(
        epochs=frame["epochs"].astype("Int64"),
        seconds=frame["seconds"].round(3),
        pit_curve=frame["pit_curve"].map(lambda curve: json.dumps([round(share, 5) for share in curve])),
    )
    described = [cell for _, cell in sorted((_provenance(folder) | new).items())]
    write_atomic(folder / "provenance.json", json.dumps({"format": FORMAT, "cells": described}, indent=1))
    write_atomic(folder / "details.csv", to_csv(details))
    write_atomic(folder / "scores.csv", to_csv(frame[[*INDEX, *SCORES]]))


def _describe(records: list[Record]) -> dict[str, Any]:
    environments = {json.dumps(record.environment): record.environment for record in records}
    return {**asdict(records[0].cell), "environments": list(environments.values())}


def _provenance(folder: Path) -> dict[tuple[str, str], dict[str, Any]]:
    if not (folder / "scores.csv").exists():
        return {}
    cells = json.loads((folder / "provenance.json").read_bytes())["cells"]
    return {(cell["method"], cell["dataset"]): cell for cell in cells}
