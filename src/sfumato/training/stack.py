"""What a family of networks supplies to the training loop."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import chain
from typing import Self

import torch
from torch import Tensor, nn

from sfumato.training.noise import Noise

_VALIDATION_NUMBERS = {"cpu": 2**21, "cuda": 2**26}


class Stack(nn.Module):
    """One network per split. Every parameter and buffer has the split as its first axis.

    Rows come as x [S, B, F] and y [S, B, D]. All randomness must come from `noise`, and on a GPU `loss`
    must not wait for the device, since it is replayed as a CUDA graph.
    """

    def loss(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """Terms of any shape, whose sum is minimised."""
        raise NotImplementedError

    def validate(self, x: Tensor, y: Tensor, noise: Noise) -> Tensor:
        """Criteria [S, C], lower being better. The first picks the weights; any resets the patience."""
        return self.loss(x, y, noise).reshape(len(x), -1).sum(1, keepdim=True)

    def gradients(self, values: list[Tensor], x: Tensor, y: Tensor, noise: Noise) -> Sequence[Tensor]:
        """Of the summed loss, in `values`, this stack's parameters."""
        return torch.autograd.grad(self.loss(x, y, noise).sum(), values)

    def muon_matrices(self) -> list[tuple[Tensor, Tensor]]:
        """Parameters [S, M, I, O] for Muon to update in place of AdamW, with their `muon_step` factors."""
        return []

    def select(self, splits: Sequence[int]) -> Self:
        """A copy that holds only these splits."""
        index = list(splits)
        parts: dict = {id(value): nn.Parameter(value.detach()[index]) for value in self.parameters()}
        return deepcopy(self, parts | {id(value): value[index] for value in self.buffers()})

    @torch.no_grad()
    def assign(self, splits: Sequence[int], source: "Stack", source_splits: Sequence[int]) -> None:
        """Overwrite these splits with those of `source`."""
        device = next(self.parameters()).device
        here, there = (torch.as_tensor(index, device=device) for index in (splits, source_splits))
        own, other = (chain(stack.parameters(), stack.buffers()) for stack in (self, source))
        for value, new in zip(own, other, strict=True):
            value.index_copy_(0, here, new.index_select(0, there))


def mean_over_rows(
    score: Callable[[Tensor, Tensor, Noise], Tensor], x: Tensor, y: Tensor, noise: Noise, row_size: int
) -> Tensor:
    """The mean [S, C] of score(x, y, noise) [S, B, C], a few rows at a time, all with the same noise."""
    step = max(1, _VALIDATION_NUMBERS[x.device.type] // (len(x) * row_size))
    parts = zip(x.split(step, 1), y.split(step, 1), strict=True)
    return torch.cat([score(*part, noise.replay()) for part in parts], 1).double().mean(1)
