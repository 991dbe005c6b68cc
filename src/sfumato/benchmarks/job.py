"""The unit of work: some splits of one cell, trained together and scored. This code runs in workers."""

import random
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sfumato.datasets.dataset import Dataset, Split
from sfumato.methods.base import Method, Progress, no_progress
from sfumato.methods.entry import Entry
from sfumato.methods.plugins import describe_error
from sfumato.methods.registry import choose_device
from sfumato.results import environment
from sfumato.results.record import Cell, Record, digest


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs, data and plug-in code included."""

    entry: Entry
    dataset: Dataset
    cell: Cell
    splits: tuple[int, ...]

    def seed(self, split: int) -> int:
        """Unaffected by whatever else runs, and by a file's name. A method's variants share it."""
        return int(digest([self.entry.name, split, self.cell.seed])[:8], 16)

    def divide(self, pieces: int) -> list["Job"]:
        blocks = np.array_split(self.splits, min(pieces, len(self.splits)))
        return [replace(self, splits=tuple(block.tolist())) for block in blocks]


@dataclass(frozen=True)
class Failure:
    """Why a whole job gave no result."""

    cause: str
    fewer_may_work: bool = False  # fewer splits at a time, that is


def execute(job: Job, device: str | None, progress: Progress = no_progress) -> list[Record] | Failure:
    """Run the job on one thread. Whatever the method raises comes back as data."""
    try:
        import torch

        job.entry.load()  # first, so that the limit reaches the libraries that it imports
        torch.set_num_threads(1)
        with threadpool_limits(1):
            return _run(job, choose_device(device), progress)
    except (Exception, SystemExit) as error:
        if _is_out_of_memory(error):
            return Failure(f"out of memory: {describe_error(error)}", fewer_may_work=True)
        return Failure(describe_error(error))


def _run(job: Job, device: str, progress: Progress) -> list[Record]:
    # A file's categories can encode to another width in another split, and padding would change results.
    by_width: dict[int, dict[int, Split]] = defaultdict(dict)
    for index in job.splits:
        split = job.dataset.split(index)
        by_width[split.X_train.shape[1]][index] = split
    records: list[Record] = []

    def report(size: int, fraction: float) -> None:
        progress((len(records) + size * fraction) / len(job.splits))

    for splits in by_width.values():
        records += _run_together(job, splits, device, partial(report, len(splits)))
    return records


def _run_together(job: Job, splits: dict[int, Split], device: str, progress: Progress) -> list[Record]:
    seeds = [job.seed(index) for index in splits]
    _seed_global_generators(seeds[0])
    method = job.entry.create(job.cell.settings, device)
    X = _stack([split.X_train for split in splits.values()])
    y = _stack([split.y_train for split in splits.values()])
    start = time.perf_counter()
    method.fit(X, y, seeds, progress)
    training_share = (time.perf_counter() - start) / len(splits)
    records = []
    for position, (index, split) in enumerate(splits.items()):
        start = time.perf_counter()
        outcome = _score(job, method, position, split, seeds[position])
        records.append(
            Record(
                job.cell,
                index,
                epochs=int(method.epochs[position]) if len(method.epochs) else None,
                seconds=training_share + time.perf_counter() - start,
                environment=environment.describe(device),
                **outcome,
            )
        )
    return records


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)  # a large split comes alone: no copy


def _score(job: Job, method: Method, position: int, split: Split, seed: int) -> dict[str, Any]:
    """The record's fields that come from predicting. An error here fails this split alone."""
    from sfumato.benchmarks.metrics import evaluate

    predict: Any = partial(method.predict, position)
    try:
        evaluation = evaluate(predict, split.X_test, split.y_test, step=job.dataset.step, seed=seed)
        outcome: dict[str, Any] = {"scores": evaluation.scores, "pit_curve": evaluation.pit_curve}
        if probe := job.dataset.probe:
            grid = np.tile(probe.grid, (len(probe.X), 1))
            outcome["densities"] = np.exp(predict(probe.X).log_prob(grid)).round(5).tolist()
    except Exception as error:
        if _is_out_of_memory(error):
            raise
        return {"error": describe_error(error)}
    return outcome


def _seed_global_generators(seed: int) -> None:
    """For plain plug-ins that draw from them. Such a job has one split."""
    import torch

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _is_out_of_memory(error: BaseException) -> bool:
    # PyTorch's allocators raise RuntimeErrors, which only their text tells apart.
    phrases = ("out of memory", "DefaultCPUAllocator")
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )
