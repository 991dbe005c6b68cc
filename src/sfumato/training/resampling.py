"""Row weights, honoured by showing a model each row in proportion to its weight."""

import numpy as np


def resample(weights: np.ndarray, count: int, offset: float = 0.5) -> np.ndarray:
    """`count` rows, each as often as its share of the weights deserves, rounded up or down."""
    running = np.cumsum(weights)
    return np.searchsorted(running, (np.arange(count) + offset) / count * running[-1], "right").clip(
        max=len(weights) - 1
    )


def epoch_order(random: np.random.Generator, rows: int, weights: np.ndarray | None) -> np.ndarray:
    """The rows of one epoch, shuffled."""
    return random.permutation(rows if weights is None else resample(weights, rows, random.random()))
