"""Worker processes on this machine."""

import os
import re
import signal
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Protocol

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from sfumato.benchmarks.job import Failure, Job, execute
from sfumato.methods.plugins import describe_error
from sfumato.methods.registry import choose_device
from sfumato.results.record import Record

WORKERS_PER_GPU = 2  # one job's host-side work leaves the card idle
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
}


class Pool(Protocol):
    """Somewhere to run jobs."""

    device: str | None

    def processors(self) -> int:
        """How many cores or GPUs share the work."""

    def has_room(self) -> bool: ...

    def start(self, job: Job) -> None: ...

    def collect(self) -> list[tuple[Job, list[Record] | Failure]]:
        """The jobs that have ended since the last call. Does not wait."""

    def running(self) -> list[tuple[Job, float]]:
        """Each running job, with the fraction that it has done."""

    def close(self) -> None:
        """Stop at once."""


class LocalPool:
    """joblib's process executors, one for each worker: a crash breaks a whole executor, and so one job."""

    def __init__(self, device: str | None, jobs: int | None) -> None:
        self.device: str | None = choose_device(device)
        gpus = _gpus() if self.device == "cuda" else []
        count = jobs or (min(cpu_count(), WORKERS_PER_GPU * len(gpus)) if gpus else cpu_count())
        self._processors = min(count, len(gpus) or count)
        self._workers = [
            _Worker(ONE_THREAD | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}))
            for index in range(count)
        ]

    def processors(self) -> int:
        return self._processors

    def has_room(self) -> bool:
        return any(worker.job is None for worker in self._workers)

    def start(self, job: Job) -> None:
        next(worker for worker in self._workers if worker.job is None).start(job, self.device)

    def collect(self) -> list[tuple[Job, list[Record] | Failure]]:
        return [(worker.job, worker.result()) for worker in self._workers if worker.job and worker.poll()]

    def running(self) -> list[tuple[Job, float]]:
        return [(worker.job, worker.fraction) for worker in self._workers if worker.job]

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()


class _Worker:
    """One process, started on first use and again after a failure."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.variables = variables
        self.executor: ProcessPoolExecutor | None = None
        self.job: Job | None = None
        self.fraction = 0.0

    def start(self, job: Job, device: str | None) -> None:
        if self.executor is None:
            self.pipe, far_end = Pipe()
            self.executor = ProcessPoolExecutor(
                1, initializer=_attach, initargs=(far_end,), env=self.variables
            )
        try:
            self.future: Future = self.executor.submit(_execute, job, device)
        except BrokenProcessPool:  # it was killed while idle
            self.stop()
            self.start(job, device)
        self.job, self.fraction = job, 0.0

    def poll(self) -> bool:
        """Take in its progress reports, and say whether the job has ended."""
        ended = self.future.done()
        with suppress(EOFError, ConnectionError):
            while self.pipe.poll():
                self.fraction = self.pipe.recv()
        return ended

    def result(self) -> list[Record] | Failure:
        self.job = None
        try:
            outcome = self.future.result()
        except BrokenProcessPool as error:
            code = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
            how = f" with {code[1]}" if code else ""
            outcome = Failure(f"its worker process died{how}: a crash, or out of memory", fewer_may_work=True)
        except Exception as error:  # the job, or its records, could not be passed between the processes
            outcome = Failure(describe_error(error))
        if isinstance(outcome, Failure) and outcome.fewer_may_work:
            self.stop()  # a new process starts with all memory free
        return outcome

    def stop(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
            self.pipe.close()
            self.executor = None


def _gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


# What follows runs in the worker.

_parent: Connection


def _attach(parent: Connection) -> None:
    global _parent
    _parent = parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then stops us
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    with suppress(EOFError, ConnectionError):
        _parent.recv()  # nothing is ever sent: this ends when the parent does, even by kill -9
    os._exit(1)


def _execute(job: Job, device: str | None) -> list[Record] | Failure:
    reported = 0.0

    def report(fraction: float) -> None:
        nonlocal reported
        if fraction > reported + 0.002:  # a full pipe would hold up training
            reported = float(fraction)
            _parent.send(reported)

    return execute(job, device, report)
