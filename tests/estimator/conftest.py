import numpy as np
import pandas as pd
import pytest

from sfumato import Regressor

LINEAR = """
import numpy as np
import sfumato
from sklearn.linear_model import Ridge


@sfumato.register("linear")
class Linear:
    def __init__(self, spread=1.0):
        self.spread = spread

    def fit(self, X, y):
        self.rows, self.line = len(X), Ridge().fit(X, y)
        self.sd = self.spread * np.std(y - self.line.predict(X))

    def predict_distribution(self, X):
        return sfumato.GaussianMixture(self.line.predict(X)[:, None], self.sd)
"""


@pytest.fixture
def linear(tmp_path, monkeypatch):
    """Makes Regressors of a drop-in method that fits at once, and misstates its spread on request."""
    (tmp_path / "methods").mkdir()
    (tmp_path / "methods" / "linear.py").write_text(LINEAR)
    monkeypatch.chdir(tmp_path)
    return lambda spread=1.0, **options: Regressor("linear", {"spread": spread}, **options)


@pytest.fixture
def network():
    return Regressor("mdn", {"max_epochs": 15, "learning_rate": 0.01, "components": 3, "width": 16})


@pytest.fixture
def problem():
    def draw(rows, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, 2))
        return X, 3 * X[:, 0] + rng.exponential(size=rows)

    return draw


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "area": rng.uniform(30, 150, 120).round(1),
            "city": rng.choice(["Oslo", "Lima", "Pune"], 120),
            "sold": pd.date_range("2023-01-01", periods=120, freq="3D"),
        }
    )
    table["price"] = (2 * table.area + 100 * (table.city == "Oslo") + rng.normal(0, 10, 120)).round(1)
    table["days"] = rng.poisson(20, 120)
    table.loc[5, "area"] = np.nan
    return table
