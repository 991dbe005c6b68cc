"""What the experiments share: one network, trained for a fixed number of steps."""

import math
import sys
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from sfumato.benchmarks.experiments.settings import Budget
from sfumato.methods.network import check_trained
from sfumato.training import Linear, Noise, NormActivation, Rows, Schedule, Stack, train
from sfumato.training.loop import cosine_rate

Network = TypeVar("Network", bound=Stack)

BETAS = (0.9, 0.99)
MAX_EPOCH_STEPS = 100  # progress moves once an epoch


def hidden_layers(init: Noise, inputs: int, *widths: int) -> nn.Sequential:
    """Linear, LayerNorm and GELU for each width."""
    layers = nn.Sequential()
    for before, width in zip((inputs, *widths), widths, strict=False):
        layers.extend([Linear(init, 1, before, width), NormActivation(init, 1, width)])
    return layers


def as_stack(values: np.ndarray, device: str) -> Tensor:
    """Rows [N, ...] as those of a stack of one split."""
    return torch.tensor(values, dtype=torch.float32, device=device)[None]


def fit(name: str, build: Callable[[Noise], Network], rows: Rows, budget: Budget) -> Network:
    """Train for `budget.steps`, rounded up to whole epochs. Nothing is validated: the last weights count."""
    network = build(Noise.seeded([budget.seed], "initial weights")).to(rows.x.device)
    size = min(budget.batch_size, rows.x.shape[1])
    batches = min(rows.x.shape[1] // size, budget.steps, MAX_EPOCH_STEPS)
    epochs = math.ceil(budget.steps / batches)
    schedule = Schedule(epochs, [size] * batches, cosine_rate(budget.learning_rate, epochs), betas=BETAS)
    layout = "{desc}: {percentage:3.0f}% {bar:20} {elapsed} so far, about {remaining} left"
    with tqdm(desc=name, total=1, bar_format=layout, mininterval=0.3 if sys.stderr.isatty() else 30) as bar:
        train(network, rows, None, schedule, [budget.seed], lambda done: bar.update(done - bar.n))
    check_trained(network)
    return network
