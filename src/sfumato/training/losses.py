"""Training losses, one value per row."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from sfumato.kernels import losses as kernels
from sfumato.kernels import plus
from sfumato.kernels.bridge import accelerated, cpu_float32, needs_gradient
from sfumato.kernels.losses import CLAMP, MAX_PAIRWISE
from sfumato.kernels.simd import LANES
from sfumato.mixtures import joint_gaussian_log_prob
from sfumato.scoring import crps_terms, energy_terms
from sfumato.training.compiled import compiled_on_gpu


def sample_loss(values: Tensor, y: Tensor, logits: Tensor | None = None) -> Tensor:
    """The paper's loss for values [..., n, D] at y [..., D]: the CRPS, or for D > 1 the energy score.

    With p = softmax(logits), it is sum_i p_i |x_i - y| - n / (n - 1) sum_ij p_i p_j |x_i - x_j| / 2.
    Without logits that is the fair score. With them it has no lower bound, so it is never reported.
    """
    if values.shape[-1] == 1:
        return _crps_loss(values.squeeze(-1), y.squeeze(-1), logits)
    return _unbiased(energy_terms, values, y, logits, y.shape[:-1])


def _few_samples(x: Tensor, y: Tensor, logits: Tensor | None) -> bool:
    return cpu_float32(x) and x.shape[-1] <= MAX_PAIRWISE


@accelerated(kernels.crps_loss, when=_few_samples)
def _crps_loss(x: Tensor, y: Tensor, logits: Tensor | None) -> Tensor:
    return _unbiased(crps_terms, x, y, logits, y.shape)


def _unbiased(terms: Callable, x: Tensor, y: Tensor, logits: Tensor | None, batch: torch.Size) -> Tensor:
    count = x.shape[len(batch)]
    p = None if logits is None else logits.softmax(-1).reshape(-1, count)
    accuracy, spread = terms(x.reshape(-1, *x.shape[len(batch) :]), y.reshape(-1, *y.shape[len(batch) :]), p)
    return (accuracy - spread * (count / (count - 1) / 2)).reshape(batch)


def _one_vector(values: Tensor, logits: Tensor, y: Tensor) -> bool:
    return cpu_float32(values) and values.shape[-2] == LANES


@accelerated(lambda values, logits, y: plus.paired_loss(values.mT, logits, y), when=_one_vector)
@compiled_on_gpu(2, 2, 2)
def paired_loss(values: Tensor, logits: Tensor, y: Tensor) -> Tensor:
    """The CRPS, or energy score, at y [..., D] from two independent sets of values [..., 2, n, D].

    It is sum_ij p_i q_j (|x_i - y| + |x'_j - y| - |x_i - x'_j|) / 2, with p and q the softmax of each set's
    logits [..., 2, n]. No pair lies within one set, so it is unbiased however a set was stratified, and by
    the triangle inequality it is never negative, whatever the weights.
    """
    shares = logits.softmax(-1)
    errors = torch.linalg.vector_norm(values - y[..., None, None, :], dim=-1)
    gaps = torch.linalg.vector_norm(values[..., 0, :, None, :] - values[..., 1, None, :, :], dim=-1)
    pairs = shares[..., 0, :, None] * shares[..., 1, None, :]
    return ((shares * errors).sum((-2, -1)) - (pairs * gaps).sum((-2, -1))) / 2


def mixture_outputs(targets: int) -> int:
    """Network outputs per component: means, sds, a logit, and the factor's entries below its diagonal."""
    return 2 * targets + 1 + targets * (targets - 1) // 2


def mixture_parameters(raw: Tensor, targets: int) -> tuple[Tensor, Tensor, Tensor]:
    """Means [..., K, D], Cholesky factors [..., K, D, D] and log weights [..., K] from raw outputs."""
    per_component = raw.unflatten(-1, (mixture_outputs(targets), -1)).mT
    means, sds, logits, below = per_component.tensor_split([targets, 2 * targets, 2 * targets + 1], -1)
    diagonal = functional.softplus(sds.clamp_min(-CLAMP))
    rows = [
        torch.cat([below[..., i * (i - 1) // 2 : i * (i + 1) // 2], diagonal[..., i : i + 1]], -1)
        for i in range(targets)
    ]
    factors = torch.stack([functional.pad(row, (0, targets - row.shape[-1])) for row in rows], -2)
    return means, factors, logits.squeeze(-1).clamp(-CLAMP, CLAMP).log_softmax(-1)


@accelerated(
    lambda raw, y: kernels.mixture_nll(raw, y, needs_gradient(raw)),
    when=lambda raw, y: cpu_float32(raw) and y.shape[-1] == 1,
)
def mixture_nll(raw: Tensor, y: Tensor) -> Tensor:
    """The negative log likelihood of y [..., D] under the Gaussian mixture that `raw` describes."""
    means, factors, log_weights = mixture_parameters(raw, y.shape[-1])
    return -(log_weights + joint_gaussian_log_prob(means, factors, y[..., None, :])).logsumexp(-1)
