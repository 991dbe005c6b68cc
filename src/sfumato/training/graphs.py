"""Replaying a training step as a CUDA graph, which removes the cost of launching its kernels."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_WARM_UP_CALLS = 3


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Freeing an earlier graph in the middle of a capture would spoil it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class GraphedStep:
    """Calls `step`, a function of tensors that works in place. Each set of shapes gets its own graph."""

    def __init__(self, step: Callable[..., None]) -> None:
        self._step = step
        self._calls: Counter[tuple] = Counter()
        self._graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        with torch.cuda.device(inputs[0].device):
            if shapes in self._graphs:
                graph, slots = self._graphs[shapes]
                for slot, tensor in zip(slots, inputs, strict=True):
                    slot.copy_(tensor)
                graph.replay()
                return
            # Warm-up calls must look like the captured one, or the compiler would run during capture.
            slots = [tensor.clone(memory_format=torch.contiguous_format) for tensor in inputs]
            self._calls[shapes] += 1
            if self._calls[shapes] <= _WARM_UP_CALLS:
                self._warm_up(slots)
                return
            graph = torch.cuda.CUDAGraph()
            with _collector_paused(), torch.cuda.graph(graph):
                self._step(*slots)
            self._graphs[shapes] = graph, slots
            graph.replay()  # capture records the step without running it

    def _warm_up(self, inputs: list[Tensor]) -> None:
        """A real step, on a side stream as capture requires."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
