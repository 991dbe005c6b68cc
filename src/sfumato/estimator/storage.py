"""The model file: arrays and a JSON description in one safetensors file. Reading it runs no code."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from sfumato.errors import InputError, about
from sfumato.estimator.conformal import Calibration
from sfumato.estimator.guards import Guards
from sfumato.estimator.layout import Layout
from sfumato.estimator.migrations import Arrays, from_format_1, migrate
from sfumato.estimator.predictor import FittedMethod, torch_defaults
from sfumato.methods.base import unprefixed
from sfumato.registry.builtin import BUILTIN
from sfumato.registry.lookup import find
from sfumato.results.files import write_atomic

FORMAT_VERSION = 2
MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit


@dataclass(frozen=True)
class Model:
    """All that a fit leaves behind."""

    method: str
    settings: dict[str, Any]
    random_state: int | None
    bounds: Any  # as asked for
    seed: int
    targets: list[str]
    layout: Layout
    predictor: FittedMethod
    calibration: Calibration | None
    held_out: pd.DataFrame | None


PLAIN_FIELDS = ("method", "settings", "random_state", "bounds", "seed", "targets")


def check_savable(method: str, settings: dict[str, Any], path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            header = file.read(min(int.from_bytes(file.read(8), "little"), MAX_HEADER_BYTES))
        if b'"sfumato_format"' not in header:
            raise InputError(
                f"{path} is not a sfumato model, and saving would replace it; choose another name"
            )
    entry = find(method)
    for part in (
        entry,
        *entry.using(entry.resolve(settings).get("members", ()) if entry.members else ()).members,
    ):
        if not part.builtin:
            raise InputError(f"only built-in methods can be saved, and {part.name!r} is not one")


def write_model(path: Path, model: Model) -> None:
    check_savable(model.method, model.settings, path)
    description = {name: getattr(model, name) for name in PLAIN_FIELDS} | {
        "method_version": find(model.method).load().version,
        "layout": asdict(model.layout),
        "held_out": None if model.held_out is None else model.held_out.to_dict("list"),
    }
    groups = {
        "method": model.predictor.method.state(),
        "guards": model.predictor.guards.state(),
        "calibration": vars(model.calibration) if model.calibration else {},
    }
    _write(
        path,
        description,
        {f"{group}/{name}": a for group, arrays in groups.items() for name, a in arrays.items()},
    )


def read_model(path: Path, device: str) -> Model:
    with about(str(path)):
        description, arrays = _read(path)
        name = description["method"]
        if name not in BUILTIN or find(name).load().version < description["method_version"]:
            raise InputError(f"it holds a version of {name!r} that this sfumato lacks; upgrade, or fit again")
    state = unprefixed("method/", arrays)
    migrate(name, description["method_version"], description["settings"], state)
    predictor = FittedMethod.create(
        find(name), description["settings"], Guards.from_state(unprefixed("guards/", arrays)), device
    )
    layout = Layout.from_dict(description["layout"])
    predictor.method.columns = layout.encoder.described
    with torch_defaults(predictor.method):
        predictor.method.restore(state)
    calibration = unprefixed("calibration/", arrays)
    return Model(
        **{field: description[field] for field in PLAIN_FIELDS},
        layout=layout,
        predictor=predictor,
        calibration=Calibration(**calibration) if calibration else None,
        held_out=pd.DataFrame(description["held_out"]) if calibration else None,
    )


def _write(path: Path, description: dict[str, Any], arrays: Arrays) -> None:
    # safetensors ignores strides
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(description)
    metadata = {"sfumato_format": str(FORMAT_VERSION), "description": text, "sha256": _checksum(text, arrays)}
    write_atomic(path, safetensors.numpy.save(arrays, metadata))


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    if not path.is_file():
        raise InputError("there is no such model file")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_version(metadata.get("sfumato_format", ""))
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError) as error:
        raise InputError(f"the file is damaged, or is not a sfumato model ({error})") from error
    text = metadata.get("description", "")
    if metadata.get("sha256") != _checksum(text, arrays):
        raise InputError("the file is damaged: its checksum does not match")
    description = json.loads(text)
    if metadata["sfumato_format"] == "1":
        from_format_1(description, arrays)
    return description, arrays


def _check_version(version: str) -> None:
    if version.isdecimal() and int(version) > FORMAT_VERSION:
        raise InputError(
            f"the file has format {version}, newer than this sfumato's {FORMAT_VERSION}; upgrade sfumato"
        )
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError("the file is damaged, or is not a sfumato model")


def _checksum(description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
