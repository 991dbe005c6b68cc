"""Workers on a Dask cluster. Jobs carry their data and plug-in code, and records come back by network."""

import logging
import threading
import time
import warnings
from concurrent.futures import CancelledError
from typing import Any

from sfumato import __version__
from sfumato.benchmarks.job import Failure, Job, execute
from sfumato.errors import InputError
from sfumato.results.record import Record

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 1

log = logging.getLogger(__name__)
_one_at_a_time = threading.Lock()


class DaskPool:
    """Hands out one job for each worker process. Dask itself restarts the job of a worker that is lost."""

    def __init__(self, address: str, device: str | None, jobs: int | None) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs the dask extra: pip install 'sfumato[dask]'") from error
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
        self.address, self.device, self.jobs = address, device, jobs
        self.futures: dict[Any, Job] = {}
        self.workers, self.counted = 0, float("-inf")
        if not self.client.nthreads():
            log.info("the cluster has no workers yet; waiting for them")

    def processors(self) -> int:
        if time.monotonic() > self.counted + RECOUNT_SECONDS:  # workers come and go
            self._check_connection()
            self.workers, self.counted = len(self.client.nthreads()), time.monotonic()
        return self.jobs or max(1, self.workers)

    def has_room(self) -> bool:
        return len(self.futures) < self.processors()

    def start(self, job: Job) -> None:
        with warnings.catch_warnings():
            # Data scattered to a worker would be lost with it; inside the task it is not.
            warnings.filterwarnings("ignore", "Sending large graph")
            self.futures[self.client.submit(_execute, job, self.device, __version__, pure=False)] = job

    def collect(self) -> list[tuple[Job, list[Record] | Failure]]:
        from distributed import KilledWorker

        self._check_connection()
        ended: list[tuple[Job, list[Record] | Failure]] = []
        for future in [future for future in self.futures if future.done()]:
            try:
                outcome = future.result()
            except KilledWorker:
                outcome = Failure("each Dask worker that ran it died: a crash, or out of memory", True)
            except (Exception, CancelledError) as error:
                outcome = Failure(f"the cluster could not run it: {error!r}")
            ended.append((self.futures.pop(future), outcome))
        return ended

    def running(self) -> list[tuple[Job, float]]:
        return [(job, 0.0) for job in self.futures.values()]

    def close(self) -> None:
        self.client.close()

    def _check_connection(self) -> None:
        if self.client.status != "running":
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its attempts to reconnect
            raise ConnectionError(f"lost the Dask scheduler at {self.address}; the same command resumes")


def _execute(job: Job, device: str | None, version: str) -> list[Record] | Failure:
    if version != __version__:
        return Failure(f"the Dask worker has sfumato {__version__}, and this machine has {version}")
    with _one_at_a_time:  # thread limits and global generators belong to the whole process
        return execute(job, device)
