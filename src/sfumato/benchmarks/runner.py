"""Runs whatever the store lacks. Only this process writes records; workers just return them."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from statistics import fmean

from sfumato.benchmarks.job import Ended, Job, Result
from sfumato.benchmarks.process import POLL_SECONDS
from sfumato.benchmarks.progress import ProgressBar
from sfumato.benchmarks.schedule import schedule
from sfumato.benchmarks.workers import LocalWorkers, Workers
from sfumato.errors import CROSSED
from sfumato.results.checkpoint import Checkpoint
from sfumato.results.record import Cell, Record
from sfumato.results.reference import complete_splits
from sfumato.results.store import Store

REPORTING_SHARE = 0.05  # the most of the time that `on_saved` may take

log = logging.getLogger(__name__)


def open_workers(device: str | None, jobs: int | None, scheduler: str | None = None) -> closing[Workers]:
    if scheduler is None:
        return closing(LocalWorkers(device, jobs))
    from sfumato.benchmarks.cluster import DaskWorkers

    return closing(DaskWorkers(scheduler, device, jobs))


def run(
    cells: list[Job],
    store: Store,
    workers: Workers,
    on_saved: Callable[[], object] = lambda: None,
    from_reference: bool = False,
) -> int:
    """Finish the cells, and return how many splits failed. `on_saved` is called as results arrive.

    With `from_reference`, splits that the reference holds in full count as finished.
    """
    store.sweep()
    for cell in cells:
        store.select(cell.cell)
    known = complete_splits() if from_reference else set()
    pending = [job for cell in cells for job in _unfinished(cell, store, known)]
    wanted, left = (sum(len(job.pending) for job in jobs) for jobs in (cells, pending))
    log.info("%d splits to run, %d already finished", left, wanted - left)
    if not pending:
        return 0
    with closing(ProgressBar(pending, workers.processors(workers.device))) as progress:
        session = _Session(schedule(pending, workers), store, workers, progress)
        unreported, due = False, 0.0
        while session.queue or session.running:
            unreported |= session.advance()
            if unreported and (start := time.monotonic()) >= due:
                on_saved()
                unreported, due = False, start + (time.monotonic() - start) / REPORTING_SHARE
            time.sleep(POLL_SECONDS)
    return session.failures


def _unfinished(job: Job, store: Store, known: set[tuple[str, int]]) -> Iterator[Job]:
    """A job for each checkpoint that is wanted, and one for the cell's other unfinished splits."""

    def lacking(splits: Iterable[int]) -> set[int]:
        return {s for s in splits if (key, s) not in known and not store.is_finished(job.cell, s)}

    key = job.cell.key
    wanted = lacking(job.splits)
    for checkpoint in store.checkpoints(job.cell):
        if not (rest := lacking(checkpoint.splits)):
            store.remove_checkpoint(job.cell, checkpoint.splits)
        elif rest <= wanted:
            wanted -= rest
            yield _resumed(job, checkpoint, rest)
    if wanted:
        yield replace(job, splits=tuple(sorted(wanted)))


def _resumed(job: Job, checkpoint: Checkpoint, rest: Iterable[int]) -> Job:
    recorded = frozenset(checkpoint.splits).difference(rest)
    return replace(job, splits=checkpoint.splits, checkpoint=checkpoint, recorded=recorded)


class _Session:
    def __init__(self, jobs: list[Job], store: Store, workers: Workers, progress: ProgressBar) -> None:
        self.queue = jobs
        self.store, self.workers, self.progress = store, workers, progress
        self.running: dict[Job, float] = {}  # with the fraction done
        self.checkpoints: dict[Job, Checkpoint] = {}  # the last that each running job has sent
        self.expected = Counter(job.cell.key for job in jobs for _ in job.pending)
        self.received: dict[str, dict[int, Record]] = defaultdict(dict)
        self.failures = 0

    def advance(self) -> bool:
        """Store what has arrived and start what fits. Returns whether any split ended."""
        before = self.progress.ended_splits
        for job, message in self.workers.collect():
            match message:
                case Result():
                    self._record(message)
                case Checkpoint():
                    self.store.save_checkpoint(job.cell, message)
                    self.checkpoints[job] = message
                case Ended():
                    self._end(job, message)
                case _:
                    self.running[job] = message
        for job in list(self.queue):
            if self.workers.has_room(job):
                self.queue.remove(job)
                self.running[job] = 0.0
                self.workers.start(job)
        self.progress.update(self.queue, self.running)
        return self.progress.ended_splits > before

    def _end(self, job: Job, ended: Ended) -> None:
        del self.running[job]
        checkpoint, name = self.checkpoints.pop(job, None), _name(job.cell)
        rest = tuple(split for split in job.pending if split not in self.received[job.cell.key])
        if ended.fatal and rest and checkpoint:  # it was getting on, so the cause may have passed
            self.progress.say(f"{name}: {ended.error}; going on from its checkpoint")
            self.queue.insert(0, _resumed(job, checkpoint, rest))
            return
        if ended.fatal and rest and len(job.splits) > 1:
            self.progress.say(f"{name}: {ended.error}; trying fewer splits at a time")
            self.queue[:0] = replace(job, splits=rest).divide(2)
        else:
            for split in rest:
                self._record(Result(Record(job.cell, split, error=ended.error)))
        if not (ended.fatal and rest and len(job.splits) == 1):  # a later run may have more memory
            self.store.remove_checkpoint(job.cell, job.splits)

    def _record(self, result: Result) -> None:
        record, key = result.record, result.record.cell.key
        if record.split in self.received[key]:  # from a job that a cluster has restarted
            return
        self.store.save(record, result.forecasts)
        self.received[key][record.split] = record
        self.failures += record.error is not None
        self.progress.ended_splits += 1
        if len(self.received[key]) == self.expected[key]:
            self.progress.update(self.queue, self.running)
            self.progress.say(f"{_name(record.cell)}: {_summary(list(self.received[key].values()))}")


def _name(cell: Cell) -> str:
    return f"{cell.method} on {cell.dataset}" + f", seed {cell.seed}" * bool(cell.seed)


def _summary(records: list[Record]) -> str:
    errors = [record.error for record in records if record.error]
    if errors:
        return f"FAILED on {len(errors)} of {len(records)} splits: {errors[0]}"
    means = (
        f"{score} {fmean(record.scores[score] or 0 for record in records):.4g}"
        for score in ("nll", "rmse", "crps")
    )
    crossed = sum(record.crossed for record in records)
    sorting = f"; {CROSSED.format(crossed)}" if crossed else ""
    return f"{', '.join(means)} over {len(records)} split{'s' * (len(records) > 1)}{sorting}"
