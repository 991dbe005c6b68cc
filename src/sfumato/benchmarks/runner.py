"""Runs whatever the store lacks. Only this process writes records; workers just return them."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from statistics import fmean

from sfumato.benchmarks.job import Failure, Job
from sfumato.benchmarks.progress import ProgressBar
from sfumato.benchmarks.schedule import schedule
from sfumato.benchmarks.workers import LocalPool, Pool
from sfumato.results.record import Record
from sfumato.results.store import Store

POLL_SECONDS = 0.05
REPORTING_SHARE = 0.05  # the most of the time that `on_saved` may take

log = logging.getLogger(__name__)


def open_pool(device: str | None, jobs: int | None, scheduler: str | None = None) -> closing[Pool]:
    if scheduler is None:
        return closing(LocalPool(device, jobs))
    from sfumato.benchmarks.cluster import DaskPool

    return closing(DaskPool(scheduler, device, jobs))


def run(cells: list[Job], store: Store, pool: Pool, on_saved: Callable[[], object] = lambda: None) -> int:
    """Finish the cells, and return how many splits failed. `on_saved` is called as results arrive."""
    store.sweep()
    for cell in cells:
        store.select(cell.cell)
    pending = [job for job in (_unfinished(cell, store) for cell in cells) if job.splits]
    wanted, missing = (sum(len(job.splits) for job in jobs) for jobs in (cells, pending))
    log.info("%d splits to run, %d already finished", missing, wanted - missing)
    if not pending:
        return 0
    with closing(ProgressBar(pending)) as progress:
        session = _Session(schedule(pending, pool.processors(), pool.device), store, pool, progress)
        unreported, due = False, 0.0
        while session.queue or pool.running():
            unreported |= session.advance()
            if unreported and (start := time.monotonic()) >= due:
                on_saved()
                unreported, due = False, start + (time.monotonic() - start) / REPORTING_SHARE
            time.sleep(POLL_SECONDS)
    return session.failures


def _unfinished(job: Job, store: Store) -> Job:
    return replace(job, splits=tuple(split for split in job.splits if not store.is_finished(job.cell, split)))


class _Session:
    def __init__(self, jobs: list[Job], store: Store, pool: Pool, progress: ProgressBar) -> None:
        self.queue = deque(jobs)
        self.store, self.pool, self.progress = store, pool, progress
        self.expected = Counter(job.cell.key for job in jobs for _ in job.splits)
        self.received: dict[str, list[Record]] = defaultdict(list)
        self.failures = 0

    def advance(self) -> bool:
        """Store what has ended and start what fits. Returns whether anything ended."""
        ended = self.pool.collect()
        for job, outcome in ended:
            self._receive(job, outcome)
        while self.queue and self.pool.has_room():
            self.pool.start(self.queue.popleft())
        self.progress.update(self.pool.running())
        return bool(ended)

    def _receive(self, job: Job, outcome: list[Record] | Failure) -> None:
        name = f"{job.cell.method} on {job.cell.dataset}"
        if isinstance(outcome, Failure):
            if outcome.fewer_may_work and len(job.splits) > 1:
                self.progress.say(f"{name}: {outcome.cause}; trying fewer splits at a time")
                self.queue.extendleft(reversed(job.divide(2)))
                return
            outcome = [Record(job.cell, split, error=outcome.cause) for split in job.splits]
        for record in outcome:
            self.store.save(record)
        self.failures += sum(record.error is not None for record in outcome)
        self.progress.end(job)
        self.progress.update(self.pool.running())
        records = self.received[job.cell.key]
        records += outcome
        if len(records) == self.expected[job.cell.key]:
            self.progress.say(f"{name}: {_summary(records)}")


def _summary(records: list[Record]) -> str:
    errors = [record.error for record in records if record.error]
    if errors:
        return f"FAILED on {len(errors)} of {len(records)} splits: {errors[0]}"
    means = (
        f"{score} {fmean(record.scores[score] or 0 for record in records):.4g}"
        for score in ("nll", "rmse", "crps")
    )
    return f"{', '.join(means)} over {len(records)} split{'s' * (len(records) > 1)}"
