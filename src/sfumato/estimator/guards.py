"""What stands between a user's rows and any method: wild cells, extreme scales, far rows and bounds."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sfumato.errors import InputError
from sfumato.forecasts.batch import Batch
from sfumato.tables.fences import Fences

Law = TypeVar("Law", bound=Batch)

MARGIN = 0.5  # of a feature's fitted range; a row is far if it lies further outside than that
LEAST_CORRELATION = 0.1  # a feature that did not matter within its range may yet matter far outside it
SAMPLED_ROWS = 10_000


@dataclass(frozen=True)
class Guards:
    """For F features and D targets."""

    features: Fences
    scale: np.ndarray  # [D]: the unit in which the method sees each target
    bounds: np.ndarray  # [2, D]
    slopes: np.ndarray  # [F, D]: how fast the forecast's sd grows with the distance from the data

    @classmethod
    def of(cls, features: Fences, X: np.ndarray, y: np.ndarray, bounds: np.ndarray) -> "Guards":
        """From tamed rows. A slope is that of the target's regression on the feature alone."""
        scale, step = Fences.of(y).scale, 1 + len(X) // SAMPLED_ROWS
        x, y = (
            np.ma.masked_invalid(part).anom(0).filled(0)
            for part in (X[::step] / features.scale, y[::step] / scale)
        )
        variances = np.where(np.ptp(x, axis=0) > 0, x.var(0), np.inf)[:, None]
        slopes = np.maximum(
            np.abs(x.T @ y) / len(x) / variances, LEAST_CORRELATION * y.std(0) / variances**0.5
        )
        return cls(features, scale, bounds, slopes * scale / features.scale[:, None])

    @classmethod
    def none(cls, features: int, targets: int) -> "Guards":
        return cls(
            Fences.none(features), np.ones(targets), Fences.none(targets).span, np.zeros((features, targets))
        )

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> "Guards":
        fences = Fences(state["span"], state["limits"], state["feature_scale"])
        return cls(fences, state["scale"], state["bounds"], state["slopes"])

    def state(self) -> dict[str, np.ndarray]:
        fences = {
            "span": self.features.span,
            "limits": self.features.limits,
            "feature_scale": self.features.scale,
        }
        return fences | {"scale": self.scale, "bounds": self.bounds, "slopes": self.slopes}

    def inputs(self, X: np.ndarray) -> np.ndarray:
        return self.features.tamed(X) / self.features.scale

    def excess(self, X: np.ndarray) -> np.ndarray:
        """How far each cell [N, F] lies beyond the margin around the fitted range."""
        low, high = self.features.span
        return np.nan_to_num(np.abs(X - X.clip(low - MARGIN * (high - low), high + MARGIN * (high - low))))

    def outputs(self, law: Law, excess: np.ndarray, targets: int | slice) -> Law:
        """A method's forecast of these targets, in their own units, wider for far rows, and within bounds."""
        law = law.rescaled(0, self.scale[targets])
        if excess.any():
            sds = (excess @ self.slopes).clip(
                max=1e9 * np.abs(self.slopes.T) @ np.ptp(self.features.span, axis=0)
            )
            law = law.blurred(sds[:, targets])
        return law.bounded(*self.bounds[:, targets]) if np.isfinite(self.bounds[:, targets]).any() else law


def target_bounds(asked: Any, y: np.ndarray, names: list[str]) -> np.ndarray:
    """[2, D], from what `Regressor` takes as `bounds`, and the fitted targets [N, D]."""
    if isinstance(asked, str) and asked == "auto":
        asked = [(0 if column.min() >= 0 else None, None) for column in y.T]
    try:
        pairs = np.array((None, None) if asked is None else asked, float)
        if pairs.shape[-1:] != (2,):
            raise ValueError
        pairs = np.broadcast_to(np.where(np.isnan(pairs), [-np.inf, np.inf], pairs), (len(names), 2))
    except (TypeError, ValueError):
        raise InputError(
            f'bounds must be "auto", None, (low, high) or such a pair for each target, not {asked!r}'
        ) from None
    for name, (low, high), column in zip(names, pairs, y.T, strict=True):
        if not low < high:
            raise InputError(f"the lower bound, {low:g}, must lie below the upper one, {high:g}")
        if len(outside := column[(column < low) | (column > high)]):
            raise InputError(f"target {name!r} holds {outside[0]:g}, outside the bounds {low:g} to {high:g}")
    return pairs.T.copy()
