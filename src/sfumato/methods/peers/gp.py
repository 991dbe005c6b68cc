"""The peer `gp`."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from sfumato.errors import InputError
from sfumato.methods.peers.gaussian import GaussianPeer

MAX_GP_ROWS = 10_000  # an exact fit holds several rows x rows matrices


class GaussianProcess(GaussianPeer):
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
