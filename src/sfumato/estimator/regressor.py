"""The scikit-learn estimator."""

from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from sfumato.errors import InputError
from sfumato.estimator import inputs
from sfumato.estimator.conformal import quantile_levels, tails
from sfumato.estimator.guards import Guards, target_bounds
from sfumato.estimator.held_out import Training, beside_marginal, fit_and_hold_out
from sfumato.estimator.layout import IN_PYTHON, Encoded, Layout, warn
from sfumato.estimator.predictor import FittedMethod
from sfumato.estimator.storage import Model, read_model, write_model
from sfumato.forecasts.distributions import Distribution
from sfumato.joint import JointDistribution
from sfumato.methods.settings import MAX_SAMPLES
from sfumato.registry.lookup import find
from sfumato.tables.fences import Fences
from sfumato.tables.limits import MAX_CELLS
from sfumato.tables.schema import TypedTable, describe_codes
from sfumato.training.devices import choose_device

PROGRESS_BAR = "{l_bar}{bar}| {elapsed}<{remaining}"


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Predicts a distribution for each row, with any registered method.

    X is an array of numbers, or any library's data frame, which may also hold categories and dates. Either
    may have gaps. y is [N], or [N, D] for several targets, which adds an axis of length D to every result.

    Args:
        method: a name that `sfumato list` shows.
        settings: the method's settings that differ from its defaults.
        random_state: fixes the fit and the default draws. None takes NumPy's global generator.
        device: "cpu" or "cuda". None takes a GPU if there is one.
        calibrate: whether to calibrate intervals. A method without out-of-fold predictions gives up
            a fifth of its rows for that.
        verbose: whether to show a progress bar while fitting.
        bounds: what the target can be. "auto" keeps forecasts non-negative if every fitted target is.
            Or None, or (low, high) with None for an open end, or such a pair for each target.

    Attributes:
        held_out_: scores of the rows that calibrate the intervals, beside `marginal`'s; None without them.
        members_: for `pool`, each member's out-of-fold score and its weight; otherwise None.

    Example:
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> model = Regressor("mdn", {"max_epochs": 5}).fit(X, 3 * X[:, 0])
        >>> model.predict_interval(X, coverage=0.9).shape
        (100, 2)
    """

    def __init__(
        self,
        method: str = "pool",
        settings: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str | None = None,
        calibrate: bool = True,
        verbose: bool = False,
        bounds: Any = "auto",
    ) -> None:
        self.method = method
        self.settings = settings
        self.random_state = random_state
        self.device = device
        self.calibrate = calibrate
        self.verbose = verbose
        self.bounds = bounds

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> "Regressor":
        """Each of the last three has a value for every row.

        Args:
            sample_weight: how much the row counts in training, calibration and the scores.
            groups: its patient, site or the like, if you will predict for new ones.
            time: a date or a number, if you will predict later rows.
        """
        entry, device = find(self.method), choose_device(self.device)
        settings = entry.resolve(self.settings or {})
        layout, table = Layout.fit(X, hints=groups is None and time is None, compact=entry.takes_frames)
        targets = inputs.as_targets(y, len(table))
        names = inputs.target_names(y, targets.shape[1])
        seed = int(check_random_state(self.random_state).randint(2**32, dtype=np.int64))
        order, structure = inputs.arranged(len(table), seed, sample_weight, groups, time)
        table, targets = table.iloc[order], targets[order]
        features, bounds = layout.encoder.transform(table), target_bounds(self.bounds, targets, names)
        fences, target_fences = Fences.of(features), Fences.of(targets)
        warn(fences.describe(features, layout.encoder.sources, table.index))
        warn(target_fences.describe(targets, names, table.index))
        if not isinstance(X, TypedTable):
            warn(describe_codes(names, targets, IN_PYTHON))
        data = Training(fences.tamed(features), target_fences.tamed(targets), targets, structure)
        guards = Guards.of(fences, data.X, data.y, bounds)
        predictor = FittedMethod.create(entry, settings, guards, device)
        predictor.method.columns = layout.encoder.described
        if structure.weights is not None and not predictor.method.weighs_rows:
            raise InputError(f"{entry.name} cannot weigh rows, as its fit takes no sample_weight")

        calibration = scores = None
        with tqdm(total=1, desc=entry.name, bar_format=PROGRESS_BAR, disable=not self.verbose or None) as bar:

            def progress(done: float) -> None:
                bar.update(min(done, 1 - 1e-9) - bar.n)  # past the total, tqdm shows a negative time

            if self.calibrate:
                held = fit_and_hold_out(predictor, data, seed, progress)
                calibration, scores = held.calibration(), beside_marginal(held, guards, entry.name, names)
            else:
                predictor.fit(data.X, data.y, structure, seed, progress)
        state = int(self.random_state) if isinstance(self.random_state, Integral) else None
        asked = self.bounds if self.bounds is None or isinstance(self.bounds, str) else bounds.T.tolist()
        return self._become(
            Model(entry.name, settings, state, asked, seed, names, layout, predictor, calibration, scores)
        )

    def predict(self, X: Any) -> np.ndarray:
        """The mean [N]."""
        features = self._features(X)
        return self._shaped(self.model_.predictor.summarise(features, lambda law, *_: law.mean()))

    def predict_interval(self, X: Any, coverage: float = 0.9, raw: bool = False) -> np.ndarray:
        """Lower and upper bounds [N, 2]. `raw` gives the distribution's own central interval."""
        return self._shaped(self._summary(X, coverage, raw)[..., 2:])

    def predict_table(self, X: Any, coverage: float = 0.9, raw: bool = False) -> pd.DataFrame:
        """Columns mean, median, lower and upper, each after its target's name if there are several."""
        summary = self._summary(X, coverage, raw)
        prefixes = [f"{name}_" for name in self.model_.targets] if summary.shape[1] > 1 else [""]
        columns = [prefix + column for prefix in prefixes for column in ("mean", "median", "lower", "upper")]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(summary.reshape(len(summary), -1), index=index, columns=columns)

    def predict_distribution(self, X: Any) -> Distribution | JointDistribution:
        """The method's own distributions, of shape [N]. Calibration changes intervals only."""
        features = self._features(X)
        return self.model_.predictor.distribution(features, self.model_.seed)

    def sample(self, X: Any, n_samples: int = 1, random_state: int | None = None) -> np.ndarray:
        """Draws [N, n_samples], or [N, n_samples, D]. They repeat unless `random_state` changes."""
        features = self._features(X)
        limit = min(MAX_SAMPLES, MAX_CELLS // (len(features) * len(self.model_.targets)))
        inputs.check_count(f"n_samples, for {len(features):,} rows,", n_samples, limit)
        seed = self.model_.seed if random_state is None else random_state
        return self._shaped(self.model_.predictor.sample(features, n_samples, seed), axis=2)

    def crps(self, X: Any, y: Any) -> np.ndarray:
        """Each row's CRPS [N], in the target's units."""
        features = self._features(X)
        targets = inputs.as_targets(y, len(features))
        if targets.shape[1] != len(self.model_.targets):
            raise InputError(
                f"y has {targets.shape[1]} target(s), but the model has {len(self.model_.targets)}"
            )
        predictor = self.model_.predictor
        return self._shaped(predictor.summarise(features, lambda law, rows, d: law.crps(targets[rows, d])))

    def save(self, path: Path | str) -> None:
        """Write a file for `sfumato.load`. Only built-in methods can be saved."""
        check_is_fitted(self)
        write_model(Path(path), self.model_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.regressor_tags.poor_score = self.method == "marginal"
        return tags

    def _become(self, model: Model) -> "Regressor":
        self.model_, self.held_out_ = model, model.held_out
        method = model.predictor.method
        self.members_ = pd.DataFrame(method.summary()).T if hasattr(method, "summary") else None
        if self.members_ is not None and len(model.targets) == 1:
            self.members_["score"] *= model.predictor.guards.scale[0]
        self.n_features_in_ = len(model.layout.names)
        if model.layout.by_name:
            self.feature_names_in_ = np.array(model.layout.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _features(self, X: Any) -> Encoded:
        check_is_fitted(self)
        return self.model_.layout.features(X)

    def _shaped(self, values: np.ndarray, axis: int = 1) -> np.ndarray:
        """Without the axis of targets, if there is only one."""
        return values.squeeze(axis) if len(self.model_.targets) == 1 else values

    def _summary(self, X: Any, coverage: float, raw: bool) -> np.ndarray:
        """Mean, median, lower and upper bound [N, D, 4]."""
        inputs.check_coverage(coverage)
        features = self._features(X)
        calibration = None if raw else self.model_.calibration
        levels = [0.5, *tails(coverage)] if calibration is None else quantile_levels(coverage)
        summary = self.model_.predictor.summarise(
            features, lambda law, *_: np.column_stack([law.mean(), law.quantile(levels)])
        )
        if calibration is None:
            return summary
        return np.dstack(
            [
                summary[..., :2],
                calibration.apply(summary[..., 1:], coverage, self.model_.predictor.guards.bounds),
            ]
        )


def load(path: Path | str, device: str | None = None) -> Regressor:
    """The Regressor that `save` wrote, on this device, wherever it was fitted. No code in the file is run.

    >>> Regressor("marginal").fit(np.eye(9), np.ones(9)).save("model.sfumato")
    >>> load("model.sfumato").predict(np.eye(9)[:2])
    array([1., 1.])
    """
    model = read_model(Path(path), choose_device(device))
    return Regressor(
        model.method, model.settings, model.random_state, device, bool(model.calibration), bounds=model.bounds
    )._become(model)
