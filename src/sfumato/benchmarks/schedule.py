"""Cuts cells into jobs of a good size, and orders them."""

import math

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.plan import is_loadable

MAX_BLOCK_VALUES = 30_000_000  # of features in one job: 240 MB a copy, which keeps a job well under 4 GB
MAX_BLOCK_ROWS_ON_CPU = 120_000  # larger blocks gain no speed there, and an interruption costs more


def cost(job: Job) -> float:
    return job.entry.workload.seconds(job.dataset.rows) * len(job.splits)


def schedule(cells: list[Job], processors: int, device: str | None) -> list[Job]:
    """Cheapest cell first. A cell that is more than one processor's share of the work is spread out."""
    total = sum(map(cost, cells))
    jobs = []
    for cell in sorted(cells, key=cost):
        blocks = math.ceil(len(cell.splits) / _largest_block(cell, device))
        jobs += cell.divide(max(blocks, math.ceil(cost(cell) / total * processors)))
    return jobs


def _largest_block(job: Job, device: str | None) -> int:
    if is_loadable(job.entry) and not job.entry.batched:
        return 1
    block = MAX_BLOCK_VALUES // max(1, job.dataset.features.size)
    if device != "cuda":
        if job.entry.workload.fills_a_core:
            return 1
        block = min(block, MAX_BLOCK_ROWS_ON_CPU // job.dataset.rows)
    return max(1, block)
