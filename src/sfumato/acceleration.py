"""Lets a fused kernel take the place of a plain function, which stays the definition."""

import functools
import pkgutil
from collections.abc import Callable
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable)

ENABLED = ContextVar("acceleration", default=True)  # kernels, the compiler and CUDA graphs


def on_cpu(first: Tensor, *rest: Any) -> bool:
    return first.is_cpu


def cpu_float32(first: Tensor, *rest: Any) -> bool:
    return first.is_cpu and first.dtype == torch.float32


def needs_gradient(*args: Any) -> bool:
    return torch.is_grad_enabled() and any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)


@functools.cache
def find_kernel(name: str) -> Callable | None:
    return pkgutil.resolve_name(f"sfumato.kernels.{name}") if find_spec("sfumato.kernels") else None


def accelerated(name: str, when: Callable[..., bool] = cpu_float32) -> Callable[[Function], Function]:
    """Offer the calls that `when` accepts to the kernel "module:function", which is imported only then.

    A kernel declines a call by returning NotImplemented.
    """

    def decorate(plain: Function) -> Function:
        @functools.wraps(plain)
        def dispatch(*args: Any) -> Any:
            kernel = ENABLED.get() and when(*args) and find_kernel(name)
            result = kernel(*args) if kernel else NotImplemented
            return plain(*args) if result is NotImplemented else result

        return cast(Function, dispatch)

    return decorate
