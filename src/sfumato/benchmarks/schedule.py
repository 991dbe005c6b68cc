"""Estimates what jobs cost, cuts cells into jobs of a good size, and orders them."""

import math
from collections import defaultdict
from functools import cache
from statistics import fmean, median

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.plan import is_loadable
from sfumato.benchmarks.workers import Workers, device_of
from sfumato.datasets.dataset import rows_in_split
from sfumato.datasets.public import MOST_ROWS
from sfumato.datasets.suite import shipped_tables
from sfumato.methods.base import Workload
from sfumato.results.reference import all_reference_rows

MAX_BLOCK_VALUES = 30_000_000  # of features in one job: 240 MB a copy, which keeps a job well under 4 GB
MAX_BLOCK_ROWS_ON_CPU = 120_000  # larger blocks gain no speed there


def cost(job: Job) -> float:
    """The core-seconds that its splits are likely to take, from their start."""
    return _split_seconds(job) * len(job.splits) * _fits(job)


def schedule(cells: list[Job], workers: Workers) -> list[Job]:
    """Interrupted jobs, then the cheapest cell first. A cell above one processor's share is spread out."""
    jobs, totals = [cell for cell in cells if cell.checkpoint], defaultdict[str, float](float)
    for cell in cells:
        totals[device_of(cell, workers)] += cost(cell)
    for cell in sorted((cell for cell in cells if not cell.checkpoint), key=cost):
        device = device_of(cell, workers)
        blocks = math.ceil(len(cell.splits) / _largest_block(cell, device))
        jobs += cell.divide(max(blocks, math.ceil(cost(cell) / totals[device] * workers.processors(device))))
    return jobs


def _fits(job: Job) -> int:
    count = math.prod(len(value["tune"]) for value in job.cell.settings.values() if isinstance(value, dict))
    return count + (count > 1)


def _workload(job: Job) -> Workload:
    return getattr(is_loadable(job.entry) and job.entry.load(), "workload", Workload())


def _split_seconds(job: Job) -> float:
    """The reference's time for the method on these data, or else the method's guess, corrected by it."""
    guess, timed = _workload(job).seconds, _reference_seconds().get(job.entry.name, {})
    if (key := (job.cell.checksum, job.dataset.used_rows)) in timed:
        return timed[key]
    return guess(job.dataset.used_rows) * median(
        [seconds / guess(rows) for (_, rows), seconds in timed.items()] or [1]
    )


@cache
def _reference_seconds() -> dict[str, dict[tuple[str, int], float]]:
    """The mean for one split, by method, and then by the data's checksum and the rows in a split."""
    times: dict[str, dict[tuple[str, int], list[float]]] = defaultdict(lambda: defaultdict(list))
    thinned = shipped_tables()
    for row in all_reference_rows():
        seconds = row["seconds"] if math.isnan(row["cpu_seconds"]) else row["cpu_seconds"]
        rows = rows_in_split(row["rows"], MOST_ROWS if row["dataset"] in thinned else None)
        if not math.isnan(seconds):
            times[row["method"]][row["checksum"], rows].append(max(seconds, 0.001))
    return {method: {key: fmean(all_) for key, all_ in cells.items()} for method, cells in times.items()}


def _largest_block(job: Job, device: str) -> int:
    if is_loadable(job.entry) and not job.entry.batched:
        return 1
    block = MAX_BLOCK_VALUES // max(1, job.dataset.features.size)
    if device != "cuda":
        if _workload(job).fills_a_core:
            return 1
        block = min(block, MAX_BLOCK_ROWS_ON_CPU // job.dataset.used_rows)
    return max(1, block)
