"""Each fused kernel beside its plain definition, at sizes that the benchmark's methods use."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from timing import Row, best_time

from sfumato import scoring
from sfumato.forecasts import bandwidths, batch, mixtures
from sfumato.kernels.bridge import plain_definitions
from sfumato.methods import dropout, mdn
from sfumato.methods.plus import network
from sfumato.training import adamw, head, layers, losses, muon, noise


def weights(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, requires_grad=True)


def with_gradient(function: Callable, *inputs: torch.Tensor) -> Callable:
    wanted, upstream = [value for value in inputs if value.requires_grad], torch.ones_like(function(*inputs))
    return lambda: torch.autograd.grad(function(*inputs), wanted, upstream)


def kernels(device: str) -> Iterator[Row]:
    rand, keys, nets = torch.rand, torch.arange(20), (20, 5)
    units = weights(*nets, 50), weights(*nets, 50)
    sampler = [weights(*nets, *shape) for shape in [(27, 50), (100, 50), (50, 2), (2,)]]
    x, p, y = torch.randn(500, 1000), rand(500, 1000).softmax(1), rand(500, 1)
    matrix, rates = rand(20, 1, 128, 128), rand(20, 4) / 10
    optimiser = rand(5) / 100, matrix, rand(20, 1, 128, 128), *adamw.start_moments([matrix])
    targets = rand(*nets, 27)
    running = p.double().cumsum(1)
    works = {
        "sampling head": with_gradient(head._two_outputs, *sampler, *units),
        "head and loss": with_gradient(
            lambda *layers: head._head_loss(*layers, targets, True), *sampler, *units
        ),
        "affine, width 128": with_gradient(
            layers.affine, weights(20, 1, 128, 128), weights(20, 1, 128, 128), weights(20, 1, 128)
        ),
        "affine, width 50": with_gradient(
            layers.affine, weights(*nets, 27, 50), weights(*nets, 50, 50), units[0]
        ),
        "LayerNorm and GELU": with_gradient(layers.norm_gelu, weights(*nets, 27, 50), *units),
        "GELU and dropout": with_gradient(layers.gelu_dropout, weights(20, 1, 128, 128), rates[:, 0], keys),
        "Gaussian weights": with_gradient(mdn.draw_weights, weights(20, 15300), weights(20, 15300), keys),
        "embedding": with_gradient(network.periodic_embedding, weights(20, 8, 6, 16), rand(20, 128, 8)),
        "CRPS loss": with_gradient(losses.sample_loss, weights(500, 100, 1), y, weights(500, 100)),
        "paired loss": with_gradient(network.paired_loss, weights(500, 2, 16, 1), weights(500, 2, 16), y),
        "mixture loss": with_gradient(mdn.mixture_nll, weights(500, 300), y),
        "noise": partial(noise.normal, keys, 50_000),
        "AdamW": partial(adamw.adamw_step, optimiser[0], *([part] for part in optimiser[1:]), 10.0),
        "Muon": partial(muon.muon_step, *optimiser, torch.ones(20, 2)),
        "dropout step": partial(
            dropout._gradient, rand(20, 128, 8), rand(20, 128, 1), keys, rates, rates, weights(20, 4, 11, 50)
        ),
        "dropout passes": partial(dropout._passes, rand(50, 8), rand(11, 50), rand(58, 10_000)),
        "KDE bandwidths": partial(bandwidths.bandwidths, x),
        "mixture density": partial(mixtures.mixture_log_prob, x, 0.1 + p, p, y),
        "mixture cdf": partial(mixtures.mixture_cdf, x, 0.1 + p, p, y),
        "CRPS": partial(scoring.crps, x, y, p),
        "energy score": partial(scoring.energy_score, rand(100, 100, 2), rand(100, 2)),
        "weighted draws": partial(batch._invert, running / running[:, -1:], rand(500, 5000).double()),
    }
    for name, work in works.items():
        fused = best_time(work, 0.1)
        with plain_definitions():
            plain = best_time(work, 0.1)
        yield f"kernel: {name}", fused, "its plain definition", plain
