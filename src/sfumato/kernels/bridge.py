"""What kernels need to take and give tensors, and the switch that turns them off."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sfumato.acceleration import ENABLED

_WORTH_THREADS = 1_000_000  # elementary steps, about a millisecond


@contextmanager
def plain_definitions() -> Iterator[None]:
    """Run the plain PyTorch definitions only: no kernels, compiler or CUDA graphs."""
    token = ENABLED.set(False)
    try:
        yield
    finally:
        ENABLED.reset(token)


def array(value: Any) -> Any:
    """A tensor as a contiguous array, without a copy if possible; anything else as it is."""
    return value.contiguous().numpy(force=True) if isinstance(value, Tensor) else value


def empty(*shape: int) -> np.ndarray:
    """An uninitialised float32 array. PyTorch's allocator aligns it to a cache line."""
    return torch.empty(shape, dtype=torch.float32).numpy()


def as_rows(values: np.ndarray, axes: int = 1) -> np.ndarray:
    """Merge all axes but the last `axes` into one."""
    return values.reshape(-1, *values.shape[values.ndim - axes :])


def differentiable(
    operation: Callable[..., tuple[np.ndarray, Callable]], when: Callable[..., bool] = lambda *args: True
) -> Callable[..., Tensor]:
    """Lift an operation on arrays to a kernel on tensors, which declines the calls that `when` refuses.

    It returns its result and a function from the result's gradient to the gradients of its leading
    arguments. That function is also told which of them are wanted.
    """

    class Fused(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *args: Any) -> Tensor:
            result, context.pull_back = operation(*map(array, args))
            return torch.from_numpy(result)

        @staticmethod
        def backward(context: Any, gradient: Tensor) -> tuple:
            wanted = context.needs_input_grad
            gradients = context.pull_back(array(gradient), wanted)
            return tuple(torch.from_numpy(gradients[i]) if want else None for i, want in enumerate(wanted))

    return lambda *args: Fused.apply(*args) if when(*args) else NotImplemented


def over_rows(run: Callable, *arrays: np.ndarray, steps: int) -> None:
    """Call `run` on arrays that share their first axis, on PyTorch's thread count if `steps` repays it."""
    rows = len(arrays[0])
    threads = min(torch.get_num_threads(), rows, steps // _WORTH_THREADS)
    if threads < 2:
        run(*arrays)
        return
    with ThreadPoolExecutor(threads) as pool:
        cuts = pairwise(rows * thread // threads for thread in range(threads + 1))
        list(pool.map(lambda cut: run(*(values[slice(*cut)] for values in arrays)), cuts))
