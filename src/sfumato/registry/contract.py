"""What every method must do, tested on a small problem that is easy to learn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from sfumato.errors import InputError, describe_error
from sfumato.forecasts.distributions import Samples
from sfumato.forecasts.piecewise import QUANTILES_ADVICE, Histogram, Quantiles, looks_like_quantiles
from sfumato.registry.entry import Entry
from sfumato.registry.lookup import find

TRAINING_ROWS, TEST_ROWS = 300, 60
DRAWS = 4000


@dataclass(frozen=True)
class Trial:
    entry: Entry
    overrides: dict[str, Any]
    device: str

    def predict(self, seed: int = 0) -> Any:
        method = self.entry.create(self.overrides, self.device)
        X, y = _problem(TRAINING_ROWS, seed=0)
        method.fit(X[None], y[None], [seed])
        return method.predict(0, _problem(TEST_ROWS, seed=1)[0])


def check_contract(entry: Entry, overrides: dict[str, Any], device: str) -> Iterator[tuple[str, str | None]]:
    """Each clause in turn, with what is wrong, or None if it holds."""
    trial = Trial(entry, overrides, device)
    try:
        predicted = trial.predict()
        _shapes(predicted)
    except (Exception, SystemExit) as error:
        yield "fits, and predicts finite values of the right shape", describe_error(error)
        return
    yield "fits, and predicts finite values of the right shape", None
    clauses: dict[str, Callable[[], None]] = {
        "scores are finite": lambda: _finite_scores(predicted),
        "the density integrates to 1": lambda: _normalised(predicted),
        "samples agree with the cdf": lambda: _samples_match_cdf(predicted),
        "quantiles are not passed as samples": lambda: _not_quantiles(predicted),
        "a seed fixes the result": lambda: _repeats(predicted, trial.predict()),
    }
    if entry.name != "marginal":
        clauses["its CRPS beats marginal's"] = lambda: _learns(predicted)
    for clause, test in clauses.items():
        try:
            test()
        except Exception as error:
            yield clause, describe_error(error)
        else:
            yield clause, None


def _problem(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Far from zero mean and unit scale, so that a prediction in the wrong units fails."""
    generator = np.random.default_rng(seed)
    X = generator.uniform(0, 10, (rows, 3))
    return X, 50 + 4 * X[:, 0] - 2 * X[:, 1] + (1 + 0.3 * X[:, 2]) * generator.standard_normal(rows)


def _targets() -> np.ndarray:
    return _problem(TEST_ROWS, seed=1)[1]


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise InputError(problem)


def _shapes(predicted: Any) -> None:
    shape = getattr(predicted, "shape", None)
    _require(
        hasattr(predicted, "crps"), f"predict must return a distribution, not {type(predicted).__name__}"
    )
    _require(shape == (TEST_ROWS,), f"{TEST_ROWS} rows gave distributions of shape {shape}")


def _finite_scores(predicted: Any) -> None:
    y = _targets()
    for name, values in (
        ("mean", predicted.mean()),
        ("CRPS", predicted.crps(y)),
        ("NLL", predicted.log_prob(y)),
    ):
        _require(np.isfinite(values).all(), f"the {name} is NaN or infinite for some rows")


def _normalised(predicted: Any) -> None:
    for row in range(
        0 if type(predicted) in (Quantiles, Histogram) else 3
    ):  # theirs is exact, and may be spiky
        one = predicted[row : row + 1]
        # Quantiles put the points where the mass is, however narrow its peaks or long its tails.
        knots = one.density().quantile(ndtr(np.linspace(-4.5, 4.5, 200)))[0]
        grid = np.interp(np.linspace(0, len(knots) - 1, 4000), np.arange(len(knots)), knots)
        mass = np.trapezoid(np.exp(one.log_prob(grid[None])[0]), grid)
        _require(abs(mass - 1) < 0.02, f"the density of row {row} integrates to {mass:.3f}")


def _samples_match_cdf(predicted: Any) -> None:
    samples = predicted.sample(DRAWS, seed=0)
    points = np.quantile(samples, [0.1, 0.3, 0.5, 0.7, 0.9], axis=1, method="inverted_cdf").T
    shares = (samples[:, None, :] <= points[:, :, None]).mean(axis=2)
    gap = np.abs(shares - predicted.cdf(points)).max()
    _require(gap < 0.05, f"the share of samples below a point differs from the cdf there by {gap:.2f}")


def _not_quantiles(predicted: Any) -> None:
    _require(
        not (isinstance(predicted, Samples) and looks_like_quantiles(predicted.values)), QUANTILES_ADVICE
    )


def _repeats(first: Any, second: Any) -> None:
    _require(
        np.array_equal(first.crps(_targets()), second.crps(_targets())),
        "two fits with one seed gave different predictions; draw every random number from `seed`",
    )


def _learns(predicted: Any) -> None:
    marginal = Trial(find("marginal"), {}, "cpu").predict()
    ours, baseline = (distribution.crps(_targets()).mean() for distribution in (predicted, marginal))
    _require(
        ours < 0.95 * baseline,
        f"its CRPS is {ours:.3g}, and ignoring the features gives {baseline:.3g}; "
        "does it use X, and predict in the target's original units?",
    )
