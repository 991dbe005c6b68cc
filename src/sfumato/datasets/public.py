"""Public tables: those that a suite lists, and OpenML's."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sfumato.datasets.dataset import Dataset, grid_step
from sfumato.datasets.download import fetch
from sfumato.datasets.splits import FOLDS, KFolds
from sfumato.datasets.suite import TableSpec
from sfumato.errors import InputError, about
from sfumato.tables.schema import find_columns

OPENML_PREFIX = "openml:"
MOST_ROWS = (2400, 600)  # to train and to test, as in ScoringBench


def fetch_table(spec: TableSpec, workdir: Path) -> Path:
    return fetch(spec.cached, spec.url, spec.sha256, workdir)


def load_table(spec: TableSpec, workdir: Path) -> Dataset:
    path = fetch_table(spec, workdir)
    with about(spec.name):
        frame = _read(path, spec)
        targets = list(frame.columns[-spec.targets :]) if isinstance(spec.targets, int) else spec.targets
        targets, dropped, codes = (
            find_columns(n, frame.columns) for n in (targets, spec.drop, spec.categories)
        )
        frame = frame.drop(columns=dropped).astype(dict.fromkeys(codes, "category"))
    recipe = [spec.sha256, targets, dropped, codes, spec.separator, spec.header]
    return _dataset(spec.name, frame, targets, hashlib.sha256(json.dumps(recipe).encode()).hexdigest())


def load_openml(name: str, targets: Sequence[str], workdir: Path) -> Dataset:
    from sklearn.datasets import fetch_openml

    if not (number := name.removeprefix(OPENML_PREFIX)).isdecimal():
        raise InputError(
            f"write {OPENML_PREFIX}ID with the dataset's number, such as openml:531; got {name!r}"
        )
    try:
        found = fetch_openml(
            data_id=int(number),
            data_home=workdir / "datasets",
            target_column=list(targets) or "default-target",
            as_frame=True,
            parser="pandas",
        )
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"could not fetch {name}: {error}") from error
    if not found.target_names:
        raise InputError(f"{name} has no default target: name one with --target COLUMN")
    checksum = hashlib.sha256(json.dumps([found.details["md5_checksum"], found.target_names]).encode())
    return _dataset(
        name + f":{'+'.join(targets)}" * bool(targets), found.frame, found.target_names, checksum.hexdigest()
    )


def _read(path: Path, spec: TableSpec) -> pd.DataFrame:
    from scipy.io import arff

    try:
        if path.suffix.lower() != ".arff":
            frame = pd.read_csv(path, sep=spec.separator, header=0 if spec.header else None, low_memory=False)
            return frame if spec.header else frame.add_prefix("x")
        frame = pd.DataFrame(arff.loadarff(path)[0])
    except (ValueError, NotImplementedError, arff.ArffError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    return frame.apply(lambda c: c.str.decode("utf-8").replace("?", None) if c.dtype == object else c)


def _dataset(name: str, frame: pd.DataFrame, targets: list[str], checksum: str) -> Dataset:
    frame = frame.dropna(subset=targets).reset_index(drop=True)
    try:
        y = frame[targets].to_numpy(float)
    except ValueError as error:
        raise InputError(f"{name}: regression needs a target of numbers ({error})") from error
    features = frame.drop(columns=targets).apply(_typed)
    y = y[:, 0] if len(targets) == 1 else y
    return Dataset(name, features, y, checksum, KFolds(FOLDS, MOST_ROWS), grid_step(y))


def _typed(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    return column.astype(object).map(str, na_action="ignore").astype("category")
