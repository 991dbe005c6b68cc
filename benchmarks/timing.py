"""Clocks for the speed benchmarks."""

import time
from collections.abc import Callable
from typing import Any

import torch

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
