"""pool: a mixture of its members' forecasts, with weights that minimise the out-of-fold CRPS."""

import json
import logging
import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from sfumato.errors import InputError
from sfumato.methods.base import Method, Progress, Workload, no_progress, prefixed, unprefixed
from sfumato.methods.cross_validated import Arrays, CrossValidated, Forecast
from sfumato.methods.plus.blend import Blend, find_atoms
from sfumato.methods.plus.draws import Draws, mean_score
from sfumato.methods.plus.recipe import PlusSettings
from sfumato.methods.pool.folded import Folded
from sfumato.methods.pool.points import JOINT_POINTS, POINTS, as_points
from sfumato.methods.settings import within

NETWORKS = "wcrps-plus"
NETWORKS_DRAWS = 32  # each; together they are still far more than the points that stand for them
NETWORKS_TIME = 6  # times that of another member, for the progress bar
FITTING_SHARE = 0.9  # of the time limit; the rest is for the weights
ROWS_AT_ONCE = 500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PoolSettings(PlusSettings):
    """Those of wcrps-plus go to that member, and `effort` and `folds` to every member that has them."""

    members: tuple[str, ...] = ("boosting", "forest", "process", NETWORKS)  # fitted in this order
    time_limit: float = within(0.0, 0, 1e9)  # seconds; 0: none

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.members or "pool" in self.members or len(set(self.members)) < len(self.members):
            raise InputError("setting members must name one or more other methods, each once")


class OutOfTime(Exception):
    """Stops a member from within its progress report."""


class Pool(CrossValidated):
    """A member that refuses the table, or that the time limit cuts off, drops out."""

    defaults, uses_gpu = PoolSettings(), True
    workload = Workload(3, fixed_seconds=5, fills_a_core=True)
    entries: Mapping[str, Any]  # the registry's, by member; it supplies them

    def learn(self, X: np.ndarray, y: np.ndarray, progress: Progress) -> None:
        deadline = time.monotonic() + (FITTING_SHARE * self.settings.time_limit or math.inf)
        marks = np.cumsum([0, *(NETWORKS_TIME if name == NETWORKS else 1 for name in self.settings.members)])
        self.members: dict[str, Method] = {}
        scored, found, causes = self.folds.all_scored(), {}, {}

        def report(start: float, end: float, done: float) -> None:
            if time.monotonic() > deadline:
                raise OutOfTime("the time limit came first")
            progress(start + (end - start) * done)

        def join(name: str, stage: Progress) -> None:
            member = self._member(name)
            member.structure, member.deadline = self.structure, deadline
            member.fit(X[None], y[None] if y.shape[1] > 1 else y.T, [self.seed], stage)
            parts = np.array_split(scored, math.ceil(len(scored) / ROWS_AT_ONCE))
            found[name] = Draws.joined(
                [self._draws(member.out_of_fold(0, X[rows], rows), POINTS) for rows in parts], 1
            )
            self.members[name] = member

        for name, ends in zip(self.settings.members, pairwise(marks / marks[-1]), strict=True):
            try:
                report(*ends, 0)
                join(name, partial(report, *ends))
            except (OutOfTime, InputError) as error:
                causes[name] = error
                log.info("%s drops out of the pool: %s", name, error)
        if not found and any(isinstance(error, OutOfTime) for error in causes.values()):
            join("marginal", no_progress)
        if not found:
            raise InputError("; ".join(f"{name}: {error}" for name, error in causes.items()))
        self._weigh(Draws.joined(list(found.values()), 0), y, scored)

    def forecast(self, X: np.ndarray, rows: np.ndarray | None = None) -> Forecast:
        laws = (
            own.predict(0, X) if rows is None else own.out_of_fold(0, X, rows)
            for own in self.members.values()
        )
        return self.blend.of_one_fold(Draws.joined([*map(self._draws, laws)], 0))

    def summary(self, split: int = 0) -> dict[str, dict[str, float]]:
        """Each member's weight and out-of-fold CRPS; for several targets, their scaled energy score."""
        return self.parts[split].table

    def arrays(self) -> Arrays:
        arrays = self.blend.state("blend.") | {
            "table": np.frombuffer(json.dumps(self.table).encode(), np.uint8)
        }
        for name, member in self.members.items():
            arrays |= prefixed(f"{name}/", member.state())
        return arrays

    def load(self, arrays: Arrays) -> None:
        self.blend = Blend.from_state(arrays, "blend.", *self.target_units)
        self.table = json.loads(arrays["table"].tobytes())
        self.members = {name: self._member(name) for name, row in self.table.items() if row["weight"]}
        for name, member in self.members.items():
            member.restore(unprefixed(f"{name}/", arrays))

    def _member(self, name: str) -> Any:
        entry, own = self.entries[name], asdict(self.settings)
        shared = {key: own[key] for key in ("effort", "folds") if entry.builtin and key in entry.resolve({})}
        if name == NETWORKS:  # snapping comes after mixing
            shared = {key: own[key] for key in entry.resolve({})} | {"atoms": False}
        create = partial(entry.create, shared, self.device)
        method = create()
        method.draws = NETWORKS_DRAWS
        return (
            method
            if isinstance(method, CrossValidated) and "folds" in shared
            else Folded(self.settings, create, entry.several_targets)
        )

    def _draws(self, forecast: Forecast, count: int = JOINT_POINTS) -> Draws:
        (values, shares), (mean, sd) = as_points(forecast, count), self.target_units
        standard = torch.from_numpy((values - mean) / sd)
        return Draws(standard[None], torch.from_numpy(shares).expand(1, len(values), -1))

    def _weigh(self, draws: Draws, y: np.ndarray, scored: np.ndarray) -> None:
        (mean, sd), settings = self.target_units, self.settings
        atoms = [find_atoms(column) if settings.atoms else np.empty(0) for column in y.T]
        blend = Blend.choose(draws, y[scored], atoms, mean, sd, settings.calibrate)
        targets, unit = torch.from_numpy((y[scored] - mean) / sd), sd.item() if len(sd) == 1 else 1
        self.table = {
            name: {"score": unit * mean_score(values, shares, targets), "weight": weight}
            for name, values, shares, weight in zip(self.members, *draws, blend.weights.tolist(), strict=True)
        }
        self.members = {name: member for name, member in self.members.items() if self.table[name]["weight"]}
        self.blend = replace(blend, weights=blend.weights[blend.weights > 0])
