"""Datasets that need no download."""

import numpy as np

from sfumato.datasets.dataset import Probe

BIMODAL_PROBE = Probe(np.array([[-0.8], [-0.2], [0.3], [0.8]]), np.linspace(-3.5, 3.5, 281))


def diabetes() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_diabetes

    return load_diabetes(return_X_y=True, scaled=False)


def bimodal_law(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means, sds and weights [N, 2] of the true mixture: two branches that part and widen as x grows."""
    x = X[:, :1]
    gap = 0.8 * (x + 1)
    upper_weight = 0.5 + 0.2 * x
    means = 0.5 * np.sin(3 * x) + np.hstack([-gap, gap])
    sds = (0.2 + 0.1 * x) * np.array([1.3, 0.8])
    return means, sds, np.hstack([1 - upper_weight, upper_weight])


def bimodal(rows: int = 600) -> tuple[np.ndarray, np.ndarray]:
    generator = np.random.RandomState(0)  # NumPy keeps this generator's stream fixed across versions
    X = generator.uniform(-1, 1, (rows, 1))
    means, sds, weights = bimodal_law(X)
    branch = np.arange(rows), (generator.uniform(size=rows) < weights[:, 1]).astype(int)
    return X, generator.normal(means[branch], sds[branch])


def large(rows: int = 500_000, features: int = 90) -> tuple[np.ndarray, np.ndarray]:
    """A nonlinear problem with skewed noise, for measuring time and memory at scale."""
    generator = np.random.RandomState(0)
    X = generator.standard_normal((rows, features))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X.sum(axis=1) / np.sqrt(features)
    return X, signal + 0.3 * (1 + np.abs(X[:, 3])) * generator.standard_exponential(rows)
