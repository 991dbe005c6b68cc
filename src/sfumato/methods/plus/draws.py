"""Several networks' weighted samples, and their mixtures."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sfumato.methods.plus.network import PlusNetwork
from sfumato.scoring import sample_score
from sfumato.tensors import in_chunks

DRAWS = 128  # per network


class Draws(NamedTuple):
    """Samples of C networks for N rows, in standard units."""

    values: Tensor  # [C, N, K, D]
    shares: Tensor  # [C, N, K]

    def mixed(
        self, weights: Sequence[float] | np.ndarray, spread: float = 1, disagreement: float = 1
    ) -> tuple[Tensor, Tensor]:
        """Values [N, n, D] and shares [N, n] of the mixture of the networks that have weight.

        `spread` scales the samples' distances from their network's mean, and `disagreement` the
        distances of those means from the mixture's.
        """
        used = np.flatnonzero(weights)
        scale = self.shares.new_tensor(np.asarray(weights)[used] / np.sum(weights))[:, None]
        values, shares = (part.transpose(0, 1)[:, used] for part in self)
        if spread != 1 or disagreement != 1:
            means = (shares[..., None] * values).sum(2, keepdim=True)
            centre = (scale[..., None] * means).sum(1, keepdim=True)
            values.sub_(means).mul_(spread).add_(centre.lerp(means, disagreement))
        return values.flatten(1, 2), shares.mul_(scale).flatten(1)

    @classmethod
    def joined(cls, parts: Sequence["Draws"], axis: int) -> Self:
        return cls(*(torch.cat(tensors, axis) for tensors in zip(*parts, strict=True)))


@torch.no_grad()
def draw(network: PlusNetwork, x: Tensor, draws: int = DRAWS) -> Draws:
    """Every network's draws for standardised features x [N, F]."""
    count = len(network.rates)

    def of_rows(x: Tensor) -> Tensor:
        warped, shares = network.on_grid(network.inputs(x.expand(count, -1, -1)), draws, DRAWS)
        return torch.cat([network.target_warp.inverse(warped), shares[..., None]], -1).transpose(0, 1)

    both = in_chunks(of_rows, x, row_size=count * draws * network.targets).transpose(0, 1)
    return Draws(both[..., :-1], both[..., -1])


def draw_by_fold(network: PlusNetwork, x: Tensor, fold_of_row: np.ndarray, folds: int) -> Draws:
    """Each candidate's draws for x [N, F], each row's from its own fold's network."""
    stacks = {fold: network.select(range(fold, len(network.rates), folds)) for fold in np.unique(fold_of_row)}
    by_fold = Draws.joined([draw(stack, x[fold_of_row == fold]) for fold, stack in stacks.items()], axis=1)
    back = fold_of_row.argsort(stable=True).argsort()
    return Draws(*(part[:, back] for part in by_fold))


def mean_score(values: Tensor, shares: Tensor, y: Tensor) -> float:
    return sample_score(values, y, shares).double().mean().item()


def greedy_picks(draws: Draws, y: Tensor, count: int) -> list[int]:
    """Pick networks one by one, repeats allowed, each time the one that most improves their mixture.

    A mixture's score is a quadratic form w' G w in its weights, and G follows from the scores of pairs.
    """
    unit = np.eye(len(draws.values))

    @cache
    def pair(i: int, j: int) -> float:
        return mean_score(*draws.mixed(unit[i] + unit[j]), y)

    own = np.array([pair(i, i) for i in range(len(unit))])
    picks, with_picked = [int(np.nan_to_num(own, nan=np.inf).argmin())], np.zeros(len(unit))
    while len(picks) < count:
        pairs = np.array([pair(*sorted((picks[-1], other))) for other in range(len(unit))])
        with_picked += 2 * pairs - (own + own[picks[-1]]) / 2
        picks.append(int(np.nan_to_num(2 * with_picked + own, nan=np.inf).argmin()))
    return picks
