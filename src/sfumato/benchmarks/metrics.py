"""The one evaluator: every score of one split, from the predicted distributions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sfumato.errors import InputError
from sfumato.forecasts.distributions import Distribution, kde
from sfumato.joint import ENERGY_DRAWS, JointDistribution
from sfumato.results.record import OPTIONAL_SCORES, PIT_LEVELS
from sfumato.scoring import energy_score

KDE_DRAWS = 5000
MAX_EXACT_ENERGY = 1024  # samples; the score of more is estimated without bias from 1,000 draws
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, float | None]
    pit_curve: list[float]


def evaluate(
    predict: Callable[[np.ndarray], Distribution | JointDistribution],
    X: np.ndarray,
    y: np.ndarray,
    *,
    step: float | None = None,
    seed: int = 0,
    sds: np.ndarray | None = None,
) -> Evaluation:
    """Score predict(X) at y [N] or [N, D]. `step` is the spacing of a target that lies on a grid.

    With several targets, `energy` scores them jointly and every other score is the mean over the targets.
    `energy_scaled` is that of the targets divided by `sds`.
    """
    random = np.random.default_rng(seed)
    parts = [_row_scores(predict(X[rows]), y[rows], step, random, sds) for rows in row_chunks(len(y))]
    rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    curve = (rows.pop("pit").reshape(-1, 1) <= PIT_LEVELS).mean(0)
    scores = {
        "rmse": float(np.sqrt(rows.pop("squared_error").mean(0)).mean()),
        "calibration_error": float(np.abs(curve - PIT_LEVELS).mean()),
    } | {name: float(values.mean(dtype=np.float64)) for name, values in rows.items()}
    if broken := [name for name, score in scores.items() if not np.isfinite(score)]:
        raise InputError(f"the predictions give a {' and '.join(broken)} that is not finite")
    return Evaluation(dict.fromkeys(OPTIONAL_SCORES) | scores, curve.tolist())


def row_chunks(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]


def target_sds(y: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(y, axis=0) > 0, y.std(0), 1)


def energy(predicted: JointDistribution, y: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """The energy score [N] of the targets divided by sds [D]."""
    centre = y.mean(0)
    scaled, targets = predicted.rescaled(-centre / sds, 1 / sds), (y - centre) / sds
    if scaled.weights.shape[-1] <= MAX_EXACT_ENERGY:
        return scaled.energy_score(targets)
    return energy_score(scaled.sample(ENERGY_DRAWS).astype(np.float32), targets, fair=True)


def _row_scores(
    predicted: Distribution | JointDistribution,
    y: np.ndarray,
    step: float | None,
    random: np.random.Generator,
    sds: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    shape = (
        (*predicted.shape, predicted.targets) if isinstance(predicted, JointDistribution) else predicted.shape
    )
    if shape != y.shape:
        raise InputError(f"the predictions have shape {list(shape)}, but the targets have {list(y.shape)}")
    predicted = predicted.rescaled(0, 1)  # NumPy answers, also from a method that predicts tensors
    if isinstance(predicted, JointDistribution):
        parts = [_row_scores(predicted.marginal(i), y[:, i], step, random) for i in range(predicted.targets)]
        scores = {name: np.stack([part[name] for part in parts], 1) for name in parts[0]}
        scaled = {} if sds is None else {"energy_scaled": energy(predicted, y, sds)}
        return scores | {"energy": energy(predicted, y, np.ones(y.shape[1]))} | scaled
    draw_seed, pit_seed = random.integers(2**32, size=2).tolist()
    lower, quartile1, median, quartile3, upper = predicted.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).T
    crps_left, crps_right = predicted.tail_crps(y).T
    scores = {
        "nll": -predicted.log_prob(y),
        "squared_error": np.square(predicted.mean() - y),
        "crps": predicted.crps(y),
        "nll_kde": -kde(predicted.sample(KDE_DRAWS, draw_seed)).log_prob(y),
        "coverage90": (lower <= y) & (y <= upper),
        "width90": upper - lower,
        "mae": np.abs(median - y),
        "interval_score90": upper - lower + 2 / 0.1 * np.abs(y - y.clip(lower, upper)),
        "coverage50": (quartile1 <= y) & (y <= quartile3),
        "crps_left": crps_left,
        "crps_right": crps_right,
        "pit": predicted.pit(y, pit_seed),
    }
    if step is not None:
        scores["nll_binned"] = np.log(step) - predicted.log_mass(y, step)
    return scores
