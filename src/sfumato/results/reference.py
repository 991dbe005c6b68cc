"""The baselines that ship with the project: scores.csv, details.csv and provenance.json."""

import json
import math
from dataclasses import asdict, fields
from operator import itemgetter
from pathlib import Path
from typing import Any

import pandas as pd

from sfumato.errors import InputError
from sfumato.results.environment import CHECKOUT
from sfumato.results.files import write_atomic
from sfumato.results.frames import INDEX, machine, to_csv, to_frame, to_row
from sfumato.results.record import OPTIONAL_SCORES, SCORES, Cell, Record

FORMAT = 2  # 1 lacked some scores and `cpu_seconds`, and did not say which environment gave each split


def reference_dir() -> Path:
    """The committed results/reference. A wheel carries it inside the package."""
    packaged = Path(__file__).with_name("baselines")
    return packaged if packaged.is_dir() else CHECKOUT / "results" / "reference"


def reference_rows(folder: Path) -> list[dict]:
    """One row per split, for `to_frame`; none if the folder holds no reference."""
    if not (folder / "scores.csv").exists():
        return []
    provenance = json.loads((folder / "provenance.json").read_bytes())
    if provenance["format"] > FORMAT:
        raise InputError(f"the reference in {folder} has format {provenance['format']}, from a newer sfumato")
    cells = {(cell["method"], cell["dataset"]): cell for cell in provenance["cells"]}
    keys = {names: (_cell_of(cell).key, _cell_of(cell).seedless_key) for names, cell in cells.items()}
    scores, details = (pd.read_csv(folder / name) for name in ("scores.csv", "details.csv"))
    details["pit_curve"] = details["pit_curve"].map(json.loads)
    table, rows = scores.merge(details, on=INDEX, validate="one_to_one"), []
    for row in table.reindex(
        columns=table.columns.union([*SCORES, "cpu_seconds", "scoring_seconds"])
    ).to_dict("records"):
        cell = cells[names := (row["method"], row["dataset"])]
        key, seedless_key = keys[names]
        places = json.loads(row.pop("environments", "null")) or range(len(cell["environments"]))
        used = [cell["environments"][place] for place in places]
        own = {"environments": used, **machine(used[0]), "key": key, "seedless_key": seedless_key}
        rows.append({**cell, **row, **own, "source": "reference"})
    return rows


def all_reference_rows() -> list[dict]:
    """Those of the paper's datasets, and of each suite's folder."""
    root = reference_dir()
    return [row for folder in (root, *sorted(root.glob("*/"))) for row in reference_rows(folder)]


def complete_splits() -> set[tuple[str, int]]:
    """The key of the cell, and the number, of each split that has all the scores."""
    wanted = [score for score in SCORES if score not in OPTIONAL_SCORES]
    rows = (row for row in all_reference_rows() if not any(math.isnan(row[score]) for score in wanted))
    return {(row["key"], row["split"]) for row in rows}


def export(records: list[Record], folder: Path) -> None:
    """Add these finished splits to the reference in `folder`. `merged` says what they replace."""
    new = [to_row(record) | {"environments": [record.environment]} for record in records]
    rows = sorted(merged(new, reference_rows(folder)), key=itemgetter(*INDEX))
    cells: dict[str, dict[str, Any]] = {}
    places = []
    for row in rows:
        known = cells.setdefault(
            row["key"], {**asdict(_cell_of(row)), "kind": row.get("kind"), "environments": []}
        )["environments"]
        known += [environment for environment in row["environments"] if environment not in known]
        places.append(json.dumps([known.index(environment) for environment in row["environments"]]))
    frame = to_frame(rows)
    details = frame[INDEX].assign(
        epochs=frame["epochs"].astype("Int64"),
        seconds=frame["seconds"].round(3),
        cpu_seconds=frame["cpu_seconds"].round(3),
        scoring_seconds=frame["scoring_seconds"].round(3),
        test_ratio=frame["test_ratio"].round(5),
        environments=places,
        pit_curve=frame["pit_curve"].map(lambda curve: json.dumps([round(share, 5) for share in curve])),
    )
    provenance = {"format": FORMAT, "cells": list(cells.values())}
    write_atomic(folder / "provenance.json", json.dumps(provenance, indent=1))
    write_atomic(folder / "details.csv", to_csv(details))
    write_atomic(folder / "scores.csv", to_csv(frame[[*INDEX, *SCORES]]))


def merged(new: list[dict], old: list[dict]) -> list[dict]:
    """New splits replace their old selves. The cell's other splits stay if their set-up is the same."""
    keys = {(row["method"], row["dataset"]): row["seedless_key"] for row in new}
    taken = {(row["key"], row["split"]) for row in new}
    matching = (
        row for row in old if keys.get((row["method"], row["dataset"])) in (None, row["seedless_key"])
    )
    return [*new, *(row for row in matching if (row["key"], row["split"]) not in taken)]


def _cell_of(row: dict[str, Any]) -> Cell:
    return Cell(**{field.name: row[field.name] for field in fields(Cell)})
