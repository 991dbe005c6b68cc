"""The paper's loss where one input has many targets: one set of samples is scored against them all."""

import torch
from torch import Tensor

from sfumato.training.losses import sample_loss


def mean_sample_loss(
    values: Tensor, distances: Tensor, logits: Tensor | None = None, stratified: bool = False
) -> Tensor:
    """`sample_loss` of values [..., n, D], averaged over targets whose mean distances to them are [..., n].

    The target enters only through sum_i p_i |x_i - y|, so take the loss at y = 0 and swap that term.
    The pair term's factor n / (n - 1) corrects for independent samples; `stratified` ones go without it.
    """
    count = values.shape[-2]
    p = 1 / count if logits is None else logits.softmax(-1)
    at_zero = sample_loss(values, torch.zeros_like(values[..., 0, :]), logits)
    pair_term = (p * torch.linalg.vector_norm(values, dim=-1)).sum(-1) - at_zero
    return (p * distances).sum(-1) - pair_term * ((count - 1) / count if stratified else 1)


def bag_loss(values: Tensor, bag: Tensor, logits: Tensor | None = None) -> Tensor:
    """`sample_loss` of values [..., n, D], averaged over the targets [..., m, D] in a bag."""
    return mean_sample_loss(values, torch.cdist(values, bag).mean(-1), logits)


def bin_centres(bins: int, like: Tensor) -> Tensor:
    """Of equal bins that cover [-1, 1]."""
    return (2 * torch.arange(bins, dtype=like.dtype, device=like.device) + 1) / bins - 1


def histogram_distances(x: Tensor, shares: Tensor) -> Tensor:
    """E|x - Y| for x [..., n], where Y takes the values `bin_centres` with shares [..., bins].

    It is linear between two centres: with P and M the running sums of the shares and of share * centre,
    and P_end = 1, it is x (2 P - 1) - (2 M - M_end).
    """
    bins = shares.shape[-1]
    below = ((x.detach() + 1) * (bins / 2) + 0.5).long().clamp(0, bins)

    def signed_sum(terms: Tensor) -> Tensor:
        running = torch.nn.functional.pad(terms.cumsum(-1), (1, 0))
        return (2 * running - running[..., -1:]).gather(-1, below)

    return x * signed_sum(shares) - signed_sum(shares * bin_centres(bins, x))
