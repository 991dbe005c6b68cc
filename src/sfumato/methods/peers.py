"""Other libraries' methods, as plain classes. Every choice is made on training rows alone."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sfumato.distributions import GaussianMixture
from sfumato.errors import InputError
from sfumato.methods.plus.folds import Folds
from sfumato.methods.structure import Structure

MAX_GP_ROWS = 10_000  # an exact fit holds several rows x rows matrices
MIN_SD = 1e-6  # of the standardised target


class _Gaussian:
    """Standardises features and target around a model that predicts a mean and an sd."""

    seed: int

    def fit(self, X: np.ndarray, y: np.ndarray, groups: Any = None, time: Any = None) -> None:
        self.structure = Structure(
            None, groups if time is None else time, time is not None, groups is not None
        )
        self.features = StandardScaler().fit(X)
        self.centre, self.scale = y.mean(), y.std() or 1.0
        self._fit(self.features.transform(X), (y - self.centre) / self.scale)

    def predict_distribution(self, X: np.ndarray) -> GaussianMixture:
        mean, sd = self._predict(self.features.transform(X))
        return GaussianMixture(
            self.centre + self.scale * mean[:, None], self.scale * sd.clip(MIN_SD)[:, None]
        )

    def _folds(self, rows: int, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit and to score, for each inner fold."""
        if self.structure.blocks is None:
            return list(KFold(count, shuffle=True, random_state=self.seed).split(np.arange(rows)))
        folds = Folds(rows, count, self.seed, self.structure)
        return [(np.unique(folds.fitted(k)), np.flatnonzero(folds.of_row == k)) for k in range(folds.needed)]

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError


class NgBoost(_Gaussian):
    """NGBoost (Duan et al. 2020). A held-out fifth picks the rounds and a factor on the sd; then a refit.

    Its sds shrink faster than its errors, so without the factor the best NLL comes before the mean is learnt.
    """

    def __init__(self, seed: int = 0, max_rounds: int = 400, learning_rate: float = 0.04, depth: int = 4):
        self.seed, self.max_rounds, self.learning_rate, self.depth = seed, max_rounds, learning_rate, depth

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        if self.structure.blocks is None:
            fitted, held = train_test_split(np.arange(len(y)), test_size=0.2, random_state=self.seed)
        else:
            fitted, held = self._folds(len(y), 5)[0]
        X_fit, X_held, y_fit, y_held = X[fitted], X[held], y[fitted], y[held]
        stages = self._boost(X_fit, y_fit, self.max_rounds).staged_pred_dist(X_held)
        means, sds = (np.array([stage.params[name] for stage in stages]) for name in ("loc", "scale"))
        factors = np.sqrt((((y_held - means) / sds) ** 2).mean(axis=1))  # each round's maximum-likelihood one
        best = int(np.log(sds * factors[:, None]).mean(axis=1).argmin())  # the NLL, but for a constant
        self.factor = factors[best]
        self.model = self._boost(X, y, best + 1)

    def _boost(self, X: np.ndarray, y: np.ndarray, rounds: int) -> Any:
        from ngboost import NGBRegressor

        return NGBRegressor(
            Base=DecisionTreeRegressor(max_depth=self.depth, random_state=self.seed),
            n_estimators=rounds,
            learning_rate=self.learning_rate,
            minibatch_frac=0.5,
            random_state=self.seed,
            verbose=False,
        ).fit(X, y)

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parameters = self.model.pred_dist(X).params
        return parameters["loc"], self.factor * parameters["scale"]


class CatBoost(_Gaussian):
    """CatBoost on squared error. Cross-validation picks depth, rounds and one variance; then a refit."""

    def __init__(
        self,
        seed: int = 0,
        max_rounds: int = 1000,
        learning_rate: float = 0.1,
        depths: tuple[int, ...] = (3, 6),
        folds: int = 5,
    ):
        self.seed, self.max_rounds, self.learning_rate = seed, max_rounds, learning_rate
        self.depths, self.folds = depths, folds

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        errors = {depth: self._held_out_errors(X, y, depth) for depth in self.depths}
        depth = min(errors, key=lambda depth: errors[depth].min())
        self.sd = np.sqrt(errors[depth].min())
        self.model = self._booster(depth, int(errors[depth].argmin()) + 1).fit(X, y)

    def _held_out_errors(self, X: np.ndarray, y: np.ndarray, depth: int) -> np.ndarray:
        """The out-of-fold mean squared error after each round."""
        total, folds = np.zeros(self.max_rounds), self._folds(len(y), self.folds)
        for fitted, held in folds:
            model = self._booster(depth, self.max_rounds)
            model.fit(X[fitted], y[fitted], eval_set=(X[held], y[held]))
            total += len(held) * np.square(model.get_evals_result()["validation"]["RMSE"])
        return total / sum(len(held) for _, held in folds)

    def _booster(self, depth: int, rounds: int) -> Any:
        from catboost import CatBoostRegressor

        return CatBoostRegressor(
            iterations=rounds,
            learning_rate=self.learning_rate,
            depth=depth,
            random_seed=self.seed,
            use_best_model=False,
            thread_count=1,
            allow_writing_files=False,
            verbose=False,
        )

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.model.predict(X, thread_count=1), np.full(len(X), self.sd)


class GaussianProcess(_Gaussian):
    """An exact process on all rows: ARD Matern 5/2 plus white noise, tuned on at most `tuning_rows`."""

    def __init__(self, seed: int = 0, tuning_rows: int = 700):
        self.seed, self.tuning_rows = seed, tuning_rows

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        if len(y) > MAX_GP_ROWS:
            raise InputError(f"gp takes at most {MAX_GP_ROWS:,} training rows, and this split has {len(y):,}")
        lengths = np.full(X.shape[1], np.sqrt(X.shape[1]))  # about the distance between two rows
        kernel = ConstantKernel(1.0, (1e-3, 1e4)) * Matern(lengths, (1e-2, 1e4), nu=2.5)
        kernel += WhiteKernel(0.1, (1e-7, 10))
        rows = np.random.default_rng(self.seed).permutation(len(y))[: self.tuning_rows]
        # An unused feature's length scale ends at its bound.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            tuned = GaussianProcessRegressor(kernel).fit(X[rows], y[rows]).kernel_
        self.model = GaussianProcessRegressor(tuned, optimizer=None).fit(X, y)

    def _predict(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.model.predict(X, return_std=True)
