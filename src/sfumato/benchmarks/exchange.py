"""Splits as CSV files for a model in any language, and its forecasts back as records."""

import hashlib
import io
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from sfumato.benchmarks.forecast_files import read_forecasts
from sfumato.benchmarks.job import Result
from sfumato.benchmarks.outcome import outcome
from sfumato.benchmarks.plan import Request, cell_of, chosen_splits
from sfumato.datasets import catalogue
from sfumato.datasets.dataset import Dataset
from sfumato.datasets.request import DataOptions
from sfumato.datasets.suite import TableSpec
from sfumato.errors import InputError, about
from sfumato.registry.builtin import ALIASES
from sfumato.registry.entry import short_hash
from sfumato.registry.lookup import discover
from sfumato.registry.plugins import METHOD_NAME
from sfumato.results.files import write_atomic
from sfumato.results.record import Cell, Record
from sfumato.results.store import slug

MANIFEST, FORMAT = "sfumato.json", 1
FORECAST_FILES = ("samples.csv", "quantiles.csv")

log = logging.getLogger(__name__)


class Manifest(msgspec.Struct):
    """What was exported to a dataset's folder."""

    format: int
    dataset: str
    options: DataOptions
    tables: list[TableSpec]
    checksum: str
    splits: list[int]
    encoded: bool


def export(request: Request, out: Path, workdir: Path, encoded: bool) -> Iterator[Path]:
    """Writes out/DATASET/SPLIT/train.csv and test.csv, and yields each dataset's folder."""
    for name in request.datasets:
        tables = [table for table in request.suite.tables if table.name == name]
        dataset = catalogue.load(name, workdir, request.data, tables)
        folder, splits = out / slug(dataset.name), chosen_splits(dataset, request.splits)
        source = str(Path(name).resolve()) if catalogue.is_file(name, tables) else name
        manifest = Manifest(FORMAT, source, request.data, tables, dataset.checksum, list(splits), encoded)
        if any(folder.glob("*")):
            old = _read_manifest(folder) if (folder / MANIFEST).exists() else None
            if not old or (old.checksum, old.options.splitting, old.encoded) != (
                dataset.checksum,
                request.data.splitting,
                encoded,
            ):
                raise InputError(f"{folder} holds other files, or another export; choose another --out")
            manifest.splits = sorted({*splits, *old.splits})
        write_atomic(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        for split in splits:
            for file, text in _files(dataset, split, encoded).items():
                write_atomic(folder / str(split) / file, text)
        yield folder


def _files(dataset: Dataset, split: int, encoded: bool) -> dict[str, str]:
    rows = dataset.splitter.cut(dataset.rows, split)
    train, test = dataset.tables(*rows)
    if encoded:
        train, test = (pd.DataFrame(X).add_prefix("x") for X in dataset.split(split)[:3:2])
    y = pd.DataFrame(dataset.y[rows[0]], train.index)
    names = ["y"] if y.shape[1] == 1 else [f"y{target}" for target in y]
    y.columns = [name + "_target" * (name in train) for name in names]
    frames = {"train.csv": train.join(y), "test.csv": test}
    if "groups" in (related := dataset.relations(split)):
        frames["groups.csv"] = pd.DataFrame({"group": related["groups"]})
    return {file: frame.to_csv(index=False, lineterminator="\n") for file, frame in frames.items()}


def _read_manifest(folder: Path) -> Manifest:
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except ValueError as error:
        raise InputError(f"{folder / MANIFEST} is damaged ({error}); export the splits again") from error
    if manifest.format > FORMAT:
        raise InputError(f"{folder / MANIFEST} has format {manifest.format}, from a newer sfumato")
    return manifest


def imported(root: Path, label: str, workdir: Path, splits: Sequence[int] | None) -> list[Result]:
    """The scored forecasts of every dataset's folder in `root`. Any fault refuses them all."""
    if not METHOD_NAME.fullmatch(label):
        raise InputError(f"the method's name may hold no comma or square bracket; got {label!r}")
    if label in discover(workdir) or label in ALIASES:
        raise InputError(f"{label!r} is the name of a method that sfumato runs itself; choose another")
    folders = [path for path in sorted(root.glob("[!.]*/")) if any(path.glob("[0-9]*/"))]
    if not folders:
        raise InputError(f"{root} holds no DATASET/SPLIT/{' or '.join(FORECAST_FILES)}")
    return [result for folder in folders for result in _of_dataset(folder, label, workdir, splits)]


def _of_dataset(folder: Path, label: str, workdir: Path, splits: Sequence[int] | None) -> Iterator[Result]:
    manifest = _read_manifest(folder) if (folder / MANIFEST).exists() else None
    if manifest:
        dataset = catalogue.load(manifest.dataset, workdir, manifest.options, manifest.tables)
        if dataset.checksum != manifest.checksum:
            raise InputError(f"{folder}: {manifest.dataset} has changed since its splits were exported")
    else:
        dataset = catalogue.load(folder.name, workdir)
    paths = {}
    for split in chosen_splits(dataset, splits or (manifest.splits if manifest else None)):
        found = [path for name in FORECAST_FILES if (path := folder / str(split) / name).is_file()]
        if len(found) != 1:
            fault = "both samples.csv and quantiles.csv" if found else "no samples.csv or quantiles.csv"
            raise InputError(f"split {split} of {folder} has {fault}; --splits imports a part")
        paths[split] = found[0]
    content = short_hash(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in paths.values()))
    cell = cell_of(dataset, label, f"imported {content}", {})
    for split, path in paths.items():
        with about(str(path)):
            _check_order(
                path.with_name("test.csv"), _files(dataset, split, bool(manifest and manifest.encoded))
            )
            yield _scored(cell, split, path, dataset)


def _check_order(path: Path, exported: dict[str, str]) -> None:
    if path.exists() and not pd.read_csv(path).equals(pd.read_csv(io.StringIO(exported["test.csv"]))):
        raise InputError("the test.csv beside it has other rows, or another order, than the dataset's split")


def _scored(cell: Cell, index: int, path: Path, dataset: Dataset) -> Result:
    split = dataset.split(index)
    law = read_forecasts(path, split.y_test.shape)
    means = np.reshape(law.mean(), (len(split.y_test), -1))[:, 0]
    y = split.y_test.reshape(len(means), -1)[:, 0]
    if means.std() > 0.3 * y.std() and (means - y).std() > y.std():
        log.warning(
            "%s: these forecasts vary, but not with the targets. Are they in the order of test.csv?", path
        )
    rows = split._replace(X_test=np.arange(len(y)))
    fields, stored = outcome(law.__getitem__, rows, replace(dataset, probe=None), index)
    fields["scoring_seconds"] = None
    return Result(Record(cell, index, environment={"imported": True}, **fields), stored)
