"""Training one stage of wcrps-plus: many networks, each a candidate on some of one split's rows."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from sfumato.methods.base import Progress
from sfumato.methods.plus import recipe
from sfumato.methods.plus.network import PlusNetwork
from sfumato.methods.plus.recipe import PlusSettings
from sfumato.methods.plus.warp import fit_warps
from sfumato.training import Noise, Rows, train
from sfumato.training.noise import generator
from sfumato.training.threads import side_by_side

_VALUES_AT_ONCE = {"cpu": 50_000_000, "cuda": 1_000_000_000}  # of training rows, over all networks of a stack
_MAX_THREADS = 3  # the part of a step that holds the GIL leaves nothing for more


class Task(NamedTuple):
    """One network to train. The tasks of a stage have equally many rows."""

    split: int
    candidate: recipe.Candidate
    fitted: np.ndarray
    scored: np.ndarray | None = None  # rows that choose its checkpoint
    stop: float = 1.0  # the share of the schedule after which it stops


class Stages:
    """Holds the standardised training rows of S splits."""

    def __init__(self, rows: Rows, seeds: Sequence[int], settings: PlusSettings) -> None:
        self.rows, self.seeds, self.settings = rows, seeds, settings
        self.warps = [
            part.new_tensor(np.stack([fit_warps(values) for values in part.numpy(force=True)]))
            for part in rows[:2]
        ]

    def train(
        self, name: str, tasks: Sequence[Task], effort: float, progress: Progress
    ) -> tuple[PlusNetwork, np.ndarray]:
        """The networks, and the share of the schedule behind each. Tasks come split by split."""
        per_split = len(tasks) // len(self.seeds)
        seeds = np.ravel([generator(seed, name).integers(2**32, size=per_split) for seed in self.seeds])
        network = self._build(tasks, seeds.tolist())
        schedule = recipe.schedule(len(tasks[0].fitted), effort * self.settings.effort, self.settings.muon)

        def train_group(group: list[int], report: Progress) -> list[int]:
            own, stack = [tasks[index] for index in group], network.select(group)
            splits, stops = [task.split for task in own], [round(task.stop * schedule.epochs) for task in own]
            fitted = self._rows_for(stack, splits, [task.fitted for task in own])
            scored = None if own[0].scored is None else self._rows_for(stack, splits, [t.scored for t in own])
            trained = train(stack, fitted, scored, schedule, seeds[group].tolist(), report, stops)
            network.assign(group, stack, range(len(group)))
            return trained.kept

        groups, threads = self._groups(len(tasks), per_split)
        kept = np.empty(len(tasks))
        kept[np.concatenate(groups)] = np.concatenate(
            side_by_side([partial(train_group, group) for group in groups], threads, progress)
        )
        return network, kept / schedule.epochs

    def _groups(self, tasks: int, per_split: int) -> tuple[list[list[int]], int]:
        """Which tasks share a stack, and how many stacks train at a time."""
        x, threads = self.rows.x, 1
        at_once = max(1, _VALUES_AT_ONCE[x.device.type] // x[0].numel())
        if x.is_cpu:  # one split's networks repay a step's overhead, and still fit in cache
            at_once = min(at_once, per_split)
            threads = max(1, min(torch.get_num_threads(), _MAX_THREADS, at_once // 2))
        count = threads * math.ceil(tasks / at_once)
        # Dealt out in turn, so that every stack has its share of the networks that stop early.
        return [list(range(first, tasks, count)) for first in range(count)], threads

    def _build(self, tasks: Sequence[Task], seeds: Sequence[int]) -> PlusNetwork:
        (_, rows, features), targets = self.rows.x.shape, self.rows.y.shape[-1]
        candidates = [recipe.restricted(task.candidate, self.settings) for task in tasks]
        init = Noise.seeded(seeds, "initial weights")
        network = PlusNetwork(init, candidates, features, targets, recipe.widths(rows), self.settings.muon)
        network.to(self.rows.x.device)
        for place, (task, candidate) in enumerate(zip(tasks, candidates, strict=True)):
            if candidate.warp_features:
                network.feature_warp.table[place] = self.warps[0][task.split]
            if candidate.warp_targets:
                network.target_warp.table[place] = self.warps[1][task.split]
        return network

    @torch.no_grad()
    def _rows_for(self, stack: PlusNetwork, splits: list[int], picks: list) -> Rows:
        x, y = (part[np.array(splits)[:, None], np.stack(picks)] for part in self.rows[:2])
        weights = None if self.rows.weights is None else self.rows.weights[np.stack(picks)]
        return Rows(stack.inputs(x), stack.target_warp(y), weights)
