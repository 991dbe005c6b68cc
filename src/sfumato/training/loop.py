"""The one training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sfumato.acceleration import ENABLED
from sfumato.training.adamw import adamw_step, start_moments, step_coefficients
from sfumato.training.checkpoint import resumable
from sfumato.training.graphs import GraphedStep
from sfumato.training.muon import muon_step
from sfumato.training.noise import KEY_LIMIT, Noise, generator
from sfumato.training.resampling import epoch_order
from sfumato.training.stack import Stack
from sfumato.training.stopping import Stopping


class Rows(NamedTuple):
    x: Tensor  # [S, N, F]
    y: Tensor  # [S, N, D]
    weights: np.ndarray | None = None  # [S, N], of training rows

    def of_splits(self, splits: np.ndarray) -> "Rows":
        return Rows(self.x[splits], self.y[splits], None if self.weights is None else self.weights[splits])


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_sizes: Sequence[int]  # of one epoch; they sum to at most N
    learning_rate: Callable[[np.ndarray], np.ndarray]  # of the epochs done so far, fractions included
    weight_decay: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    clip: float | None = None  # on each split's gradient norm
    patience: int | None = None
    validate_every: int = 1  # epochs


class Trained(NamedTuple):
    epochs: list[int]  # that each split ran
    kept: list[int]  # the epoch whose weights it ends with


def even_batches(rows: int, size: int) -> list[int]:
    """rows // size batches whose sizes differ by at most one."""
    count = max(1, rows // size)
    return [rows // count + (batch < rows % count) for batch in range(count)]


def cosine_rate(peak: float, epochs: int, warm_up: float = 0.05) -> Callable[[np.ndarray], np.ndarray]:
    """A linear rise over the first `warm_up` of training, under a cosine that falls to zero."""
    return lambda done: (
        peak * np.clip(done / (epochs * warm_up), 0.01, 1) * (1 + np.cos(np.pi * done / epochs)) / 2
    )


def train(
    network: Stack,
    rows: Rows,
    validation: Rows | None,
    schedule: Schedule,
    seeds: Sequence[int],
    progress: Callable[[float], None] = lambda fraction: None,
    stops: Sequence[int] | None = None,
    on_stop: Callable[[int, int], None] = lambda split, epochs: None,
) -> Trained:
    """Train all splits of `network` together. A split leaves the stack when it stops, and `on_stop` is told.

    With validation rows, it ends with its best weights. Without, it can have its own last epoch in `stops`.

    >>> class Level(Stack):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.level = torch.nn.Parameter(torch.zeros(2, 1, 1))
    ...
    ...     def loss(self, x, y, noise):
    ...         return (y - self.level) ** 2
    >>> rows = Rows(torch.zeros(2, 8, 1), torch.ones(2, 8, 1))
    >>> train(Level(), rows, None, Schedule(30, [4, 4], cosine_rate(0.1, 30)), seeds=[0, 1]).epochs
    [30, 30]
    """
    trainer = Trainer(network, rows, validation, schedule, seeds)
    run = _Run(network, trainer, Stopping(len(seeds), schedule.patience), *np.zeros((2, len(seeds)), int))
    last = np.array(stops or [schedule.epochs] * len(seeds)).clip(max=schedule.epochs)
    with resumable(run, list(seeds), rows.x.shape) as checkpoint:
        while len(splits := trainer.splits):
            trainer.run_epoch()
            epoch = run.epochs[splits] = trainer.epochs_done
            keep = stopped = last[splits] <= epoch
            if validation is not None and (schedule.epochs - epoch) % schedule.validate_every == 0:
                keep = run.stopping.observe(splits, trainer.validate())
                stopped = stopped | run.stopping.exhausted(splits)
            if keep.any():
                network.assign(splits[keep].tolist(), trainer.network, np.flatnonzero(keep).tolist())
                run.kept[splits[keep]] = epoch
            for split in splits[stopped].tolist():
                if not run.kept[
                    split
                ]:  # no validation could score it: its weights must not pass for a result
                    for value in network.parameters():
                        value.detach()[split] = torch.nan
                on_stop(split, epoch)
            if stopped.any():
                trainer.keep(np.flatnonzero(~stopped))
            progress(1 - np.sum(last[trainer.splits] - epoch) / last.clip(1).sum())
            checkpoint()
    return Trained(run.epochs.tolist(), run.kept.tolist())


@dataclass
class _Run:
    """All that changes while `train` runs."""

    best: Stack
    trainer: "Trainer"
    stopping: Stopping
    epochs: np.ndarray
    kept: np.ndarray

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("best", "trainer", "stopping")}
        return parts | {"epochs": self.epochs.tolist(), "kept": self.kept.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in ("best", "trainer", "stopping"):
            getattr(self, name).load_state_dict(state[name])
        self.epochs[:], self.kept[:] = state["epochs"], state["kept"]


class Trainer:
    """The splits that are still training: their networks, optimiser state, rows and random streams."""

    def __init__(
        self, network: Stack, rows: Rows, validation: Rows | None, schedule: Schedule, seeds: Sequence[int]
    ) -> None:
        self.network, self.splits = network, np.arange(len(seeds))
        self._rows, self._validation, self._schedule = rows, validation, schedule
        self._generators = [generator(seed, "training") for seed in seeds]
        self._moments = start_moments(list(network.parameters()))
        self.epochs_done = 0
        self.keep(self.splits)

    def keep(self, positions: np.ndarray) -> None:
        """Go on with these of the current splits only."""
        self.splits, self.network = self.splits[positions], self.network.select(positions.tolist())
        self._rows = self._rows.of_splits(positions)
        self._validation = self._validation and self._validation.of_splits(positions)
        self._generators = [self._generators[position] for position in positions]
        self._moments = [moment[positions] for moment in self._moments]
        self._step = _step_function(self.network, self._moments, self._schedule.clip)

    def state_dict(self) -> dict[str, Any]:
        return {
            "splits": self.splits.tolist(),
            "network": self.network.state_dict(),
            "moments": self._moments,
            "generators": [random.bit_generator.state for random in self._generators],
            "epochs_done": self.epochs_done,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Into a trainer that still has all its splits."""
        self.keep(np.array(state["splits"], int))
        self.network.load_state_dict(state["network"])
        for moment, saved in zip(self._moments, state["moments"], strict=True):
            moment.copy_(saved)
        for random, saved in zip(self._generators, state["generators"], strict=True):
            random.bit_generator.state = saved
        self.epochs_done = state["epochs_done"]

    def run_epoch(self) -> None:
        schedule, (x, y, weights) = self._schedule, self._rows
        sizes = list(schedule.batch_sizes)
        steps = self.epochs_done * len(sizes) + np.arange(len(sizes))
        rates = schedule.learning_rate(steps / len(sizes))
        coefficients = step_coefficients(steps + 1, rates, schedule.weight_decay, schedule.betas)
        streams = zip(self._generators, [None] * len(x) if weights is None else weights, strict=True)
        order = np.stack([epoch_order(random, x.shape[1], own)[: sum(sizes)] for random, own in streams])
        order += x.shape[1] * np.arange(len(x))[:, None]
        picks = torch.from_numpy(order).to(x.device)
        batches = [
            values.flatten(0, 1).index_select(0, picks.flatten()).unflatten(0, picks.shape).split(sizes, 1)
            for values in (x, y)
        ]
        for inputs in zip(
            *batches, self._keys(len(sizes)), torch.from_numpy(coefficients).to(x), strict=True
        ):
            self._step(*inputs)
        self.epochs_done += 1

    @torch.no_grad()
    def validate(self) -> np.ndarray:
        assert self._validation is not None
        return self.network.validate(*self._validation[:2], Noise(self._keys(1)[0])).numpy(force=True)

    def _keys(self, steps: int) -> Tensor:
        keys = np.stack([random.integers(KEY_LIMIT, size=steps) for random in self._generators], 1)
        return torch.from_numpy(keys).to(self._rows.x.device)


def _step_function(network: Stack, moments: list[Tensor], clip: float | None) -> Callable[..., None]:
    parameters: list[Tensor] = list(network.parameters())
    values = [parameter.detach() for parameter in parameters]
    factors = {id(matrix): pair for matrix, pair in network.muon_matrices()}
    by_muon = {
        i: factors[id(parameter)] for i, parameter in enumerate(parameters) if id(parameter) in factors
    }
    by_adamw = [i for i in range(len(parameters)) if i not in by_muon]

    def step(x: Tensor, y: Tensor, keys: Tensor, coefficients: Tensor) -> None:
        gradients = network.gradients(parameters, x, y, Noise(keys))
        own_values, own_gradients, own_moments = (
            [part[i] for i in by_adamw] for part in (values, gradients, moments)
        )
        adamw_step(coefficients, own_values, own_gradients, own_moments, clip)
        for i, pair in by_muon.items():
            muon_step(coefficients, values[i], gradients[i], moments[i], pair)

    return GraphedStep(step) if values[0].is_cuda and ENABLED.get() else step
