"""Any forecast as a fixed number of weighted points, the form in which members are mixed."""

from typing import Any

import numpy as np

from sfumato.forecasts.distributions import Distribution, Samples
from sfumato.joint import JointSamples
from sfumato.methods.cross_validated import Forecast
from sfumato.methods.plus.network import normal_grid

POINTS, JOINT_POINTS = 96, 288  # several targets need more, but for choosing weights
# Equal steps of the angle give the tails finer levels than the middle.
_EDGES = (1 - np.cos(np.pi * np.arange(POINTS + 1) / POINTS)) / 2
LEVELS, SHARES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)


def as_points(forecast: Forecast, count: int = JOINT_POINTS) -> tuple[np.ndarray, np.ndarray]:
    """Values [N, n, D] and shares [n], with n = `count` for several targets. No randomness enters."""
    law: Any = forecast.rescaled(0, 1)
    if isinstance(law, Samples) and law.weights.shape[-1] == POINTS and np.allclose(law.weights, SHARES):
        return law.values[..., None], SHARES
    if isinstance(law, Distribution):
        return law.quantile(LEVELS)[..., None], SHARES
    levels = (np.arange(count) + 0.5) / count
    picks = np.stack([np.searchsorted(running, levels * running[-1]) for running in law.weights.cumsum(1)])
    rows = np.arange(len(picks))[:, None]
    if isinstance(law, JointSamples):
        return law.values[rows, picks], np.full(count, 1 / count)
    noise = np.einsum("nkde,ke->nkd", law.factors[rows, picks], normal_grid(count, law.targets).numpy())
    return law.means[rows, picks] + noise, np.full(count, 1 / count)
