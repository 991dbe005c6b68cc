"""The columns that a model was fitted on, and how later tables become the same features."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sfumato.errors import InputError
from sfumato.tables.encoding import Encoder
from sfumato.tables.frames import as_frame
from sfumato.tables.options import Options
from sfumato.tables.reading import Reading
from sfumato.tables.schema import FREE_TEXT, IDS, Schema, TypedTable, infer, structure_hints

IN_PYTHON = Options(in_python=True)


@dataclass(frozen=True)
class Encoded:
    """Features [N, F] that are encoded a slice at a time, since indicators take far more room than labels."""

    table: pd.DataFrame
    encoder: Encoder

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.encoder.transform(self.table.iloc[rows])


@dataclass
class Layout:
    names: list[str]  # every column given, in use or not
    by_name: bool  # false if they came as an array
    schema: Schema
    encoder: Encoder

    @classmethod
    def fit(cls, X: Any, hints: bool, compact: bool) -> tuple["Layout", pd.DataFrame]:
        """The layout of X, and its typed columns. With `hints`, warns if the rows seem to be related."""
        if isinstance(X, TypedTable):
            return cls(list(X.features), True, X.schema, Encoder(compact=compact).fit(X.features)), X.features
        frame, by_name = as_frame(X)
        table = infer(frame, IN_PYTHON)
        unused = {name: why for name, why in table.schema.left_out.items() if why in (IDS, FREE_TEXT)}
        warn(
            [
                *table.doubts,
                *(f"column {name!r} is left out, as it holds {why}" for name, why in unused.items()),
            ]
        )
        warn(structure_hints(frame, table, IN_PYTHON) if hints else [])
        return cls(
            list(frame), by_name, table.schema, Encoder(compact=compact).fit(table.features)
        ), table.features

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Layout":
        """The inverse of `dataclasses.asdict`."""
        readings = {name: Reading(**reading) for name, reading in saved["schema"]["readings"].items()}
        schema = Schema(**saved["schema"] | {"readings": readings})
        return cls(saved["names"], saved["by_name"], schema, Encoder(**saved["encoder"]))

    def features(self, X: Any) -> Encoded:
        if not isinstance(X, TypedTable):
            X = self.schema.read(self._matched(*as_frame(X)), IN_PYTHON)
            warn(X.doubts)
        warn(
            f"column {name!r} has {len(labels)} unseen label(s), such as {labels[0][:40]!r}; "
            f"they count as {'gaps' if self.encoder.compact else 'the average of the fitted ones'}"
            for name, labels in self.encoder.unseen(X.features).items()
        )
        return Encoded(X.features, self.encoder)

    def _matched(self, frame: pd.DataFrame, named: bool) -> pd.DataFrame:
        """Columns go by name if both sides have names. 0, 1, ... are names only if both sides have those."""
        if self.by_name and named and _numbered(self.names) == _numbered(frame.columns):
            return frame
        if named and set(self.names) <= set(frame.columns):
            return frame
        if frame.shape[1] != len(self.names):
            raise InputError(
                f"X has {frame.shape[1]} features, "
                f"but Regressor is expecting {len(self.names)} features as input"
            )
        return frame.set_axis(self.names, axis=1)


def _numbered(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"x\d+", name) for name in names)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)
