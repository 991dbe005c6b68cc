"""Progress and the time left, on standard error."""

import sys
import time
from collections.abc import Iterable

from tqdm import tqdm

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.schedule import cost

TRUSTED_SECONDS = 30  # until about then, the estimated costs count for more than the pace so far


class ProgressBar:
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self, jobs: list[Job], processors: int) -> None:
        self.total = sum(_left(job, _start(job)) for job in jobs) or 1.0
        self.splits, self.ended_splits = sum(len(job.pending) for job in jobs), 0
        self.processors = processors
        self.started = self.last_line = time.monotonic()
        self.status = ""
        self.bar = tqdm(
            total=self.total,
            bar_format="{bar:20} {desc}",
            disable=None,
            leave=False,
            miniters=0,
            mininterval=0.3,
        )

    def update(self, waiting: Iterable[Job], running: dict[Job, float]) -> None:
        """`running` gives the fraction that each job has done."""
        jobs = {job: _start(job) for job in waiting} | running
        left = min(self.total, sum(_left(job, fraction) for job, fraction in jobs.items()))
        done, elapsed = self.total - left, time.monotonic() - self.started
        seconds = left * (elapsed + TRUSTED_SECONDS) / (done + TRUSTED_SECONDS * self.processors)
        self.status = (
            f"{done / self.total:.0%}, {self.ended_splits}/{self.splits} splits, "
            f"{tqdm.format_interval(elapsed)} so far, about {tqdm.format_interval(seconds)} left"
        )
        if not self.bar.disable:
            self.bar.set_description_str(self.status, refresh=False)
            self.bar.update(done - self.bar.n)
        elif time.monotonic() - self.last_line > 30:
            names = dict.fromkeys(f"{job.cell.method} on {job.cell.dataset}" for job in running)
            self.say(f"running {', '.join(names)}")

    def say(self, message: str) -> None:
        self.last_line = time.monotonic()
        tqdm.write(f"{message} ({self.status})" if self.bar.disable else message, file=sys.stderr)

    def close(self) -> None:
        self.bar.close()


def _start(job: Job) -> float:
    return job.checkpoint.done if job.checkpoint else 0.0


def _left(job: Job, fraction: float) -> float:
    return cost(job) * (1 - min(max(fraction, _start(job)), 1))
