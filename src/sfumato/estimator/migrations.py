"""Brings the saved model of an earlier format, or version of a method, to today's form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sfumato.estimator.guards import Guards
from sfumato.methods.base import prefixed
from sfumato.methods.plus.warp import IDENTITY
from sfumato.registry.lookup import find
from sfumato.tables.encoding import Encoder
from sfumato.tables.reading import DATES, NUMBERS

Arrays = dict[str, np.ndarray]


def from_format_1(description: dict[str, Any], arrays: Arrays) -> None:
    """It had one spelling for all columns, no guards and no weights. Changes its arguments in place."""
    layout = description["layout"]
    kinds, style = layout["schema"].pop("kinds"), layout["schema"].pop("style")
    spellings = {
        NUMBERS: {"mark": style["decimal"] or ".", "unit": None},
        DATES: {"day_first": style["day_first"]},
    }
    layout["schema"]["readings"] = {
        name: {"kind": kind} | spellings.get(kind, {}) for name, kind in kinds.items()
    }
    layout["schema"]["separator"] = ";" if style["decimal"] == "," else ","
    description["bounds"] = None
    guards = Guards.none(Encoder(**layout["encoder"]).width, len(description["targets"]))
    arrays |= {f"guards/{name}": values for name, values in guards.state().items()}
    if "calibration/scores" in arrays:
        arrays["calibration/masses"] = np.ones(len(arrays["calibration/scores"]))


def _plus_from_1(settings: dict[str, Any], state: Arrays) -> None:
    """Version 1 had no refits, warps, slopes or penalty, and predicted with the root of its stretch."""
    settings["refits"] = 0
    networks = len(state["network.rates"])
    features = state["x_mean"].shape[-1]
    targets = state["y_mean"].shape[-1]
    state["network.linear"], state["network.sparsity"] = np.zeros((2, networks))
    state["network.slopes"] = np.zeros((networks, features, targets))
    state["network.feature_warp.table"] = np.tile(IDENTITY, (networks, features, 1))
    state["network.target_warp.table"] = np.tile(IDENTITY, (networks, targets, 1))
    for split in range(len(state["seeds"])):
        stretch, smoothing = state[f"blend{split}.factors"]
        state[f"blend{split}.factors"] = np.array([stretch**0.5, 1, smoothing])


def _plus_from_2(settings: dict[str, Any], state: Arrays) -> None:
    """Version 2 embedded every feature, and kept all splits in one stack. A model has a single split."""
    arrays = {name.replace("blend0.", "blend."): state.pop(name) for name in list(state)}
    state |= prefixed("0.", arrays | {"order": np.arange(arrays["x_mean"].shape[-1])}) | {
        "splits": np.array([1])
    }


# By method and the version that a step starts from. A version without one kept its form.
_STEPS: dict[tuple[str, int], Callable[[dict[str, Any], Arrays], None]] = {
    ("wcrps-plus", 1): _plus_from_1,
    ("wcrps-plus", 2): _plus_from_2,
}


def migrate(method: str, version: int, settings: dict[str, Any], state: Arrays) -> None:
    """Changes `settings` and `state` in place."""
    for start in range(version, find(method).load().version):
        if step := _STEPS.get((method, start)):
            step(settings, state)
