"""Checks and conversions at the public edge of the numerical code, and work in bounded memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sfumato.errors import InputError

CHUNK_NUMBERS = {"cpu": 2**19, "cuda": 2**25}  # a CPU wants to stay in cache, a GPU wants to be full
SAFE_SIZE = 1e12


def as_tensor(values: Any, name: str, like: Tensor | None = None) -> Tensor:
    """float32 stays float32 and other numbers become float64, unless `like` sets the type and device."""
    if not isinstance(values, Tensor):
        try:
            values = np.asarray(values)
            values = np.require(values, np.float32 if values.dtype == np.float32 else np.float64, ["C", "W"])
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be an array of numbers: {error}") from error
        values = torch.from_numpy(values)
    if like is not None:
        return values.to(like)
    return values if values.dtype == torch.float32 else values.double()


def check_finite(values: Tensor, name: str) -> None:
    # One pass settles the usual case; a sum can also overflow, so look closer before refusing.
    if not values.detach().sum().isfinite() and not values.isfinite().all():
        raise InputError(f"{name} contain {'NaN' if values.isnan().any() else 'an infinite value'}")


def as_samples(values: Any, name: str = "samples", axes: int = 1) -> Tensor:
    """Finite numbers [..., n] (`axes` = 1) or [..., n, d] (`axes` = 2), with n and d at least 1."""
    samples = as_tensor(values, name)
    if samples.ndim < axes or 0 in samples.shape[-axes:]:
        wanted = "[..., n]" if axes == 1 else "[..., n, d]"
        raise InputError(f"{name} must have shape {wanted} and not be empty; got {list(samples.shape)}")
    check_finite(samples, name)
    return samples.double() if is_extreme(samples, axes) else samples


def is_extreme(values: Tensor, axes: int = 1) -> bool:
    """Whether some row, along the last `axes`, is float32 of a size whose squares leave that type's range."""
    if values.dtype != torch.float32:
        return False
    rows = torch.atleast_1d(values.detach()).flatten(-axes)
    sizes = rows.amax(-1).maximum(-rows.amin(-1))
    return bool(((sizes > SAFE_SIZE) | ((sizes > 0) & (sizes < 1 / SAFE_SIZE))).any())


def as_weights(weights: Any, shape: torch.Size, like: Tensor) -> Tensor:
    """Weights at any scale, of shape `shape` or [n], in that shape and at a scale that is safe to square."""
    weights = as_tensor(weights, "weights")
    if weights.shape not in (shape, shape[-1:]):
        raise InputError(f"weights have shape {list(weights.shape)}, but the samples need {list(shape)}")
    if weights.numel() and weights.min() < 0:
        raise InputError("weights contain a negative value")
    largest = weights.detach().amax(-1, keepdim=True)
    check_finite(largest, "weights")
    if (largest == 0).any():
        raise InputError("the weights of a row are all zero")
    if ((largest < 1e-9) | (largest > 1e9)).any():
        weights = weights / largest
    return weights.to(like).expand(shape)


def shares_of(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True)


def distinct_pairs(p: Tensor) -> Tensor:
    """1 - sum p^2 for shares [R, n], as twice the sum over i < j: a share near 1 cancels nothing."""
    return 2 * (p[:, 1:] * p.cumsum(1)[:, :-1]).sum(1)


def as_targets(y: Any, shape: tuple[int, ...], device: torch.device, vector: bool = False) -> Tensor:
    """One target per row, of shape `shape`. Also taken: one for all rows, and a column of scalars."""
    targets = as_tensor(y, "y").to(device)
    if not vector and targets.shape == (*shape, 1):
        targets = targets[..., 0]
    if targets.shape not in (shape, shape[-1:] if vector else ()):
        raise InputError(f"y has shape {list(targets.shape)}, but the samples need {list(shape)}")
    check_finite(targets, "the targets")
    return targets.expand(shape)


def in_chunks(function: Callable[..., Tensor], *tensors: Any, row_size: int) -> Tensor:
    """Apply `function` to a few rows at a time, given the numbers that one row takes. None passes through."""
    rows, step = len(tensors[0]), max(1, CHUNK_NUMBERS["cpu" if tensors[0].is_cpu else "cuda"] // row_size)
    if rows <= step:
        return function(*tensors)
    parts = [[None] * -(-rows // step) if tensor is None else tensor.split(step) for tensor in tensors]
    return torch.cat([function(*part) for part in zip(*parts, strict=True)])
