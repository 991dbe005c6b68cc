"""Training one stage of wcrps-plus: many networks, each a candidate on some of the rows."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from sfumato.methods.base import Progress
from sfumato.methods.plus import recipe
from sfumato.methods.plus.network import PlusNetwork
from sfumato.methods.plus.warp import fit_warps
from sfumato.training import Noise, Rows, train
from sfumato.training.noise import generator
from sfumato.training.threads import side_by_side

_VALUES_AT_ONCE = {"cpu": 50_000_000, "cuda": 1_000_000_000}  # of training rows, over all networks of a stack
_MAX_THREADS = 3  # the part of a step that holds the GIL leaves nothing for more


class Task(NamedTuple):
    """One network to train. The tasks of a stage have equally many rows."""

    candidate: recipe.Candidate
    fitted: np.ndarray
    scored: np.ndarray | None = None  # rows that choose its checkpoint
    stop: float = 1.0  # the share of the schedule after which it stops


class Stages:
    """Holds standardised training rows x [N, F], whose last features are indicators, and y [N, D]."""

    def __init__(self, rows: Rows, indicators: int, seed: int, settings: recipe.PlusSettings) -> None:
        self.rows, self.indicators, self.seed, self.settings = rows, indicators, seed, settings
        self.warps = [part.new_tensor(fit_warps(part.numpy(force=True))) for part in rows[:2]]

    def train(
        self, name: str, tasks: Sequence[Task], length: float, progress: Progress
    ) -> tuple[PlusNetwork, np.ndarray]:
        """The networks, and the share of the schedule behind each."""
        seeds = generator(self.seed, name).integers(2**32, size=len(tasks))
        network = self._build(tasks, seeds.tolist())
        schedule = recipe.schedule(len(tasks[0].fitted), length, self.settings.muon)

        def train_group(group: list[int], report: Progress) -> list[int]:
            own, stack = [tasks[index] for index in group], network.select(group)
            fitted = self._rows_for(stack, [task.fitted for task in own])
            scored = None if own[0].scored is None else self._rows_for(stack, [task.scored for task in own])
            stops = [round(task.stop * schedule.epochs) for task in own]
            trained = train(stack, fitted, scored, schedule, seeds[group].tolist(), report, stops)
            network.assign(group, stack, range(len(group)))
            return trained.kept

        groups, threads = self._groups(len(tasks))
        kept = np.empty(len(tasks))
        works = [partial(train_group, group) for group in groups]
        kept[np.concatenate(groups)] = np.concatenate(side_by_side(works, threads, progress))
        return network, kept / schedule.epochs

    def _groups(self, tasks: int) -> tuple[list[list[int]], int]:
        """Which tasks share a stack, and how many stacks train at a time."""
        x = self.rows.x
        at_once = min(tasks, max(1, _VALUES_AT_ONCE[x.device.type] // x.numel()))
        threads = max(1, min(torch.get_num_threads(), _MAX_THREADS, at_once // 2)) if x.is_cpu else 1
        count = min(tasks, threads * math.ceil(tasks / at_once))
        # Dealt out in turn, so that every stack has its share of the networks that stop early.
        return [list(range(first, tasks, count)) for first in range(count)], threads

    def _build(self, tasks: Sequence[Task], seeds: Sequence[int]) -> PlusNetwork:
        (rows, features), targets = self.rows.x.shape, self.rows.y.shape[-1]
        candidates = [recipe.restricted(task.candidate, self.settings) for task in tasks]
        init, widths = Noise.seeded(seeds, "initial weights"), recipe.widths(rows)
        network = PlusNetwork(
            init, candidates, features, targets, widths, self.settings.muon, self.indicators
        )
        network.to(self.rows.x.device)
        for place, candidate in enumerate(candidates):
            if candidate.warp_features:
                network.feature_warp.table[place] = self.warps[0]
            if candidate.warp_targets:
                network.target_warp.table[place] = self.warps[1]
        return network

    @torch.no_grad()
    def _rows_for(self, stack: PlusNetwork, picks: list) -> Rows:
        (x, y, weights), rows = self.rows, np.stack(picks)
        return Rows(
            stack.inputs(x[rows]), stack.target_warp(y[rows]), None if weights is None else weights[rows]
        )
