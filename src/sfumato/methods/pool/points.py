"""Any forecast as a fixed number of weighted points, the form in which members are mixed."""

from typing import Any

import numpy as np

from sfumato.forecasts.distributions import Distribution, Samples
from sfumato.joint import JointSamples
from sfumato.methods.cross_validated import Forecast
from sfumato.methods.plus.network import normal_grid

POINTS = 96
# Equal steps of the angle give the tails finer levels than the middle.
_EDGES = (1 - np.cos(np.pi * np.arange(POINTS + 1) / POINTS)) / 2
LEVELS, SHARES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
EVEN_LEVELS = (np.arange(POINTS) + 0.5) / POINTS


def as_points(forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """Values [N, POINTS, D] and their shares [POINTS]. No randomness enters, so rows stay independent."""
    law: Any = forecast.rescaled(0, 1)
    if isinstance(law, Samples) and law.weights.shape[-1] == POINTS and np.allclose(law.weights, SHARES):
        return law.values[..., None], SHARES
    if isinstance(law, Distribution):
        return law.quantile(LEVELS)[..., None], SHARES
    picks = np.stack(
        [np.searchsorted(running, EVEN_LEVELS * running[-1]) for running in law.weights.cumsum(1)]
    )
    rows = np.arange(len(picks))[:, None]
    if isinstance(law, JointSamples):
        return law.values[rows, picks], np.full(POINTS, 1 / POINTS)
    noise = np.einsum("nkde,ke->nkd", law.factors[rows, picks], normal_grid(POINTS, law.targets).numpy())
    return law.means[rows, picks] + noise, np.full(POINTS, 1 / POINTS)
