"""The CRPS and the energy score of samples. NumPy in gives NumPy out; tensors differentiate.

Both are accuracy - spread / 2, with accuracy = sum_i p_i |x_i - y|, spread = sum_ij p_i p_j |x_i - x_j|
and shares p that sum to 1. That plug-in score is exact for the weighted samples. The fair score divides
the spread by 1 - sum_i p_i^2, which makes it unbiased for the law that the samples were drawn from.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from sfumato.acceleration import accelerated, needs_gradient, on_cpu
from sfumato.errors import InputError
from sfumato.tensors import (
    CHUNK_NUMBERS,
    as_samples,
    as_targets,
    as_weights,
    distinct_pairs,
    in_chunks,
    is_extreme,
    shares_of,
)


def crps(samples: Any, y: Any, weights: Any = None, fair: bool = False) -> Any:
    """`sum_i p_i |x_i - y| - c/2 sum_ij p_i p_j |x_i - x_j|` for samples [..., n] at y [...], in O(n log n).

    Weights, [..., n] or [n], have any scale. c is 1, or if `fair`, 1 / (1 - sum p^2).

    >>> crps([[0, 1, 3]], [2], weights=[2, 1, 1])
    array([0.875])
    """
    return _checked_score(samples, y, weights, fair, vector=False)


def energy_score(samples: Any, y: Any, weights: Any = None, fair: bool = False) -> Any:
    """The formula of `crps` with Euclidean norms, for samples [..., n, d] at y [..., d].

    It takes O(n^2 d) time and O(n d) memory.

    >>> energy_score([[[0, 0], [3, 4]]], [[0, 0]])
    array([1.25])
    """
    return _checked_score(samples, y, weights, fair, vector=True)


def _checked_score(samples: Any, y: Any, weights: Any, fair: bool, vector: bool) -> Any:
    axes = 2 if vector else 1
    x = as_samples(samples, axes=axes)
    batch, count = x.shape[:-axes], x.shape[-axes]
    targets = as_targets(y, (*batch, x.shape[-1]) if vector else batch, x.device, vector)
    if vector and is_extreme(targets.float()):
        x = x.double()
    targets = targets.to(x.dtype)
    p = None if weights is None else as_weights(weights, torch.Size((*batch, count)), x).reshape(-1, count)
    unbias: Any = 1.0
    if fair:
        if count == 1 or (p is not None and ((p > 0).sum(-1) == 1).any()):
            raise InputError("the fair score needs at least two samples with weight in each row")
        unbias = count / (count - 1) if p is None else 1 / distinct_pairs(shares_of(p))
    values, targets = (x, targets) if vector else (x[..., None], targets[..., None])
    score = sample_score(values, targets, p, unbias)
    if not fair:
        score = score.clamp_min(0)  # rounding alone can take it below
    return score if any(isinstance(given, Tensor) for given in (samples, y, weights)) else score.numpy()[()]


def sample_score(x: Tensor, y: Tensor, p: Tensor | None = None, c: Tensor | float = 1.0) -> Tensor:
    """accuracy - c * spread / 2 of x [..., n, D] at y [..., D], for weights p [..., n]. Unchecked."""
    count, targets = x.shape[-2:]
    rows, p = x.reshape(-1, count, targets), None if p is None else p.reshape(-1, count)
    if targets == 1:
        accuracy, spread = _crps_terms(rows.squeeze(-1), y.reshape(-1), p)
    else:
        accuracy, spread = _energy_terms(rows, y.reshape(-1, targets), p)
    return (accuracy - c * spread / 2).view(x.shape[:-2])


@accelerated("scoring:crps_terms", when=lambda x, y, p: x.is_cpu and not needs_gradient(x, y, p))
def _crps_terms(x: Tensor, y: Tensor, p: Tensor | None) -> tuple[Tensor, Tensor]:
    """Accuracy and spread [R] of x [R, n] at y [R], for weights p at any scale. Unchecked.

    In ascending order, spread = 2 sum_i p_i x_i (2 P_i - p_i - 1) with P the running sum of p.
    """

    def terms(x: Tensor, y: Tensor, p: Tensor | None) -> Tensor:
        errors = x - y[:, None]
        order = ascending(errors.detach())
        errors = errors.gather(-1, order)
        shares = (
            errors.new_full((1, x.shape[1]), 1 / x.shape[1]) if p is None else shares_of(p).gather(-1, order)
        )
        running = shares.cumsum(-1, dtype=torch.float64)
        ranks = (2 * running - shares - running[:, -1:]).to(x.dtype)
        return torch.stack([(shares * errors.abs()).sum(-1), 2 * (shares * errors * ranks).sum(-1)], -1)

    accuracy, spread = in_chunks(terms, x, y, p, row_size=x.shape[1]).unbind(-1)
    return accuracy, spread


def ascending(x: Tensor) -> Tensor:
    """The order of the last axis. On a CPU, NumPy sorts several times faster."""
    return torch.from_numpy(x.numpy().argsort()) if x.is_cpu else x.argsort(-1)


def _energy_terms(x: Tensor, y: Tensor, p: Tensor | None) -> tuple[Tensor, Tensor]:
    """Accuracy and spread [R] of x [R, n, d] at y [R, d], for weights p at any scale. Unchecked."""
    shares = x.new_full(x.shape[:2], 1 / x.shape[1]) if p is None else shares_of(p)

    def accuracy(x: Tensor, y: Tensor, p: Tensor) -> Tensor:
        return (p * torch.linalg.vector_norm(x - y[:, None], dim=-1)).sum(-1)

    return in_chunks(accuracy, x, y, shares, row_size=x.shape[1] * x.shape[2]), _energy_spread(x, shares)


@accelerated("scoring:energy_spread", when=on_cpu)
def _energy_spread(x: Tensor, p: Tensor) -> Tensor:
    count, dimensions = x.shape[1:]
    block = min(count, max(1, CHUNK_NUMBERS["cuda"] // (count * dimensions)))

    def against(x: Tensor, p: Tensor, start: int) -> Tensor:
        # Differences, not a Gram matrix: that loses close pairs to cancellation.
        distances = torch.linalg.vector_norm(x[:, start : start + block, None] - x[:, None], dim=-1)
        return (p[:, start : start + block, None] * distances * p[:, None]).sum((1, 2))

    def spread(x: Tensor, p: Tensor) -> Tensor:
        starts = range(0, count, block)
        parts = [
            checkpoint(against, x, p, at, use_reentrant=False, preserve_rng_state=False) for at in starts
        ]
        return torch.stack(parts).sum(0)

    return in_chunks(spread, x, p, row_size=block * count * dimensions)
