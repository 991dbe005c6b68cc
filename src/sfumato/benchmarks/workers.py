"""Where jobs run, and those of this machine."""

import os
from typing import Protocol

from joblib import cpu_count

from sfumato.benchmarks.job import Job, Message
from sfumato.benchmarks.plan import is_loadable
from sfumato.benchmarks.process import Worker
from sfumato.training.devices import choose_device, is_supported

WORKERS_PER_GPU = 2  # one job's host-side work leaves the card idle


class Workers(Protocol):
    """Somewhere to run jobs."""

    device: str  # of the methods that can use a GPU

    def processors(self, device: str) -> int:
        """How many cores, or GPUs, share the work."""

    def has_room(self, job: Job) -> bool: ...

    def start(self, job: Job) -> None: ...

    def collect(self) -> list[tuple[Job, Message]]:
        """What the running jobs have said since the last call. Does not wait."""

    def close(self) -> None:
        """Stop at once."""


def device_of(job: Job, workers: Workers) -> str:
    return "cuda" if workers.device == "cuda" and is_loadable(job.entry) and job.entry.uses_gpu else "cpu"


class LocalWorkers:
    """A worker for each core. Some are tied to a GPU, and the rest take the methods that cannot use one."""

    def __init__(self, device: str | None, jobs: int | None) -> None:
        self.device = choose_device(device)
        cards, count = _gpus() if self.device == "cuda" else [], jobs or cpu_count()
        tied = count if jobs and cards else min(count, WORKERS_PER_GPU * len(cards))
        self._workers = [
            Worker(cards[index % len(cards)] if index < tied else None) for index in range(count)
        ]
        self._by_device = {"cuda": self._workers[:tied], "cpu": self._workers[tied:] or self._workers}

    def processors(self, device: str) -> int:
        own = self._by_device[device]
        return len({worker.card for worker in own} if device == "cuda" else own)

    def has_room(self, job: Job) -> bool:
        return bool(self._idle(job))

    def start(self, job: Job) -> None:
        self._idle(job)[0].start(job, self.device)

    def collect(self) -> list[tuple[Job, Message]]:
        return [(job, said) for worker in self._workers if (job := worker.job) for said in worker.receive()]

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _idle(self, job: Job) -> list[Worker]:
        return [worker for worker in self._by_device[device_of(job, self)] if worker.job is None]


def _gpus() -> list[str]:
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = filter(is_supported, range(torch.cuda.device_count()))
    return [visible.split(",")[card] if visible else str(card) for card in cards]
