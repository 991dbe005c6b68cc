"""Clocks for the speed benchmarks."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from plain_loops import LOOPS

from sfumato.methods.base import Method

Row = tuple[str, float, str, float]  # the work, our seconds, what it is compared with, and its seconds


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def best_time(work: Callable[[], Any], budget: float = 1.0) -> float:
    """The fastest of at least two calls, so that compiling is left out, and of more within the budget."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = now()
        work()
        times.append(now() - start)
    return min(times)


def our_epoch(method: Method, X: np.ndarray, y: np.ndarray, epochs: int) -> float:
    """Seconds per split for the fastest of a fit's first epochs, as its progress reports show them."""
    ticks: list[float] = []

    def tick(fraction: float) -> None:
        ticks.append(now())
        if len(ticks) > epochs:
            raise StopIteration

    with suppress(StopIteration):
        method.fit(X, y, range(len(X)), tick)
    return np.diff(ticks).min() / len(X)


def plain_epoch(method: str, X: np.ndarray, y: np.ndarray, device: str) -> float:
    x, targets = (
        torch.tensor((v - v.mean(0)) / v.std(0), dtype=torch.float32, device=device) for v in (X, y)
    )
    return best_time(LOOPS[method](x, targets[:, None]))
