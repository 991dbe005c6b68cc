"""Cuts cells into jobs of a good size, and orders them."""

import math

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.plan import is_loadable

# Rough CPU time per row and split, relative to one another. They steer the order and the time left only.
RELATIVE_COST = {
    "marginal": 1,
    "ensembles": 10,
    "mdn": 8,
    "pbp-mv": 8,
    "dropout": 10,
    "mdn-bnn": 60,
    "wcrps-e": 120,
    "wcrps-mh": 70,
    "wcrps-lmh": 1500,
    "wcrps-plus": 150,
}
USUAL_COST = 40
MAX_BLOCK_VALUES = 30_000_000  # of features in one job: 240 MB a copy, which keeps a job well under 4 GB
MAX_BLOCK_ROWS_ON_CPU = 120_000  # larger blocks gain no speed there, and an interruption costs more
FULL_STACK_PER_SPLIT = {"wcrps-plus"}  # one split's networks already fill a core


def cost(job: Job) -> int:
    return RELATIVE_COST.get(job.entry.name, USUAL_COST) * job.dataset.rows * len(job.splits)


def schedule(cells: list[Job], processors: int, device: str | None) -> list[Job]:
    """Cheapest cell first. A cell that is more than one processor's share of the work is spread out."""
    total = sum(map(cost, cells))
    jobs = []
    for cell in sorted(cells, key=cost):
        blocks = math.ceil(len(cell.splits) / _largest_block(cell, device))
        jobs += cell.divide(max(blocks, math.ceil(cost(cell) * processors / total)))
    return jobs


def _largest_block(job: Job, device: str | None) -> int:
    if is_loadable(job.entry) and not job.entry.batched:
        return 1
    block = MAX_BLOCK_VALUES // max(1, job.dataset.features.size)
    if device != "cuda":
        if job.entry.name in FULL_STACK_PER_SPLIT:
            return 1
        block = min(block, MAX_BLOCK_ROWS_ON_CPU // job.dataset.rows)
    return max(1, block)
