"""Training several stacks side by side in one process. The kernels release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from threading import Event
from typing import TypeVar

import torch

Result = TypeVar("Result")
Progress = Callable[[float], None]


@contextmanager
def one_thread_per_operation() -> Iterator[None]:
    """Small steps gain little from PyTorch's threads, which stall badly on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def side_by_side(
    works: Sequence[Callable[[Progress], Result]], threads: int, progress: Progress
) -> list[Result]:
    """Each work's result. It must report its progress, which is also where Ctrl-C or an error stops it."""
    done, cancelled = [0.0] * len(works), Event()

    def report(index: int, fraction: float) -> None:
        if cancelled.is_set():
            raise CancelledError
        done[index] = fraction
        if threads == 1:
            progress(sum(done) / len(done))

    calls = [partial(work, partial(report, index)) for index, work in enumerate(works)]
    if threads == 1:
        return [call() for call in calls]
    with one_thread_per_operation(), ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(copy_context().run, call) for call in calls]
        try:
            running = set(futures)
            while running:
                ended, running = wait(running, timeout=0.1)
                for future in ended:
                    future.result()
                progress(sum(done) / len(done))
        finally:
            cancelled.set()
    return [future.result() for future in futures]
