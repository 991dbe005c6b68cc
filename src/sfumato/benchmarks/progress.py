"""Progress and the time left, on standard error."""

import sys
import time

from tqdm import tqdm

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.schedule import cost


class ProgressBar:
    """A bar on a terminal; in a log, a line now and then."""

    def __init__(self, jobs: list[Job]) -> None:
        self.total = sum(map(cost, jobs))
        self.splits = sum(len(job.splits) for job in jobs)
        self.ended_cost, self.ended_splits = 0.0, 0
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

    def end(self, job: Job) -> None:
        self.ended_cost += cost(job)
        self.ended_splits += len(job.splits)

    def update(self, running: list[tuple[Job, float]]) -> None:
        done = self.ended_cost + sum(cost(job) * min(fraction, 1) for job, fraction in running)
        elapsed = time.monotonic() - self.started
        left = tqdm.format_interval(elapsed * (self.total - done) / done) if done else "?"
        self.status = (
            f"{done / self.total:.0%}, {self.ended_splits}/{self.splits} splits, "
            f"{tqdm.format_interval(elapsed)} so far, about {left} left"
        )
        if not self.bar.disable:
            self.bar.set_description_str(self.status, refresh=False)
            self.bar.update(done - self.bar.n)
        elif time.monotonic() - self.last_line > 30:
            names = dict.fromkeys(f"{job.cell.method} on {job.cell.dataset}" for job, _ in running)
            self.say(f"running {', '.join(names)}")

    def say(self, message: str) -> None:
        self.last_line = time.monotonic()
        tqdm.write(f"{message} ({self.status})" if self.bar.disable else message, file=sys.stderr)

    def close(self) -> None:
        self.bar.close()
