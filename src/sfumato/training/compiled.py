"""Runs a plain function through `torch.compile` on a GPU, with few graphs and no stored intermediates."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from sfumato.acceleration import ENABLED

Function = TypeVar("Function", bound=Callable[..., Tensor])

MAX_GRAPHS = 32  # for one function; past that it runs uncompiled
log = logging.getLogger(__name__)


def compiled_on_gpu(*varying: int) -> Callable[[Function], Function]:
    """For a function of tensors, where the first `varying[i]` axes of argument i change from call to call.

    One graph serves all those sizes, and one more gives the gradients, for which it computes the function
    again. If the compiler fails, the plain function takes over in both.
    """

    def decorate(plain: Function) -> Function:
        def pull_back(*args: Any) -> tuple[Tensor, ...]:
            *inputs, gradient = args
            return torch.func.vjp(plain, *inputs)[1](gradient)

        forward, backward = _Compiled(plain, varying), _Compiled(pull_back, varying)

        class Recomputed(torch.autograd.Function):
            @staticmethod
            def forward(context: Any, *inputs: Tensor) -> Tensor:
                context.save_for_backward(*inputs)
                return forward(inputs)

            @staticmethod
            def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
                return backward(context.saved_tensors, gradient)

        @functools.wraps(plain)
        def dispatch(*inputs: Tensor) -> Tensor:
            return Recomputed.apply(*inputs) if not inputs[0].is_cpu and ENABLED.get() else plain(*inputs)

        return cast(Function, dispatch)

    return decorate


class _Compiled:
    def __init__(self, plain: Callable, varying: Sequence[int]) -> None:
        self._plain, self._varying = plain, varying
        self._graphs = functools.cache(lambda: torch.compile(plain, dynamic=False, fullgraph=True))
        self._failed = False

    def __call__(self, inputs: Sequence[Tensor], *gradient: Tensor) -> Any:
        sizes = [
            size for tensor, axes in zip(inputs, self._varying, strict=False) for size in tensor.shape[:axes]
        ]
        if min(sizes) > 1 and not self._failed:  # the compiler would give a size of 1 a graph of its own
            marked = [*map(_marked, inputs, self._varying), *(_marked(part, part.ndim) for part in gradient)]
            try:
                with torch._dynamo.config.patch(recompile_limit=MAX_GRAPHS):
                    return self._graphs()(*marked)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                self._failed = True
                cause = str(error).strip().partition("\n")[0]
                log.warning("torch.compile failed, so training will be slower (%s)", cause)
        return self._plain(*inputs, *gradient)


def _marked(tensor: Tensor, axes: int) -> Tensor:
    """A copy, since each layout in memory would get a graph too."""
    copy = tensor.detach().clone(memory_format=torch.contiguous_format)
    torch._dynamo.maybe_mark_dynamic(copy, list(range(axes)))
    return copy
