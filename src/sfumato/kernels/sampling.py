"""Kernel for drawing components by their weights."""

import numpy as np
import torch
from torch import Tensor

from sfumato.kernels.bridge import array, over_rows
from sfumato.kernels.simd import kernel


@kernel
def _invert(running: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """A table of where evenly spaced levels fall leaves a search of about one step (Chen & Asau, 1974)."""
    count = running.shape[1]
    starts = np.empty(2 * count + 2, np.int64)
    for row in range(len(running)):
        starts.fill(0)
        for position in range(count):
            starts[int(running[row, position] * (2 * count)) + 1] += 1
        for cell in range(1, len(starts)):
            starts[cell] += starts[cell - 1]
        for draw in range(levels.shape[1]):
            position = starts[int(levels[row, draw] * (2 * count))]
            position += running[row, position] <= levels[row, draw]  # the usual step, without a branch
            while running[row, position] <= levels[row, draw]:
                position += 1
            out[row, draw] = position


def invert(running: Tensor, levels: Tensor) -> Tensor:
    out = np.empty(levels.shape, np.int64)
    over_rows(_invert, array(running), array(levels), out, steps=4 * out.size)
    return torch.from_numpy(out)
