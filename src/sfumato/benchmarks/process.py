"""One worker process, which runs jobs in turn and cannot outlive its parent."""

import multiprocessing.process
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection

import cloudpickle
import psutil
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.externals.loky.backend.process import LokyProcess

from sfumato.benchmarks.job import Ended, Job, Message
from sfumato.errors import describe_error
from sfumato.registry.entry import Entry

POLL_SECONDS = 0.05
MAX_GROWTH_BYTES = 500_000_000
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
}
# A process of its own, since a worker that is busy in compiled code cannot act.
# Its input closes when the parent ends, even by kill -9.
_WATCHDOG = """
import contextlib, sys, psutil
with contextlib.suppress(psutil.NoSuchProcess):
    worker = psutil.Process(int(sys.argv[1]))
    sys.stdin.read()
    for process in [worker, *worker.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
"""


class Worker:
    """Its process starts with the first job, and again after it was stopped or lost.

    A plug-in may change global state or leak memory, so no other method runs in the process after it.
    """

    def __init__(self, card: str | None = None) -> None:
        self.card = card
        self.job: Job | None = None
        self._process: LokyProcess | None = None
        self._plugin: Entry | None = None  # that the process has run
        self._resident: list[int] = []  # its memory after each job

    def start(self, job: Job, device: str | None) -> None:
        leaking = self._resident and self._resident[-1] > self._resident[0] + MAX_GROWTH_BYTES
        if (
            not (self._process and self._process.is_alive())
            or self._plugin not in (None, job.entry)
            or leaking
        ):
            self.stop()
            self._launch()
        self.job, self._device, self._plugin = job, device, None if job.entry.wholly_builtin else job.entry
        with suppress(ConnectionError):  # `receive` tells of its death
            self._pipe.send_bytes(cloudpickle.dumps((job, device)))

    def receive(self) -> Iterator[Message]:
        """What it has said since the last call. Does not wait."""
        while self.job and self._process:
            alive = self._process.is_alive()
            if alive and not self._pipe.poll():
                return
            try:
                message = self._pipe.recv() if self._pipe.poll() else self._death()
            except (EOFError, OSError):
                message = self._death()
            if isinstance(message, Ended):
                job, self.job = self.job, None
                if message.fatal:
                    blameless = (
                        self._resident and not job.entry.wholly_builtin
                    )  # earlier jobs may have left the cause
                    self.stop()  # a new process starts with all memory free
                    if blameless:
                        self.start(job, self._device)
                        continue
                else:
                    with suppress(psutil.Error):
                        self._resident.append(psutil.Process(self._process.pid).memory_info().rss)
            yield message

    def stop(self) -> None:
        if self._process is not None:
            self._watchdog.communicate()
            self._process.join()
            self._pipe.close()
            self._process, self._resident = None, []

    def _launch(self) -> None:
        self._pipe, far_end = Pipe()
        variables = ONE_THREAD | ({} if self.card is None else {"CUDA_VISIBLE_DEVICES": self.card})
        with far_end, _holding_ctrl_c():
            process = LokyProcess(target=_serve, args=(far_end,), env=variables)
            process.start()
            multiprocessing.process._children.discard(process)  # type: ignore[attr-defined]  # or exit waits for it
            command = [sys.executable, "-P", "-c", _WATCHDOG, str(process.pid)]
            self._process, self._watchdog = process, subprocess.Popen(command, stdin=subprocess.PIPE)

    def _death(self) -> Ended:
        assert self._process is not None
        self._process.join()
        code = self._process.exitcode
        how = signal.Signals(-code).name if code < 0 else f"status {code}"
        return Ended(f"its worker process died with {how}: a crash, or out of memory", fatal=True)


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Children started inside never get it. It is for the parent, which gets it afterwards and stops them."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    for tracker in (resource_tracker, loky_tracker):  # starting one would let the signal through again
        tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(parent: Connection) -> None:
    with suppress(EOFError, ConnectionError):
        while data := parent.recv_bytes():
            try:
                job, device = cloudpickle.loads(data)
                from sfumato.benchmarks.execution import execute
            except Exception as error:
                parent.send(Ended(describe_error(error)))
            else:
                execute(job, device, parent.send)
    os._exit(0)
