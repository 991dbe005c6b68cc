"""Trains and scores a job's splits. This code runs in workers."""

import random
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from sfumato.benchmarks.job import Ended, Job, Message, Result
from sfumato.benchmarks.outcome import outcome
from sfumato.benchmarks.tuning import Tuned, candidates
from sfumato.datasets.dataset import Split
from sfumato.errors import describe_error
from sfumato.forecasts.piecewise import CrossingQuantiles
from sfumato.methods.base import Method, Progress
from sfumato.methods.structure import Structure
from sfumato.results import environment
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
    # A table's categories can encode to another width in another split, and padding would change results.
    alike: dict[tuple, dict[int, Split]] = defaultdict(dict)
    for index in job.splits:
        split = job.dataset.split(index, job.entry.takes_frames)
        alone = bool(job.dataset.relations(index)) and index + 1
        alike[split.X_train.shape, split.columns, alone][index] = split
    done, before = job.checkpoint.done if job.checkpoint else 0.0, 0

    def report(size: int, fraction: float) -> None:
        nonlocal done
        if (now := float(before + size * fraction) / len(job.splits)) > done + PROGRESS_STEP:
            send(done := now)

    saved = job.checkpoint.state if job.checkpoint else None
    with checkpoints(saved, lambda state: send(Checkpoint(job.splits, done, state))):
        for splits in alike.values():
            if not job.recorded.issuperset(splits):
                _run_together(job, splits, device, partial(report, len(splits)), send)
            before += len(splits)


def _run_together(job: Job, splits: dict[int, Split], device: str, progress: Progress, send: Send) -> None:
    indices, seeds = list(splits), [job.seed(index) for index in splits]
    _seed_global_generators(seeds[0])
    tuned = candidates(job.cell.settings) != [{}]
    method = (
        Tuned(job.entry, job.cell.settings, device) if tuned else job.entry.create(job.cell.settings, device)
    )
    first = splits[indices[0]]
    method.columns = first.columns
    order: Any = slice(None)
    if related := job.dataset.relations(indices[0]):
        order, method.structure = Structure.arrange(
            len(first.y_train), np.random.default_rng(seeds[0]), **related
        )
    clock = _Clock({index for index in splits if index not in job.recorded})

    def record(position: int) -> None:
        if (index := indices[position]) not in clock.waiting:
            return
        clock.charge(clock.waiting)
        fields, stored = _score(job, method, position, splits[index], seeds[position])
        fields["seconds"], fields["cpu_seconds"] = clock.finish(index)
        fields["epochs"] = int(method.epochs[position]) if len(method.epochs) else None
        fields["tuning"] = method.tuning[position] if isinstance(method, Tuned) else None
        send(Result(Record(job.cell, index, environment=environment.describe(device), **fields), stored))

    method.on_fitted = record  # type: ignore[method-assign, assignment]
    X = _stack([split.X_train[order] for split in splits.values()])
    y = _stack([split.y_train[order] for split in splits.values()])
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


def _score(job: Job, method: Method, position: int, split: Split, seed: int) -> tuple[dict[str, Any], Any]:
    """An error fails this split alone."""
    try:
        with warnings.catch_warnings(record=True, action="always", category=CrossingQuantiles) as caught:
            fields, stored = outcome(partial(method.predict, position), split, job.dataset, seed)
    except Exception as error:
        if _is_out_of_memory(error):
            raise
        return {"error": describe_error(error)}, None
    crossed = sum(
        each.message.args[0] for each in caught or () if isinstance(each.message, CrossingQuantiles)
    )
    return fields | {"crossed": crossed}, stored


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
