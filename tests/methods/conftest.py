import numpy as np
import pytest

from sfumato.registry.lookup import find


@pytest.fixture
def quick():
    """Make a built-in method with settings that train in a moment."""

    def make(name, device="cpu", **settings):
        entry = find(name)
        short = {"max_epochs": 4, "effort": 0.01, "train_draws": 20, "test_draws": 50}
        return entry.create({k: v for k, v in short.items() if k in entry.resolve({})} | settings, device)

    return make


@pytest.fixture
def splits():
    """X [3, 61, 3] and y [3, 61]."""
    random = np.random.default_rng(0)
    X = random.normal(size=(3, 61, 3))
    return X, np.sin(2 * X[..., 0]) + X[..., 1] + 0.2 * random.normal(size=(3, 61))
