"""The columns that a model was fitted on, and how later tables become the same features."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sfumato.datasets.cells import Style
from sfumato.datasets.columns import Encoder
from sfumato.datasets.schema import FREE_TEXT, IDS, Schema
from sfumato.errors import InputError
from sfumato.estimator.inputs import as_table, has_names


@dataclass
class Layout:
    names: list[str]  # every column given, in use or not
    by_name: bool  # false if they came without names
    schema: Schema
    encoder: Encoder

    @classmethod
    def fit(cls, table: pd.DataFrame, by_name: bool) -> tuple["Layout", np.ndarray]:
        """The layout of a table, and its features [N, F]."""
        schema = Schema.infer(table, Style.of(table))
        typed, doubts = schema.read(table)
        unused = {name: why for name, why in schema.left_out.items() if why in (IDS, FREE_TEXT)}
        _warn([*doubts, *(f"column {name!r} is left out, as it holds {why}" for name, why in unused.items())])
        encoder = Encoder().fit(typed)
        return cls(list(table.columns), by_name, schema, encoder), encoder.transform(typed)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Layout":
        """The inverse of `dataclasses.asdict`."""
        schema = Schema(**saved["schema"] | {"style": Style(**saved["schema"]["style"])})
        return cls(saved["names"], saved["by_name"], schema, Encoder(**saved["encoder"]))

    def features(self, X: Any) -> np.ndarray:
        """Columns are matched by name if both sides have names, and otherwise by position."""
        table = as_table(X)
        if not (self.by_name and has_names(X)):
            if table.shape[1] != len(self.names):
                raise InputError(
                    f"X has {table.shape[1]} features, "
                    f"but Regressor is expecting {len(self.names)} features as input"
                )
            table = table.set_axis(self.names, axis=1)
        typed, doubts = self.schema.read(table)
        for name, labels in self.encoder.unseen(typed).items():
            doubts.append(
                f"column {name!r} has {len(labels)} unseen label(s), such as {labels[0][:40]!r}; "
                "they count as the average of the fitted ones"
            )
        _warn(doubts)
        return self.encoder.transform(typed)


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=4)
