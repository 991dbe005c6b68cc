"""Trains and scores a job's splits. This code runs in workers."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from sfumato.benchmarks.job import Ended, Job, Message, Result
from sfumato.benchmarks.metrics import evaluate
from sfumato.datasets.dataset import Split
from sfumato.errors import describe_error
from sfumato.methods.base import Method, Progress
from sfumato.results import environment, forecasts
from sfumato.results.checkpoint import Checkpoint
from sfumato.results.record import Record
from sfumato.training.checkpoint import checkpoints, resumable
from sfumato.training.devices import choose_device

Send = Callable[[Message], None]
PROGRESS_STEP = 0.002


def execute(job: Job, device: str | None, send: Send) -> None:
    """Run the job on one thread. Whatever the method raises goes into the last message."""
    try:
        job.entry.load()  # first, so that the limit reaches the libraries that it imports
        torch.set_num_threads(1)
        with threadpool_limits(1):
            _run(job, choose_device(device if job.entry.uses_gpu else "cpu"), send)
    except (Exception, SystemExit) as error:
        fatal = _is_out_of_memory(error)
        send(Ended("out of memory: " * fatal + describe_error(error), fatal))
    else:
        send(Ended())


def _run(job: Job, device: str, send: Send) -> None:
    # A file's categories can encode to another width in another split, and padding would change results.
    by_width: dict[int, dict[int, Split]] = defaultdict(dict)
    for index in job.splits:
        split = job.dataset.split(index)
        by_width[split.X_train.shape[1]][index] = split
    done, before = job.checkpoint.done if job.checkpoint else 0.0, 0

    def report(size: int, fraction: float) -> None:
        nonlocal done
        if (now := float(before + size * fraction) / len(job.splits)) > done + PROGRESS_STEP:
            send(done := now)

    saved = job.checkpoint.state if job.checkpoint else None
    with checkpoints(saved, lambda state: send(Checkpoint(job.splits, done, state))):
        for splits in by_width.values():
            if not job.recorded.issuperset(splits):
                _run_together(job, splits, device, partial(report, len(splits)), send)
            before += len(splits)


def _run_together(job: Job, splits: dict[int, Split], device: str, progress: Progress, send: Send) -> None:
    indices, seeds = list(splits), [job.seed(index) for index in splits]
    _seed_global_generators(seeds[0])
    method = job.entry.create(job.cell.settings, device)
    clock = _Clock({index for index in splits if index not in job.recorded})

    def record(position: int) -> None:
        if (index := indices[position]) not in clock.waiting:
            return
        clock.charge(clock.waiting)
        outcome = _score(job, method, position, splits[index], seeds[position])
        stored = outcome.pop("forecasts", None)
        outcome["seconds"], outcome["cpu_seconds"] = clock.finish(index)
        outcome["epochs"] = int(method.epochs[position]) if len(method.epochs) else None
        send(Result(Record(job.cell, index, environment=environment.describe(device), **outcome), stored))

    method.on_fitted = record  # type: ignore[method-assign, assignment]
    X = _stack([split.X_train for split in splits.values()])
    y = _stack([split.y_train for split in splits.values()])
    with resumable(clock, "clock", indices):
        method.fit(X, y, seeds, progress)
        for position in range(len(splits)):
            record(position)


class _Clock:
    """Shares wall and processor time between the splits that it was spent on."""

    def __init__(self, waiting: set[int]) -> None:
        self.waiting = waiting
        self._spent = {split: np.zeros(2) for split in waiting}
        self._last = self._now()

    def charge(self, splits: Collection[int]) -> None:
        before, self._last = self._last, self._now()
        for split in splits:
            self._spent[split] += (self._last - before) / len(splits)

    def finish(self, split: int) -> list[float]:
        self.charge([split])
        self.waiting.remove(split)
        return self._spent[split].tolist()

    def state_dict(self) -> dict[str, Any]:
        self.charge(self.waiting)
        return {str(split): spent.tolist() for split, spent in self._spent.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._spent |= {int(split): np.array(spent) for split, spent in state.items()}

    @staticmethod
    def _now() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time()])


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)  # a large split comes alone: no copy


def _score(job: Job, method: Method, position: int, split: Split, seed: int) -> dict[str, Any]:
    """The record's fields that come from predicting, and the forecasts. An error fails this split alone."""
    parts = []

    def predict(X: np.ndarray) -> Any:
        predicted = method.predict(position, X)
        parts.append(forecasts.compact(predicted))
        return predicted

    try:
        outcome = vars(evaluate(predict, split.X_test, split.y_test, step=job.dataset.step, seed=seed))
        outcome["forecasts"] = forecasts.encode(parts, split.y_test)
        if probe := job.dataset.probe:
            grid = np.tile(probe.grid, (len(probe.X), 1))
            outcome["densities"] = np.exp(predict(probe.X).rescaled(0, 1).log_prob(grid)).round(5).tolist()
    except Exception as error:
        if _is_out_of_memory(error):
            raise
        return {"error": describe_error(error)}
    return outcome


def _seed_global_generators(seed: int) -> None:
    """For plain plug-ins that draw from them. Such a job has one split."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _is_out_of_memory(error: BaseException) -> bool:
    # PyTorch's allocators raise RuntimeErrors, which only their text tells apart.
    phrases = ("out of memory", "DefaultCPUAllocator")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )
