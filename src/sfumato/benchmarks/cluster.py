"""Workers on a Dask cluster. Jobs carry their data and plug-in code, and records come back by network."""

import logging
import multiprocessing
import pickle
import threading
import time
import warnings
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from sfumato import __version__
from sfumato.benchmarks.job import Ended, Job, Message
from sfumato.benchmarks.process import POLL_SECONDS, Worker
from sfumato.errors import InputError
from sfumato.results.checkpoint import Checkpoint
from sfumato.training.devices import choose_device

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 1

log = logging.getLogger(__name__)
_one_at_a_time = threading.Lock()
_worker = Worker()  # of this process, if it is a Dask worker


class DaskWorkers:
    """Hands out one job for each worker process. Dask itself restarts the job of a worker that is lost."""

    def __init__(self, address: str, device: str | None, jobs: int | None) -> None:
        try:
            from distributed import Client, Queue
        except ImportError as error:
            raise InputError("--scheduler needs the package distributed: pip install distributed") from error
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
        self.address, self.asked_device, self.jobs = address, device, jobs
        self.messages = Queue(client=self.client)
        self.running: dict[str, tuple[Job, Any, Any]] = {}  # with its future, and its latest checkpoint
        self.workers, self.counted = 0, float("-inf")
        if not self.client.nthreads():
            log.info("the cluster has no workers yet; waiting for them")
            self.client.wait_for_workers(1)
        # A block that is sized for a GPU would hold a core up for hours, so every worker must have one.
        found = self.client.run(choose_device, device, on_error="return").values()
        self.device = "cuda" if all(own == "cuda" for own in found) else "cpu"

    def processors(self, device: str) -> int:
        if time.monotonic() > self.counted + RECOUNT_SECONDS:  # workers come and go
            self._check_connection()
            self.workers, self.counted = len(self.client.nthreads()), time.monotonic()
        return self.jobs or max(1, self.workers)

    def has_room(self, job: Job) -> bool:
        return len(self.running) < self.processors(self.device)

    def start(self, job: Job) -> None:
        from distributed import Variable

        latest = Variable(client=self.client)
        latest.set(pickle.dumps(job.checkpoint))
        arguments = (
            replace(job, checkpoint=None),
            self.asked_device,
            __version__,
            self.messages.name,
            latest.name,
        )
        with warnings.catch_warnings():
            # Data scattered to a worker would be lost with it; inside the task it is not.
            warnings.filterwarnings("ignore", "Sending large graph")
            self.running[latest.name] = job, self.client.submit(_execute, *arguments, pure=False), latest

    def collect(self) -> list[tuple[Job, Message]]:
        self._check_connection()
        ended = [name for name, (_, future, _) in self.running.items() if future.done()]
        said = []
        for name, data in self.messages.get(batch=True):
            if name in self.running:
                job, _, latest = self.running[name]
                said.append((job, message := pickle.loads(data)))
                if isinstance(message, Checkpoint):
                    latest.set(data)
        for job, future, latest in map(self.running.pop, ended):
            said.append((job, _outcome(future)))
            latest.delete()
        return said

    def close(self) -> None:
        self.client.close()

    def _check_connection(self) -> None:
        if self.client.status != "running":
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its attempts to reconnect
            raise ConnectionError(f"lost the Dask scheduler at {self.address}; the same command resumes")


def _outcome(future: Any) -> Ended:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return Ended("each Dask worker that ran it died: a crash, or out of memory", fatal=True)
    except (Exception, CancelledError) as error:
        return Ended(f"the cluster could not run it: {error!r}")


def _execute(job: Job, device: str | None, version: str, queue: str, name: str) -> Ended:
    """Runs the job in a child of the Dask worker, so that it can neither harm that nor outlast the run."""
    from distributed import Queue, Variable, get_client, get_worker

    if version != __version__:
        return Ended(f"the Dask worker has sfumato {__version__}, and this machine has {version}")
    client, host = get_client(), get_worker()
    messages, task = Queue(queue, client), host.state.tasks[host.get_current_task()]
    multiprocessing.current_process().daemon = False  # a daemon may have no children
    with _one_at_a_time:
        _worker.start(replace(job, checkpoint=pickle.loads(Variable(name, client).get())), device)
        try:
            while task.state != "cancelled" and host.status.name in ("running", "paused"):
                for message in _worker.receive():
                    if isinstance(message, Ended):
                        return message
                    messages.put((name, pickle.dumps(message)))
                time.sleep(POLL_SECONDS)
        finally:
            if _worker.job:
                _worker.stop()
    return Ended("its Dask worker was stopped", fatal=True)
