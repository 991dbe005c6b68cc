"""Monotone maps that bring skewed or heavy-tailed columns close to a Gaussian."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

IDENTITY = (0.0, 1e6, 0.0, 1e-6, 50.0)  # a row of the table under which asinh is linear, to float32
WIDTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # in median distances from the centre
MIN_GAIN = 0.1  # nats a row; a column that gains less stays as it is
FITTED_RANKS = 1000


def fit_warps(values: np.ndarray) -> np.ndarray:
    """A table [C, 5] for `Warp`: each column of values [N, C] gets the best Gaussian likelihood."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), FITTED_RANKS)).round().astype(int)
    return np.array([_fit_column(np.sort(column)[ranks].astype(float)) for column in values.T])


def _fit_column(ordered: np.ndarray) -> tuple[float, ...]:
    if np.count_nonzero(np.diff(ordered)) < 2:  # no map changes the shape of two values
        return IDENTITY
    best, lowest = IDENTITY, np.log(ordered.std()) - MIN_GAIN
    for centre, factor in itertools.product(ordered[[0, len(ordered) // 2, -1]], WIDTHS):
        gaps = ordered - centre
        width = factor * np.median(np.abs(gaps[gaps != 0]))
        bent = np.arcsinh(gaps / width)
        nll = np.log(bent.std()) + np.log(np.hypot(gaps, width)).mean()
        if nll < lowest:
            best, lowest = (centre, width, bent.mean(), bent.std(), np.abs(bent).max() + 1), nll
    return best


class Warp(nn.Module):
    """u = (asinh((v - centre) / width) - mean) / sd for values [S, ..., C]. It starts as the identity.

    `table` [S, C, 5] holds those four numbers, and a bound on asinh(...) that limits the inverse.
    """

    table: Tensor

    def __init__(self, networks: int, columns: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.tensor(IDENTITY).repeat(networks, columns, 1))

    def forward(self, values: Tensor) -> Tensor:
        centre, width, mean, sd, _ = self._numbers(values)
        return (((values - centre) / width).asinh() - mean) / sd

    def inverse(self, warped: Tensor) -> Tensor:
        centre, width, mean, sd, reach = self._numbers(warped)
        return torch.addcmul(mean, warped, sd).clamp_(-reach, reach).sinh_().mul_(width).add_(centre)

    def _numbers(self, like: Tensor) -> tuple[Tensor, ...]:
        return self.table.view(len(like), *[1] * (like.ndim - 2), -1, len(IDENTITY)).unbind(-1)


def warped(values: np.ndarray, table: np.ndarray, inverse: bool = False) -> np.ndarray:
    """`Warp` for one table [C, 5] and values [..., C]."""
    warp, tensor = Warp(1, len(table)), torch.from_numpy(values)[None]
    warp.table = torch.from_numpy(table)[None]
    return (warp.inverse(tensor) if inverse else warp(tensor))[0].numpy()
