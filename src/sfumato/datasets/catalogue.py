"""Turns a name or a file into a dataset."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.util import hash_pandas_object

from sfumato.datasets import generated
from sfumato.datasets.dataset import Dataset, grid_step
from sfumato.datasets.download import fetch
from sfumato.datasets.public import OPENML_PREFIX, load_openml, load_table
from sfumato.datasets.request import DataOptions
from sfumato.datasets.splits import FOLDS, ForwardFolds, KFolds, LabelledFolds, RandomSplits
from sfumato.datasets.suite import TableSpec, shipped_tables
from sfumato.datasets.uci import GENERATED, SOURCE, UCI
from sfumato.errors import InputError, about
from sfumato.tables.fences import Fences
from sfumato.tables.files import read_dataset

log = logging.getLogger(__name__)


def is_file(name: str, tables: Sequence[TableSpec] = ()) -> bool:
    """Whether `name` stands for a file and not for a known dataset. Refuses what is neither."""
    known = [*UCI, *GENERATED, *shipped_tables(), *(table.name for table in tables)]
    if name in known or name.startswith(OPENML_PREFIX):
        return False
    if Path(name).is_file():
        return True
    raise InputError(
        f"unknown dataset {name!r}: give a file, {OPENML_PREFIX}ID, or one of {', '.join(known)}"
    )


def load(
    name: str, workdir: Path, options: DataOptions | None = None, tables: Sequence[TableSpec] = ()
) -> Dataset:
    """`tables` are those of the user's suite."""
    options, specs = options or DataOptions(), {table.name: table for table in tables} | shipped_tables()
    if any(table.name in (*UCI, *GENERATED) or table != specs[table.name] for table in tables):
        raise InputError("a table of the suite has the name of another dataset; rename it")
    if is_file(name, tables):
        dataset = _load_file(Path(name), options)
    elif name in UCI:
        table, spec = np.loadtxt(fetch_uci(name, workdir)), UCI[name]
        X, y = table[:, : spec.features], table[:, spec.features]
        dataset = Dataset(name, X, y, spec.sha256, RandomSplits(spec.splits), spec.step)
    elif name in GENERATED:
        X, y = getattr(generated, name)()
        dataset = Dataset(
            name, X, y, _checksum(X, y), probe=generated.BIMODAL_PROBE if name == "bimodal" else None
        )
    else:
        dataset = (
            load_table(specs[name], workdir) if name in specs else load_openml(name, options.targets, workdir)
        )
    if options.folds and not (options.group or options.time):
        if options.folds > dataset.rows // 2:
            raise InputError(f"{name} has {dataset.rows} rows, too few for {options.folds} folds")
        dataset = replace(dataset, splitter=KFolds(options.folds))
    return replace(
        dataset, name=dataset.name + options.splitting * (dataset.options is not None or bool(options.folds))
    )


def fetch_uci(name: str, workdir: Path) -> Path:
    spec = UCI[name]
    return fetch(f"uci/{spec.folder}/data.txt", f"{SOURCE}/{spec.folder}/data/data.txt", spec.sha256, workdir)


def _load_file(path: Path, options: DataOptions) -> Dataset:
    if not options.targets:
        raise InputError(f"name the column of {path} to predict with --target COLUMN")
    roles = {"groups": options.group, "time": options.time, "split": options.split_column}
    data = read_dataset(path, options.targets, options.reading, {role: n for role, n in roles.items() if n})
    for note in data.notes:
        log.info("%s: %s", path.name, note)
    features = data.table.features
    # Of the values and not of the bytes, so saving the file another way repeats no work.
    columns = [part.reset_index(drop=True) for part in (features, pd.DataFrame(data.roles))]
    values = hash_pandas_object(pd.concat(columns, axis=1), index=False).to_numpy()
    for name, column in [*features.select_dtypes("number").items(), *data.y_frame().items()]:
        numbers = column.dropna().to_frame()
        for doubt in Fences.of(numbers.to_numpy()).describe(numbers.to_numpy(), [name], numbers.index):
            log.info("%s: Warning: %s.", path.name, doubt)
            values = values + 1  # so that runs which did not tame it have another key
    name, sheet, checksum = f"{path.name}:{'+'.join(data.targets)}", data.sheet, _checksum(values, data.y)
    with about(name):
        splitter = _splitter(data.roles, options)
        for index in range(splitter.count * bool(data.roles)):
            splitter.cut(len(data.y), index)
    return Dataset(
        name, sheet.cells, data.y, checksum, splitter, grid_step(data.y), None, data.options, sheet.separator
    )


def _splitter(roles: dict[str, pd.Series], options: DataOptions) -> RandomSplits:
    if "split" in roles:
        return LabelledFolds.of_column(roles["split"].astype(object).fillna("").tolist())
    if "groups" in roles:
        return LabelledFolds.of_groups(pd.factorize(roles["groups"])[0], options.folds or FOLDS)
    if "time" not in roles:
        return RandomSplits()
    time = roles["time"]
    if time.dtype.kind not in "fM":
        raise InputError(f"column {options.time!r} must hold dates or numbers, not {time.iloc[0]!r}")
    days = (time - time.min()) / pd.Timedelta(days=1) if time.dtype.kind == "M" else time
    return ForwardFolds(options.folds or FOLDS, days.to_numpy(float), options.gap)


def _checksum(X: np.ndarray, y: np.ndarray) -> str:
    digest = hashlib.sha256(X.ravel().data)
    digest.update(y.ravel().data)
    return digest.hexdigest()
